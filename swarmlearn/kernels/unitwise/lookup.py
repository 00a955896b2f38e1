"""Products with the ramps and levels of ``core.features.Features``, by table look-up.

A row lies in one cell of each variable, so its cost does not grow with the number of cells. A row
of weights holds those of the dense features, then those of the cells, and then a bias. A table
serves as many rows of weights as a SIMD vector has lanes. The argument ``zero`` is such a vector.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from swarmlearn.kernels.runtime.jit import inline, subroutine
from swarmlearn.kernels.runtime.pointers import Pointer, at, shifted
from swarmlearn.kernels.runtime.simd import (
    LANES,
    Vec,
    add_halves,
    even_lanes,
    full4,
    load,
    load_like,
    odd_lanes,
    pair,
    store,
)
from swarmlearn.utils.arrays import Float32Array, Ints, aligned_empty

NARROW = 4
"""The lanes of a table for one unit's search directions."""
_FIRST, _SECOND = np.eye(NARROW, dtype=np.float32)[:2]


class Cells(NamedTuple):
    """The cells of some rows. A cell's feature is ``height * (fraction − mean)``."""

    indices: NDArray[np.uint32]
    fractions: Float32Array
    first_cells: Ints
    means: Float32Array
    heights: Float32Array


def new_tables(n_tables: int, cells: Cells, lanes: int) -> Float32Array:
    """Allocate room for `fill_table`."""
    tables = aligned_empty(n_tables, 2 * len(cells.heights) + 1, lanes)
    tables[-1:] = 0  # Its last lanes may get no weights.
    return tables


@inline
def fill_table(
    cells: Cells,
    weights: Pointer,
    shape: tuple[int, int],
    tables: Float32Array,
    index: int,
    zero: Vec,
) -> None:
    """Tabulate the ``index``-th group of rows of weights: each cell's sum at its start, and rise.

    The last entry is the constant that centres the features.
    """
    n_cells, lanes, table = len(cells.heights), tables.shape[2], at(tables, index)
    for k in range(min(lanes, shape[0] - index * lanes)):
        first = (index * lanes + k + 1) * shape[1] - 1 - n_cells
        for cell in range(n_cells):
            table[(2 * cell + 1) * lanes + k] = weights[first + cell] * cells.heights[cell]
    start = constant = zero
    for cell in range(n_cells):
        start = start if cells.first_cells[cell] < cell else zero
        rise = load_like(zero, table, 2 * cell + 1)
        store(table, 2 * cell, start)
        start += rise
        constant -= rise * cells.means[cell]
    store(table, 2 * n_cells, constant)


@inline
def _look_up(cells: Cells, table: Pointer, first: int, zero: Vec, sums: Pointer) -> None:
    """Write a vector of sums for each row of a tile. Rows past the end repeat the last."""
    constant, one = pair(load_like(zero, table, 2 * len(cells.heights)), zero), zero + 1.0
    last = len(cells.indices) - 1
    for index in range(0, LANES, 2):  # Two rows at a time, so that their sums overlap.
        row0, row1 = min(first + index, last), min(first + index + 1, last)
        indices0, fractions0 = at(cells.indices, row0), at(cells.fractions, row0)
        indices1, fractions1 = at(cells.indices, row1), at(cells.fractions, row1)
        sum0 = sum1 = constant
        for j in range(cells.indices.shape[1]):
            # One load fetches a cell's start and its rise.
            sum0 += load_like(constant, table, indices0[j]) * pair(one, fractions0[j])
            sum1 += load_like(constant, table, indices1[j]) * pair(one, fractions1[j])
        store(sums, index, add_halves(sum0))
        store(sums, index + 1, add_halves(sum1))


@subroutine
def _add_columns(sums: Pointer, width: int, n_columns: int, spare: Pointer, out: Pointer) -> None:
    """Add the first columns of a tile's (row, ``width``) sums to ``out``, which is (column, row).

    This transposes them by unzipping pairs of vectors, which overwrites ``sums`` and ``spare``.
    """
    half = left = width >> 1
    while left:
        for k in range(half):
            first, second = load(sums, 2 * k), load(sums, 2 * k + 1)
            store(spare, k, even_lanes(first, second))
            store(spare, half + k, odd_lanes(first, second))
        sums, spare, left = spare, sums, left >> 1
    for k in range(min(width, n_columns)):
        store(out, k, load(out, k) + load(sums, k))


@inline
def add_product(
    cells: Cells,
    tables: Float32Array,
    zero: Vec,
    first: int,
    n: int,
    n_out: int,
    buffer: Pointer,
    out: Pointer,
) -> None:
    """Add the cells' part of ``n_out`` sums to ``n`` tiles.

    ``buffer`` has room for two ``Vec`` for each lane of a table.
    """
    lanes = tables.shape[2]
    for index in range(len(tables) if len(cells.heights) else 0):
        for t in range(n):
            _look_up(cells, at(tables, index), (first + t) * LANES, zero, buffer)
            target = shifted(out, (t * n_out + index * lanes) * LANES)
            _add_columns(
                buffer, lanes, n_out - index * lanes, shifted(buffer, lanes * LANES), target
            )


@inline
def add_rows(
    cells: Cells, factors: Pointer, first: int, n_rows: int, chosen: Pointer, table: Pointer
) -> None:
    """Add each row's factor, and that times its fraction, to the entries of its cells.

    ``chosen`` has room for an index of each row.
    """
    n_chosen, zero = 0, full4(0.0)
    # Half of a ReLU's factors are zero. A branch on each would be mispredicted, so list the others.
    for index in range(min(n_rows, len(cells.indices) - first) if len(cells.heights) else 0):
        chosen[n_chosen] = index
        n_chosen += factors[index] != 0
    for place in range(n_chosen):
        factor, row = factors[chosen[place]], first + chosen[place]
        indices, fractions = at(cells.indices, row), at(cells.fractions, row)
        whole, part = factor * load_like(zero, _FIRST, 0), factor * load_like(zero, _SECOND, 0)
        for j in range(cells.indices.shape[1]):
            entry = indices[j]
            store(table, entry, load_like(zero, table, entry) + (whole + part * fractions[j]))


@inline
def collect_rows(cells: Cells, table: Pointer, total: float, product: Pointer) -> None:
    """Turn the sums of `add_rows` into Σ factor·feature, given Σ factor, and clear them."""
    later = 0.0
    for cell in range(len(cells.heights) - 1, -1, -1):
        whole, part = table[NARROW * cell], table[NARROW * cell + 1]
        product[cell] = cells.heights[cell] * (part + later - cells.means[cell] * total)
        later = later + whole if cells.first_cells[cell] < cell else 0.0
        store(table, cell, full4(0.0))
