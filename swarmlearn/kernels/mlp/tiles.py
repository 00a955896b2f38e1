"""Rows in tiles: groups of ``LANES`` rows, in which each column is one SIMD vector."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from swarmlearn.kernels.runtime.jit import kernel
from swarmlearn.kernels.runtime.pointers import at, shifted
from swarmlearn.kernels.runtime.simd import LANES
from swarmlearn.numerics.scaling import Scaling
from swarmlearn.utils.arrays import Float32Array, Floats, Ints, aligned_empty
from swarmlearn.utils.memory import row_blocks
from swarmlearn.utils.parallel import map_blocks


class Tiles(NamedTuple):
    """Each array is (tile, column, lane). The last tile is padded with rows of no weight."""

    inputs: Float32Array
    targets: Float32Array
    sample_weight: Float32Array

    def map(self, function: Callable[[Float32Array], Float32Array]) -> "Tiles":
        """Apply a function to each of the arrays."""
        return Tiles(*(function(each) for each in self))


def tile(table: Floats, scaling: Scaling | None = None) -> Float32Array:
    """Copy a (row, column) table into tiles, and scale it on the way."""
    width = table.shape[1]
    tiles = aligned_empty(-(-len(table) // LANES), width, LANES)

    def fill(part: slice) -> None:
        rows = table[part.start * LANES : part.stop * LANES]
        rows = scaling.transform(rows) if scaling else rows
        n_whole, n_left = divmod(len(rows), LANES)
        out = tiles[part].transpose(0, 2, 1)
        out[:n_whole] = rows[: n_whole * LANES].reshape(n_whole, LANES, width)
        if n_left:
            out[n_whole, :n_left], out[n_whole, n_left:] = rows[n_whole * LANES :], 0

    map_blocks(fill, row_blocks(len(tiles), width * LANES + 1))
    return tiles


def tile_rows(inputs: Floats, targets: Floats, sample_weight: Floats) -> Tiles:
    """Copy rows into tiles."""
    return Tiles(tile(inputs), tile(targets), tile(sample_weight[:, None]))


def read_rows(tiles: Float32Array, rows: Ints) -> Floats:
    """Copy a few rows out of their tiles, as a (row, column) table."""
    return tiles[rows // LANES, :, rows % LANES].astype(np.float64)


def take_rows(tiles: Float32Array, rows: Ints) -> Float32Array:
    """Copy some rows into tiles of their own."""
    out = aligned_empty(-(-len(rows) // LANES), tiles.shape[1], LANES)
    out[-1:] = 0

    def fill(part: slice) -> None:
        _copy_rows(tiles, rows[part.start * LANES : part.stop * LANES], out[part])

    map_blocks(fill, row_blocks(len(out), tiles.shape[1] * LANES + 1))
    return out


@kernel
def _copy_rows(tiles: Float32Array, rows: Ints, out: Float32Array) -> None:
    for index in range(len(rows)):
        source = shifted(at(tiles, rows[index] // LANES), rows[index] % LANES)
        target = shifted(at(out, index // LANES), index % LANES)
        for j in range(tiles.shape[1]):
            target[j * LANES] = source[j * LANES]
