"""Restarts with a growing population, for any optimizer that works by ask and tell."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field, PositiveInt

from swarmlearn.core import Floats, Run, State, Stopping
from swarmlearn.core.state import spawn_rng
from swarmlearn.optimizers.parts.domain import Domain
from swarmlearn.optimizers.parts.wrapper import Wrapper
from swarmlearn.utils.storage import stored_as

_MAX_GROWTH = 20  # It bounds the memory, and the cost of one iteration.
_MIN_SPREAD = 1e-11  # Of the range. Points that are closer differ mostly by rounding.


@stored_as("restarts")
@dataclass(eq=False)
class RestartsState:
    """What `Restarts` keeps in ``state.memory``."""

    domain: Domain
    inner: State | None = None
    """The state of the present population, or None between two."""
    growth: float = 1.0
    budget_used_before: float = 0.0


class Restarts(Wrapper):
    """Start a population optimizer again, with more members, whenever it has converged.

    A population has converged when its points coincide, when it has not beaten its own best for
    ``patience`` iterations, or when its ``tell`` sets ``state.stop_reason``. The next begins at
    uniform random points. Each has a `~swarmlearn.core.State` of its own, so it knows nothing of
    the earlier ones, and its ``budget_used`` runs from 0 to 1 over what they have left.

    Parameters
    ----------
    optimizer : Optimizer
        It must work by ``ask`` and ``tell``, and take its size from the points given to ``begin``.
    growth : float, default=2
        How many times larger each population is than the last, up to 20 times the usual size.
    patience : int or None, default=50
        The iterations without gain that end a population. None is no limit.

    References
    ----------
    Auger and Hansen, "A restart CMA evolution strategy with increasing population size", 2005.

    Examples
    --------
    >>> from swarmlearn import minimize
    >>> from swarmlearn.optimizers import PSO
    >>> restarted = Restarts(optimizer=PSO(n_particles=10))
    >>> minimize(abs, [(-5, 5)], optimizer=restarted, max_evals=5000, random_state=0).fun < 1e-6
    True
    """

    growth: Annotated[float, Field(ge=1)] = 2.0
    patience: PositiveInt | None = 50

    def begin(self, run: Run, points: Floats, losses: Floats) -> None:
        run.state.memory = RestartsState(Domain.from_problem(run.problem))
        self._start(run.state, points, losses)

    def ask(self, state: State) -> Floats:
        memory: RestartsState = state.memory
        if memory.inner:
            return self.optimizer.ask(_with_budget(memory.inner, state))
        usual = self.optimizer.n_starts_for(
            memory.domain, Stopping(max_evals=state.evals_left or None)
        )
        return self.confine(memory.domain.sample_uniform(round(memory.growth * usual), state.rng))

    def tell(self, state: State, points: Floats, losses: Floats) -> None:
        memory: RestartsState = state.memory
        if not (inner := memory.inner):
            self._start(state, points, losses)
            return
        best = losses.argmin()
        inner.n_evals += len(points)
        inner.n_stalled += 1
        if losses[best] < inner.best_loss:
            inner.x = inner.best_x = points[best].copy()
            inner.loss = inner.best_loss = float(losses[best])
            inner.n_stalled = 0
        self.optimizer.tell(_with_budget(inner, state), points, losses)
        inner.n_iter += 1
        has_stalled = inner.n_stalled >= (self.patience or np.inf)
        spread = np.abs((points - inner.best_x) / memory.domain.scale).max()
        if inner.stop_reason or has_stalled or (len(points) > 1 and spread < _MIN_SPREAD):
            memory.inner = None
            memory.growth = min(self.growth * memory.growth, _MAX_GROWTH)
            memory.budget_used_before = state.budget_used

    def _start(self, state: State, points: Floats, losses: Floats) -> None:
        memory: RestartsState = state.memory
        memory.inner = State(spawn_rng(state.rng))
        n_iter = max(round(state.horizon * (1 - memory.budget_used_before)), 1)
        n_evals = None if state.evals_left is None else state.evals_left + len(points)
        limits = Stopping(max_evals=n_evals) if n_evals else Stopping(max_iter=n_iter)
        run = Run(memory.domain, self.optimizer, limits, memory.inner)
        run.begin(points, run.record(points, losses))
        memory.inner.stop_reason = None


def _with_budget(inner: State, outer: State) -> State:
    """Tell a population how much of the budget that was left for it has been used."""
    before = outer.memory.budget_used_before
    inner.budget_used = (outer.budget_used - before) / (1 - before) if before < 1 else 1.0
    inner.last_eval = None if outer.evals_left is None else inner.n_evals + outer.evals_left
    return inner
