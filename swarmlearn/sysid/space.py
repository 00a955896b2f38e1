"""The structures that a search may try, and steps between them."""

from collections.abc import Callable
from functools import cached_property
from typing import Self

import numpy as np

from swarmlearn.core import Floats
from swarmlearn.sysid.structure import Flags, Ints, Structure


class Space:
    """One equation's integers, na, nb and delay side by side, each from ``low`` to ``high``."""

    def __init__(self, low: Ints, high: Ints, output: int, n_outputs: int) -> None:
        self.low, self.high, self.output, self.n_outputs = low, high, output, n_outputs
        self.na, self.nb, self.delay = (part[0] for part in self.split(np.arange(len(low))[None]))

    @property
    def is_open(self) -> bool:
        return bool((self.high > self.low).any())

    def split(self, points: Ints) -> Structure:
        return Structure.from_table(points, self.n_outputs)

    def confine(self, points: Ints) -> Ints:
        return np.asarray(np.minimum(np.maximum(points, self.low), self.high))

    def size(self, points: Ints) -> Floats:
        """Count the coefficients, and the delay of each input in use as half of one."""
        counts = points[:, : self.delay[0]]
        return np.asarray(counts.sum(axis=1) + (counts[:, self.nb] > 0).sum(axis=1) / 2)

    @cached_property
    def _steps(self) -> Ints:
        unit = np.eye(len(self.low), dtype=np.int64)
        na, nb, own = unit[self.na], unit[self.nb], unit[self.output]
        every_na, every_nb = na.sum(axis=0), nb.sum(axis=0)
        fronts = unit[self.delay] - nb  # The first lag moves, and the last stays.
        orders = [every_na, every_na + every_nb, own + nb, own - nb, na + every_nb]
        couplings = na - own - every_nb  # Another output stands in for one order of this one.
        steps = np.vstack([unit, fronts, *orders, couplings])
        return np.vstack([steps, -steps, 2 * steps, -2 * steps])

    def near(self, point: Ints) -> Ints:
        """List the points that move or resize blocks of lags a little, or drop one."""
        dropped = point * (1 - np.eye(self.delay[0], len(point), dtype=np.int64))
        return self.confine(np.vstack([point + self._steps, dropped]))

    def far(self, point: Ints) -> Ints:
        """List the `near` points, and those that give one input any delay."""
        points = [self.near(point)]
        for nb, delay in zip(self.nb, self.delay, strict=True):
            delays = np.arange(self.low[delay], self.high[delay] + 1)
            for count in {1, 3, max(point[nb], 1)}:
                moved = np.tile(point, (len(delays), 1))
                moved[:, nb], moved[:, delay] = count, delays
                points.append(moved)
        return self.confine(np.vstack(points))


class Spaces(tuple[Space, ...]):
    """The `Space` of each output."""

    reach: Flags
    """The lags that any of their structures may use."""
    depth: int

    @classmethod
    def between(cls, low: Structure, high: Structure) -> Self:
        rows = zip(np.hstack(low), np.hstack(high), strict=True)
        spaces = cls(Space(*ends, output, len(low.na)) for output, ends in enumerate(rows))
        spaces.reach, spaces.depth = high.reach(low.delay), high.depth
        return spaces


def descend(
    losses: Callable[[Ints], Floats], neighbours: Callable[[Ints], Ints], point: Ints
) -> Ints:
    """Move to the best neighbour until none is better."""
    while True:
        points = np.vstack([point, neighbours(point)])
        if not (best := losses(points).argmin()):
            return point
        point = points[best]
