"""Least squares with many lags, whose weights a prior keeps small, smooth and fading.

The prior is the tuned/correlated (TC) kernel: the weights at lags i and j of one signal have the
covariance λ^max(i, j). Its decay λ and its size are those of highest marginal likelihood. What the
inputs never excited is thus shrunk towards zero.
"""

from itertools import product

import numpy as np
from scipy.linalg import block_diag

from swarmlearn.sysid.data.record import MSE_FLOOR, Record
from swarmlearn.sysid.estimation.least_squares import LaggedGram
from swarmlearn.sysid.model.equations import Equations
from swarmlearn.sysid.model.structure import Structure
from swarmlearn.utils.arrays import Floats, Ints

_DECAYS = 0.5, 0.7, 0.82, 0.9  # Each has about twice the memory of the one before.
_INPUT_SIZES = 1.0, 0.17  # Of the inputs' weights against the outputs'. A slow plant's are small.
_RIDGES = 10.0 ** np.arange(-6, 4, 0.5)[:, None]  # The noise's variance over the prior's.


def regularized_least_squares(record: Record, structure: Structure) -> Equations:
    """Fit one structure, with a prior of its own for each equation."""
    mask = structure.candidate_lags(structure.delay)
    lagged = LaggedGram.of(record, mask, record.targets(structure.max_lag))
    weights, intercept = Equations.zeros(structure.term_mask)
    for output, terms in enumerate(structure.term_mask):
        signals, lags = terms.nonzero()
        columns = np.r_[lagged.offsets[signals] + lags, lagged.offsets[output]]
        gram = lagged.gram[np.ix_(columns, columns)]
        roots = (
            _prior_root(structure.counts[output], record.n_outputs, *each)
            for each in product(_DECAYS, _INPUT_SIZES)
        )
        fits = (_most_likely(gram, root, lagged.n_samples) for root in roots)
        _, fitted = min(fits, key=lambda fit: fit[0])
        weights[output, terms] = fitted
        intercept[output] = lagged.means[output, 0] - fitted @ lagged.means[signals, lags]
    return Equations(weights, intercept)


def _prior_root(counts: Ints, n_outputs: int, decay: float, input_size: float) -> Floats:
    """Return L, where L·Lᵀ is the prior's covariance for so many lags of each signal."""
    blocks = []
    for signal, count in enumerate(counts.tolist()):
        # Each weight is the next one plus an independent step.
        steps = np.sqrt(-np.diff(decay ** np.arange(count), append=0))
        blocks.append(np.tri(count).T * steps * (1 if signal < n_outputs else input_size))
    return np.asarray(block_diag(*blocks))


def _most_likely(gram: Floats, root: Floats, n_samples: int) -> tuple[float, Floats]:
    """Choose the prior's size. Return −2·log likelihood and the weights. The target is last."""
    curvatures, axes = np.linalg.eigh(root.T @ gram[:-1, :-1] @ root)
    curvatures = np.maximum(curvatures, 0)
    slopes = gram[-1, :-1] @ root @ axes
    solutions = slopes / (curvatures + _RIDGES)
    squares = np.maximum(gram[-1, -1] - solutions @ slopes, MSE_FLOOR)
    losses = n_samples * np.log(squares) + np.log1p(curvatures / _RIDGES).sum(axis=1)
    return float(losses.min()), root @ (axes @ solutions[losses.argmin()])
