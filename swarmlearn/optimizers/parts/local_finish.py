"""Local searches from the best point, for any optimizer that works by ask and tell."""

from copy import copy
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field

from swarmlearn.core import Floats, Problem, Run, State
from swarmlearn.optimizers.parts.domain import Domain
from swarmlearn.optimizers.parts.local_schedule import LocalSchedule
from swarmlearn.optimizers.parts.wrapper import Wrapper
from swarmlearn.utils.storage import stored_as


@stored_as("local_finish")
@dataclass(eq=False)
class LocalFinishState:
    """What `LocalFinish` keeps in ``state.memory``."""

    schedule: LocalSchedule
    inner: Any
    """The memory of the wrapped optimizer."""
    in_local_turn: bool = False


class LocalFinish(Wrapper):
    """Refine a population optimizer's best point by local searches, between its iterations.

    These are the local searches of `AdaptivePSO`. Finite-difference BFGS descends from the best
    point, or with constraints sequential quadratic programming does. A scan then tries other values
    of one coordinate at a time. That happens at growing intervals and at the end of ``max_evals``,
    and the wrapped optimizer's ``budget_used`` reaches 1 before that end. Spare evaluations go to
    descents from random points. There are no local searches above 1,000 variables.

    Parameters
    ----------
    optimizer : Optimizer
        It must work by ``ask`` and ``tell``.
    share : float, default=0.25
        The share of the evaluations that local searches may take.

    Examples
    --------
    >>> from scipy.optimize import rosen
    >>> from swarmlearn import minimize
    >>> from swarmlearn.optimizers import PSO
    >>> finished = LocalFinish(optimizer=PSO())
    >>> minimize(rosen, [(-5, 5)] * 3, optimizer=finished, max_evals=5000).x.round(4)
    array([1., 1., 1.])
    """

    share: Annotated[float, Field(ge=0, lt=1)] = 0.25

    def begin(self, run: Run, points: Floats, losses: Floats) -> None:
        self.optimizer.begin(run, points, losses)
        domain = Domain.from_problem(run.problem)
        first_eval = run.state.n_evals - len(points)
        schedule = LocalSchedule.start(domain, self.share, first_eval)
        run.state.memory = LocalFinishState(schedule, run.state.memory)

    def ask(self, state: State) -> Floats:
        return self._ask(state, state.memory.schedule.domain)

    def propose(self, run: Run) -> Floats:
        return self._ask(run.state, run.problem)

    def tell(self, state: State, points: Floats, losses: Floats) -> None:
        memory: LocalFinishState = state.memory
        if memory.in_local_turn:
            memory.schedule.tell(state, points, losses)
        else:
            inner = _inner_state(state)
            self.optimizer.tell(inner, points, losses)
            memory.inner = inner.memory
            state.estimate = inner.estimate
            state.stop_reason = inner.stop_reason

    def _ask(self, state: State, problem: Problem) -> Floats:
        memory: LocalFinishState = state.memory
        points = memory.schedule.ask(state, problem)
        memory.in_local_turn = points is not None
        if points is None:
            inner = _inner_state(state)
            points = self.optimizer.ask(inner)
            memory.inner = inner.memory
        return points


def _inner_state(state: State) -> State:
    """Show the wrapped optimizer its own memory, and a budget that ends before the last descent."""
    inner = copy(state)
    schedule = state.memory.schedule
    inner.memory = state.memory.inner
    if state.last_eval is not None:
        inner.last_eval = state.last_eval - schedule.reserve(state)
        own_share = (inner.last_eval - schedule.first_eval) / (
            state.last_eval - schedule.first_eval
        )
        inner.budget_used = min(state.budget_used / own_share, 1.0)
    return inner
