"""The compiled loops against NumPy definitions."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.signal import lfilter

from swarmlearn import kernels
from swarmlearn.sysid.data.record import Record
from swarmlearn.sysid.estimation.least_squares import least_squares
from swarmlearn.sysid.model.equations import Equations
from swarmlearn.sysid.model.noise import NoiseModel
from swarmlearn.sysid.model.structure import Structure


@st.composite
def cases(draw):
    n_outputs, n_inputs = draw(st.integers(1, 3)), draw(st.integers(1, 3))
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    sizes = (n_outputs, n_outputs), (n_outputs, n_inputs), (n_outputs, n_inputs)
    structure = Structure(*(rng.integers(0, 4, size) for size in sizes))
    weights = 0.2 * rng.normal(size=structure.term_mask.shape) * structure.term_mask
    pieces = [rng.normal(size=(n_outputs + n_inputs, n)) for n in (40, 1, 33)]
    equations = Equations(weights, rng.normal(size=n_outputs))
    return structure, equations, Record.joined(pieces, n_outputs)


def defined_run(equations, record):
    signals = record.signals.copy()
    for k in record.samples(equations.max_lag):
        window = signals[:, k - np.arange(equations.max_lag + 1)]
        signals[: record.n_outputs, k] = equations.intercept + np.tensordot(equations[0], window)
    return signals


@given(cases())
def test_free_run(case):
    _, equations, record = case
    run = equations.free_run(record)
    assert_allclose(run.signals, defined_run(equations, record), rtol=1e-9, atol=1e-12)
    assert_allclose(equations.errors(run), 0, atol=1e-9 * abs(run.y).max())


@given(cases())
def test_the_ar_filter_undoes_the_one_step_errors(case):
    _, equations, record = case
    record = Record.joined(record.pieces()[:1], record.n_outputs)
    series = equations.errors(record)[None]
    equations.respond(series, record.boundaries)
    assert_allclose(equations.free_run(record).y + series[0], record.y, atol=1e-8)


def test_the_arma_filter_starts_anew_in_each_experiment():
    series = np.random.default_rng(0).normal(size=(2, 2, 90))
    noise = NoiseModel(np.array([[1, 0.5, 0.2], [1, -0.9, 0]]), np.array([[1, -0.7], [1, 0.3]]))
    expected = [
        np.hstack([lfilter(ar, ma, part) for part in np.hsplit(rows, [1, 50])])
        for rows, ma, ar in zip(series.swapaxes(0, 1), noise.ma, noise.ar, strict=True)
    ]
    noise.whiten(series, np.array([0, 1, 50, 90]))
    assert_allclose(series.swapaxes(0, 1), expected)


def test_an_all_pole_filter_goes_on_from_its_last_outputs():
    denominator, values = np.array([1, -1.2, 0.5]), np.random.default_rng(0).normal(size=(2, 80))
    expected = lfilter([1], denominator, values)
    rows = np.hstack([expected[:, 28:30], values[:, 30:]])
    kernels.arx.continue_all_pole(rows, denominator)
    assert_allclose(rows, expected[:, 28:])


@given(cases())
def test_free_run_errors(case):
    _, equations, record = case
    rates, spans = np.linspace(0.1, 0, record.n_outputs), record.spans(equations.max_lag)
    rows, sums = [part[:1].copy() for part in equations], np.zeros((1, record.n_outputs))
    others = Equations(*(part.copy() for part in equations))
    others.weights[0] = others.intercept[0] = 9
    plant = *others, record.signals.flatten(), kernels.arx.allocate_terms(equations.weights)
    kernels.arx.free_run_errors((record.signals, spans, rates), plant, 0, *rows, sums)
    errors = record.y - defined_run(equations, record)[: record.n_outputs]
    expected = [
        sum((lfilter([1, -1], [1, rate - 1], row[a:b]) ** 2).sum() for a, b in spans)
        for row, rate in zip(errors, rates, strict=True)
    ]
    assert_allclose(sums[0], expected)


@given(cases())
def test_subsets_are_least_squares(case):
    structure, _, record = case
    samples = record.samples(structure.max_lag)
    weights, intercept = least_squares(record, structure)
    for i, used in enumerate(structure.term_mask):
        table = np.column_stack([record.lags(used, samples), np.ones(len(samples))])
        expected = np.linalg.lstsq(table, record.y[i, samples])[0]
        assert_allclose([*weights[i, used], intercept[i]], expected, atol=1e-9)


def test_a_repeated_signal_gets_no_weight():
    u = np.random.default_rng(0).normal(size=50)
    record = Record.joined([np.array([3 * u, u, u])], 1)
    structure = Structure(np.array([[0]]), np.array([[1, 1]]), np.array([[0, 0]]))
    weights, _ = least_squares(record, structure)
    assert_allclose(weights.ravel(), [0, 3, 0])


def test_an_additive_outlier_is_told_from_an_innovation():
    errors, sizes = np.zeros((1, 12)), np.zeros((2, 1, 12))
    errors[0, [2, 3, 7]] = 10, -8, 5
    kernels.arx.separate_outliers(errors, np.array([[[0, 0.8]]]), np.ones(1), errors < 99, sizes)
    assert np.argwhere(sizes).tolist() == [[0, 0, 2], [1, 0, 7]]
    assert_allclose(errors, 0, atol=1e-12)
