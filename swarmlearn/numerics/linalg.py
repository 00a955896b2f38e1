"""Gram matrices, and solving with them."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from swarmlearn.utils.arrays import Floats
from swarmlearn.utils.memory import row_blocks

TINY = 1e-300
"""A floor under a divisor that may be zero. Any value that is not zero hides it."""
FAINT = 1e-4
"""Rounding to float32, or in a difference of timestamps, stays below this share of a value."""

_ROUNDING = 1e-14  # A column that varies less than this, beside its size, is constant.
_RANK = 1e-13  # A direction with less than this share of the largest variance is not in the data.
_ALIKE = 30  # Columns within this factor in size need no scaling.
# BLAS is slow on a block that has fewer rows than the cache would suggest for a wide table.
_WIDEST_BLOCK = 256


def weighted_gram(X: Floats, weights: Floats | None, center: Floats | None = None) -> Floats:
    """Return Σ wᵢ·(xᵢ − center)(xᵢ − center)ᵀ, without a copy of the whole table.

    Without weights, each row counts once.
    """
    gram = np.zeros((X.shape[1], X.shape[1]))
    roots = None if weights is None else np.sqrt(weights)
    for rows in row_blocks(len(X), min(max(X.shape[1], 1), _WIDEST_BLOCK)):
        block = X[rows] if center is None else X[rows] - center
        block = block if roots is None else block * roots[rows, None]
        gram += block.T @ block
    return gram


def column_factors(deviations: Floats, sizes: Floats) -> Floats:
    """Give factors that bring columns to about unit variance, and 0 for a constant column.

    A column is constant if its deviation is only the rounding of values of its size.
    """
    deviations = deviations * (deviations > _ROUNDING * sizes)
    # Scaling changes which of several equally good solutions is the shortest, so do it sparingly.
    units = np.where(deviations * _ALIKE > deviations.max(), deviations.max(), deviations)
    return np.divide(1, units, out=np.zeros_like(units), where=deviations > 0)


def principal_axes(covariance: Floats) -> tuple[Floats, Floats]:
    """Give the variances that are not zero but for rounding, in rising order, and their axes."""
    variances, axes = np.linalg.eigh(covariance)
    kept = variances > _RANK * variances[-1]
    return variances[kept], axes[:, kept]


class PSDSolver:
    """The Cholesky factor of a Gram matrix that may be singular.

    Parameters
    ----------
    gram : ndarray of shape (n, n)
    relative, absolute : float or ndarray of shape (n,)
        The damping: ``relative`` times the diagonal, and ``absolute``, are added to the diagonal.
    """

    def __init__(self, gram: Floats, relative: float, absolute: Floats | float) -> None:
        damped = gram.copy()
        damped.flat[:: len(gram) + 1] += relative * gram.diagonal() + absolute
        self._factor = cho_factor(damped, overwrite_a=True, check_finite=False)

    def solve(self, target: Floats) -> Floats:
        """Return x with ``gram @ x = target``."""
        return np.asarray(cho_solve(self._factor, target, check_finite=False))
