"""The space that a problem's points lie in, in a form that an optimizer's memory can hold."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from swarmlearn.core import Floats, Problem
from swarmlearn.utils.storage import stored_as


@stored_as("domain")
@dataclass(eq=False)
class Domain(Problem):
    """A problem without its loss. ``low`` and ``high`` are its bounds, or its starting range."""

    scale: Floats
    bounds: tuple[float, float] | None

    def __post_init__(self) -> None:
        self.n_dims = len(self.scale)
        self.low = np.full(self.n_dims, self.bounds[0]) if self.bounds else -self.scale
        self.high = np.full(self.n_dims, self.bounds[1]) if self.bounds else self.scale

    @classmethod
    def from_problem(cls, problem: Problem) -> Self:
        return cls(problem.start_scale, problem.bounds)

    @property
    def start_scale(self) -> Floats:
        return self.scale

    def losses(self, points: Floats) -> Floats:
        raise ValueError("An optimizer inside another must leave all scoring to ask and tell.")

    def sample_uniform(self, n_points: int, rng: np.random.Generator) -> Floats:
        return rng.uniform(self.low, self.high, (n_points, self.n_dims))
