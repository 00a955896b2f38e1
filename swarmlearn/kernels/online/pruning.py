"""Removes large weights that the rows do not support.

Where columns are nearly collinear, least squares gives their difference a large weight that fits
only noise. It does no harm until the columns part, and then the predictions are wild. One step of
inverse iteration finds the direction in which the standardised norm of the weights falls most for
the least change in the fit. A learner takes that step if a t-test cannot tell it from no change.

``counts.n_pruned`` is the value of ``counts.n_learned`` at the last pruning, and
``status.supported_square`` is the squared norm that the weights had after it.
"""

import numpy as np

from swarmlearn.kernels.online.matrices import resolved_variance
from swarmlearn.kernels.online.state import RLS_EXPERT, StreamState
from swarmlearn.kernels.runtime.jit import inline
from swarmlearn.kernels.runtime.simd import full64, is_positive, load, store, total
from swarmlearn.numerics.linalg import TINY
from swarmlearn.utils.arrays import Floats

_SPACING = 1.5  # It waits for the rows to grow by this factor, so that a real weight can come back.
_MOST_STEPS = 6  # Each removes about one direction.
_SIGNIFICANT = 9.0  # A squared t-statistic. A step that costs it must gain the target's variance.
_LEAST_GAIN = 1e-3  # Of that variance, for a step that costs less.


@inline
def prune(state: StreamState, n_features: int, buffer: Floats) -> bool:
    """Prune every learner if that is due, and tell if it was. ``buffer`` has nine padded rows."""
    counts, variances, n_terms = state.counts[0], buffer[0], len(state.gram)
    is_recent = counts.n_pruned <= counts.n_learned < _SPACING * counts.n_pruned
    if is_recent or counts.leverage_since_refresh == np.inf:  # Then the precision is out of date.
        return False
    counts.n_pruned = counts.n_learned
    for j in range(n_terms):
        variances[j] = resolved_variance(state, j, n_features < n_terms)
    for k in range(len(state.status)):
        status = state.status[k]
        for is_bank in range(2 if counts.bank_rows else 1):
            weights = state.bank_weights[k] if is_bank else state.weights[k]
            for _ in range(_MOST_STEPS * (status.usual_y > 0)):
                # Vast weights need more evidence.
                doubt = 1 + np.log10(1 + _square(weights, is_bank, variances) / status.usual_y)
                most_cost = doubt * _SIGNIFICANT * status.variance
                if not _step(state, weights, status.usual_y, most_cost, buffer):
                    break
        status.supported_square = _square(state.weights[k], RLS_EXPERT, variances)
    return True


@inline
def _square(weights: Floats, lane: int, variances: Floats) -> float:
    """Give the squared norm of one learner's weights, for standardised inputs."""
    square = 0.0
    for j in range(len(weights)):
        square += variances[j] * weights[j, lane] ** 2
    return square


@inline
def _step(
    state: StreamState,
    weights: Floats,
    signal: float,
    most_cost: float,
    buffer: Floats,
) -> bool:
    """Move those of eight learners that gain enough, and tell if there were any."""
    variances, direction, n_terms = buffer[0], buffer[1:], len(weights)
    slope = length = cost = full64(0.0)
    for j in range(n_terms):
        step = full64(0.0)
        for i in range(n_terms):
            step += state.precision[j, i] * variances[i] * load(weights, i)
        store(direction, j, step)
        slope += variances[j] * step * load(weights, j)
        length += variances[j] * step * step
    for j in range(n_terms):
        product = full64(0.0)
        for i in range(n_terms):
            product += state.gram[j, i] * load(direction, i)
        cost += product * load(direction, j)
    size = slope / (length + TINY)  # It minimises the norm, which then falls by size·slope.
    cost *= size * size / most_cost
    moves = is_positive(1.0 - cost)
    moves *= is_positive(size * slope - signal * max(cost, _LEAST_GAIN))
    if not total(moves) > 0:
        return False
    for j in range(n_terms):
        store(weights, j, load(weights, j) - moves * size * load(direction, j))
    return True
