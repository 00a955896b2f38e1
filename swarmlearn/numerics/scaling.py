"""Standardising columns."""

from typing import Literal, NamedTuple, Self

import numpy as np

from swarmlearn.utils.arrays import Floats
from swarmlearn.utils.memory import row_blocks
from swarmlearn.utils.parallel import map_blocks
from swarmlearn.utils.storage import stored_as

# A column whose range is this small beside its values differs only by rounding.
ROUNDING = 16 * np.finfo(np.float64).eps


@stored_as("scaling")
class Scaling(NamedTuple):
    """The map ``(table − center) / scale``, without ``StandardScaler``'s cost for each call.

    Parameters
    ----------
    center, scale : ndarray of shape (n_columns,)
        What is subtracted from each column, and what the column is then divided by.
    """

    center: Floats
    scale: Floats

    @classmethod
    def identity(cls, n_columns: int) -> Self:
        """Make the scaling that changes nothing.

        Parameters
        ----------
        n_columns : int
            The width of the tables.

        Returns
        -------
        Scaling
            With centres of 0 and scales of 1.
        """
        return cls(np.zeros(n_columns), np.ones(n_columns))

    @classmethod
    def standard(cls, table: Floats, weights: Floats) -> Self:
        """Find each column's weighted mean and standard deviation.

        Parameters
        ----------
        table : ndarray of shape (n_rows, n_columns)
            The rows to standardise.
        weights : ndarray of shape (n_rows,)
            Their positive weights.

        Returns
        -------
        Scaling
            A constant column is scaled by its own size.
        """
        mean, deviation, extent = column_statistics(table, weights / weights.sum())
        size = np.abs(table[0])
        return cls(mean, np.where(extent <= ROUNDING * size, np.where(size, size, 1), deviation))

    def uncentered(self) -> Self:
        """Keep zero at zero, for a model without an intercept.

        Returns
        -------
        Scaling
            With centres of 0, and each column's root mean square as its scale.
        """
        return type(self)(np.zeros_like(self.center), np.hypot(self.center, self.scale))

    def transform(self, table: Floats, order: Literal["K", "F"] = "K") -> Floats:
        """Scale a table.

        Parameters
        ----------
        table : ndarray of shape (..., n_columns)
            In its own units.
        order : {"K", "F"}, default="K"
            The result's layout in memory. "F" makes each column contiguous.

        Returns
        -------
        ndarray of shape (..., n_columns)
            A new array.
        """
        scaled: Floats = np.subtract(table, self.center, order=order)
        scaled /= self.scale
        return scaled

    def inverse_transform(self, scaled: Floats) -> Floats:
        """Return a scaled table to its own units.

        Parameters
        ----------
        scaled : ndarray of shape (..., n_columns)
            As `transform` gives it.

        Returns
        -------
        ndarray of shape (..., n_columns)
            A new array.
        """
        table = scaled * self.scale
        table += self.center
        return table


def column_statistics(table: Floats, shares: Floats) -> tuple[Floats, Floats, Floats]:
    """Give each column's mean, its standard deviation and its largest distance from the first row.

    The rows' ``shares`` add up to 1. Blocks of rows are merged as in Chan's parallel algorithm.
    """

    def statistics(rows: slice) -> list[Floats]:
        # Exact for a constant column, and for one with a large offset.
        offsets, total = np.subtract(table[rows], table[0], order="F"), shares[rows].sum()
        extent = np.maximum(offsets.max(axis=0), -offsets.min(axis=0))
        offsets /= np.where(extent, extent, 1)  # So that squares neither overflow nor vanish.
        mean = shares[rows] @ offsets / (total or 1)
        offsets -= mean
        offsets *= offsets
        return [np.full(len(mean), total), extent, mean, shares[rows] @ offsets]

    blocks = map_blocks(statistics, row_blocks(len(table), table.shape[1] + 1))
    if len(blocks) == 1:
        _, extent, mean, variance = blocks[0]
        return table[0] + extent * mean, extent * np.sqrt(variance), extent
    totals, extents, means, squares = np.array(blocks).transpose(1, 0, 2)
    extent = extents.max(axis=0)
    extents /= np.where(extent, extent, 1)
    means *= extents
    mean = (totals * means).sum(axis=0)
    variance = (squares * extents**2 + totals * (means - mean) ** 2).sum(axis=0)
    return table[0] + extent * mean, extent * np.sqrt(variance), extent
