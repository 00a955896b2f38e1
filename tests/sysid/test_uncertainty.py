"""Confidence intervals, process models, frequency responses and cautions."""

import control
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter
from sysid.plants import lagged, reference, single, switches

from swarmlearn.sysid import ARX
from swarmlearn.sysid.data.record import Record
from swarmlearn.sysid.estimation import prediction_error as pem
from swarmlearn.sysid.model.equations import Equations
from swarmlearn.sysid.model.noise import NoiseModel
from swarmlearn.sysid.model.predictor import Predictor
from swarmlearn.sysid.model.structure import Structure

rng = np.random.default_rng


def covers(interval, truth):
    return np.mean((interval[..., 0] <= truth) & (truth <= interval[..., 1]))


@pytest.mark.parametrize("noise_pole", [0, 0.95])
def test_intervals_cover_the_truth(noise_pole):
    (b, a), hits = lagged([10, 4], 2), []
    steps, wave = lfilter(b, a, np.ones(40)), np.exp(-0.1j * np.arange(len(b)))
    for seed in range(40):
        u = switches(rng(seed), 600, 10)
        noise = lfilter(
            [(1 - noise_pole**2) ** 0.5], [1, -noise_pole], rng(seed + 99).normal(size=600)
        )
        plant = ARX(2, 2, 3).fit(u, lfilter(b, a, u) + 0.05 * noise)
        magnitude = plant.frequency_response([0.1]).magnitude_interval
        hits += [
            covers(plant.static_gain_intervals_, 1),
            covers(plant.pole_intervals_.real, np.exp([-1 / 10, -1 / 4])),
            covers(plant.step_response(40).interval[3:, 0, 0], steps[3:]),
            covers(magnitude, abs(b @ wave / (a @ wave[:3]))),
        ]
    assert 0.88 < np.mean(hits) < 0.99


@pytest.mark.parametrize("is_on_output", [True, False])
def test_the_gradients_are_those_of_the_deviance(is_on_output):
    generator = rng(0)
    structure = Structure.given([[2, 1], [0, 1]], 2, 1, 2, 1)
    weights = 0.2 * generator.normal(size=structure.term_mask.shape) * structure.term_mask
    noise = NoiseModel.of(2, [0.4], [-0.6, 0.1], is_on_output)._replace(has_trend=is_on_output)
    candidate = pem.Candidate(structure, Equations(weights, np.ones(2)), noise)
    predictor = Predictor(Record.joined([generator.normal(size=(3, n)) for n in (70, 50)], 2), 3)
    variances = None
    for _ in range(20):  # The weights of the outputs and the initial states settle together.
        estimate = pem.evaluate(predictor, candidate, variances)
        variances = estimate.prediction.variances
    table = pem.gradients(predictor, estimate)
    moved = [candidate.moved(1e-7 * step) for step in np.eye(len(table) - 1)]
    slopes = [
        pem.evaluate(predictor, each, variances).deviance - estimate.deviance for each in moved
    ]
    assert_allclose(1e7 * np.array(slopes), -2 * table[:-1] @ table[-1], atol=1e-2)


def test_a_process_model_is_in_units_of_time():
    u = switches(rng(0), 1500, 30)
    y = lfilter(*lagged([12], 4), 3 * u)
    y = 0.7 * y + 0.3 * np.r_[0, y[:-1]] + rng(1).normal(0, 0.05, 1500)
    idle = rng(2).normal(size=1500)
    process = ARX(sample_time=5, random_state=0).fit(np.column_stack([u, idle]), y).process_model()
    found = [process.gain[0], process.time_constant[0], process.dead_time[0]]
    assert_allclose(found, [[3, 0], [60, np.nan], [21.5, np.nan]], rtol=0.02)
    assert 0 < np.ptp(process.time_constant_interval[0, 0]) < 2
    assert 0 < np.ptp(process.dead_time_interval[0, 0]) < 2
    assert process.fit[0, 0] > 99


def test_a_process_model_admits_that_it_misses_a_resonance():
    plant = ARX(2, 1, 1).fit(*single([0, 1], [1, -1.8, 0.9]))
    assert plant.process_model().fit.item() < 50


def test_an_unstable_model_has_no_process_model():
    with pytest.raises(ValueError, match="unstable"):
        ARX(1, 1, 1, refine=False).fit(*single([0, 1], [1, -1.1], 60)).process_model()


def test_the_frequency_response_is_the_exports():
    plant = ARX(sample_time=0.5, random_state=0).fit(*reference())
    result = plant.frequency_response()
    expected = control.frequency_response(plant.to_control(), result.frequency[:-1]).frdata
    assert_allclose(result.response[:-1], expected.transpose(2, 0, 1), rtol=1e-7)
    assert_allclose(result.magnitude * np.exp(1j * np.radians(result.phase)), result.response)
    assert (result.phase[-1] < -1200).all()  # Delays of 8 and 10 samples.
    with pytest.raises(ValueError, match="Nyquist"):
        plant.frequency_response([7])


def test_intervals_are_unknown_after_a_stream():
    u, y = single([0, 1], [1, -0.5], sensor_noise=0.1)
    plant = ARX(1, 1, 1).fit(u, y).partial_fit(u, y)
    assert np.isnan(plant.static_gain_intervals_).all()
    assert np.isnan(plant.process_model().dead_time_interval).all()


@pytest.mark.parametrize(("effect", "caution"), [(0.3, "uncertain by about"), (0, "No input has")])
def test_the_summary_lists_the_cautions_and_no_others(effect, caution):
    u, y = rng(0).normal(size=(2, 500))
    plant = ARX(random_state=0).fit(u, y + effect * np.roll(u, 1))
    listed = " ".join(plant.summary().partition("How far to trust it")[2].split())
    assert listed == " ".join(f"- {text}" for text in plant.cautions_)
    assert caution in listed


def test_a_good_step_test_has_no_cautions():
    u = 1.0 * (np.arange(300) >= 20)
    y = lfilter(*lagged([20], 3), u) + rng(0).normal(0, 0.01, 300)
    assert ARX(random_state=0).fit(u, y).cautions_ == []
