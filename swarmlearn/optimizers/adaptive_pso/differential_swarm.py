"""A shrinking swarm whose velocities are differences between its points.

Its schedules are those of Stanovov and Semenkin, "Success rate-based adaptive differential
evolution L-SRTDE for CEC 2024 competition", 2024.
"""

from dataclasses import dataclass, field
from math import exp, tanh
from typing import Self

import numpy as np

from swarmlearn.core import INFEASIBLE, Floats
from swarmlearn.optimizers.adaptive_pso.moves import (
    MAX_DIMS_FOR_AXES,
    inherit_unordered,
    new_velocities,
)
from swarmlearn.optimizers.adaptive_pso.turn import Turn
from swarmlearn.optimizers.parts.domain import Domain
from swarmlearn.utils.arrays import Ints
from swarmlearn.utils.storage import stored_as

_RANK_PRESSURE = 3.0  # The best particle is e³ times as likely as the worst to lend its position.
_CROSSOVER_SPREAD = 0.1  # Around a remembered rate. It lets the rates move within a short run.
_FIRST_CROSSOVER = 0.9
_MEMORY = 5  # Crossover rates, each from one iteration's successes.
_MIN_SPREAD = 1e-12  # Of the radius. Bests that are closer differ mostly by rounding.
_FLAT = 1e-14  # Losses that differ by less than this share differ by rounding.


@stored_as("differential_swarm")
@dataclass(eq=False)
class DifferentialSwarm:
    """Particles move by the PSO rule along the principal axes of the swarm.

    A particle's velocity is the difference between a position and a best, and its leader is one of
    the best bests. Only a share of its coordinates move, which is learnt from successes. A move
    that gains replaces the oldest position. The swarm shrinks linearly over its budget.
    """

    domain: Domain
    position: Floats
    loss: Floats
    best_position: Floats
    """The best points that the swarm has scored, best first."""
    best_loss: Floats
    first_size: int
    last_size: int
    crossover_rates: Floats
    success_rate: float = 0.5
    oldest: int = 0
    movers: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    moved_shares: Floats = field(default_factory=lambda: np.empty(0))
    has_ended: bool = False
    estimate = None

    @classmethod
    def start(cls, domain: Domain, points: Floats, losses: Floats, last_size: int) -> Self:
        order = losses.argsort(kind="stable")
        rates = np.full(_MEMORY, _FIRST_CROSSOVER)
        sizes = len(points), min(last_size, len(points))
        return cls(
            domain, points.copy(), losses.copy(), points[order], losses[order], *sizes, rates
        )

    def ask(self, turn: Turn) -> Floats:
        rng = turn.rng
        (n_particles, n_dims) = self.position.shape
        # While many moves succeed, steps are long and the leaders are few.
        factor = 0.4 + 0.25 * tanh(5 * self.success_rate)
        n_leaders = max(int(0.7 * exp(-7 * self.success_rate) * n_particles), min(2, n_particles))
        draws = rng.random((6, n_particles))
        draws[0] = -np.log1p(draws[0] * np.expm1(-_RANK_PRESSURE)) / _RANK_PRESSURE
        limits = [[n_particles], [n_particles], [n_particles], [n_leaders], [_MEMORY], [n_dims]]
        ranks, self.movers, others, leaders, slots, forced = (draws * limits).astype(np.int64)
        start = self.position[self.movers]
        leader = self.best_position[leaders]
        donor = self.position[self.loss.argsort(kind="stable")[ranks]]
        velocity = donor - self.best_position[others]
        to_leader = leader - start
        if (axes := self._principal_axes()) is not None:
            velocity = velocity @ axes
            to_leader = to_leader @ axes
        velocity = new_velocities(velocity, to_leader, factor, 2 * factor, rng)
        points = start + (velocity if axes is None else velocity @ axes.T)
        inherit_unordered(points, [start, leader, donor], self.domain, rng)
        rates = self.crossover_rates[slots] + _CROSSOVER_SPREAD * rng.standard_normal(n_particles)
        moves = rng.random(points.shape) < rates[:, None]
        moves[np.arange(n_particles), forced] = True
        self.moved_shares = moves.sum(axis=1) / n_dims
        points = np.where(moves, points, start)
        inside = self.domain.repair(points)
        halfway_to_a_bound = (inside + start) / 2
        return np.asarray(np.where(inside == points, points, halfway_to_a_bound))

    def tell(self, turn: Turn, points: Floats, losses: Floats) -> None:
        n_particles = len(self.position)
        before = self.loss[self.movers]
        (gained,) = ((losses <= before) & (losses < np.inf)).nonzero()
        self.success_rate = np.count_nonzero(losses < before) / n_particles
        if len(gained):
            points = points[gained]
            losses = losses[gained]
            gains = before[gained].clip(-INFEASIBLE, INFEASIBLE) - losses.clip(
                -INFEASIBLE, INFEASIBLE
            )
            self._learn_crossover(self.moved_shares[gained], gains)
            slots = (self.oldest + np.arange(len(gained))) % n_particles
            self.position[slots] = points
            self.loss[slots] = losses
            self.oldest = int(slots[-1]) + 1
            self.best_position = np.concatenate([points, self.best_position])
            self.best_loss = np.concatenate([losses, self.best_loss])
        size = self.last_size + int((self.first_size - self.last_size) * max(1 - turn.progress, 0))
        kept = self.best_loss.argsort(kind="stable")[:size]
        self.best_position = self.best_position[kept]
        self.best_loss = self.best_loss[kept]
        if size < n_particles:
            kept = np.sort(self.loss.argsort(kind="stable")[:size])
            self.position = self.position[kept]
            self.loss = self.loss[kept]
        lowest, highest = self.best_loss[[0, -1]].tolist()
        spread = np.abs((self.best_position[-1] - self.best_position[0]) / self.domain.radius).max()
        is_flat = not highest - lowest > _FLAT * abs(lowest)
        self.has_ended = turn.progress >= 1 or is_flat or spread < _MIN_SPREAD

    def _principal_axes(self) -> Floats | None:
        if self.domain.n_dims > MAX_DIMS_FOR_AXES:
            return None
        offsets = np.concatenate([self.position, self.best_position])
        offsets -= offsets.sum(axis=0) / len(offsets)
        return np.asarray(np.linalg.eigh(offsets.T @ offsets)[1])

    def _learn_crossover(self, shares: Floats, gains: Floats) -> None:
        """Move the oldest remembered rate halfway to the mean of those that gained."""
        if (largest := gains.max()) > 0:
            weights = gains / largest
            rate = (self.crossover_rates[0] + weights @ shares / weights.sum()) / 2
            self.crossover_rates = np.append(self.crossover_rates[1:], rate)
