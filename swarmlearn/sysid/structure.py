"""Which lags each equation uses."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]


class Structure(NamedTuple):
    """Orders and delays as in MATLAB's ``arx``, with a row for each output."""

    na: Ints
    nb: Ints
    delay: Ints

    @classmethod
    def from_table(cls, table: Ints, n_outputs: int) -> Self:
        """Split rows that hold na, nb and delay side by side."""
        middle = (table.shape[1] + n_outputs) // 2
        return cls(table[:, :n_outputs], table[:, n_outputs:middle], table[:, middle:])

    @property
    def firsts(self) -> Ints:
        """The first lag of each signal, outputs before inputs."""
        return np.concatenate([np.ones_like(self.na), self.delay], axis=1)

    @property
    def counts(self) -> Ints:
        """How many lags of each signal are used."""
        return np.concatenate([self.na, self.nb], axis=1)

    @property
    def depths(self) -> Ints:
        """The longest lag of each signal."""
        counts = self.counts
        return np.asarray(np.where(counts, self.firsts + counts - 1, 0).max(axis=0))

    @property
    def depth(self) -> int:
        """The longest lag of all."""
        return int(self.depths.max())

    def reach(self, earliest: Ints | None = None) -> Flags:
        """Flag each (signal, lag) from the first that is used to the last, and the outputs now.

        Given ``earliest``, the inputs' lags start at those delays instead.
        """
        delay, lags = self.delay if earliest is None else earliest, np.arange(self.depth + 1)
        starts = np.r_[np.zeros(len(self.na)), np.where(self.nb, delay, len(lags)).min(axis=0)]
        return np.asarray((lags >= starts[:, None]) & (lags <= self.depths[:, None]))

    @property
    def used(self) -> Flags:
        """Whether each (output, signal, lag) is a term."""
        steps = np.arange(self.depth + 1) - self.firsts[..., None]
        return (steps >= 0) & (steps < self.counts[..., None])
