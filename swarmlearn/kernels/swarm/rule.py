"""The PSO update rule. Every swarm in the library moves by ``move_particle``."""

import numpy as np

from swarmlearn.kernels.draws import fold_in, uniform, uniform_pair
from swarmlearn.kernels.runtime.jit import inline, kernel
from swarmlearn.kernels.swarm import state
from swarmlearn.kernels.swarm.state import GLOBAL, ITERATION, LINKS, PSOParams, Swarm
from swarmlearn.utils.arrays import Floats

# The particles that each informs, by topology. The random one's 3 is Standard PSO 2006's.
_N_LINKS = (0, 2, 4, 3)
_MOVES_FOR_A_RELEASE = 10  # A particle tries one coordinate this seldom, so a true bound holds.


def new_swarm(position: Floats, velocity: Floats, losses: Floats, params: PSOParams) -> Swarm:
    """Build a swarm from scored starting points."""
    position = np.array(position, np.float64, order="C")
    leader, counters = np.zeros(len(position), np.int64), np.array([-1, 0], np.int64)
    best_loss = np.full(len(position), np.inf)
    swarm = Swarm(position, velocity, position.copy(), best_loss, leader, counters)
    end_iteration(swarm, params, losses)
    return swarm


@inline
def move_particle(swarm: Swarm, params: PSOParams, particle: int) -> int:
    """v ← clip(w·v + c1·r1·(own best − x) + c2·r2·(leader's best − x)), then x ← x + v.

    It ignores the bounds, and returns the key of its random draws.
    """
    x, v = swarm.position[particle], swarm.velocity[particle]
    own, leaders = swarm.best_position[particle], swarm.best_position[swarm.leader[particle]]
    progress = min(swarm.counters[ITERATION] / max(params.horizon - 1, 1), 1.0)
    inertia = params.first_inertia + progress * (params.last_inertia - params.first_inertia)
    key = fold_in(fold_in(params.seed, swarm.counters[ITERATION]), particle)
    for j in range(len(x)):
        r1, r2 = uniform_pair(key, j)
        speed = inertia * v[j] + params.c1 * r1 * (own[j] - x[j])
        speed += params.c2 * r2 * (leaders[j] - x[j])
        speed = speed if speed < params.max_velocity else params.max_velocity
        speed = speed if speed > -params.max_velocity else -params.max_velocity
        v[j] = speed
        x[j] += speed
    return key


@inline
def move_within_bounds(swarm: Swarm, params: PSOParams, particle: int) -> None:
    """Move a particle, and apply the rule for coordinates that cross a bound."""
    key = move_particle(swarm, params, particle)
    if params.high < np.inf:
        _apply_bounds(swarm.position[particle], swarm.velocity[particle], params, fold_in(key, 0))


@inline
def _apply_bounds(x: Floats, v: Floats, params: PSOParams, key: int) -> None:
    width = params.high - params.low
    if params.boundary == state.ABSORB_AND_RELEASE:
        # A coordinate at rest on a bound, where its bests are too, would otherwise stay for ever.
        j = int(_MOVES_FOR_A_RELEASE * len(x) * uniform(key, len(x)))
        if j < len(x) and v[j] == 0 and (x[j] == params.low or x[j] == params.high):
            # The fourth power keeps most releases near the bound.
            x[j] += (width if x[j] == params.low else -width) * uniform(key, j) ** 4
    n_outside = 0
    for j in range(len(x)):  # Unlike the next loop, this one vectorises.
        n_outside += (x[j] < params.low) | (x[j] > params.high)
    if not n_outside:
        return
    for j in range(len(x)):
        if params.low <= x[j] <= params.high:
            continue
        laps = np.floor((x[j] - params.low) / width)
        rest = x[j] - params.low - laps * width
        if params.boundary == state.ABSORB or params.boundary == state.ABSORB_AND_RELEASE:
            v[j] = 0.0
        elif params.boundary == state.RANDOM_PLACE:
            x[j], v[j] = params.low + width * uniform(key, j), 0.0
        elif params.boundary == state.REFLECT and laps != 2 * np.floor(laps / 2):
            x[j], v[j] = params.high - rest, -v[j]
        else:
            x[j] = params.low + rest
        x[j] = params.low if x[j] < params.low else params.high if x[j] > params.high else x[j]


@inline
def best_particle(swarm: Swarm) -> int:
    best = 0
    for particle in range(len(swarm.best_loss)):
        if swarm.best_loss[particle] < swarm.best_loss[best]:
            best = particle
    return best


@inline
def keep_bests(swarm: Swarm, losses: Floats) -> float:
    """Keep each particle's best finite loss, let the best of all lead, and return its loss."""
    before = swarm.best_loss[best_particle(swarm)]
    for particle in range(len(losses)):
        if -np.inf < losses[particle] < swarm.best_loss[particle]:
            swarm.best_loss[particle] = losses[particle]
            for j in range(swarm.position.shape[1]):
                swarm.best_position[particle, j] = swarm.position[particle, j]
    best = best_particle(swarm)
    swarm.counters[ITERATION] += 1
    swarm.counters[LINKS] += swarm.best_loss[best] >= before
    for particle in range(len(losses)):
        swarm.leader[particle] = best
    return swarm.best_loss[best]  # type: ignore[no-any-return]


@inline
def update_bests(swarm: Swarm, params: PSOParams, losses: Floats) -> float:
    """Keep the bests, choose the leaders by the topology, and return the lowest loss."""
    lowest = keep_bests(swarm, losses)
    if params.topology != GLOBAL:
        _inform_neighbours(swarm, params)
    return lowest


@inline
def _inform_neighbours(swarm: Swarm, params: PSOParams) -> None:
    n = len(swarm.leader)
    n_links = _N_LINKS[params.topology]
    columns = int(np.sqrt(n) + 0.5)  # The grid wraps as a helix, which fits any swarm size.
    key = fold_in(~params.seed, swarm.counters[LINKS])
    for particle in range(n):
        swarm.leader[particle] = particle
    for particle in range(n):
        for link in range(n_links):
            if params.topology == state.RANDOM_LINKS:
                other = int(n * uniform(key, n_links * particle + link))
            else:
                other = (particle + (1 if link < 2 else columns) * (1 - 2 * (link & 1))) % n
            if swarm.best_loss[particle] < swarm.best_loss[swarm.leader[other]]:
                swarm.leader[other] = particle


@kernel
def move(swarm: Swarm, params: PSOParams) -> None:
    """Move every particle once."""
    for particle in range(len(swarm.position)):
        move_within_bounds(swarm, params, particle)


@kernel
def end_iteration(swarm: Swarm, params: PSOParams, losses: Floats) -> float:
    """Take the losses of the present positions, and return the lowest so far."""
    return update_bests(swarm, params, losses)
