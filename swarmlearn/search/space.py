"""A box and its constraints as a problem."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from swarmlearn.core import Floats, Problem
from swarmlearn.search.box import Box
from swarmlearn.search.constraints import Constraints

INFEASIBLE = 1e300
"""Infeasible points have losses from here up, so that each ranks behind every feasible point."""


class Batch(NamedTuple):
    """Points that wait for the objective. Only the feasible ``rows`` need it."""

    points: Floats
    losses: Floats
    rows: NDArray[np.intp]


class Space(Problem):
    """The cube, with its meaning. The objective's values come from elsewhere."""

    bounds = (-1.0, 1.0)

    def __init__(self, box: Box, constraints: Constraints) -> None:
        self.box, self.constraints, self.n_dims = box, constraints, len(box.free)

    def losses(self, points: Floats) -> Floats:
        raise ValueError("This optimizer scores points itself, so it needs minimize, not Search.")

    def batch(self, points: Floats) -> Batch:
        """Rank the infeasible points by how much they break. The rest have inf for now."""
        losses = np.full(len(points), np.inf)
        if not self.constraints:
            return Batch(points, losses, np.arange(len(points)))
        excess = self.constraints.excess(points)
        losses[excess > 0] = INFEASIBLE * (1 + np.log1p(excess[excess > 0]))
        return Batch(points, losses, np.flatnonzero(excess == 0))
