"""The structures that a search may try, and the steps between them.

A *point* is one equation's na, nb and delay side by side, as integers.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from swarmlearn.sysid.model.structure import Structure
from swarmlearn.utils.arrays import Flags, Floats, Ints


class OrderSpace:
    """Every structure between two. ``low`` and ``high`` hold a point for each equation."""

    def __init__(self, smallest: Structure, largest: Structure) -> None:
        self.smallest, self.largest = smallest, largest
        self.low, self.high = (np.hstack([each.counts, each.delay]) for each in (smallest, largest))
        self.is_searched = (self.high > self.low).any(axis=1)
        self.candidate_lags = largest.candidate_lags(smallest.delay)
        n_outputs, n_inputs = smallest.nb.shape
        # Where the three parts lie in a point.
        self.na = slice(n_outputs)
        self.nb = slice(n_outputs, n_outputs + n_inputs)
        self.delay = slice(n_outputs + n_inputs, None)

    def split(self, points: Ints) -> Structure:
        return Structure(points[:, self.na], points[:, self.nb], points[:, self.delay])

    def join(self, structure: Structure) -> Ints:
        return np.hstack([structure.counts, structure.delay])

    def lags_of(self, output: int) -> Flags:
        """Flag each (signal, lag) that one equation may read."""
        return self.split(self.high[[output]]).candidate_lags(self.smallest.delay[[output]])

    def between(self, low: Ints, high: Ints) -> "OrderSpace":
        """Narrow the space to what lies between two points of each equation."""
        return OrderSpace(*(self.split(each.clip(self.low, self.high)) for each in (low, high)))

    def around(self, points: Ints, distance: int) -> "OrderSpace":
        return self.between(points - distance, points + distance)

    def of_order(self, order: int, is_coupled: bool = False) -> "OrderSpace":
        """Narrow it to ``order`` lags of the own output, or of all, and no more of an input."""
        low, high = self.low.copy(), self.high.copy()
        low[:, self.na] = high[:, self.na] = order * (np.eye(len(low), dtype=bool) | is_coupled)
        low[:, self.nb] = 1
        high[:, self.nb] = order
        return self.between(low, high)

    def causal(self, inputs: Flags) -> "OrderSpace":
        """Leave out the feedthrough of some inputs, unless it was asked for."""
        low = self.low.copy()
        low[:, self.delay] = np.maximum(low[:, self.delay], inputs)
        return self.between(low, self.high)

    def clip(self, output: int, points: Ints) -> Ints:
        return np.asarray(np.minimum(np.maximum(points, self.low[output]), self.high[output]))

    def n_parameters(self, points: Ints) -> Floats:
        """Count the coefficients, and the delay of each input in use as half of one."""
        n_delays = (points[:, self.nb] > 0).sum(axis=1)
        return np.asarray(points[:, : self.nb.stop].sum(axis=1) + n_delays / 2)

    @cached_property
    def _steps(self) -> list[Ints]:
        unit = np.eye(self.low.shape[1], dtype=np.int64)
        na, nb = unit[self.na], unit[self.nb]
        every_na, every_nb = na.sum(axis=0), nb.sum(axis=0)
        fronts = unit[self.delay] - nb  # The first lag moves, and the last stays.
        steps = []
        for own in na:
            orders = [every_na, every_na + every_nb, own + nb, own - nb, na + every_nb]
            couplings = na - own - every_nb  # Another output stands in for one order of this one.
            steps.append(np.vstack([unit, fronts, *orders, couplings]))
        return [np.vstack([each, -each, 2 * each, -2 * each]) for each in steps]

    def neighbors(self, output: int, point: Ints) -> Ints:
        """List the points that move or resize blocks of lags a little, or drop one."""
        dropped = point * (1 - np.eye(self.nb.stop, len(point), dtype=np.int64))
        return self.clip(output, np.vstack([point + self._steps[output], dropped]))

    def wide_neighbors(self, output: int, point: Ints) -> Ints:
        """List the `neighbors`, and the points that give one input any delay."""
        points = [self.neighbors(output, point)]
        for nb, delay in enumerate(range(self.delay.start, len(point)), self.nb.start):
            delays = np.arange(self.low[output, delay], self.high[output, delay] + 1)
            for count in {1, max(point[nb], 1)}:
                moved = np.tile(point, (len(delays), 1))
                moved[:, nb], moved[:, delay] = count, delays
                points.append(moved)
        return self.clip(output, np.vstack(points))


def hill_climb(losses: Callable[[Ints], Floats], near: Callable[[Ints], Ints], point: Ints) -> Ints:
    """Move to the `near` point of lowest loss until none is better."""
    while True:
        points = np.vstack([point, near(point)])
        if not (best := losses(points).argmin()):
            return point
        point = points[best]
