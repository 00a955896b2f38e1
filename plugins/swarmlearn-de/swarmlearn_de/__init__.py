"""Differential evolution for swarmlearn."""

from typing import Annotated

import numpy as np
from pydantic import Field

from swarmlearn import hookimpl
from swarmlearn.core import Floats, Optimizer, Problem, Run, State, Stopping


class DifferentialEvolution(Optimizer):
    """DE/current-to-best/1/bin, after Storn and Price (1997).

    Each member tries ``x + mutation·(best − x + a − b)``, where a and b are two other members, in
    a ``crossover`` share of its coordinates. It keeps the trial if that is no worse.

    Parameters
    ----------
    n_members : int, default=40
        The size of the population, at least 3.
    mutation : float, default=0.6
        The factor on the differences that make a step, usually called F.
    crossover : float, default=0.9
        The chance that a coordinate takes the step, usually called CR.
    """

    n_members: Annotated[int, Field(ge=3)] = 40
    mutation: Annotated[float, Field(gt=0, le=2)] = 0.6
    crossover: Annotated[float, Field(ge=0, le=1)] = 0.9

    @property
    def n_starts(self) -> int:
        return self.n_members

    def budget(self, problem: Problem) -> Stopping:
        return Stopping(max_iter=1000, n_iter_no_change=50)  # It has no schedule to finish.

    def begin(self, run: Run, points: Floats, losses: Floats) -> None:
        run.state.memory = points, losses

    def ask(self, state: State) -> Floats:
        members, _ = state.memory
        n, n_dims = members.shape
        order = state.rng.permutation(n)
        a, b = np.empty((2, n), int)
        a[order], b[order] = np.roll(order, 1), np.roll(order, 2)
        mutants = members + self.mutation * (state.best_x - members + members[a] - members[b])
        crossed = state.rng.random((n, n_dims)) < self.crossover
        crossed[np.arange(n), state.rng.integers(n_dims, size=n)] = True
        return np.asarray(np.where(crossed, mutants, members))

    def tell(self, state: State, points: Floats, losses: Floats) -> None:
        members, member_losses = state.memory
        accepted = losses <= member_losses
        members[accepted], member_losses[accepted] = points[accepted], losses[accepted]


@hookimpl
def swarmlearn_optimizers() -> dict[str, type[Optimizer]]:
    return {"de": DifferentialEvolution}
