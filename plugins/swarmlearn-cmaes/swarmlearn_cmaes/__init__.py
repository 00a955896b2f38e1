"""CMA-ES for swarmlearn, from the ``cmaes`` package."""

from copy import copy
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from cmaes import CMA, SepCMA  # type: ignore[import-untyped]
from pydantic import Field, PositiveFloat

from swarmlearn import hookimpl
from swarmlearn.core import Floats, Optimizer, Problem, Run, State, Stopping

_MAX_GROWTH = 32  # Five doublings. It bounds the memory, and the cost of one iteration.
_WORST = 1e305  # The library subtracts losses, so they must be finite.


@dataclass
class Evolution:
    """The library's state, which works in units of each coordinate's starting range.

    Stored models hold this class by its name, which must therefore stay.
    """

    strategy: CMA | SepCMA
    scale: Floats
    largest_population: int


class CMAES(Optimizer):
    """The covariance matrix adaptation evolution strategy, restarted with twice the population.

    Parameters
    ----------
    sigma : float, default=0.3
        The first step size, as a share of the distance from the centre to the edge of the range.
    population_size : int or None, default=None
        None grows with the logarithm of the number of variables.
    max_full_dims : int, default=100
        Above this many variables the covariance is diagonal, so time and memory grow linearly.
    """

    sigma: PositiveFloat = 0.3
    population_size: Annotated[int, Field(ge=4)] | None = None
    max_full_dims: Annotated[int, Field(ge=0)] = 100

    def budget(self, problem: Problem) -> Stopping:
        return Stopping(max_iter=1000, n_iter_no_change=50)  # It has no schedule to finish.

    def begin(self, run: Run, points: Floats, losses: Floats) -> None:
        scale = run.problem.start_scale
        strategy = self._strategy(points[0] / scale, self.population_size)
        run.state.memory = Evolution(strategy, scale, _MAX_GROWTH * strategy.population_size)

    def ask(self, state: State) -> Floats:
        strategy, scale = state.memory.strategy, state.memory.scale
        strategy.reseed_rng(int(state.rng.integers(2**32)))  # Its generator is lost in a pickle.
        samples = np.array([strategy.ask() for _ in range(strategy.population_size)])
        return np.asarray(samples[:, : len(scale)] * scale)

    def tell(self, state: State, points: Floats, losses: Floats) -> None:
        memory: Evolution = state.memory
        strategy, samples = memory.strategy, points / memory.scale
        if samples.shape[1] == 1:
            samples = np.hstack([samples, state.rng.normal(0, self.sigma, samples.shape)])
        strategy.tell(list(zip(samples, np.minimum(losses, _WORST), strict=True)))
        if strategy.should_stop():
            size = min(2 * strategy.population_size, memory.largest_population)
            strategy = self._strategy(state.rng.uniform(-1, 1, len(memory.scale)), size)
        # Pickling makes the covariance symmetric. So does a copy, which keeps resuming exact.
        memory.strategy = copy(strategy)

    def _strategy(self, mean: Floats, population_size: int | None) -> CMA | SepCMA:
        kind = CMA if len(mean) <= self.max_full_dims else SepCMA
        if len(mean) == 1:  # The library needs two variables, so the second is idle.
            mean = np.append(mean, 0.0)
        return kind(mean, self.sigma, population_size=population_size)


@hookimpl
def swarmlearn_optimizers() -> dict[str, type[Optimizer]]:
    return {"cmaes": CMAES}
