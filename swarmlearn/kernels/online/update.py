"""Sliding-mode learning of a linear model, one row at a time.

With a numeric gain, all the experts take the same step, and the mixture never changes.
"""

from typing import Any

import numpy as np

from swarmlearn.kernels.online import bank, experts, pruning, review
from swarmlearn.kernels.online import change_detector as detector
from swarmlearn.kernels.online.matrices import add_outer, combine
from swarmlearn.kernels.online.state import (
    N_EXPERTS,
    ROUNDINGS,
    OnlineParams,
    OutputState,
    StreamState,
)
from swarmlearn.kernels.online.whitening import NEW_DIRECTION_LEVERAGE, ORDINARY_LEVERAGE, whiten
from swarmlearn.kernels.runtime.jit import inline, kernel, subroutine
from swarmlearn.kernels.runtime.simd import Float64x8, load, store, total
from swarmlearn.numerics.linalg import TINY
from swarmlearn.numerics.scaling import Scaling
from swarmlearn.utils.arrays import Floats

_LARGEST = 1e50  # Scaled values are cut off here, so that no product overflows.
_RESET_PERIOD = 32  # For speed, weak experts are reset only once in this many rows.
_VARIANCE_ROWS = 5  # The rows, beyond one for each weight, that a first variance takes.
_OVERSHOOT = 10  # A prediction this many times the target comes from weights that were guesses.
_FAR = 10.0  # A row with more leverage, for each row seen, would outweigh all of them in RLS.
_LEVEL_GAIN = 0.01  # The intercept of an idle output is a mean of about a hundred rows.
_IDLE_RATE = 0.01  # Idle rows may be quieter than the rest, so they move σ² this much as fast.


@kernel
def learn(
    state: StreamState,
    params: OnlineParams,
    scalings: tuple[Scaling, Scaling],
    rows: tuple[Floats, Floats, Floats],
    span: tuple[int, int],
    are_new: bool,
    results: tuple[Floats, Floats, Floats],
    scratch: Floats,
) -> None:
    """Predict each row and then learn it.

    Parameters
    ----------
    state : StreamState
        Changed in place.
    params : OnlineParams
    scalings : two Scalings
        Of X and of Y.
    rows : three ndarrays
        X, Y and the rows' weights.
    span : (int, int)
        The range of the rows to learn in this call.
    are_new : bool
        False if the Gram matrix already holds these rows.
    results : three ndarrays
        They get the predictions, the trajectory and the final weights. The trajectory has each
        row's and output's error, threshold, norm and radius, or is empty.
    scratch : ndarray of shape (12, padded n_terms)
        Zeros.
    """
    # This copies the tuples once. Each call from here would copy them again, for every row.
    _learn(state, params, scalings[0], scalings[1], rows, span, are_new, results, scratch)


