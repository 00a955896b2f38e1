"""Swarms of a few particles: one for categories and bits, and one for tiny budgets."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from swarmlearn.core import Floats, State
from swarmlearn.optimizers.adaptive_pso.moves import inherit_unordered, new_velocities
from swarmlearn.optimizers.adaptive_pso.turn import Turn
from swarmlearn.optimizers.parts.domain import Domain
from swarmlearn.optimizers.surrogate_pso import SurrogatePSO, SurrogateState
from swarmlearn.utils.storage import stored_as

_INERTIA, _PULL = 0.4, 1.3  # Below the textbook's, so that the swarm gathers in a few iterations.
_PATIENCE = 30  # Evaluations without gain for each variable, after which another swarm does better.


@stored_as("small_swarm")
@dataclass(eq=False)
class SmallSwarm:
    """Particles move by the PSO rule towards their own best and the swarm's. A tie is a new best.

    A category or a bit takes the value of the particle's best or of the swarm's. Once these agree
    a move is a repeat, which `Visited` replaces by a new neighbour of the best.
    """

    domain: Domain
    position: Floats
    velocity: Floats
    best_position: Floats
    best_loss: Floats
    leader: int = 0
    n_stalled: int = 0
    has_ended: bool = False
    estimate = None

    @classmethod
    def start(cls, domain: Domain, points: Floats, losses: Floats, size: int) -> Self:
        kept = np.resize(losses.argsort(kind="stable"), size)
        at_rest = np.zeros((size, domain.n_dims))
        return cls(domain, points[kept], at_rest, points[kept], losses[kept])

    def ask(self, turn: Turn) -> Floats:
        position = self.position
        own = self.best_position
        leader = own[self.leader : self.leader + 1].repeat(len(own), axis=0)
        points = position + new_velocities(
            self.velocity, leader - position, _INERTIA, _PULL, turn.rng, own - position
        )
        inherit_unordered(points, [own, leader], self.domain, turn.rng)
        return points

    def tell(self, turn: Turn, points: Floats, losses: Floats) -> None:
        best = int(losses.argmin())
        lowest = self.best_loss[self.leader]
        self.n_stalled = 0 if losses[best] < lowest else self.n_stalled + len(points)
        self.leader = best if losses[best] <= lowest else self.leader
        replaced = losses <= self.best_loss
        self.best_position[replaced] = points[replaced]
        self.best_loss[replaced] = losses[replaced]
        # Only fresh gains are worth combining, so the other particles take the swarm's best.
        lagging = losses >= lowest
        self.best_position[lagging] = self.best_position[self.leader]
        self.best_loss[lagging] = self.best_loss[self.leader]
        self.velocity = points - self.position
        self.position = points.copy()
        self.has_ended = self.n_stalled > _PATIENCE * self.domain.n_dims


@stored_as("screened_swarm")
@dataclass(eq=False)
class ScreenedSwarm:
    """`SurrogatePSO`, for as long as its budget lasts."""

    memory: SurrogateState
    size: int
    has_ended: bool = False
    estimate = None

    @classmethod
    def start(cls, domain: Domain, points: Floats, losses: Floats, size: int) -> Self:
        return cls(SurrogateState.start(domain, points, losses), size)

    def ask(self, turn: Turn) -> Floats:
        return SurrogatePSO(n_particles=self.size).ask(State(turn.rng, memory=self.memory))

    def tell(self, turn: Turn, points: Floats, losses: Floats) -> None:
        self.memory.add(points, losses)
        self.has_ended = turn.progress >= 1
