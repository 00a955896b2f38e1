"""A change detector, which tells a switch of the plant from an outlier.

An error beyond the threshold raises an alarm: recursive least squares (RLS) starts afresh from the
mixture's weights, with its covariance reset. A sequential likelihood-ratio test then compares its
predictions with the mixture's. It gets no share in the mixture until the test accepts the change,
and the more of its alarms have been false, the more evidence that takes.

Until it ends, a glitch looks like a change. So a change must outlast the usual glitch if its errors
are wild beside the target, and it must outlast any glitch that has recently passed for one.

These fields of `StreamState.status` are the detector's:

``odds``
    The evidence for a change, or 0 while there is no alarm.
``rls_unit``, ``rls_noise``
    The unit of ``rls_covariance``, and the variance of the noise in that unit.
``hold_rows``
    After a change is accepted, the rows left for which RLS stays in the mixture.
``false_alarms``, ``is_large``
    A fading count of false alarms, and whether the present alarm is large enough to count as one.
``alarm_rows``, ``patience``, ``wait_rows``
    The age of the alarm, the rows that recent glitches have shown a change must last, and the rows
    that the present run of large errors must still last.
"""

from typing import NamedTuple

import numpy as np

from swarmlearn.kernels.online.experts import IS_DETECTOR, mean_weight, reset_weak_experts
from swarmlearn.kernels.online.matrices import add_square, apply_symmetric
from swarmlearn.kernels.online.state import DETECTOR_EXPERT, N_EXPERTS, RLS_EXPERT, OutputState
from swarmlearn.kernels.online.whitening import ORDINARY_LEVERAGE
from swarmlearn.kernels.runtime.jit import inline
from swarmlearn.kernels.runtime.simd import Float64x8, load, store, total
from swarmlearn.utils.arrays import Floats

MIN_NOISE_RATIO = 1e-6  # The least variance, over a squared error, so that exact data divides.
_ACCEPT_ODDS = 5.0  # Enough for a change, if there have been no false alarms.
_REJECT_ODDS = 0.8  # An alarm ends early if the mixture predicts well again,
_REJECT_ODDS_BEYOND = 0.02  # and late while the mixture's errors too are beyond the threshold.
_MAX_UNDERESTIMATE = 10.0  # A squared error this many times the supposed change is a new alarm.
_ALARM_DECAY = 0.998  # False alarms count for about 500 rows.
_HOLD_ROWS = 10.0  # For each term. By then RLS has converged, and the other experts take over.
_KEPT_SHARE = 0.01  # What the other experts keep after a change, to undo a wrong decision.
_LARGE = 50.0  # A squared error of this many variances, or 7σ, is no ordinary noise.
LONG_RUN = 10  # More consecutive rows beyond the threshold are no glitch.
_SHORT_RUN = 3  # The same with unusual inputs, on which the weights may well be wrong.
_WILD = 9.0  # In variances of the target. A change in a plant seldom gives larger errors.
_LONGEST_GLITCH = 32  # A change that is undone later was a real one.
_MARGIN = 1.5  # On the length of a glitch, because the next may be longer.
_PATIENCE_DECAY = 0.9998  # A glitch is remembered for about 5,000 rows.


class Row(NamedTuple):
    """A row of inputs z, a buffer as long, and what `whiten` knows of it."""

    z: Floats
    buffer: Floats
    precision: Floats
    leverage: float
    is_new_direction: bool
    intercept: bool


@inline
def count_down(output: OutputState, error: float, beyond: bool, is_unusual: bool) -> None:
    """Set or lower the rows for which a run of errors ``beyond`` φ may still be a glitch."""
    status = output.status[0]
    if not beyond:
        status.wait_rows = 0.0
        status.patience = _PATIENCE_DECAY * status.patience + 1e-100  # Never subnormal, or slow.
    elif status.outlier_run > 0:
        if 0 < status.wait_rows <= 1:  # It was no glitch, so the wait has only cost errors.
            status.patience = 0.0
        status.wait_rows = max(status.wait_rows - 1, 0.0)
    elif error**2 < _LARGE * status.variance:  # A glitch starts abruptly.
        status.wait_rows = 0.0
    elif error**2 > _WILD * status.usual_y > 0:
        wildness = np.floor(np.sqrt(error**2 / status.usual_y))  # The wilder, the longer it waits.
        n_rows = _SHORT_RUN if is_unusual else min(max(wildness, LONG_RUN), _LONGEST_GLITCH)
        status.wait_rows = max(status.patience, n_rows)
    elif status.patience > 1:
        status.wait_rows = status.patience


