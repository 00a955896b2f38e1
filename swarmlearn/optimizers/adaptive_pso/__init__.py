"""The default of `~swarmlearn.minimize`: swarms that suit the budget and the variables."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from swarmlearn.core import (
    INFEASIBLE,
    Constrained,
    Floats,
    Optimizer,
    Problem,
    Run,
    State,
    Stopping,
)
from swarmlearn.optimizers.adaptive_pso import quadratic_model, stages
from swarmlearn.optimizers.adaptive_pso.grouping import Grouping
from swarmlearn.optimizers.adaptive_pso.plan import Plan, Subspace, round_budget
from swarmlearn.optimizers.adaptive_pso.stages import Settings, Stage
from swarmlearn.optimizers.adaptive_pso.visited import Visited
from swarmlearn.optimizers.parts.domain import Domain
from swarmlearn.optimizers.parts.local_schedule import MAX_DIMS, LocalSchedule
from swarmlearn.utils.storage import stored_as

_GROUPING_SHARE = 0.15  # Of the first round's budget, at most.
_LOCAL_SHARES = (0.25, 0.6)  # With quadratic models, and without.
_CHECK_SPACING = 3  # The best point is scored again whenever the evaluations have grown this much.
_EXHAUSTIBLE = 10_000  # Points. Without max_evals, a search has about time for so many.
# Two values of one point differ only by rounding within these shares of it and of the first loss.
_ROUNDING, _FIRST_ROUNDING = 1e-9, 1e-14


@stored_as("adaptive_pso")
@dataclass(eq=False)
class AdaptiveState:
    """What `AdaptivePSO` keeps in ``state.memory``."""

    plan: Plan
    local: LocalSchedule
    grouping: Grouping | None
    visited: Visited | None
    next_noise_check: float
    turn: Literal["grouping", "local", "swarm", "last"] = "swarm"
    """Who asked for the batch. "last" is for the last few points of a discrete space."""
    checked_loss: float | None = None
    """The earlier loss of the point that ends the batch, if that is a check for noise."""


class AdaptivePSO(Optimizer):
    """The default of `~swarmlearn.minimize`: swarms that suit the budget and the variables.

    Every particle moves by the rule of `PSO`, along the principal axes of its swarm::

        x ← x + inertia·v + c·r·(leader − x)

    In a *Gaussian swarm*, the leader is the weighted centre, and v is drawn from a covariance that
    is learnt as in CMA-ES. Where a quadratic fits the latest points, the swarm takes its Newton
    step and its axes. A large budget then goes to a *differential swarm*, which shrinks, and whose
    v is the difference between two of its points. Restarts use what is left. Bits and categories
    get a small swarm that exchanges their values, and a tiny budget gets `SurrogatePSO`.

    Groups of variables whose effects add up are searched one at a time, and the local searches of
    `LocalFinish` refine the best point. No point with discrete variables is scored twice, except to
    check for noise. Under noise one Gaussian swarm grows as needed, and its centre is returned.

    The sizes of the swarms follow ``max_evals``. Without that limit it plans for 100 evaluations
    for each variable, and then for ever more. :doc:`/minimize-methods` has the details, and what
    each part adds.

    Parameters
    ----------
    min_particles : int, default=4
        The least size of a swarm. Raise it to keep many workers busy.
    local_share : float or "auto", default="auto"
        The share of the evaluations that local searches may take. 0 turns them off. "auto" is 0.25,
        or 0.6 above 40 variables, where there are no quadratics to learn the curvature.
    models : bool, default=True
        Whether to fit quadratics, and with a tiny budget a Gaussian process.
    grouping : bool, default=True
        Whether to look for groups of variables.
    differential : bool, default=True
        Whether to use differential swarms.

    References
    ----------
    The combination is this library's own. Its parts come from Hansen, "The CMA evolution strategy:
    a tutorial", arXiv:1604.00772; Stanovov and Semenkin, "Success rate-based adaptive differential
    evolution L-SRTDE for CEC 2024 competition", 2024; and Omidvar, Li, Mei and Yao, "Cooperative
    co-evolution with differential grouping for large scale optimization", 2014.

    Examples
    --------
    >>> AdaptivePSO(min_particles=64, local_share=0)
    AdaptivePSO(min_particles=64, local_share=0.0)
    """

    takes_more_starts: ClassVar[bool] = True

    min_particles: Annotated[int, Field(ge=4)] = 4
    local_share: Annotated[float, Field(ge=0, lt=1)] | Literal["auto"] = "auto"
    models: bool = True
    grouping: bool = True
    differential: bool = True

    def n_starts_for(self, problem: Problem, stopping: Stopping) -> int:
        domain = Domain.from_problem(problem)
        return int(min(self._first_stage(domain, stopping.max_evals).n_starts, domain.size))

    def budget(self, problem: Problem) -> Stopping:
        # A scan takes an iteration for each coordinate, and may gain nothing.
        scan = problem.n_dims if problem.n_dims <= MAX_DIMS else 0
        return Stopping(max_iter=1000 + 50 * min(scan, 100), n_iter_no_change=100 + 3 * scan)

    def arrange_starts(self, run: Run, points: Floats) -> Floats:
        domain = Domain.from_problem(run.problem)
        return Visited(domain).renew(points, run.state.rng) if len(domain.discrete) else points

    def begin(self, run: Run, points: Floats, losses: Floats) -> None:
        state = run.state
        domain = Domain.from_problem(run.problem)
        first_eval = max(state.n_evals - len(points), 0)
        total = None if state.last_eval is None else state.last_eval - first_eval
        is_small = stages.is_tiny(domain, total) or domain.is_combinatorial
        local = LocalSchedule.start(
            domain, 0.0 if is_small else self._local_share(domain), first_eval
        )
        planned = round_budget(domain, total and total - local.reserve(state), 0)
        stage = self._first_stage(domain, total)
        stage.begin = first_eval
        stage.budget = min(stage.budget, planned)
        best = (state.best_x, state.best_loss)
        end = first_eval + planned
        whole = Subspace(np.arange(domain.n_dims), domain, *best, end, n_stages=1)
        plan = Plan(domain, self._settings, first_eval, whole, stage)
        plan.tell(state, points, losses)
        grouping = None
        if self.grouping and not (is_small or Constrained.of(run.problem)):
            grouping = Grouping.start(domain, state, int(_GROUPING_SHARE * planned))
        visited = Visited(domain) if len(domain.discrete) else None
        first_check = np.inf if is_small or domain.size <= (total or _EXHAUSTIBLE) else 0.0
        state.memory = AdaptiveState(plan, local, grouping, visited, first_check)
        _note_visits(state, points, losses)

    def ask(self, state: State) -> Floats:
        return _ask(state, state.memory.plan.domain)

    def propose(self, run: Run) -> Floats:
        return _ask(run.state, run.problem)

    def tell(self, state: State, points: Floats, losses: Floats) -> None:
        memory: AdaptiveState = state.memory
        _note_visits(state, points, losses)
        earlier = memory.checked_loss
        checked = (points[-1], float(losses[-1]))
        if earlier is not None:
            points = points[:-1]
            losses = losses[:-1]
        if memory.turn == "swarm":
            memory.plan.tell(state, points, losses)
        elif memory.turn == "local":
            memory.local.tell(state, points, losses)
        elif grouping := memory.grouping:
            grouping.tell(points, losses, state.rng)
            if grouping.has_ended:
                memory.grouping = None
                if len(grouping.groups) > 1:
                    memory.plan.begin_round(grouping.groups)
        if earlier is not None and _is_noise(earlier, checked[1], state.first_loss):
            _allow_for_noise(state, *checked)
        if state.estimate and not memory.plan.is_noisy and state.estimate[1] > state.best_loss:
            state.estimate = None

    @property
    def _settings(self) -> Settings:
        return Settings(self.min_particles, self.models, self.differential)

    def _local_share(self, domain: Domain) -> float:
        if self.local_share != "auto":
            return self.local_share
        return _LOCAL_SHARES[domain.n_dims > quadratic_model.MAX_DIMS]

    def _first_stage(self, domain: Domain, total: int | None) -> Stage:
        if total and stages.is_tiny(domain, total):
            return stages.tiny_stage(total, self._settings)
        return stages.first_stage(domain, round_budget(domain, total, 0), self._settings)


def _ask(state: State, problem: Problem) -> Floats:
    memory: AdaptiveState = state.memory
    if memory.grouping:
        memory.turn = "grouping"
        points = memory.grouping.ask()
    elif (local := memory.local.ask(state, problem)) is not None:
        memory.turn = "local"
        points = local
    else:
        evals_left = state.evals_left
        if evals_left and evals_left > (reserve := memory.local.reserve(state)):
            evals_left -= reserve
        memory.turn = "swarm"
        points = memory.plan.ask(state, evals_left)
    if memory.visited and not (memory.turn == "local" and memory.local.is_descending):
        n_wanted = len(points)
        points = memory.visited.renew(points, state.rng)
        memory.turn = memory.turn if len(points) == n_wanted else "last"
    memory.checked_loss = None
    n_spent = state.n_evals - memory.plan.first_eval
    if n_spent >= memory.next_noise_check and state.best_loss < INFEASIBLE:
        memory.next_noise_check = _CHECK_SPACING * n_spent
        memory.checked_loss = state.best_loss
        points = np.concatenate([points, state.best_x[None]])
    return points


def _note_visits(state: State, points: Floats, losses: Floats) -> None:
    if visited := state.memory.visited:
        was_cut_short = state.stop_reason or state.evals_left == 0
        visited.add(points[losses < np.inf] if was_cut_short else points)
        if visited.is_exhausted:
            state.stop_reason = state.stop_reason or "exhausted"


def _is_noise(earlier: float, again: float, first_loss: float) -> bool:
    scale = abs(first_loss) if first_loss < INFEASIBLE else 0.0
    rounding = _ROUNDING * abs(earlier) + _FIRST_ROUNDING * scale
    return again < INFEASIBLE and abs(again - earlier) > rounding


def _allow_for_noise(state: State, point: Floats, fresh_loss: float) -> None:
    """Turn off every part that trusts a single loss. The checked point is the estimate to beat."""
    memory: AdaptiveState = state.memory
    memory.plan.is_noisy = True
    memory.plan.begin_round([])
    memory.local.share = 0.0
    memory.next_noise_check = np.inf
    memory.grouping = memory.visited = None
    state.estimate = point.copy(), fresh_loss
