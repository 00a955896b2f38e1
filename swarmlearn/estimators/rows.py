"""Training rows in the user's units: merging equal ones, and holding some out."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from swarmlearn import kernels
from swarmlearn.core import Floats
from swarmlearn.core.noise import count_levels

_MOST_LEVELS = 31  # Of a discrete input.


class Rows(NamedTuple):
    """``y`` has a column for each target, or one column of class indices."""

    X: Floats
    y: Floats
    weights: Floats

    def take(self, chosen: NDArray[Any]) -> Self:
        """Select rows by their indices or by a mask."""
        indices = np.flatnonzero(chosen) if chosen.dtype == np.bool_ else chosen
        return type(self)(*(table.take(indices, axis=0) for table in self))

    def weighted(self) -> Self:
        """Drop the rows of no weight."""
        return self if self.weights.all() else self.take(self.weights > 0)

    def merged(self) -> Self:
        """Merge equal rows, adding their weights, and sort them by a hash.

        A swarm amplifies rounding. Only identical inputs make a weight act exactly as repeats do,
        and make row order not matter.
        """
        hashes = self._hashes()
        order = np.argsort(hashes)
        alike = np.flatnonzero(np.diff(hashes[order]) == 0)
        if not alike.size:
            return self.take(order)
        order = np.lexsort((self.weights, hashes))  # Sums then round the same in any row order.
        is_first = np.ones(len(order), np.bool_)
        for block in np.array_split(alike, 1 + alike.size * self.X.shape[1] // 2**17):
            this, following = order[block], order[block + 1]
            differ = [(table[this] != table[following]).any(axis=1) for table in self[:2]]
            is_first[block + 1] = np.logical_or(*differ)
        firsts = np.flatnonzero(is_first)
        weights = np.add.reduceat(self.weights[order], firsts)
        return self.take(order[firsts])._replace(weights=weights)

    def split(self, fraction: float, groups: Floats, seed: int) -> tuple[Self, Self]:
        """Hold out a ``fraction`` of each group, but never a group's last row."""
        order = np.lexsort((np.random.default_rng(seed).random(len(groups)), groups))
        may_leave = order[1:][np.diff(groups[order]) == 0]
        if not may_leave.size:
            raise ValueError(
                f"early_stopping cannot spare any of {len(groups)} distinct sample(s)."
            )
        n_held = min(max(round(fraction * len(groups)), 1), may_leave.size)
        held = np.zeros(len(groups), np.bool_)
        held[may_leave[((np.arange(n_held) + 0.5) * may_leave.size / n_held).astype(np.intp)]] = (
            True
        )
        return self.take(~held), self.take(held)

    def folds(self, n_folds: int, groups: Floats) -> NDArray[np.intp]:
        """Deal each group's rows out to folds, equal rows to the same one, whatever their order."""
        hashes = self._hashes()
        order = np.lexsort((hashes, groups))
        folds = np.empty(len(order), np.intp)
        folds[order] = np.cumsum(np.diff(hashes[order], prepend=0) != 0) % n_folds
        return folds

    def n_observations(self) -> float:
        """Count the evidence in a way that ignores the scale of the weights.

        Where every input is discrete, equal rows arise by chance, so whole weights are counts,
        apart from a common factor. Otherwise a repeat or a weight adds no new evidence.
        """
        weights = self.weights
        whole = 1 < weights.max() <= 2**53 and (weights == np.rint(weights)).all()
        if whole and count_levels(self.X[:256]).max() <= _MOST_LEVELS:
            return float(weights.sum() / np.gcd.reduce(weights.astype(np.int64)))
        return float(len(weights))

    def _hashes(self) -> NDArray[np.int64]:
        hashes = np.zeros(len(self.X), np.int64)
        for table in self.X, self.y:
            kernels.hashing.mix_rows(_read_only(table), hashes)
        return hashes


def _read_only(table: Floats) -> Floats:
    """Give Numba one array type, whether or not the user's array is writable, to compile once."""
    view = np.ascontiguousarray(table).view()
    view.flags.writeable = False
    return view
