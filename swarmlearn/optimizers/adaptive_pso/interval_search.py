"""A global search of one variable, for those that act on the loss by themselves."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from swarmlearn.core import INFEASIBLE, Floats
from swarmlearn.optimizers.adaptive_pso.turn import Turn
from swarmlearn.optimizers.parts.domain import Domain
from swarmlearn.utils.storage import stored_as

# How far below the best loss to aim, as shares of the median's height: from local to global.
_DEPTHS = np.array([[1e-8], [1e-4], [1e-2], [0.3]])
_NARROWEST = 1e-9  # Of the radius. A descent does the rest.


@stored_as("interval_search")
@dataclass(eq=False)
class IntervalSearch:
    """Halves the intervals in which the gentlest parabola would dip below the best loss.

    This is STEP, in batches: Swarzberg, Seront and Bersini, "S.T.E.P.: the easiest way to optimize
    a function", 1994.
    """

    domain: Domain
    x: Floats
    """Sorted."""
    losses: Floats
    size: int
    has_ended: bool = False
    estimate = None

    @classmethod
    def start(cls, domain: Domain, points: Floats, losses: Floats) -> Self:
        search = cls(domain, np.empty(0), np.empty(0), len(points))
        search._add(points, losses)
        return search

    def ask(self, turn: Turn) -> Floats:
        # The ends of the range count as being as good as the points next to them.
        x = np.concatenate([self.domain.low, self.x, self.domain.high])
        heights = np.concatenate([self.losses[:1], self.losses, self.losses[-1:]])
        heights -= heights.min()
        median = np.partition(heights, len(heights) // 2)[len(heights) // 2]
        roots = np.sqrt(heights + _DEPTHS * (median or 1.0))
        widths = x[1:] - x[:-1]
        ease = widths * (widths > _NARROWEST * self.domain.radius) / (roots[:, :-1] + roots[:, 1:])
        ease /= ease.max(axis=1, keepdims=True)
        chosen = ease.max(axis=0).argsort(kind="stable")[-self.size :]
        points = x[chosen] + widths[chosen] / 2
        best = int(heights[1:-1].argmin()) + 1
        # The least promising point gives way to the vertex of the parabola around the best.
        left, right = widths[best - 1] * heights[best + 1], widths[best] * heights[best - 1]
        if left + right > 0:
            points[0] = (
                x[best] + (widths[best] * right - widths[best - 1] * left) / (left + right) / 2
            )
        return np.asarray(points)[:, None]

    def tell(self, turn: Turn, points: Floats, losses: Floats) -> None:
        self._add(points, losses)
        self.has_ended = turn.progress >= 1

    def _add(self, points: Floats, losses: Floats) -> None:
        x = np.concatenate([self.x, points[:, 0]])
        order = x.argsort(kind="stable")
        self.x = x[order]
        self.losses = np.concatenate([self.losses, np.minimum(losses, INFEASIBLE)])[order]
