"""A descent along smooth constraints, which works by ask and tell."""

from dataclasses import dataclass, field

import numpy as np

from swarmlearn.core import INFEASIBLE, Constrained, Floats, LinearLimits
from swarmlearn.optimizers.parts.domain import Domain
from swarmlearn.optimizers.parts.local_search import lags_behind
from swarmlearn.optimizers.parts.projection import least_distance, with_box
from swarmlearn.utils.blas import one_blas_thread
from swarmlearn.utils.storage import stored_as

_FD_STEP = 1e-7  # Near the root of the rounding error, as suits forward differences.
_THIN = 1e-3  # Of that step. Repairs leave no more room across an equality, so no slope is known.
_FIRST_STEP = 0.2  # The length of a steepest descent, before any curvature is known.
_STEP_LENGTHS = np.array([0.1, 0.4, 1.0, 3.0])  # Tried at once, around Newton's step.
_BACKTRACK = 0.01  # After a line search without gain, the next tries steps this much shorter.
_MAX_MISSES = 3
_SHORTEST_STEP = 1e-11  # Shorter moves are mostly the rounding of the repairs.
_DAMPING = 0.2  # Powell's value: the least share of its curvature that an update leaves a step.
_MAX_CONDITION = 1e12


@stored_as("feasible_sqp")
@dataclass(eq=False)
class FeasibleSQP:
    """Sequential quadratic programming, with Powell's damped BFGS on the Lagrangian.

    The problem repairs every point, so the loss itself judges a step, and the gradient comes from
    least squares on the nearby points as they were scored. Iterations alternate between those
    differences and a line search.
    """

    domain: Domain
    x: Floats
    loss: float = np.inf
    hessian: Floats | None = None
    gradient: Floats | None = None
    """At ``x``, or None until its differences are scored."""
    direction: Floats | None = None
    step: Floats | None = None
    multipliers: Floats = field(default_factory=lambda: np.empty(0))
    lagrangian_gradient: Floats = field(default_factory=lambda: np.empty(0))
    n_misses: int = 0
    gains: list[float] = field(default_factory=list)
    done: bool = False

    def ask(self, problem: Constrained) -> Floats | None:
        """Give points to score, or None if no step is left to try."""
        free = self.domain.continuous
        if self.loss == np.inf:
            return self.x[None]
        if self.gradient is None:
            steps = np.diag(np.copysign(_FD_STEP, (self.domain.middle - self.x)[free]))
        else:
            if self.direction is None:
                self.direction = self._newton_step(self.gradient, problem.linearize(self.x))
            if not np.abs(self.direction).max() > _SHORTEST_STEP:
                return None
            steps = np.outer(_BACKTRACK**self.n_misses * _STEP_LENGTHS, self.direction)
        points = np.tile(self.x, (len(steps), 1))
        points[:, free] += steps
        return points

    @one_blas_thread
    def tell(self, points: Floats, losses: Floats) -> None:
        steps = (points - self.x)[:, self.domain.continuous]
        best = losses.argmin()
        if self.loss == np.inf:
            self.x = points[0].copy()
            self.loss = float(losses[0])
            self.done = self.loss >= INFEASIBLE
        elif self.gradient is None:
            usable = (losses < INFEASIBLE) & (np.abs(steps).max(axis=1) < _FD_STEP / _THIN)
            changes = losses[usable] - self.loss
            self.done = not changes.any()
            if not self.done:
                self.gradient = np.linalg.lstsq(steps[usable], changes, _THIN)[0]
        elif losses[best] < self.loss:
            self.gains = [*self.gains[-2:], self.loss - float(losses[best])]
            self.x = points[best].copy()
            self.loss = float(losses[best])
            self.step = steps[best]
            self.gradient = None
            self.direction = None
            self.n_misses = 0
        else:
            self.n_misses += 1
            self.done = self.n_misses >= _MAX_MISSES

    def is_over(self, best_loss: float) -> bool:
        return self.done or lags_behind(self.loss, self.gains, best_loss)

    @one_blas_thread
    def _newton_step(self, gradient: Floats, limits: LinearLimits) -> Floats:
        """Minimise the quadratic model within the linearised constraints and the bounds."""
        free = self.domain.continuous
        room = (self.domain.low - self.x)[free], (self.domain.high - self.x)[free]
        normals, least, most = with_box(limits, *room)
        if (is_equality := most - least < _FD_STEP).any():
            across = normals[is_equality].T
            gradient = gradient - across @ np.linalg.lstsq(across, gradient)[0]
        if not 0 < (slope := np.linalg.norm(gradient)) < np.inf:
            return np.zeros(len(free))
        if self.hessian is None or self.step is None:
            self.hessian = np.eye(len(free)) * slope / _FIRST_STEP
        else:
            change = gradient - self.multipliers @ normals - self.lagrangian_gradient
            self.hessian = _damped_bfgs(self.hessian, self.step, change)
        # Where the Hessian is the identity, the step is the nearest allowed one to Newton's.
        curvatures, axes = np.linalg.eigh(self.hessian)
        root = axes / np.sqrt(np.maximum(curvatures, curvatures[-1] / _MAX_CONDITION))
        newton = -gradient @ root
        sides = normals @ root
        lengths = np.maximum(np.linalg.norm(sides, axis=1), np.finfo(np.float64).tiny ** 0.5)
        reached = sides @ newton
        gaps = (np.minimum(least, 0) - reached) / lengths, (np.maximum(most, 0) - reached) / lengths
        if (solution := least_distance(LinearLimits(sides / lengths[:, None], *gaps))) is None:
            return np.zeros(len(free))
        self.multipliers = solution.multipliers / lengths
        self.lagrangian_gradient = gradient - self.multipliers @ normals
        return np.asarray(root @ (newton + solution.step))


def _damped_bfgs(hessian: Floats, step: Floats, change: Floats) -> Floats:
    expected = hessian @ step
    if not (curvature := step @ expected) > 0:
        return hessian
    if step @ change < _DAMPING * curvature:
        share = (1 - _DAMPING) * curvature / (curvature - step @ change)
        change = share * change + (1 - share) * expected
    added = np.outer(change, change / (step @ change))
    return np.asarray(hessian + added - np.outer(expected, expected / curvature))
