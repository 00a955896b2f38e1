"""A review of the recent rows, which notices an idle plant and the end of a burst.

Both leave some inputs far smaller than the Gram matrix remembers. While the plant idles, the
target is noise, and learning from it would ruin the slopes, so they are held. After a burst, the
experts can no longer learn those inputs. So the review also runs a `trial`.

These fields are the review's:

``counts.recent_rows``, ``counts.in_trial``, ``counts.all_idle``
    The rows since the sums were cleared, whether they include the products that a trial takes, and
    whether every output is idle.
``counts.noise_ratio``
    The noise-to-signal ratio of the output that has the least.
``status.y_mean``, ``status.y_squares``, ``status.error_squares``
    The recent targets' mean and squared deviations, and the sum of the squared errors.
``status.agreement``, ``status.last_sign``
    A running mean of the product of the signs of consecutive errors, and the last of those signs.
``status.usual_y``, ``status.usual_noise``
    The variances of the target and of the errors while the plant runs.
``status.idle_reviews``, ``status.idle_y``
    The consecutive reviews that found the output idle, and its level at the last.
"""

import numpy as np

from swarmlearn.kernels.online.matrices import (
    add_square,
    variance_of,
)
from swarmlearn.kernels.online.state import (
    IS_IDLE,
    MEANS,
    PRODUCTS,
    SQUARES,
    USUAL,
    StreamState,
)
from swarmlearn.kernels.online.trial import (
    EXPLAINED,
    SMALL,
    is_stale,
    mixed_weight,
    run_trial,
    set_weight,
    settle_mixture,
)
from swarmlearn.kernels.runtime.jit import inline, reassociating
from swarmlearn.kernels.runtime.simd import load, store
from swarmlearn.numerics.linalg import TINY
from swarmlearn.utils.arrays import Floats

PERIOD = 32  # In rows. Enough to tell a variance to within a half.
_LONGEST_TRIAL = 192, 4  # In rows: the first number, and the second for each term.
_RISE = 1.3  # The most that a usual variance grows in a review, so that a burst hardly moves it.
_GROSS = 50.0  # In variances of the noise. Smaller errors may be those of a poor model.
_STREAK = 4  # More rows in a run beyond the threshold are not outliers.
_IDLE_REVIEWS = 2  # After these the slopes are held.
_NOISE_RATE = 1.05  # The most that their usual variance changes in a review.
_OVERFLOW = 1e150  # A sum of squared errors that only diverged weights give.
_OUTDATED = 100.0  # A variance this many times that of the recent errors is left from a burst.
_AGREEMENT_RATE = 1 / 64  # Chance then moves the agreement by 0.09.
_STILL = 1e-4  # An input with less of its usual variance is standing still.
_RIDGE = 1e-4, 1e-6  # As a share of the noise-to-signal ratio, and its limit.


@inline
def add_inputs(state: StreamState, z: Floats, offsets: Floats, intercept: bool) -> float:
    """Count a row by Welford's method. Write its offsets from the mean, and give their weight."""
    counts, means, squares = state.counts[0], state.recent[MEANS], state.recent[SQUARES]
    counts.recent_rows += 1
    rate = intercept / counts.recent_rows
    for index in range(len(z) >> 3):
        offset = load(z, index) - load(means, index)
        store(offsets, index, offset)
        store(means, index, load(means, index) + rate * offset)
        store(squares, index, load(squares, index) + (1 - rate) * offset * offset)
    if counts.in_trial:
        add_square(state.trial_gram, offsets, 1 - rate)
    return float(1 - rate)


@inline
def add_output(
    state: StreamState,
    k: int,
    offsets: Floats,
    weight: float,
    y: float,
    error: float,
    beyond: bool,
    novelty: float,
) -> bool:
    """Count an output's row, whose error may be ``beyond`` φ, and tell if the row is idle."""
    status, products = state.status[k], state.recent[PRODUCTS + k]
    sign = np.sign(error)
    status.agreement += _AGREEMENT_RATE * (sign * status.last_sign - status.agreement) + 1e-100
    status.last_sign = sign
    in_a_streak = beyond and status.outlier_run >= _STREAK and status.wait_rows == 0
    if beyond and not in_a_streak and error**2 > _GROSS * status.variance:
        y, error = y - error, 0.0  # The prediction stands in for an outlier.
    offset = y - status.y_mean
    status.y_mean += (1 - weight) * offset
    status.y_squares += weight * offset**2
    status.error_squares += error**2
    if state.counts[0].in_trial:
        for index in range(len(offsets) >> 3):
            store(products, index, load(products, index) + weight * offset * load(offsets, index))
    if status.idle_reviews < _IDLE_REVIEWS or in_a_streak or novelty:
        return False
    return bool((y - status.idle_y) ** 2 < status.usual_y)


