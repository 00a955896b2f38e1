"""The names of array types, and the one array type that kernels are compiled for."""

import math
from collections.abc import Callable
from ctypes import addressof, c_char
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from swarmlearn.utils.memory import row_blocks
from swarmlearn.utils.parallel import map_blocks

Floats = NDArray[np.float64]
Float32Array = NDArray[np.float32]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]

_CACHE_LINE = 64  # Bytes.


def aligned_empty(*shape: int, dtype: type[np.floating[Any]] = np.float32) -> NDArray[Any]:
    """Allocate an array that starts on a cache line, so that no SIMD load straddles two."""
    raw = np.empty(np.dtype(dtype).itemsize * math.prod(shape) + _CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, raw, -addressof(c_char.from_buffer(raw.data)) % _CACHE_LINE)


def aligned_copy(array: Floats) -> Floats:
    """Copy an array to the start of a cache line."""
    copy = aligned_empty(*array.shape, dtype=np.float64)
    copy[...] = array
    return copy


def kernel_input(array: NDArray[Any]) -> Floats:
    """View or copy an array as read-only, C-ordered float64.

    Numba compiles a kernel again for each layout, and for arrays that cannot be written to.
    """
    view = np.ascontiguousarray(array, np.float64).view()
    view.flags.writeable = False
    return view


def map_rows(function: Callable[[Floats], Floats], table: Floats) -> Floats:
    """Apply a function that keeps a matrix's shape, to blocks of rows that stay in cache."""
    blocks = list(row_blocks(len(table), table.shape[1] + 1))
    if len(blocks) <= 1:
        return function(table)
    out = np.empty(table.shape, order="F")
    map_blocks(lambda rows: np.copyto(out[rows], function(table[rows])), blocks)
    return out


def select_rows(
    table: NDArray[Any], rows: NDArray[Any] | slice, order: Literal["K", "F"] = "K"
) -> NDArray[Any]:
    """Give ``table[rows]`` of a matrix, but in its own layout, or else with contiguous columns."""
    if isinstance(rows, slice):
        return table[rows]
    indices = np.flatnonzero(rows) if rows.dtype == np.bool_ else rows
    by_column = np.isfortran(table)
    layout: Literal["C", "F"] = "F" if by_column or order == "F" else "C"
    out = np.empty((len(indices), table.shape[1]), table.dtype, layout)

    def copy(block: slice) -> None:
        # ``take`` is quicker than indexing, but first copies an array that is not in C order.
        if by_column:
            out[block] = table.T.take(indices[block], axis=1).T
        elif table.flags.c_contiguous:
            out[block] = table.take(indices[block], axis=0)
        else:
            out[block] = table[indices[block]]

    map_blocks(copy, row_blocks(len(indices), table.shape[1] + 1))
    return out
