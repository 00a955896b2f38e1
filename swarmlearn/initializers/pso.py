"""A start found by a swarm."""

import numpy as np
from pydantic import Field, PositiveInt

from swarmlearn.core import Floats, Initializer, Run, Stopping
from swarmlearn.initializers.random_range import RandomRange
from swarmlearn.optimizers import PSO


class PSOInit(Initializer):
    """Runs a swarm, and hands its best point to any optimizer.

    An optimizer that wants more points gets new ones from ``start`` beside it, because a swarm's
    other particles have gathered too closely to seed another search.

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
        best = run.stage(self.swarm, self.start, Stopping(max_iter=self.max_iter)).x
        return np.vstack([best, self.start.propose(run, n_points)[1:]])
