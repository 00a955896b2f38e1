"""Refuse work that cannot fit in memory before starting it, and keep temporary arrays small."""

from collections.abc import Iterator

import psutil

_ALWAYS_FITS = 2**26  # Asking the system takes longer than a small fit.
_BLOCK_VALUES = 2**17  # A megabyte of float64, which stays in cache.


def require_memory(n_values: float, purpose: str) -> None:
    """Raise ``MemoryError`` if ``n_values`` float64 values exceed the machine's memory.

    Parameters
    ----------
    n_values : float
        How many values the work would hold at once.
    purpose : str
        What needs them. The error message begins with it.
    """
    needed = 8 * n_values
    if needed > _ALWAYS_FITS and needed > (total := psutil.virtual_memory().total):
        raise MemoryError(
            f"{purpose} would need about {needed / 1e9:,.1f} GB, "
            f"and this machine has {total / 1e9:,.1f} GB."
        )


def block_rows(width: int) -> int:
    """Give the rows of a block, so that an array of ``width`` values for each row stays small."""
    return max(_BLOCK_VALUES // width, 64)  # With fewer rows, each call's overhead would dominate.


def row_blocks(n_rows: int, width: int) -> Iterator[slice]:
    """Cut rows into blocks of `block_rows`."""
    step = block_rows(width)
    return (slice(start, start + step) for start in range(0, n_rows, step))
