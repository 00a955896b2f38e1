"""Local searches from the best point, for any optimizer that works by ask and tell."""

from copy import copy
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from swarmlearn.core import Floats, Run, State
from swarmlearn.optimizers.parts.domain import Domain
from swarmlearn.optimizers.parts.local_search import (
    BoundTransform,
    CoordinateSearch,
    FiniteDifferenceBFGS,
)
from swarmlearn.optimizers.parts.wrapper import Wrapper
from swarmlearn.utils.storage import stored_as

_MAX_DIMS = 1000  # Beyond this, differences need too much memory.


@stored_as("local_finish")
@dataclass(eq=False)
class LocalFinishState:
    """What `LocalFinish` keeps in ``state.memory``."""

    domain: Domain
    inner: Any
    """The memory of the wrapped optimizer."""
    local: FiniteDifferenceBFGS | CoordinateSearch | None = None
    n_local_evals: int = 0
    polished_loss: float = np.inf
    in_local_turn: bool = False


class LocalFinish(Wrapper):
    """Refine a population optimizer's best point by local searches, between its iterations.

    Finite-difference BFGS descends from each new best point, and a scan then tries other values of
    one coordinate at a time.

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
        run.state.memory = LocalFinishState(Domain.from_problem(run.problem), run.state.memory)

    def ask(self, state: State) -> Floats:
        memory: LocalFinishState = state.memory
        domain = memory.domain
        is_due = memory.n_local_evals < self.share * state.n_evals and domain.n_dims <= _MAX_DIMS
        if is_due and not memory.local and state.best_loss < memory.polished_loss:
            transform = BoundTransform(*domain.bounds or ())
            directions = np.diag((domain.high - domain.low) / 1000)
            memory.local = FiniteDifferenceBFGS(
                transform.inverse(state.best_x), directions, transform
            )
        memory.in_local_turn = bool(is_due and memory.local)
        if memory.local and is_due:
            return memory.local.ask(state.rng)
        inner = _inner_state(state)
        points = self.optimizer.ask(inner)
        memory.inner = inner.memory
        return points

    def tell(self, state: State, points: Floats, losses: Floats) -> None:
        memory: LocalFinishState = state.memory
        if not (memory.in_local_turn and (local := memory.local)):
            inner = _inner_state(state)
            self.optimizer.tell(inner, points, losses)
            memory.inner, state.stop_reason = inner.memory, inner.stop_reason
            return
        local.tell(points, losses)
        memory.n_local_evals += len(points)
        if local.is_over(state.best_loss):
            memory.local, memory.polished_loss = None, state.best_loss
            if isinstance(local, FiniteDifferenceBFGS):
                low, high = memory.domain.low, memory.domain.high
                memory.local = CoordinateSearch(state.best_x, state.best_loss, low, high)


def _inner_state(state: State) -> State:
    inner = copy(state)
    inner.memory = state.memory.inner
    return inner
