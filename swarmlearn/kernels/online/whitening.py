"""A stream's running Gram matrix, and its inverse, which whitens the inputs.

A row's *leverage* is its whitened ‖z‖², that is zᵀ·precision·z. Its mean is the number of terms.
"""

import numpy as np

from swarmlearn.kernels.draws import fold_in
from swarmlearn.kernels.online.matrices import (
    UNSEEN,
    add_square,
    apply_symmetric,
    invert,
    variance_of,
)
from swarmlearn.kernels.online.state import USUAL, StreamState
from swarmlearn.kernels.runtime.jit import inline
from swarmlearn.kernels.runtime.simd import load, store
from swarmlearn.numerics.linalg import TINY
from swarmlearn.utils.arrays import Floats

ORDINARY_LEVERAGE = 4  # For each term. Few rows have more: it is twice the usual distance.
NEW_DIRECTION_LEVERAGE = 1e7  # A row with more is in a direction that no earlier row has taken.
_MEMORY = 400.0  # In rows for each term. Older rows fade, so that the inputs may change.
_NOVEL = 0.1  # A row with this share of the evidence in its direction cannot wait for a refresh.
_STALE = 0.25  # The inverse is refreshed when the evidence has grown by this much.
_SPIKE = 100.0  # One row multiplies a moment by no more than this, in case it is an outlier.
_FIRST_ROWS = 4  # For each term. So few rows show little of the scale.
_THINNING = 8  # For speed, once the memory is half full, one ordinary row stands for this many.
_FADED = 1e-2  # However long a term is idle, it keeps this share of its usual variance.
_ROUNDING = 1e-10  # Of a moment. Adding it keeps the inverse finite when columns repeat.


@inline
def whiten(
    state: StreamState, z: Floats, share: float, direction: Floats, intercept: bool
) -> tuple[float, float, float]:
    """Add a row to the Gram matrix ``share`` times, and write precision·z into ``direction``.

    Return the leverage from before and from after the row was added, and its novelty. The first is
    infinite in a new direction, unless the row may be an outlier. The novelty is 0 for an ordinary
    row, and otherwise the row's part of all the weight in the Gram matrix.
    """
    counts, n_terms = state.counts[0], len(state.gram)
    before = novelty = 0.0
    while True:  # At most twice, and a loop so that the refresh is compiled once.
        if counts.leverage_since_refresh > _STALE * n_terms * counts.gram_weight:
            _refresh(state, intercept)
        leverage = apply_symmetric(state.precision, z, direction)
        if novelty:
            return before, leverage, novelty
        if share == 0 or (counts.all_idle and leverage < ORDINARY_LEVERAGE * n_terms):
            return leverage, leverage, 0.0
        is_ordinary = share * leverage < _NOVEL * counts.gram_weight
        counts.gram_weight += share
        weight = share
        if is_ordinary:
            is_full = counts.gram_weight > _MEMORY / 2 * n_terms
            if is_full and share * leverage < ORDINARY_LEVERAGE * n_terms:
                weight *= _THINNING * (fold_in(0, int(counts.n_rows)) % _THINNING == 0)
            counts.leverage_since_refresh += share * max(leverage, n_terms)
        else:
            weight = _clipped_weight(state, z, share)
            before = np.inf if weight == share and leverage > NEW_DIRECTION_LEVERAGE else leverage
            novelty = max(weight / counts.gram_weight, TINY)
            counts.leverage_since_refresh = np.inf
        if weight > 0:
            add_square(state.gram, z, weight)
        if is_ordinary:
            return leverage, leverage, 0.0


@inline
def _clipped_weight(state: StreamState, z: Floats, share: float) -> float:
    """Lower the weight of a row in which a term spikes, unless it spiked in the last row too.

    In the first few rows only a vast spike is noted, and no weight is lowered.
    """
    row, peaks = state.counts[0].n_rows, state.peaks
    is_early = row <= _FIRST_ROWS * len(peaks)
    weight = share
    for j in range(len(peaks)):
        if 0 < (NEW_DIRECTION_LEVERAGE if is_early else _SPIKE) * peaks[j] < share * z[j] ** 2:
            if state.last_spikes[j] != row - 1 and not is_early:
                weight = min(weight, _SPIKE * peaks[j] / z[j] ** 2)
            state.last_spikes[j] = row
    return weight


@inline
def damped(state: StreamState, j: int, moment: float, intercept: bool) -> float:
    """Raise a term's mean square by the ridge, so that the Gram matrix can be inverted."""
    variance = variance_of(state, j, intercept)
    missing = max(_FADED * state.recent[USUAL, j] - variance, state.counts[0].ridge * variance)
    return float(max(moment * (1 + _ROUNDING) + missing, UNSEEN))


@inline
def _refresh(state: StreamState, intercept: bool) -> None:
    """Invert the mean of z·zᵀ, and forget the oldest rows."""
    counts, gram, precision, peaks = state.counts[0], state.gram, state.precision, state.peaks
    n_terms, n_blocks = len(gram), gram.shape[1] >> 3
    weight = max(counts.gram_weight, TINY)
    kept = min(_MEMORY * n_terms / weight, 1.0)
    for index in range(n_terms * n_blocks):
        store(precision, index, load(gram, index) / weight)
        store(gram, index, load(gram, index) * kept)
    counts.gram_weight *= kept
    counts.leverage_since_refresh = counts.mean_square = 0.0
    for j in range(n_terms):
        peaks[j] = max(peaks[j], gram[j, j])
        counts.mean_square += precision[j, j]
        precision[j, j] = damped(state, j, precision[j, j], intercept)
    invert(precision)
