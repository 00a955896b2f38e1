"""Particle swarm optimization."""

from typing import Literal, NamedTuple, Self

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from swarmlearn import kernels
from swarmlearn.core import Floats, FusedPSO, Interval, Optimizer, Problem, Run, State
from swarmlearn.core.stopping import PATIENCE, Stopping
from swarmlearn.kernels.swarm.state import BOUNDARIES, TOPOLOGIES, PSOParams, Swarm
from swarmlearn.utils.storage import stored_as
from swarmlearn.utils.validation import overrides


@stored_as("pso")
class PSOState(NamedTuple):
    """What `PSO` keeps in ``state.memory``."""

    swarm: Swarm
    params: PSOParams


class PSO(Optimizer):
    """The textbook particle swarm, with all particles moving at once.

    With r1 and r2 uniform on (0, 1) and new for each coordinate::

        v ← clip(inertia·v + c1·r1·(own best − x) + c2·r2·(neighbours' best − x), ±max_velocity)
        x ← x + v

    The first velocity is half the way to a random point of the problem's starting range.

    Parameters
    ----------
    n_particles : int, default=40
        The size of the swarm.
    inertia : float or (float, float), default=0.7298
        The share of its velocity that a particle keeps: a constant, or the first and last values
        of a linear schedule.
    horizon : int or None, default=None
        The iterations that the schedule takes. None is the budget that the run starts with.
    c1, c2 : float, default=1.49618
        The pulls towards a particle's own best and its neighbours' best. With the default inertia
        these are Clerc and Kennedy's constriction values.
    max_velocity : float or None, default=None
        The limit on each coordinate of a velocity. None is no limit.
    bounds : (float, float) or None, default=None
        Limits on every coordinate, for a problem that has no bounds of its own.
    boundary : {"absorb", "reflect", "wrap", "random"}, default="absorb"
        A coordinate that crosses a bound stops on it, bounces back, comes in from the other side,
        or stops at a random place. At a problem's own bounds, as in `~swarmlearn.minimize`, one
        that has come to rest on a bound is now and then moved off it.
    topology : {"global", "ring", "von_neumann", "random"}, default="global"
        Who a particle's neighbours are: all, two, or four on a grid. With "random" each informs
        three others, redrawn after an iteration without gain, as in Standard PSO 2006.

    References
    ----------
    Kennedy and Eberhart, "Particle swarm optimization", 1995. Shi and Eberhart, "A modified
    particle swarm optimizer", 1998.

    Examples
    --------
    >>> PSO(n_particles=20, inertia=(0.9, 0.4), c1=2, c2=2).replace(topology="ring").topology
    'ring'
    """

    n_particles: PositiveInt = 40
    inertia: float | tuple[float, float] = 0.7298
    horizon: PositiveInt | None = None
    c1: NonNegativeFloat = 1.49618
    c2: NonNegativeFloat = 1.49618
    max_velocity: PositiveFloat | None = None
    bounds: Interval | None = None
    boundary: Literal["absorb", "reflect", "wrap", "random"] = "absorb"
    topology: Literal["global", "ring", "von_neumann", "random"] = "global"

    @model_validator(mode="after")
    def _horizon_has_a_schedule(self) -> Self:
        if self.horizon and not isinstance(self.inertia, tuple):
            raise ValueError("horizon has no effect unless inertia is (first, last)")
        return self

    @property
    def n_starts(self) -> int:
        return self.n_particles

    def budget(self, problem: Problem) -> Stopping:
        has_schedule = isinstance(self.inertia, tuple)
        return super().budget(problem).replace(n_iter_no_change=None if has_schedule else PATIENCE)

    def check(self, problem: Problem) -> None:
        super().check(problem)
        if self.bounds and problem.bounds:
            raise ValueError("This problem has its own bounds, so leave PSO's bounds at None.")
        if self.boundary != "absorb" and not (self.bounds or problem.bounds):
            raise ValueError(f"boundary={self.boundary!r} has no effect without bounds.")

    def confine(self, points: Floats) -> Floats:
        return np.clip(points, *self.bounds) if self.bounds else points

    def begin(self, run: Run, points: Floats, losses: Floats) -> None:
        params = self._params(run)
        aims = run.state.rng.uniform(-1, 1, points.shape) * run.problem.start_scale
        velocity = np.clip((aims - points) / 2, -params.max_velocity, params.max_velocity)
        swarm = kernels.swarm.rule.new_swarm(points, velocity, losses, params)
        run.state.memory = PSOState(swarm, params)

    def kept_points(self, state: State) -> Floats:
        swarm, _ = state.memory
        return np.asarray(swarm.best_position[np.argsort(swarm.best_loss, kind="stable")])

    def ask(self, state: State) -> Floats:
        swarm, params = state.memory
        kernels.swarm.rule.move(swarm, params)
        return np.array(swarm.position)

    def tell(self, state: State, points: Floats, losses: Floats) -> None:
        swarm, params = state.memory
        swarm.position[:] = points
        kernels.swarm.rule.end_iteration(swarm, params, losses)

    def advance(self, run: Run) -> None:
        n_iter = min(run.allowance, run.evals_left // self.n_particles)
        fused = FusedPSO.of(run.problem)
        if not (n_iter and fused) or overrides(self, PSO, "ask", "tell"):
            super().advance(run)
            return
        swarm, params = run.state.memory
        curve = fused.run_pso(swarm, params, n_iter, run.goal)
        run.record(swarm.best_position, swarm.best_loss, len(curve) * self.n_particles)
        run.end_iterations(curve.tolist())

    def _params(self, run: Run) -> PSOParams:
        first, last = self.inertia if isinstance(self.inertia, tuple) else [self.inertia] * 2
        low, high = self.bounds or run.problem.bounds or (-np.inf, np.inf)
        boundary = "release" if run.problem.bounds and self.boundary == "absorb" else self.boundary
        return PSOParams(
            first,
            last,
            self.c1,
            self.c2,
            seed=int(run.state.rng.integers(2**63)),
            horizon=self.horizon or run.state.horizon,
            max_velocity=self.max_velocity or PSOParams._field_defaults["max_velocity"],
            low=float(low),
            high=float(high),
            boundary=BOUNDARIES.index(boundary),
            topology=TOPOLOGIES.index(self.topology),
        )
