"""A swarm that moves in its own principal axes, with restarts and a local finish."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, NonNegativeFloat, PositiveFloat

from swarmlearn import kernels
from swarmlearn.core import Floats, Optimizer, Problem, Run, State, Stopping
from swarmlearn.kernels.swarm.state import PSOParams, Swarm
from swarmlearn.optimizers.parts.local_search import (
    BoundTransform,
    CoordinateSearch,
    FiniteDifferenceBFGS,
)
from swarmlearn.optimizers.principal_axes_pso.covariance import CovarianceEstimate
from swarmlearn.utils.storage import stored_as

_LEADING_SHARE = 0.3  # Following several good particles, and not the best alone, keeps variety.
_INERTIA_DECAY = 0.02  # For each iteration without gain, so that a stalled swarm contracts.
_PATIENCE = 60  # Iterations without gain: twice what the default inertia takes to decay to 0.
_PLATEAU_PATIENCE = 5  # When all bests are equal, nothing guides the swarm.
_MIN_SPREAD, _MAX_SPREAD = 1e-11, 1e50  # Beyond these a swarm has collapsed, or is diverging.
_MAX_GROWTH = 20  # It bounds the memory, and the cost of one iteration.
_IDLE_SCANS = 3  # Each scan shifts its grid at random, so a repeat may find what the first missed.
_NEW_PLACE = 1e-5  # A best that moved less than this was only polished, and needs no new scan.
# Beyond these, axes cannot be learnt from a small swarm, and differences need too much memory.
_MAX_DIMS_FOR_AXES, _MAX_DIMS_FOR_LOCAL_SEARCH = 100, 1000


@stored_as("principal_axes_swarm")
@dataclass(eq=False)
class SwarmState:
    """One swarm, from its start until it stalls or collapses."""

    position: Floats
    velocity: Floats
    best_position: Floats
    best_loss: Floats
    failed: NDArray[np.bool_]
    """Whether each particle's last move left its best as it was."""
    estimate: CovarianceEstimate | None
    n_stalled: int = 0

    @property
    def best_x(self) -> Floats:
        return np.array(self.best_position[self.best_loss.argmin()])

    def update(self, points: Floats, losses: Floats, bounds: BoundTransform) -> None:
        """Move the particles to the points as they were scored, and update their bests."""
        lowest = self.best_loss.min()
        self.n_stalled = 0 if losses.min() < lowest else self.n_stalled + 1
        replaced = (losses < self.best_loss) | (self.failed & (self.best_loss > lowest))
        self.best_position[replaced], self.best_loss[replaced] = points[replaced], losses[replaced]
        self.failed = ~replaced
        # A bound or a constraint may have cut the move short.
        self.velocity, self.position = points - self.position, points
        on_a_bound = (points <= bounds.low) | (points >= bounds.high)
        self.velocity[on_a_bound] *= -0.5  # Bounce, or the particle would stick there.
        if self.estimate:
            self.estimate.update(self.best_position[self.best_loss.argsort(kind="stable")])


@stored_as("principal_axes_pso")
@dataclass(eq=False)
class RestartState:
    """The present swarm, or None between two, and any local search that interrupts it."""

    low: Floats
    high: Floats
    """With ``low``, the range for new swarms and scans: the bounds, if there are any."""
    transform: BoundTransform
    n_particles: int
    scanned_x: Floats
    swarm: SwarmState | None = None
    local: FiniteDifferenceBFGS | CoordinateSearch | None = None
    n_local_evals: int = 0
    n_descents: int = 0
    scans_left: int = 0

    def sample_uniform(self, n_points: int, rng: np.random.Generator) -> Floats:
        return rng.uniform(self.low, self.high, (n_points, len(self.low)))

    def start_descent(self, start: Floats) -> None:
        directions = np.diag((self.high - self.low) / 1000)  # Short, so that differences are local.
        self.local = FiniteDifferenceBFGS(self.transform.inverse(start), directions, self.transform)

    def end_local_search(self, state: State) -> None:
        """Follow a descent with scans of a new best, and a scan's gain with a descent."""
        was_a_scan, self.local = isinstance(self.local, CoordinateSearch), None
        if np.abs(state.best_x - self.scanned_x).max() > _NEW_PLACE:
            if was_a_scan:
                self.start_descent(state.best_x)
                return
            self.scanned_x, self.scans_left = state.best_x, _IDLE_SCANS
        if self.scans_left:
            self.scans_left -= 1
            self.local = CoordinateSearch(state.best_x, state.best_loss, self.low, self.high)


