"""The PSO update rule, for swarms that choose each particle's velocity and leader themselves."""

import numpy as np

from swarmlearn import kernels
from swarmlearn.core import Floats, PSOParams, Swarm
from swarmlearn.optimizers.parts.domain import Domain

MAX_DIMS_FOR_AXES = 100  # Beyond this, axes take too long to learn and to compute.
_MAX_PARTICLES = 2000  # Larger swarms gained nothing, so larger budgets go to restarts.
_MAX_VALUES = 2**21  # In the positions of a swarm. It bounds the memory.


def max_particles(n_dims: int) -> int:
    return min(_MAX_PARTICLES, _MAX_VALUES // n_dims)


def new_velocities(
    velocity: Floats,
    to_leader: Floats,
    inertia: float,
    pull: float,
    rng: np.random.Generator,
    to_own_best: Floats | None = None,
) -> Floats:
    """Give inertia·v + pull·r1·(own best − x) + pull·r2·(leader − x), for each row."""
    n_particles = len(velocity)
    own_pull = 0.0
    bests = to_leader
    leaders = np.arange(n_particles)
    if to_own_best is not None:
        bests = np.vstack([to_own_best, to_leader])
        leaders = leaders + n_particles
        own_pull = pull
    velocity = velocity.copy()
    bests = np.ascontiguousarray(bests)
    unused = np.empty(0), np.zeros(2, np.int64)
    swarm = Swarm(np.zeros(velocity.shape), velocity, bests, unused[0], leaders, unused[1])
    params = PSOParams(inertia, inertia, own_pull, pull, int(rng.random() * 2**53))
    kernels.swarm.rule.move(swarm, params)
    return velocity


def inherit_unordered(
    points: Floats, parents: list[Floats], domain: Domain, rng: np.random.Generator
) -> None:
    """Give each category and bit the value of a random parent, since no value lies between two."""
    if len(columns := domain.unordered):
        choices = rng.integers(len(parents), size=(len(points), len(columns)))
        points[:, columns] = np.choose(choices, [parent[:, columns] for parent in parents])