@subroutine
def _learn(
    state: StreamState,
    params: OnlineParams,
    x_scaling: Scaling,
    y_scaling: Scaling,
    rows: tuple[Floats, Floats, Floats],
    span: tuple[int, int],
    are_new: bool,
    results: tuple[Floats, Floats, Floats],
    scratch: Floats,
) -> None:
    X, Y, row_weights = rows
    predictions, path, coef = results
    z, direction, offsets = scratch[0], scratch[1], scratch[3]
    counts, n_features, n_terms = state.counts[0], X.shape[1], len(state.gram)
    intercept, roundings = n_terms > n_features, state.recent[ROUNDINGS]
    z[n_terms - 1] = 1.0  # Without an intercept, the last feature overwrites it.
    for row in range(*span):
        for j in range(np.uintp(n_features)):
            value = _scaled(X[row, j], x_scaling, j)
            z[j] = value if abs(value) > roundings[j] else 0.0
        share = 0.0  # The row's weight over the mean weight so far.
        if row_weights[row]:
            counts.n_rows += 1
            counts.weight_sum += row_weights[row]
            share = row_weights[row] * counts.n_rows / counts.weight_sum
            counts.n_learned += share
        prior_leverage, leverage, novelty = whiten(state, z, share * are_new, direction, intercept)
        adapts = params.uses_experts and share > 0
        is_near = prior_leverage < _FAR * counts.gram_weight
        is_far = leverage > ORDINARY_LEVERAGE * n_terms
        is_scored = False
        if adapts:
            recent_weight = review.add_inputs(state, z, offsets, intercept)
        rls_gain = novelty or share / counts.n_learned
        # The weights are unsure in a direction that they have seldom seen, so the threshold widens.
        spread = prior_leverage * max(rls_gain, 1 / counts.n_learned)
        widening = 1 + spread if params.uses_experts else 1.0
        is_new = prior_leverage > NEW_DIRECTION_LEVERAGE
        seen = detector.Row(z, scratch[2], state.precision, leverage, is_new, intercept)
        activity = min((leverage - seen.intercept) ** 2 + _IDLE_RATE, 1.0)
        row_rate = max(params.variance_rate * activity, 1 / max(counts.n_rows - n_terms, 1.0))
        for k in range(Y.shape[1]):
            own = state.weights[k], state.trends[k], state.mixture[k], state.rls_covariance[k]
            output = OutputState(state.status[k:], *own)
            weights, status = output.weights, output.status[0]
            each, prediction = _predict(output, z)
            mixed = bank.predict(state, k, z, prediction)
            predictions[row, k] = mixed * y_scaling.scale[k] + y_scaling.center[k]
            if share == 0:
                continue
            y = _scaled(Y[row, k], y_scaling, k)
            overshoots = prior_leverage == np.inf and abs(prediction) > _OVERSHOOT * abs(y)
            if params.uses_experts and overshoots:
                for j in range(n_terms):  # Terms that were too small to learn from are now large.
                    if state.last_spikes[j] == counts.n_rows:
                        store(weights, j, 0.0)
                        store(output.trends, j, 0.0)
                each, prediction = _predict(output, z)
            errors, error = y - each, y - prediction
            status.variance = variance = status.variance or detector.MIN_NOISE_RATIO * error**2
            knows_noise = variance > 0 and counts.n_rows > n_terms + _VARIANCE_ROWS
            cutoff = params.width**2 * variance * widening if knows_noise else np.inf  # φ²
            weighted = errors * min(cutoff / (errors * errors), 1.0)  # ω·e
            radius = status.max_norm
            if radius < np.inf:
                excess = max(_norm(state, k, n_features) - radius, 0)
                radius += (1 - params.reaching_rate) * excess
            if params.uses_experts:
                beyond = error**2 > cutoff
                detector.count_down(output, error, beyond, is_far and is_near)
                if review.add_output(state, k, offsets, recent_weight, y, error, beyond, novelty):
                    _idle_step(output, intercept, error, beyond)
                    rate = noise = 0.0
                else:
                    if is_near and knows_noise:
                        bank.wake_if_wanted(state, k, error, is_far, intercept)
                        if counts.bank_rows:
                            bank.score(state, k, z, y, prediction, beyond, is_far)
                            is_scored = True
                    if knows_noise and prior_leverage < np.inf:
                        sizes = experts.step_sizes(share, leverage, n_terms, rls_gain)
                        experts.nlms_step(output, direction, sizes * weighted)
                    else:  # With nothing to go by, every expert takes the step of least squares.
                        size = min(rls_gain, 1 / max(leverage, TINY))
                        add_outer(weights, direction, 0, size * weighted)
                    ratios = experts.update_mixture(output, errors, error)
                    alarmed = detector.watch(output, seen, ratios, errors, error, beyond)
                    if not alarmed and np.int64(counts.n_rows) % _RESET_PERIOD == 0:
                        experts.reset_weak_experts(output)
                    noise = _noise(status, error**2, cutoff, widening)
                    rate = 0.0 if is_new else row_rate
                    rate = params.variance_rate if _has_grown(status) else rate
            else:
                _fixed_gain_step(weights, z, weighted, share * params.gain, counts.mean_square)
                rate, noise = max(params.variance_rate, 1 / counts.n_rows), min(error**2, cutoff)
            if radius < np.inf:
                _project(weights, n_features, radius)
            status.variance += rate * (noise / params.clipped_variance - variance)
            if len(path):
                step = path[row, k]
                step[0], step[1], step[3] = abs(error), np.sqrt(cutoff), radius
        if adapts:
            if is_new:  # The bank starts again, with the new direction.
                counts.bank_rows = counts.bank_weight = 0.0
            elif is_scored:
                bank.learn(state, z, share, scratch[4:])
            _tidy(state, n_features, scratch)
        if len(path):
            for k in range(Y.shape[1]):
                path[row, k, 2] = _norm(state, k, n_features)
    for k in range(Y.shape[1]):
        for j in range(n_terms):
            coef[k, j] = bank.weight(state, k, j)


