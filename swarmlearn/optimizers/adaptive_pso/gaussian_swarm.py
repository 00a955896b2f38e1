"""A swarm that follows its own weighted centre, with velocities from a learnt Gaussian."""

from dataclasses import dataclass, field
from math import ceil, exp, hypot, sqrt
from typing import Self

import numpy as np

from swarmlearn.core import INFEASIBLE, Floats
from swarmlearn.optimizers.adaptive_pso import quadratic_model
from swarmlearn.optimizers.adaptive_pso.covariance import StepDistribution, rates
from swarmlearn.optimizers.adaptive_pso.moves import max_particles, new_velocities
from swarmlearn.optimizers.adaptive_pso.quadratic_model import ModelWindow, fit_quadratic
from swarmlearn.optimizers.adaptive_pso.turn import Turn
from swarmlearn.optimizers.parts.domain import Domain
from swarmlearn.utils.arrays import Ints
from swarmlearn.utils.storage import stored_as

# A pull of 2 keeps a third of a particle's variance about the centre, and this adds the rest.
_PULL, _INERTIA = 2.0, sqrt(2 / 3)
_FIRST_SIZE = 0.7  # Of the spread of the starts. For uniform ones, that is a fifth of the range.
_COOLING = 5.0  # By the end of its budget, the swarm has shrunk by at least e to this power.
_MIN_SPREAD, _MAX_SPREAD = 1e-13, 1e50  # Beyond these a swarm has collapsed, or is diverging.
_TINY = 1e-200  # It keeps a particle at the very centre from dividing by zero.
_LEVEL_SHARE = 0.1  # A spread of less than this share of a cell seldom reaches another level.
_FLAT = 1e-14  # Losses that differ by less than this share differ by rounding.
_FLAT_PATIENCE = 3  # Iterations. In one alone, a few particles may tie by chance.
_CATCH_UP = 100  # A small swarm ends if it lags by this many times the range of its losses.
_SMALL = 1e-2  # Of the radius. A larger swarm may be on a plateau, and yet to find its slope.
_PAIRS_FOR_A_REPLICATE = 5  # Under noise the centre is scored once more for each this many pairs.
# The share of the variance of the losses that is noise: where it may change which is best, and
# where the swarm must grow to average it out.
_NOTABLE_NOISE, _HEAVY_NOISE = 1e-3, 0.3
_NOISE_RATE = 0.2  # Of the running mean of that share.
_GROWTH = 1.1  # In each iteration under heavy noise,
_FEWEST_ITERATIONS = 10  # while the budget has this many left.
_MOST_UNLIMITED = 32  # Particles, without max_evals. A limit on iterations must bound the cost.


