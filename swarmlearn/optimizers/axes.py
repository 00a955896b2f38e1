"""The principal axes of a swarm, learnt over its iterations."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from swarmlearn.core import Floats

_MAX_CONDITION = 1e15
_MAX_RATE = 0.4


@dataclass(eq=False)
class Axes:
    """The eigenvectors of a running covariance of the particles' best points.

    Each iteration's covariance is rescaled before it joins, so that the estimate follows the
    swarm's shape and not its size.
    """

    centre: Floats
    shape: Floats
    vectors: Floats
    """One in each column."""
    variances: Floats
    n_updates: int = 0

    @classmethod
    def around(cls, points: Floats) -> Self:
        n_dims = points.shape[1]
        return cls(points.mean(axis=0), np.eye(n_dims), np.eye(n_dims), np.ones(n_dims))

    def learn(self, ranked: Floats) -> None:
        """Take in points, best first. Measuring from the last centre adds the swarm's drift."""
        n_points, n_dims = ranked.shape
        weights = np.log((n_points + 0.5) / np.arange(1, n_points + 1))
        weights /= weights.sum()
        offsets, self.centre = ranked - self.centre, weights @ ranked
        size = weights @ np.mean((offsets @ self.vectors) ** 2 / self.variances, axis=1)
        if size > 0:
            rate = min(0.1 * n_points / n_dims**1.5, _MAX_RATE)
            self.shape = (1 - rate) * self.shape + rate / size * (offsets.T * weights) @ offsets
        self.n_updates += 1
        if self.n_updates % (1 + n_dims // 20) == 0:
            variances, self.vectors = np.linalg.eigh(self.shape)
            self.shape /= variances[-1]
            self.variances = np.maximum(variances / variances[-1], 1 / _MAX_CONDITION)
