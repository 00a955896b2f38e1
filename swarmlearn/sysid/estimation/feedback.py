"""Whether a controller set the inputs from the outputs while the record was logged.

An input's *surprises* are its errors when it is predicted from the earlier inputs. In an open loop
they have nothing to do with the outputs' noise. Three tests look for such a link.

- The noise predicts later surprises. This is Granger's test, and needs a setpoint that moves often.
- The outputs explain nearly all the surprises, as a control law does between setpoint steps.
- An input seems to act at once, and against its own static gain. That is negative feedback.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from swarmlearn.sysid.data.record import FEW_MOVES, MSE_FLOOR, Record
from swarmlearn.sysid.model.equations import Equations
from swarmlearn.utils.arrays import Flags, Floats

_ORDER = 8  # Lags of each signal. They cover a PID controller with a filter and a short delay.
_SAMPLES_PER_LAG = 10  # With fewer, chance explains too much.
_SMOOTH = 1e-3  # Of its variance. An input with fewer surprises is so smooth that all predicts it.
_TEST_LEVEL = 1e-4  # Strict, since feedback rules out feedthrough and the output-error method.
_CLEAR_SHARE = 0.03  # Of an input's surprises. A slightly nonlinear plant can explain less.
_CLIP_QUANTILE = 0.9  # Larger values are clipped, so that setpoint steps do not drown the rest.
_HELD = 0.5  # An input that repeats this share of its values has no surprises to explain.
_UNEXPLAINED = 0.3  # Of the median surprise. The rounding of a logged control law leaves less.
_REWEIGHTINGS = 8  # Of a robust regression. They settle within a few.
_KICK = 6.0  # Median surprises, or four standard deviations. A setpoint step gives more.
_NO_GAIN = 0.1  # Of the feedthrough. The inverse of integral action has no static gain.


class Feedback(NamedTuple):
    """A flag for each input."""

    is_present: Flags
    """It follows the outputs."""
    is_unexcited: Flags
    """It seems to follow nothing else, so that the record may show only a controller."""


def detect_feedback(record: Record, initial: Equations) -> Feedback:
    """Test each input. ``initial`` is a first model, in which feedthrough was allowed."""
    n_outputs, n_signals = record.n_outputs, len(record.signals)
    order = min(_ORDER, record.longest_experiment // (_SAMPLES_PER_LAG * n_signals))
    lags = np.arange(max(2 * order, initial.max_lag) + 1)
    samples = record.samples(lags[-1])
    moves = record.count_moves()
    is_present, is_unexcited = flags = np.zeros((2, len(moves)), bool)
    if not order or 2 * len(samples) < _SAMPLES_PER_LAG * n_signals * order:
        return Feedback(*flags)
    is_output = (np.arange(n_signals) < n_outputs)[:, None]
    is_past, is_near = lags > 0, lags <= order
    inputs = record.u[:, samples].T
    past_inputs = record.lags(~is_output & is_past & (lags <= 2 * order), samples)
    surprises = _residuals(past_inputs, inputs)
    shares = surprises.var(axis=0) / (inputs.var(axis=0) + MSE_FLOOR)
    is_testable = (moves >= FEW_MOVES) & (shares > _SMOOTH)

    terms = np.pad(initial.weights.any(axis=0), [(0, 0), (0, lags[-1] - initial.max_lag)])
    errors = np.zeros_like(record.y)
    causal = record.lags((is_near | terms) & is_past, samples)
    errors[:, samples] = _clipped(_residuals(causal, record.y[:, samples].T)).T
    if errors.var() > MSE_FLOOR:
        noise = record.with_outputs(errors).lags(is_output & is_past & is_near, samples)
        is_present |= is_testable & _predicts(noise, past_inputs, _clipped(surprises))

    gains = initial.steady_state(initial.weights[:, n_outputs:].sum(axis=2))
    is_inverse = (abs(gains) < _NO_GAIN * abs(initial.weights[:, n_outputs:, 0])).sum(axis=0) > 0
    # A white input is a test signal, and the outputs explain it through their feedthrough.
    is_colored = (
        chdtrc(past_inputs.shape[1], len(samples) * np.maximum(1 - shares, 0)) < _TEST_LEVEL
    )
    is_restless = is_testable & (moves > _HELD * record.n_samples)
    is_contrary = (gains * initial.weights[:, n_outputs:, 0] < 0).all(axis=0)
    is_present |= is_restless & is_colored & is_contrary & (errors.var() > MSE_FLOOR)
    for j in np.flatnonzero(is_restless):
        own = _robust_residuals(record.lags(~is_output & is_past & is_near, samples), inputs[:, j])
        left = _robust_residuals(
            record.lags((is_output | is_past) & is_near, samples), inputs[:, j]
        )
        usual = np.median(abs(own))
        if np.median(abs(left)) < _UNEXPLAINED * usual:
            has_kicks = (np.minimum(abs(own), abs(left)) > _KICK * usual).any()
            is_unexcited[j] = not has_kicks and (is_colored[j] or is_inverse[j])
            is_present[j] |= has_kicks or is_inverse[j]
    return Feedback(is_present, is_unexcited)


def _predicts(noise: Floats, known: Floats, targets: Floats) -> Flags:
    """Tell for each target if the noise clearly adds to what ``known`` predicts of it."""
    before = _residuals(known, targets).var(axis=0) + MSE_FLOOR
    shares = 1 - _residuals(np.hstack([known, noise]), targets).var(axis=0) / before
    p_values = chdtrc(noise.shape[1], (len(targets) - known.shape[1]) * np.maximum(shares, 0))
    return np.asarray((p_values < _TEST_LEVEL) & (shares > _CLEAR_SHARE))


def _residuals(table: Floats, targets: Floats, weights: Floats | None = None) -> Floats:
    table = np.column_stack([table, np.ones(len(table))])
    weighted = table.T if weights is None else table.T * weights
    gram = weighted @ table
    gram += MSE_FLOOR * gram[-1, -1] * np.eye(len(gram))
    return np.asarray(targets - table @ np.linalg.solve(gram, weighted @ targets))


def _robust_residuals(table: Floats, target: Floats) -> Floats:
    """Regress by Cauchy's weights, which ignore the samples at which the setpoint moved."""
    errors = _residuals(table, target)
    for _ in range(_REWEIGHTINGS):
        errors = _residuals(table, target, 1 / (errors**2 + np.median(errors**2) + MSE_FLOOR))
    return errors


def _clipped(table: Floats) -> Floats:
    table = table - np.median(table, axis=0)
    limits = np.quantile(abs(table), _CLIP_QUANTILE, axis=0)
    return np.asarray(table.clip(-limits, limits))
