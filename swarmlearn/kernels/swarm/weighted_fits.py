"""Many weighted least-squares fits to one small table, by the normal equations."""

import numpy as np

from swarmlearn.kernels.runtime.jit import inline, kernel, reassociating
from swarmlearn.kernels.runtime.simd import load, store
from swarmlearn.utils.arrays import Floats, Ints

_DAMPING = 1e-11  # Keeps a fit finite where its rows do not determine it.
_UNSEEN = 1e-14  # The same, for a column that is zero in all of them.
_CACHED_ROWS = 64  # So many rows stay in the cache while all their products are added.


@kernel
def fit(table: Floats, weights: Floats, kept: Ints, roots: Floats, fits: Floats) -> None:
    """Fit the last column of a table by the others, for each row of ``weights``.

    ``table`` is padded with zeros to a multiple of eight columns, and ``kept`` is a buffer with a
    place for each row. ``roots`` comes as zeros, padded alike. It gets the lower Cholesky factors
    of the weighted Gram matrices, and ``fits`` gets the coefficients.
    """
    n_terms = fits.shape[1]
    for k in range(len(fits)):
        root, coef, n_kept = roots[k], fits[k], 0
        for row in range(len(table)):
            kept[n_kept] = row
            n_kept += weights[k, row] > 0
        for start in range(0, n_kept, _CACHED_ROWS):
            _add_products(table, weights[k], kept[start : min(start + _CACHED_ROWS, n_kept)], root)
        _cholesky(root, n_terms + 1)
        for j in range(n_terms):
            coef[j] = root[n_terms, j]
        for j in range(n_terms - 1, -1, -1):
            coef[j] /= root[j, j]
            for i in range(j):
                coef[i] -= coef[j] * root[j, i]


@inline
def _add_products(table: Floats, weights: Floats, rows: Ints, gram: Floats) -> None:
    """Add to the lower triangle, in tiles of four by eight sums that stay in registers."""
    n_blocks = table.shape[1] >> 3
    for j in range(0, len(gram), 4):
        for block in range((j >> 3) + 1):
            first = j * n_blocks + block
            a = load(gram, first)
            b = load(gram, first + n_blocks)
            c = load(gram, first + 2 * n_blocks)
            d = load(gram, first + 3 * n_blocks)
            for index in range(len(rows)):
                row = np.uintp(rows[index])
                values = weights[row] * load(table, rows[index] * n_blocks + block)
                a += table[row, np.uintp(j)] * values
                b += table[row, np.uintp(j + 1)] * values
                c += table[row, np.uintp(j + 2)] * values
                d += table[row, np.uintp(j + 3)] * values
            store(gram, first, a)
            store(gram, first + n_blocks, b)
            store(gram, first + 2 * n_blocks, c)
            store(gram, first + 3 * n_blocks, d)


@reassociating
def _cholesky(gram: Floats, size: int) -> None:
    """Replace the damped lower triangle by its Cholesky factor, and clear the upper."""
    for j in range(size):
        row = gram[j]
        damping = _DAMPING * row[j] + _UNSEEN
        for i in range(j + 1):
            other, rest = gram[i], row[i]
            for m in range(np.uintp(i)):
                rest -= row[m] * other[m]
            row[i] = rest / other[i] if i < j else np.sqrt(max(rest, 0.0) + damping)
        for i in range(j + 1, size):
            row[i] = 0.0
