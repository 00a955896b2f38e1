"""A start found by a swarm."""

from functools import partial

import numpy as np
from pydantic import Field, PositiveInt

from swarmlearn.backends.linear import Bowl, LinearProblem
from swarmlearn.core import Floats, Initializer, Run, Stopping
from swarmlearn.initializers.random_range import RandomRange
from swarmlearn.optimizers import PSO


class PSOInit(Initializer):
    """Runs a swarm, and hands its best point to any optimizer.

    An optimizer that wants more points gets new ones from ``start`` beside it, because a swarm's
    other particles have gathered too closely to seed another search.

    On a linear regression each output gets a swarm of its own, on whitened inputs, where the error
    is a round bowl. A ``start``, bounds or a velocity limit refer to the weights themselves, so
    with any of them one swarm searches those.

    Parameters
    ----------
    swarm : PSO, default=PSO(n_particles=20)
    start : Initializer, default=RandomRange()
        Where the swarm starts.
    max_iter : int, default=300

    Examples
    --------
    >>> PSOInit().replace(swarm__n_particles=50, max_iter=100)
    PSOInit(swarm=PSO(n_particles=50), max_iter=100)
    """

    swarm: PSO = Field(default_factory=lambda: PSO(n_particles=20))
    start: Initializer = Field(default_factory=RandomRange)
    max_iter: PositiveInt = 300

    def propose(self, run: Run, n_points: int) -> Floats:
        return np.vstack([self._best(run), self.start.propose(run, n_points)[1:]])

    def _best(self, run: Run) -> Floats:
        search = partial(run.stage, self.swarm, self.start, Stopping(max_iter=self.max_iter))
        free = self.start == RandomRange() and not (self.swarm.bounds or self.swarm.max_velocity)
        linear = LinearProblem.of(run.problem) if free else None
        if linear is None or not linear.bottoms.size:
            return search().x
        # The swarm starts as far out as the bottom lies, whatever the units of the target.
        reaches = np.abs(linear.bottoms).max(axis=1)
        bests = [
            reach * search(Bowl(bottom / (reach or 1))).x
            for bottom, reach in zip(linear.bottoms, reaches, strict=True)
        ]
        return np.ravel(np.array(bests) @ linear.whitening.T)
