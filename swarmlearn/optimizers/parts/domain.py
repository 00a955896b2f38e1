"""The space that a problem's points lie in, in a form that an optimizer's memory can hold."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from swarmlearn.core import Floats, Problem
from swarmlearn.utils.arrays import Flags, Ints
from swarmlearn.utils.storage import stored_as


@stored_as("domain")
@dataclass(eq=False)
class Domain(Problem):
    """A problem without its loss. ``low`` and ``high`` are its bounds, or its starting range."""

    scale: Floats
    level_counts: Ints
    is_categorical: Flags
    bounds: tuple[float, float] | None = None
    ranks_violations: bool = False

    def __post_init__(self) -> None:
        self.n_dims = len(self.scale)
        self.low = np.full(self.n_dims, self.bounds[0]) if self.bounds else -self.scale
        self.high = np.full(self.n_dims, self.bounds[1]) if self.bounds else self.scale
        self.radius = (self.high - self.low) / 2
        self.middle = (self.high + self.low) / 2
        self.discrete = np.flatnonzero(self.level_counts)
        self.continuous = np.flatnonzero(self.level_counts == 0)
        self.unordered = np.flatnonzero(self.is_categorical | (self.level_counts == 2))
        """The categories and the bits, whose levels are all equally far apart."""

    @classmethod
    def from_problem(cls, problem: Problem) -> Self:
        variables = problem.start_scale, problem.n_levels, problem.categorical
        return cls(*variables, problem.bounds, problem.ranks_violations)

    @property
    def start_scale(self) -> Floats:
        return self.scale

    @property
    def n_levels(self) -> Ints:
        return self.level_counts

    @property
    def categorical(self) -> Flags:
        return self.is_categorical

    @property
    def size(self) -> float:
        """How many different points there are."""
        with np.errstate(over="ignore"):
            return np.inf if len(self.continuous) else float(self.n_levels.prod(dtype=np.float64))

    @property
    def is_combinatorial(self) -> bool:
        return len(self.unordered) == self.n_dims

    def losses(self, points: Floats) -> Floats:
        raise ValueError("An optimizer inside another must leave all scoring to ask and tell.")

    def take(self, coordinates: Ints) -> Self:
        """Give the domain of some of the coordinates."""
        variables = (
            self.scale[coordinates],
            self.n_levels[coordinates],
            self.categorical[coordinates],
        )
        return type(self)(*variables, self.bounds, self.ranks_violations)

    def sample_uniform(self, n_points: int, rng: np.random.Generator) -> Floats:
        return self.low + 2 * self.radius * rng.random((n_points, self.n_dims))

    def levels(self, points: Floats) -> Ints:
        """Give the level, from 0 up, of each discrete coordinate of each point."""
        j = self.discrete
        counts = self.n_levels[self.discrete]
        cells = (points[..., j] - self.low[j]) * (counts / (2 * self.radius[j]))
        return np.asarray(np.minimum(np.maximum(cells, 0), counts - 1), np.int64)

    def at_levels(self, points: Floats, levels: Ints) -> Floats:
        """Copy points, with each discrete coordinate in the middle of the given level's cell."""
        j = self.discrete
        moved = points.copy()
        moved[..., j] = self.low[j] + (levels + 0.5) * (2 * self.radius[j] / self.n_levels[j])
        return moved

    def snap(self, points: Floats) -> Floats:
        """Give the same point for all those that differ only within the cells of their levels."""
        return self.at_levels(points, self.levels(points)) if len(self.discrete) else points