@stored_as("gaussian_swarm")
@dataclass(eq=False)
class GaussianSwarm:
    """The better half of the particles move by the PSO rule, and the others mirror them.

    Every particle's leader is the rank-weighted centre of the swarm. The rule acts along the
    principal axes of a `StepDistribution`, from which each velocity is drawn anew. No best is
    kept, so the swarm follows the trend of a rough or noisy function.
    """

    domain: Domain
    centre: Floats
    survivors: Floats
    """The positions of the better half."""
    distribution: StepDistribution
    first_log_length: float
    window: ModelWindow | None
    is_hurried: bool
    """Whether its budget is too short for it to converge at its usual pace."""
    whitened: Floats = field(default_factory=lambda: np.empty(0))
    steps: Floats = field(default_factory=lambda: np.empty(0))
    """With ``whitened``, the steps from the centre that were last asked for."""
    n_flat: int = 0
    noise_share: float = 0.0
    estimate: tuple[Floats, float] | None = None
    has_ended: bool = False

    @classmethod
    def start(
        cls,
        domain: Domain,
        points: Floats,
        losses: Floats,
        n_particles: int,
        fits_models: bool,
        is_hurried: bool,
    ) -> Self:
        """Take the centre from the best of the starts, and the size from their spread."""
        ranked = points[np.resize(losses.argsort(kind="stable"), n_particles)]
        centre = rates(n_particles, domain.n_dims, is_hurried).centre_weights @ ranked
        spread = sqrt(np.mean(points.var(axis=0) / domain.radius**2))
        size = _FIRST_SIZE * spread if spread > _MIN_SPREAD else _SMALL
        distribution = StepDistribution.along_coordinates(size, domain.radius)
        has_model = fits_models and domain.n_dims <= quadratic_model.MAX_DIMS
        window = ModelWindow() if has_model else None
        survivors = ranked[: n_particles // 2]
        log_length = distribution.mean_log_length
        return cls(domain, centre, survivors, distribution, log_length, window, is_hurried)

    def ask(self, turn: Turn) -> Floats:
        """Give the particles' new positions, and then the centre."""
        offsets = self.distribution.whiten(self.survivors - self.centre)
        squares = (offsets * offsets).sum(axis=1, keepdims=True) + _TINY
        offsets *= np.sqrt(self.domain.n_dims / squares)  # The distribution alone sets the size.
        velocity = turn.rng.standard_normal(offsets.shape)
        offsets += new_velocities(velocity, -offsets, _INERTIA, _PULL, turn.rng)
        self.whitened = np.concatenate([offsets, -offsets])
        self.steps = self.distribution.steps(self.whitened)
        n_replicates = max(len(offsets) // _PAIRS_FOR_A_REPLICATE, 1) if turn.is_noisy else 0
        return np.concatenate([self.centre + self.steps, *[self.centre[None]] * (1 + n_replicates)])

    def tell(self, turn: Turn, points: Floats, losses: Floats) -> None:
        n_particles = len(self.steps)
        distribution = self.distribution
        positions = self.centre + self.steps
        order = losses[:n_particles].argsort(kind="stable")
        ranked = losses[order]
        lowest = float(ranked[0])
        highest = float(ranked[3 * n_particles // 4])
        self._note_centre(turn, points[-1], losses[n_particles:], highest - lowest)
        repairs = points[:n_particles] - positions
        if repairs.any():
            order, ranked = self._penalized(ranked.searchsorted(losses[:n_particles]), repairs)
        weights = rates(n_particles, self.domain.n_dims, self.is_hurried).shared_by_ties(ranked)
        # Mirrored steps cancel, which shortens the path and so shrinks the swarm a little faster.
        # Unless it is in a hurry, the path is lengthened to make up for that.
        variance = 1 / weights.n_effective
        if turn.is_noisy or not self.is_hurried:
            variance -= (1 - variance) / (n_particles - 1)
        steps = self.steps[order]
        self.centre = self.centre + weights.centre_weights @ steps
        self.survivors = positions[order[: self._n_pairs(turn)]]
        before = distribution.mean_log_length
        distribution.update(self.whitened[order], steps, weights, 1 / sqrt(variance))
        if self.window:
            self._use_model(self.window, points[:n_particles], losses[:n_particles])
        if not turn.is_noisy:
            allowed = self.first_log_length - _COOLING * min(turn.progress, 1) ** 2
            distribution.size *= exp(min(allowed - distribution.mean_log_length, 0.0))
        elif self.noise_share > _HEAVY_NOISE:  # A narrower swarm would see even less of the slope.
            distribution.size *= exp(max(before - distribution.mean_log_length, 0.0))
        self._check_end(turn, lowest, highest)

    def _penalized(self, ranks: Ints, repairs: Floats) -> tuple[Ints, Floats]:
        """Give the order and the sorted scores, when a typical step's repair costs every rank."""
        n_particles, n_dims = repairs.shape
        repairs = repairs / self.distribution.deviations
        scores = ranks + (repairs * repairs).sum(axis=1) * (n_particles / n_dims)
        order = scores.argsort(kind="stable")
        return order, scores[order]

    def _n_pairs(self, turn: Turn) -> int:
        n_particles = len(self.steps)
        most = max_particles(self.domain.n_dims) if turn.has_max_evals else _MOST_UNLIMITED
        if self.noise_share <= _HEAVY_NOISE or n_particles >= most:
            return n_particles // 2
        has_time = turn.evals_left > _FEWEST_ITERATIONS * n_particles
        return ceil((_GROWTH if has_time else 1) * n_particles / 2)

    def _note_centre(self, turn: Turn, centre: Floats, losses: Floats, spread: float) -> None:
        """Take the centre as the estimate where noise or ties hide which point is best."""
        if turn.is_noisy:
            if not losses.max() < INFEASIBLE:
                return
            # Three quarters of a normal sample span about 2.5 standard deviations.
            noise = hypot(*(losses - losses.mean())) / sqrt(len(losses) - 1)
            share = min(2.5 * noise / spread, 1.0) ** 2 if spread > 0 else 1.0
            self.noise_share += _NOISE_RATE * (share - self.noise_share)
            if self.estimate or self.noise_share > _NOTABLE_NOISE:
                self.estimate = centre.copy(), float(losses.mean())
        elif not spread and losses[0] == turn.best_loss < INFEASIBLE:
            self.estimate = centre.copy(), float(losses[0])

    def _use_model(self, window: ModelWindow, points: Floats, losses: Floats) -> None:
        n_dims = self.domain.n_dims
        distribution = self.distribution
        n_useful = len(points) // 2 + n_dims  # Further mirror images only repeat the gradient.
        if not (full := window.add(self.domain.snap(points[:n_useful]), losses[:n_useful])):
            return
        model = fit_quadratic(distribution.whiten(full[0] - self.centre), full[1])
        window.pause(n_dims, was_useful=model is not None and not model.is_round)
        if model:
            target = self.domain.repair(self.centre + distribution.steps(model.newton_step))
            if model.change(distribution.whiten(target - self.centre)) < 0:
                self.centre = target
                distribution.reshape(model.level_axes)

    def _check_end(self, turn: Turn, lowest: float, highest: float) -> None:
        spreads = self.distribution.deviations / self.domain.radius
        widest = spreads.max()
        is_flat = not highest - lowest > _FLAT * abs(lowest)
        self.n_flat = self.n_flat + 1 if is_flat else 0
        lags = widest < _SMALL and lowest - turn.best_loss > _CATCH_UP * (highest - lowest)
        is_in_one_cell = not len(self.domain.continuous) and bool(
            (spreads * self.domain.n_levels < 2 * _LEVEL_SHARE).all()
        )
        has_collapsed = is_in_one_cell or not _MIN_SPREAD < widest < _MAX_SPREAD
        self.has_ended = has_collapsed or lags or self.n_flat >= _FLAT_PATIENCE