@inline
def watch(
    output: OutputState, row: Row, ratios: Float64x8, errors: Float64x8, error: float, beyond: bool
) -> bool:
    """Run the detector on a row whose ``error`` may be ``beyond`` φ, and tell if it is alarmed.

    ``ratios`` and ``errors`` hold each expert's likelihood ratio and error.
    """
    status, lane = output.status[0], load(IS_DETECTOR, 0)
    explained = _MAX_UNDERESTIMATE * status.rls_unit * max(row.leverage, 1.0)
    cancel = row.is_new_direction or (status.hold_rows == 0 and error**2 > explained)
    if update_evidence(output, total(ratios * lane), beyond, cancel):
        error = total(errors * lane)
    elif beyond:
        raise_alarm(output, row, error**2)
    else:
        return False
    rls_update(output, row.z, row.buffer, error)
    return True


@inline
def update_evidence(output: OutputState, ratio: float, beyond: bool, cancel: bool) -> bool:
    """Count one row's likelihood ratio, and tell if an alarm goes on. ``cancel`` ends it."""
    status = output.status[0]
    mixture, detector = load(output.mixture, 0), load(IS_DETECTOR, 0)
    status.false_alarms = _ALARM_DECAY * status.false_alarms + 1e-100  # Never subnormal, or slow.
    status.alarm_rows += 1
    if status.hold_rows > 0:
        is_undone = output.mixture[DETECTOR_EXPERT] < _KEPT_SHARE * output.mixture[RLS_EXPERT]
        if is_undone and status.alarm_rows < _LONGEST_GLITCH:
            status.patience = max(status.patience, _MARGIN * status.alarm_rows)
            cancel = True
        status.hold_rows = 0.0 if cancel else status.hold_rows - 1
        if status.hold_rows == 0:
            reset_weak_experts(output)
            spread = output.mixture[DETECTOR_EXPERT] / (N_EXPERTS - 1)
            store(output.mixture, 0, (mixture + spread) * (1.0 - detector))
            status.odds = 0.0
    elif status.odds > 0:
        status.odds *= 0.0 if cancel else ratio
        enough = _ACCEPT_ODDS * (1 + status.false_alarms) ** 2
        if status.odds > enough and status.wait_rows > 0:
            status.odds = enough  # So that the first row after a glitch ends the alarm.
        elif status.odds > enough:
            status.hold_rows = _HOLD_ROWS * len(output.weights)
            store(output.mixture, 0, _KEPT_SHARE * mixture + (1 - _KEPT_SHARE) * detector)
        elif not status.odds > (_REJECT_ODDS_BEYOND if beyond else _REJECT_ODDS):
            status.false_alarms += 0.0 if beyond else status.is_large
            status.odds = 0.0
    return bool(status.odds > 0)


@inline
def raise_alarm(output: OutputState, row: Row, square: float) -> None:
    """Reset RLS, for a change just large enough to explain a squared error of ``square``."""
    status, n_terms = output.status[0], len(output.weights)
    for j in range(n_terms):
        output.weights[j, DETECTOR_EXPERT] = mean_weight(output, j)
    for index in range(row.precision.size >> 3):
        store(output.rls_covariance, index, load(row.precision, index))
    if row.intercept:  # However unusual the row, a jump in the offset may explain it as well.
        excess = max(row.leverage - ORDINARY_LEVERAGE * n_terms, 0.0)
        output.rls_covariance[-1, n_terms - 1] += excess
    status.odds = 1.0
    status.alarm_rows = 0.0
    status.is_large = square > _LARGE * status.variance
    status.rls_unit = square / max(row.leverage, 1.0)
    status.rls_noise = max(status.variance, MIN_NOISE_RATIO * square) / status.rls_unit


@inline
def rls_update(output: OutputState, z: Floats, gain: Floats, error: float) -> None:
    """Take one step of RLS, with ``gain`` as a buffer. After a change it resists outliers too."""
    status, covariance = output.status[0], output.rls_covariance
    innovation = max(apply_symmetric(covariance, z, gain), 0.0) + status.rls_noise
    cutoff = _LARGE * (status.rls_unit * innovation + status.variance)
    weight = cutoff / error**2 if status.hold_rows > 0 and error**2 > cutoff else 1.0
    for j in range(len(covariance)):
        output.weights[j, DETECTOR_EXPERT] += weight * error / innovation * gain[j]
    add_square(covariance, gain, -weight / innovation)
