"""A trial: least squares on the recent rows alone, which replaces a model that a burst has ruined.

The fit is taken if an F-test finds it better than the stream's own predictions of those rows. It
then also replaces the Gram matrix, in which the burst would otherwise stay for ever.
"""

from typing import Any

import numpy as np

from swarmlearn.kernels.online.experts import IS_RLS
from swarmlearn.kernels.online.matrices import (
    UNSEEN,
    add_square,
    apply_symmetric,
    invert,
    variance_of,
)
from swarmlearn.kernels.online.state import MEANS, PRODUCTS, SQUARES, USUAL, StreamState
from swarmlearn.kernels.runtime.jit import inline
from swarmlearn.kernels.runtime.simd import load, store, total
from swarmlearn.utils.arrays import Floats

_STALE = 0.03  # An input with less than this share of the Gram matrix's variance is hardly learned.
SMALL = 0.1  # Of the target's usual variance.
EXPLAINED = 4.0  # A model explains a target that has this many times the variance of its errors.
_BETTER = 2.0, 24.0  # A trial must gain the first of these variances for each term, and the second.
_SIGNIFICANT = 16.0  # A squared t-statistic that chance gives once in 16,000 tests.
_FOLLOWS = 12.0  # Rows times a squared correlation. Chance gives it once in 2,000 tests.
_SMOOTH = 0.2  # Errors that agree more in sign are correlated.
_COLLINEAR = 30.0  # A variance inflation factor that independent inputs do not reach.
_UNSURE = 1e-3  # The share of each variance that a trial is too short to explain by the others.
_WRONG = 25.0  # Errors with this many times their usual variance show that the model has failed.
_WORSE = 2.0  # This many are enough if the Gram matrix holds a burst,
_INFLATED = 30.0  # which has left an input this many times its usual variance.
_DAMPING = 1e-10  # Keeps a trial finite when columns repeat.


@inline
def run_trial(state: StreamState, n_features: int, scratch: Floats) -> bool:
    """Fit the recent rows, and give the fit to each output for which it is clearly better."""
    counts, recent, n_terms = state.counts[0], state.recent, len(state.gram)
    n_rows, intercept = counts.recent_rows, n_features < n_terms
    inverse, coef, column, is_learned = state.precision, scratch[0], scratch[1], scratch[2]
    has_won = had_burst = False
    for j in range(n_features):
        had_burst |= variance_of(state, j, intercept) > _INFLATED * recent[USUAL, j] > 0
    for k in range(len(state.status)):
        status, products = state.status[k], recent[PRODUCTS + k]
        if k == 0 or has_won:
            is_collinear = _invert_trial(state)
        residual = status.y_squares - apply_symmetric(inverse, products, coef)
        residual = max(residual, _DAMPING * status.y_squares)
        noise = residual / (n_rows - n_terms)
        if not _is_better(status, residual, n_rows, n_terms, is_collinear, had_burst):
            continue
        # An input that is idle keeps its weight, unless the recent rows contradict that.
        offset = status.y_mean
        for j in range(n_features):
            old = mixed_weight(state, k, j)
            change, variance = coef[j] - old, inverse[j, j]
            if not has_won:
                is_learned[j] = 0.0
            # One that the target follows is not idle, though the others may leave it little to say.
            chance = recent[SQUARES, j] * status.y_squares / n_rows
            is_idle = is_stale(state, j, intercept) and products[j] ** 2 <= _FOLLOWS * chance
            if is_idle and change**2 <= _SIGNIFICANT * noise * variance:
                for i in range(len(column)):
                    column[i] = inverse[j, i]
                    coef[i] -= change / variance * column[i]
                add_square(inverse, column, -1 / variance)
                coef[j] = old
            else:
                is_learned[j] = 1.0
        for j in range(n_features):
            offset -= coef[j] * recent[MEANS, j]
            state.slopes[k, j] = coef[j]
        for j in range(n_terms):
            set_weight(state, k, j, coef[j] if j < n_features else offset)
        settle_mixture(state, k)
        status.variance, status.usual_y = noise, status.y_squares / n_rows
        status.false_alarms = status.idle_reviews = 0.0
        has_won = True
    if has_won:
        _adopt_gram(state, n_features, is_learned)
    counts.leverage_since_refresh = np.inf  # The precision served as a buffer.
    return has_won