@inline
def _tidy(state: StreamState, n_features: int, scratch: Floats) -> None:
    """Prune and review when they are due, and hold what they and the bank did to the norm limit."""
    counts = state.counts[0]
    has_moved = pruning.prune(state, n_features, scratch[3:])
    if np.int64(counts.recent_rows) % review.PERIOD == 0:
        has_moved |= review.review(state, n_features, scratch[1:])
    for k in range(len(state.status)):
        limit = state.status[k].max_norm
        if limit < np.inf and has_moved:
            _project(state.weights[k], n_features, limit)
        if limit < np.inf and counts.bank_rows:
            _project(state.bank_weights[k], n_features, limit)


@inline
def _scaled(value: float, scaling: Scaling, j: int) -> float:
    return float(min(max((value - scaling.center[j]) / scaling.scale[j], -_LARGEST), _LARGEST))


@inline
def _predict(output: OutputState, z: Floats) -> tuple[Float64x8, float]:
    """Give each expert's prediction, and the mixture's."""
    each = combine(output.weights, z, 0)
    return each, total(load(output.mixture, 0) * each)


@inline
def _idle_step(output: OutputState, intercept: bool, error: float, beyond: bool) -> None:
    """Follow only the level of an idle output."""
    status, last = output.status[0], len(output.weights) - 1
    if intercept and not beyond:
        store(output.weights, last, load(output.weights, last) + _LEVEL_GAIN * error)
    status.outlier_run = (status.outlier_run + 1) * beyond


@inline
def _fixed_gain_step(weights: Floats, z: Floats, errors: Float64x8, gain: float, d: float) -> None:
    """Add α·ω·e·z / max(‖z‖², d), with a gain that stops short of overshooting the row."""
    square = TINY
    for j in range(len(weights)):
        square += z[j] * z[j]
    add_outer(weights, z, 0, errors * min(gain / max(square, d), 1 / square))


@inline
def _has_grown(status: Any) -> bool:
    """Tell if a run of errors beyond the threshold is too long for a glitch."""
    return bool(status.outlier_run > detector.LONG_RUN and status.wait_rows == 0)


@inline
def _noise(status: Any, square: float, cutoff: float, widening: float) -> float:
    """Count the run of errors beyond the threshold, and give this row's estimate of σ²."""
    status.outlier_run = status.outlier_run + 1 if square > cutoff else 0
    if status.outlier_run > 0 and not _has_grown(status):
        # Far rows count for little, or one outlier in six would inflate σ².
        return float(max(cutoff * (cutoff / square) / widening, 2 * status.variance))
    return min(square, 4 * cutoff) / widening  # In a long run, errors count up to twice φ.


@inline
def _norm(state: StreamState, k: int, n_features: int) -> float:
    square = 0.0
    for j in range(n_features):
        square += bank.weight(state, k, j) ** 2
    return float(np.sqrt(square))


@inline
def _project(weights: Floats, n_features: int, radius: float) -> None:
    """Move each expert that is outside the norm surface to the nearest point on it."""
    for expert in range(N_EXPERTS):
        square = 0.0
        for j in range(n_features):
            square += weights[j, expert] ** 2
        if square > radius**2:
            for j in range(n_features):
                weights[j, expert] *= radius / np.sqrt(square)