@reassociating
def review(state: StreamState, n_features: int, scratch: Floats) -> bool:
    """Act on the recent rows, and clear their sums unless a trial goes on. Tell if one has won."""
    counts, recent, n_terms = state.counts[0], state.recent, len(state.gram)
    n_rows, intercept = counts.recent_rows, n_features < n_terms
    has_shrunk = wants_trial = has_won = False
    for j in range(n_features):
        recent[IS_IDLE, j] = recent[SQUARES, j] < _STILL * n_rows * recent[USUAL, j]
        if is_stale(state, j, intercept):
            has_shrunk = True
            wants_trial |= recent[SQUARES, j] > 0
    counts.all_idle, noise_ratio = 1.0, np.inf
    for k in range(len(state.status)):
        status = state.status[k]
        y_variance, noise = status.y_squares / n_rows, status.error_squares / n_rows
        is_small = max(y_variance, noise) < SMALL * status.usual_y
        idles = has_shrunk and is_small and y_variance <= EXPLAINED * noise
        status.idle_reviews, status.idle_y = (status.idle_reviews + 1) * idles, status.y_mean
        if not status.error_squares < _OVERFLOW:
            status.variance = noise = status.usual_noise
            for j in range(n_terms):
                set_weight(state, k, j, state.slopes[k, j] * (j < n_features))
            settle_mixture(state, k)
        elif status.idle_reviews >= _IDLE_REVIEWS:
            _restore_slopes(state, k, n_features)
        elif not has_shrunk or y_variance > EXPLAINED * noise:
            for j in range(n_features):
                state.slopes[k, j] = mixed_weight(state, k, j)
        if status.variance > _OUTDATED * noise > 0 and not has_shrunk:
            status.variance = noise
        wants_trial |= noise > EXPLAINED * y_variance > 0
        status.usual_y = _risen(status.usual_y, y_variance)
        status.usual_noise = usual = status.usual_noise or noise
        if not has_shrunk:
            status.usual_noise = min(max(noise, usual / _NOISE_RATE), _NOISE_RATE * usual)
        counts.all_idle *= status.idle_reviews >= _IDLE_REVIEWS
        # A faint difference between columns that explains the target takes large weights to learn.
        signal = max(status.usual_y, status.supported_square, TINY)
        noise_ratio = min(noise_ratio, status.variance / signal)
    counts.noise_ratio = noise_ratio
    counts.ridge = min(_RIDGE[0] * noise_ratio, _RIDGE[1])
    for j in range(n_features):
        recent[USUAL, j] = _risen(recent[USUAL, j], variance_of(state, j, intercept))
    if counts.in_trial and wants_trial:
        has_won = n_rows > 2 * n_terms + 8 and run_trial(state, n_features, scratch)
        if not has_won and n_rows < _LONGEST_TRIAL[0] + _LONGEST_TRIAL[1] * n_terms:
            return False
    if counts.in_trial:
        for index in range(state.trial_gram.size >> 3):
            store(state.trial_gram, index, 0.0)
    for index in range(MEANS * recent.shape[1] >> 3, recent.size >> 3):
        store(recent, index, 0.0)
    for k in range(len(state.status)):
        status = state.status[k]
        status.y_mean = status.y_squares = status.error_squares = 0.0
    counts.recent_rows, counts.in_trial = 0.0, wants_trial
    return has_won


@inline
def _restore_slopes(state: StreamState, k: int, n_features: int) -> None:
    """Undo what was learned before the output was known to be idle, and predict its mean."""
    level = state.status[k].y_mean
    for j in range(len(state.gram)):
        mean = state.recent[MEANS, j]
        weight = state.slopes[k, j] if j < n_features else level
        level -= weight * mean
        set_weight(state, k, j, weight)
    settle_mixture(state, k)


@inline
def _risen(usual: float, now: float) -> float:
    return min(max(usual, now), _RISE * usual) if usual else now