@inline
def _is_better(
    status: Any, residual: float, n_rows: float, n_terms: int, collinear: bool, had_burst: bool
) -> bool:
    """Tell if a fit with this sum of squared residuals should replace an output's model."""
    noise = residual / (n_rows - n_terms)
    chance = (_BETTER[0] * n_terms + _BETTER[1]) * noise * n_rows / (n_rows - 2 * n_terms)
    if not status.error_squares - residual > chance > 0:
        return False
    # A fit to a few smooth rows flatters itself, so it may replace only a model that has failed.
    usual = n_rows * status.usual_noise
    failure = _WORSE * usual if had_burst else max(SMALL * status.y_squares, _WRONG * usual)
    if (collinear or status.agreement > _SMOOTH) and status.error_squares <= failure:
        return False
    if status.error_squares > max(EXPLAINED * status.y_squares, _WRONG * usual):
        return True
    is_small = status.y_squares < SMALL * n_rows * status.usual_y
    return not is_small or status.y_squares >= EXPLAINED * n_rows * noise  # Or it fits idle noise.


@inline
def _invert_trial(state: StreamState) -> bool:
    """Invert the recent rows' scatter into the precision, and tell if they are nearly collinear."""
    inverse = state.precision
    for index in range(inverse.size >> 3):
        store(inverse, index, load(state.trial_gram, index))
    for j in range(len(inverse)):
        inverse[j, j] = max(inverse[j, j] * (1 + _DAMPING), UNSEEN)
    invert(inverse)
    inflation = 0.0
    for j in range(len(inverse)):
        inflation = max(inflation, inverse[j, j] * state.trial_gram[j, j])
    return inflation > _COLLINEAR


@inline
def _adopt_gram(state: StreamState, n_features: int, is_learned: Floats) -> None:
    """Replace the Gram matrix by the trial's, in which idle inputs keep their usual variance."""
    counts, gram, means = state.counts[0], state.gram, state.recent[MEANS]
    for index in range(gram.size >> 3):
        store(gram, index, load(state.trial_gram, index))
    for j in range(n_features):
        if is_learned[j]:
            state.recent[USUAL, j] = gram[j, j] / counts.recent_rows
        gram[j, j] = max(gram[j, j] * (1 + _UNSURE), counts.recent_rows * state.recent[USUAL, j])
    add_square(gram, means, counts.recent_rows)
    for j in range(len(gram)):
        state.peaks[j] = gram[j, j]
    counts.gram_weight = counts.n_learned = counts.recent_rows
    counts.bank_rows = counts.bank_weight = counts.all_idle = 0.0


@inline
def is_stale(state: StreamState, j: int, intercept: bool) -> bool:
    """Tell if an input has recently varied far less than the Gram matrix remembers."""
    before = max(variance_of(state, j, intercept), state.recent[USUAL, j])
    return bool(state.recent[SQUARES, j] < _STALE * state.counts[0].recent_rows * before)


@inline
def mixed_weight(state: StreamState, k: int, j: int) -> float:
    """Give the mixture's weight for an output and a term."""
    return float(total(load(state.mixture, k) * load(state.weights[k], j)))


@inline
def set_weight(state: StreamState, k: int, j: int, weight: float) -> None:
    """Give all of an output's experts one weight for a term, with no trend."""
    store(state.weights[k], j, weight)
    store(state.trends[k], j, 0.0)


@inline
def settle_mixture(state: StreamState, k: int) -> None:
    """Hand experts that are all alike to the slowest, and end any alarm."""
    store(state.mixture, k, load(IS_RLS, 0))
    status = state.status[k]
    status.odds = status.hold_rows = 0.0
    store(state.bank_shares, k, load(IS_RLS, 0))  # Its first lane is the robust mixture.
