"""Products with small float64 matrices, whose rows are padded to blocks of eight columns."""

import numpy as np

from swarmlearn.kernels.online.state import StreamState
from swarmlearn.kernels.runtime.jit import inline
from swarmlearn.kernels.runtime.pointers import at
from swarmlearn.kernels.runtime.simd import Float64x8, full64, load, store, total
from swarmlearn.numerics.linalg import TINY
from swarmlearn.utils.arrays import Floats

UNSEEN = 1e-150  # The moment of a term that has always been zero.
_RESOLUTION = 1e-10  # A variance is known only to this share of the mean square.


@inline
def combine(matrix: Floats, factors: Floats, block: int) -> Float64x8:
    """Give one block of ``factors @ matrix``."""
    n_blocks, factor = matrix.shape[1] >> 3, at(factors, 0)
    sum0 = sum1 = sum2 = sum3 = full64(0.0)  # One sum would wait for its last term each time.
    for row in range(0, len(matrix) - 3, 4):
        sum0 += factor[row] * load(matrix, row * n_blocks + block)
        sum1 += factor[row + 1] * load(matrix, (row + 1) * n_blocks + block)
        sum2 += factor[row + 2] * load(matrix, (row + 2) * n_blocks + block)
        sum3 += factor[row + 3] * load(matrix, (row + 3) * n_blocks + block)
    for row in range(len(matrix) & ~3, len(matrix)):
        sum3 += factor[row] * load(matrix, row * n_blocks + block)
    return (sum0 + sum1) + (sum2 + sum3)


@inline
def add_outer(matrix: Floats, factors: Floats, block: int, values: Float64x8) -> None:
    """Add the outer product of ``factors`` and ``values`` to one block."""
    for row in range(np.uintp(len(matrix))):
        index = np.intp(row) * (matrix.shape[1] >> 3) + block
        store(matrix, index, load(matrix, index) + factors[row] * values)


@inline
def apply_symmetric(matrix: Floats, z: Floats, product: Floats) -> float:
    """Write ``matrix @ z`` into ``product``, and return ``z @ matrix @ z``."""
    square = full64(0.0)
    for block in range(matrix.shape[1] >> 3):
        sums = combine(matrix, z, block)
        store(product, block, sums)
        square += sums * load(z, block)
    return float(total(square))


@inline
def add_square(matrix: Floats, z: Floats, factor: float) -> None:
    """Add ``factor``·z·zᵀ."""
    for block in range(matrix.shape[1] >> 3):
        add_outer(matrix, z, block, factor * load(z, block))


@inline
def variance_of(state: StreamState, j: int, intercept: bool) -> float:
    """Give a term's variance in the Gram matrix, or its mean square if there is no intercept."""
    variance, rounding = _variance(state, j, intercept)
    return max(variance, rounding)


@inline
def resolved_variance(state: StreamState, j: int, intercept: bool) -> float:
    """Give the same, but 0 where it is lost in the rounding of the term's mean square."""
    variance, rounding = _variance(state, j, intercept)
    return variance if variance > rounding else 0.0


@inline
def _variance(state: StreamState, j: int, intercept: bool) -> tuple[float, float]:
    gram, last = state.gram, len(state.gram) - 1
    weight = max(gram[last, last] if intercept else state.counts[0].gram_weight, TINY)
    square = gram[j, j] / weight
    return square - intercept * (gram[j, last] / weight) ** 2, _RESOLUTION * square


@inline
def invert(matrix: Floats) -> None:
    """Invert a positive definite matrix in place, by Gauss-Jordan elimination."""
    n_terms, n_blocks = len(matrix), matrix.shape[1] >> 3
    for pivot in range(n_terms):
        scale, matrix[pivot, pivot] = 1 / matrix[pivot, pivot], 1.0
        for index in range(pivot * n_blocks, (pivot + 1) * n_blocks):
            store(matrix, index, load(matrix, index) * scale)
        for row in range(n_terms):
            if row != pivot:
                factor, matrix[row, pivot] = matrix[row, pivot], 0.0
                for block in range(n_blocks):
                    removed = factor * load(matrix, pivot * n_blocks + block)
                    index = row * n_blocks + block
                    store(matrix, index, load(matrix, index) - removed)
