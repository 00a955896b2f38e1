"""CMA-ES for swarmlearn, from the ``cmaes`` package."""

from copy import copy
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from cmaes import CMA, SepCMA  # type: ignore[import-untyped]
from pydantic import Field, PositiveFloat

from swarmlearn import hookimpl
from swarmlearn.core import Floats, Optimizer, Problem, Run, State, Stopping
from swarmlearn.optimizers.parts.local_search import BoundTransform

_MAX_GROWTH = 32  # Five doublings. It bounds the memory, and the cost of one iteration.
# From about 5 members for each variable, the diagonal form's learning rate exceeds 1, and its
# variances turn negative.
_MAX_DIAGONAL_MEMBERS = 4
# The library restarts once losses differ by 1e-12. With this factor that is 1e-13 of their size,
# a few hundred rounding errors.
_SHARPNESS = 10


@dataclass
class Evolution:
    """The library's state, which works in units of each coordinate's starting range.

    Stored models hold this class by its name, which must therefore stay.
    """

    strategy: CMA | SepCMA
    scale: Floats
    largest_population: int
    bounds: tuple[float, float] | None = None
    samples: Floats | None = None
    """The last population as it was drawn, before it was mapped into the bounds."""


class CMAES(Optimizer):
    """The covariance matrix adaptation evolution strategy, restarted with twice the population.

    It samples all of space, and a smooth map folds the samples into the bounds, as in pycma.

    Parameters
    ----------
    sigma : float, default=0.3
        The first step size, as a share of the distance from the centre to the edge of the range.
    population_size : int or None, default=None
        None grows with the logarithm of the number of variables.
    max_full_dims : int, default=100
        Above this many variables the covariance is diagonal, so time and memory grow linearly.
        The population of n variables is then at most 4(n + 2).
    """

    sigma: PositiveFloat = 0.3
    population_size: Annotated[int, Field(ge=4)] | None = None
    max_full_dims: Annotated[int, Field(ge=0)] = 100

    def budget(self, problem: Problem) -> Stopping:
        return Stopping(max_iter=1000, n_iter_no_change=50)  # It has no schedule to finish.

    def begin(self, run: Run, points: Floats, losses: Floats) -> None:
        scale, bounds = run.problem.start_scale, run.problem.bounds
        mean = BoundTransform(*bounds or ()).inverse(points[0]) / scale
        strategy = self._strategy(mean, self.population_size)
        largest = _MAX_GROWTH * strategy.population_size
        run.state.memory = Evolution(strategy, scale, largest, bounds)

    def ask(self, state: State) -> Floats:
        memory: Evolution = state.memory
        strategy, scale = memory.strategy, memory.scale
        strategy.reseed_rng(int(state.rng.integers(2**32)))  # Its generator is lost in a pickle.
        samples = np.array([strategy.ask() for _ in range(strategy.population_size)])
        memory.samples = samples[:, : len(scale)]
        return BoundTransform(*memory.bounds or ()).forward(memory.samples * scale)

    def tell(self, state: State, points: Floats, losses: Floats) -> None:
        memory: Evolution = state.memory
        strategy = memory.strategy
        # The update assumes normal samples, which points that were moved no longer are.
        samples = points / memory.scale if memory.samples is None else memory.samples
        memory.samples = None
        if samples.shape[1] == 1:
            samples = np.hstack([samples, state.rng.normal(0, self.sigma, samples.shape)])
        order = losses.argsort(kind="stable")
        with np.errstate(all="ignore"):
            gaps = _SHARPNESS * (losses[order] - losses.min()) / abs(losses.min())
        strategy.tell(list(zip(samples[order], np.nan_to_num(gaps).clip(max=1), strict=True)))
        if strategy.should_stop():
            size = min(2 * strategy.population_size, memory.largest_population)
            strategy = self._strategy(state.rng.uniform(-1, 1, len(memory.scale)), size)
        # Pickling makes the covariance symmetric. So does a copy, which keeps resuming exact.
        memory.strategy = copy(strategy)

    def _strategy(self, mean: Floats, size: int | None) -> CMA | SepCMA:
        is_full = len(mean) <= self.max_full_dims
        if size and not is_full:
            size = min(size, _MAX_DIAGONAL_MEMBERS * (len(mean) + 2))
        if len(mean) == 1:  # The library needs two variables, so the second is idle.
            mean = np.append(mean, 0.0)
        return (CMA if is_full else SepCMA)(mean, self.sigma, population_size=size)


@hookimpl
def swarmlearn_optimizers() -> dict[str, type[Optimizer]]:
    return {"cmaes": CMAES}