class PrincipalAxesPSO(Optimizer):
    """A swarm for rotated and ill-conditioned functions without noise, whatever the budget.

    Particles move by the rule of `PSO`, with four changes.

    - Its random factors act along the principal axes of the swarm's recent best points.
    - A particle follows a random one of the best 30%, and forgets a best that it twice fails to
      beat, so that the swarm follows the trend of a rough function. Only the swarm's best stays.
    - Inertia falls while there is no gain. A swarm that stalls gives way to a larger one.
    - Between iterations, finite-difference BFGS descends from the swarm's best and, two times in
      three, from a random point. Each new best is then scanned along every coordinate.

    Above 100 dimensions it keeps to the coordinate axes, and above 1,000 it has no local
    searches. It never looks at its budget, so a longer run begins as a shorter one does.

    Parameters
    ----------
    n_particles : int, default=40
        The size of the first swarm.
    inertia : float, default=0.6
        The share of its velocity that a particle keeps, while the swarm gains.
    c1, c2 : float, default=1.5
        The pulls towards a particle's own best, and towards that of the particle it follows.
    growth : float, default=1.5
        How many times larger each swarm is than the last, up to 20 times the first.
    local_share : float, default=0.25
        A local search begins when a swarm ends, and whenever local searches have had less than
        this share of the evaluations. 0 turns them off.

    References
    ----------
    The combination is this library's own. The axes come from a rank-weighted covariance, as in the
    rank-μ update of CMA-ES: Hansen, "The CMA evolution strategy: a tutorial", arXiv:1604.00772.
    The restarts follow Auger and Hansen, "A restart CMA evolution strategy with increasing
    population size", 2005. The descents treat bounds as pycma's ``BoundTransform`` does.

    Examples
    --------
    >>> PrincipalAxesPSO(local_share=0)
    PrincipalAxesPSO(local_share=0.0)
    """

    n_particles: Annotated[int, Field(ge=4)] = 40
    inertia: Annotated[float, Field(ge=0, lt=1)] = 0.6
    c1: NonNegativeFloat = 1.5
    c2: PositiveFloat = 1.5
    growth: Annotated[float, Field(ge=1)] = 1.5
    local_share: Annotated[float, Field(ge=0, lt=1)] = 0.25

    @property
    def n_starts(self) -> int:
        return self.n_particles

    def budget(self, problem: Problem) -> Stopping:
        # A scan takes an iteration for each coordinate, and may gain nothing.
        scan = problem.n_dims if problem.n_dims <= _MAX_DIMS_FOR_LOCAL_SEARCH else 0
        max_iter = 1000 + 50 * min(scan, 100)
        return Stopping(max_iter=max_iter, n_iter_no_change=100 + _IDLE_SCANS * scan)

    def begin(self, run: Run, points: Floats, losses: Floats) -> None:
        scale, bounds = run.problem.start_scale, run.problem.bounds
        low, high = np.outer(bounds, np.ones_like(scale)) if bounds else (-scale, scale)
        transform, nowhere = BoundTransform(*bounds or ()), np.full_like(scale, np.inf)
        run.state.memory = RestartState(low, high, transform, self.n_particles, nowhere)
        self.tell(run.state, points, losses)

    def ask(self, state: State) -> Floats:
        memory: RestartState = state.memory
        if memory.local:
            return memory.local.ask(state.rng)
        if memory.swarm:
            return self._move(memory.swarm, state.rng)
        return memory.sample_uniform(memory.n_particles, state.rng)

    def tell(self, state: State, points: Floats, losses: Floats) -> None:
        memory: RestartState = state.memory
        if local := memory.local:
            local.tell(points, losses)
            memory.n_local_evals += len(points)
            if local.is_over(state.best_loss):
                memory.end_local_search(state)
        elif memory.swarm:
            memory.swarm.update(points, losses, memory.transform)
            self._check_restart(memory, memory.swarm, state)
        else:
            n_points, n_dims = points.shape
            velocity = (memory.sample_uniform(n_points, state.rng) - points) / 2
            failed = np.zeros(n_points, bool)
            memory.swarm = SwarmState(points, velocity, points.copy(), losses.copy(), failed, None)
            if n_dims <= _MAX_DIMS_FOR_AXES:
                spherical = np.eye(n_dims), np.eye(n_dims), np.ones(n_dims)
                memory.swarm.estimate = CovarianceEstimate(points.mean(axis=0), *spherical)

    def _move(self, swarm: SwarmState, rng: np.random.Generator) -> Floats:
        n_particles, ranking = len(swarm.position), swarm.best_loss.argsort(kind="stable")
        leaders = ranking[rng.integers(max(int(_LEADING_SHARE * n_particles), 1), size=n_particles)]
        inertia = max(self.inertia - _INERTIA_DECAY * swarm.n_stalled, 0.0)
        params = PSOParams(inertia, inertia, self.c1, self.c2, int(rng.integers(2**63)))
        origin = swarm.best_x  # Rotating about it loses no precision as the swarm shrinks.
        arrays = swarm.position - origin, swarm.velocity.copy(), swarm.best_position - origin
        x, v, bests = (array @ swarm.estimate.axes if swarm.estimate else array for array in arrays)
        rotated = Swarm(x, v, bests, swarm.best_loss, leaders, np.zeros(2, np.int64))
        kernels.swarm.rule.move(rotated, params)
        return swarm.position + (v @ swarm.estimate.axes.T if swarm.estimate else v)

    def _check_restart(self, memory: RestartState, swarm: SwarmState, state: State) -> None:
        """End a swarm that has nothing left to find, and begin a descent if one is due."""
        spread, losses = np.abs(swarm.position - swarm.best_x).max(), swarm.best_loss
        is_flat = swarm.n_stalled > _PLATEAU_PATIENCE and losses.min() == losses.max()
        ended = swarm.n_stalled > _PATIENCE or is_flat or not _MIN_SPREAD < spread < _MAX_SPREAD
        if ended:
            largest = _MAX_GROWTH * self.n_particles
            memory.n_particles = min(round(self.growth * memory.n_particles), largest)
            memory.swarm = None
        due = ended or memory.n_local_evals < self.local_share * state.n_evals
        if due and self.local_share and len(memory.low) <= _MAX_DIMS_FOR_LOCAL_SEARCH:
            from_best = ended or memory.n_descents % 3 == 0
            start = swarm.best_x if from_best else memory.sample_uniform(1, state.rng)[0]
            memory.start_descent(start)
            memory.n_descents += 1
