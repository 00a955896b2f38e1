"""Where to cut each numeric column, and how to scale it so that wild values do no harm."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from swarmlearn.numerics.scaling import ROUNDING
from swarmlearn.utils.arrays import Floats, Ints
from swarmlearn.utils.parallel import map_blocks

_MOST_ROWS = 8192  # More would hardly move a knot.
_VALUES_IN_A_SORT = 2**14  # Columns are sorted in blocks, which stay in cache.
_TAIL = 0.05  # The central range leaves out this share at each end.
_CENTRAL_DEVIATIONS = 3.29  # The central range of a normal distribution.
_FENCE = 5  # In central ranges. That is 18 deviations, so only a wild value lies beyond.
_LONGEST_RISE = 1.5  # In deviations. A normal column's widest interval is a little shorter.


class Curves(NamedTuple):
    """A piecewise-linear function of each column. Rows are padded by repeating their last entry.

    The first and the last interval lie outside the training range, and only extend the function.
    """

    knots: Floats
    values: Floats
    n_intervals: Ints
    """How many intervals lie inside the training range."""


class SortedColumns:
    """The order statistics of every column of a table, without its NaNs.

    A value's *rank*, from 0 to 1, is the mean of its place among the rows and its place among the
    distinct values. So a column that is mostly zero still has quantiles among its other values.
    """

    def __init__(self, table: Floats) -> None:
        sample = table[:: -(-len(table) // _MOST_ROWS)].T
        if sample.shape[1] < len(table):
            sample = np.column_stack([sample, np.fmin.reduce(table), np.fmax.reduce(table)])
        values: Floats = np.empty(sample.shape)
        self.values = values
        self.is_new = np.ones(values.shape, np.bool_)

        def sort(columns: slice) -> None:
            block = values[columns]
            block[:] = sample[columns]
            block.sort(axis=1)
            np.greater(
                np.diff(block), ROUNDING * np.abs(block[:, 1:]), out=self.is_new[columns, 1:]
            )

        step = _VALUES_IN_A_SORT // values.shape[1] + 1
        map_blocks(sort, (slice(first, first + step) for first in range(0, len(values), step)))
        self._columns = np.arange(len(values))
        counts = np.full(len(values), values.shape[1])
        if (has_gaps := np.isnan(values[:, -1])).any():  # NaN is sorted last.
            counts[has_gaps] = np.maximum((~np.isnan(values[has_gaps])).sum(axis=1), 1)
            np.fmin(values, np.nan_to_num(values[self._columns, counts - 1, None]), out=values)
        self.lowest, self.highest = values[:, 0], values[:, -1]
        self.median = values[self._columns, (counts - 1) // 2]
        # Columns without ties all have the same ranks, so one row of those serves them.
        is_tied = ~self.is_new.all(axis=1)
        own = np.append(np.flatnonzero(is_tied), is_tied.argmin())
        self._rank_rows = np.where(is_tied, is_tied.cumsum() - 1, -1)
        places = self.is_new[own].cumsum(axis=1, dtype=np.int32) - 1
        self.n_distinct = places[self._rank_rows, -1] + 1
        by_row = np.minimum(np.arange(values.shape[1]) / np.maximum(counts[own] - 1, 1)[:, None], 1)
        self._ranks = (by_row + places / np.maximum(places[:, -1:], 1)) / 2
        self._central_low, self._central_high = self._at(_TAIL), self._at(1 - _TAIL)
        width = self._central_high - self._central_low
        self._central_range = np.where(width > 0, width, self.highest - self.lowest)

    def fences(self) -> tuple[Floats, Floats]:
        """Give limits that lie the training range beyond each end, but short of wild values."""
        extent = (self.highest - self.lowest) * (self.n_distinct > 1)
        reach = _FENCE * self._central_range
        low = np.maximum(self.lowest - extent, self._central_low - reach)
        high = np.minimum(self.highest + extent, self._central_high + reach)
        return low, np.where(extent > 0, high, low)

    def curves(self, n_intervals: int) -> Curves:
        """Cut each column at its quantiles, and standardise it with its long tails shortened."""
        deviation = np.where(self.n_distinct > 1, self._central_range / _CENTRAL_DEVIATIONS, 1)
        is_knot = self._knots(n_intervals, deviation)
        counts = is_knot.sum(axis=1)
        firsts = counts.cumsum() - counts
        chosen = firsts[:, None] + np.minimum(np.arange(max(counts.max(), 2)), counts[:, None] - 1)
        knots = self.values[is_knot][chosen]
        widths = np.diff(knots)
        rises = np.minimum(widths / deviation[:, None], _LONGEST_RISE)
        values = np.pad(rises.cumsum(axis=1), [(0, 0), (1, 0)])

        # Each end goes on at its slope, until the function has risen by its range again. A steep,
        # narrow interval at the end goes on for only as many widths as there are intervals.
        ends = self._columns[:, None], np.column_stack([0 * counts, np.maximum(counts - 2, 0)])
        reach = np.minimum(values[:, -1:] / np.where(rises, rises, 1)[ends], counts[:, None] - 1)
        knots = self._extended(knots, counts, *(reach * widths[ends]).T)
        return Curves(knots, self._extended(values, counts, *(reach * rises[ends]).T), counts - 1)

    def _at(self, rank: float) -> Floats:
        """Give a quantile, rounded towards the middle so that one wild value is never it."""
        index = (self._ranks < rank).sum(axis=1)[self._rank_rows] - (rank > 0.5)
        return np.asarray(self.values[self._columns, index.clip(0, self.values.shape[1] - 1)])

    def _knots(self, n_intervals: int, deviation: Floats) -> NDArray[np.bool_]:
        """Mark the first value past each quantile, both ends, and both sides of a wild gap."""
        ranks = self._ranks[self._rank_rows]
        quantiles = (np.maximum.accumulate(ranks * self.is_new, axis=1) * n_intervals).astype(
            np.intp
        )
        is_knot = np.diff(quantiles, prepend=-1) > 0
        is_knot |= self.values == self.highest[:, None]
        is_wild = (
            np.diff(self.values, prepend=self.values[:, :1]) > _LONGEST_RISE * deviation[:, None]
        )
        for side in ranks > 0.5, ranks <= 0.5:
            gaps = is_wild & side
            innermost = np.where(gaps, np.abs(ranks - 0.5), 1).argmin(axis=1)
            for index in innermost, innermost - 1:
                is_edge = self.values == self.values[self._columns, index, None]
                is_knot |= is_edge & gaps.any(axis=1, keepdims=True)
        return is_knot & self.is_new

    def _extended(self, table: Floats, counts: Ints, before: Floats, after: Floats) -> Floats:
        padded = np.pad(table, [(0, 0), (1, 1)], "edge")
        padded[:, 0] -= before
        return padded + after[:, None] * (np.arange(padded.shape[1]) > counts[:, None])
