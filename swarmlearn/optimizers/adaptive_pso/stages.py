"""Which swarm suits a budget and a domain, and how many particles it has.

Budgets are in evaluations for each variable, unless they are called totals. The numbers were chosen
on the BBOB and CEC 2014 suites.
"""

from dataclasses import dataclass
from math import exp, log, sqrt
from typing import Literal, NamedTuple

import numpy as np

from swarmlearn.core import Floats
from swarmlearn.optimizers.adaptive_pso.differential_swarm import DifferentialSwarm
from swarmlearn.optimizers.adaptive_pso.gaussian_swarm import GaussianSwarm
from swarmlearn.optimizers.adaptive_pso.interval_search import IntervalSearch
from swarmlearn.optimizers.adaptive_pso.moves import max_particles
from swarmlearn.optimizers.adaptive_pso.small_swarm import ScreenedSwarm, SmallSwarm
from swarmlearn.optimizers.parts.domain import Domain
from swarmlearn.utils.storage import stored_as

AnySwarm = GaussianSwarm | DifferentialSwarm | SmallSwarm | ScreenedSwarm | IntervalSearch

SHORTEST = 100  # The budget of the shortest swarm that is worth starting.
_TINY = 25  # Below this, no swarm learns enough from its own moves.
_TINY_TOTALS = (100, 200)  # Totals up to the first are always tiny, and beyond the second never.
_MAX_TINY_DIMS = 20  # A Gaussian process on so few points cannot follow more variables.
_LARGE = 3000  # From here on there is time for a differential swarm after the first.
_GAUSSIAN_SHARE = 0.25  # Of a large budget, for the first swarm.
_DIFFERENTIAL_SHARE = 0.7  # Of the budget that is left for it. Restarts get the rest.
# The iterations that a Gaussian swarm takes to converge, and those in which it must hurry to. Both
# grow as the root of the number of variables.
_GAUSSIAN_ITERATIONS, _HURRIED_ITERATIONS = 60, 45
# Those of a differential swarm at its first size, with up to ten variables. It then shrinks.
_DIFFERENTIAL_ITERATIONS, _DIFFERENTIAL_POWER = 170, 0.3
_DIFFERENTIAL_SIZE = 4  # For each variable, where the budget allows. Fewer collapse early.
_INTERVAL_TOTAL = 1000  # Enough to resolve about a hundred local minima of one variable.
_INTERVAL_ITERATIONS, _INTERVAL_SIZES = 10, (16, 100)
_SMALL_STARTS = 12  # A dozen random points give a surrogate, or a small swarm, a fair start.
_LEAST_RESTART_RADIUS = 0.03  # Of the domain's. Closer starts would find the same minimum again.


@stored_as("stage_settings")
class Settings(NamedTuple):
    """The options of `AdaptivePSO` that decide on the swarms."""

    min_particles: int
    models: bool
    differential: bool


@stored_as("stage")
@dataclass(eq=False)
class Stage:
    """One swarm, from its starting points until it ends. It plans for ``budget`` evaluations."""

    kind: Literal["gaussian", "differential", "small", "screened", "intervals"]
    n_starts: int
    budget: int
    origin: Floats | None = None
    radius: float = 1.0
    """The starts lie this share of the domain's radius around ``origin``, or else anywhere."""
    begin: int = 0
    swarm: AnySwarm | None = None

    def starting_points(self, domain: Domain, rng: np.random.Generator) -> Floats:
        points = domain.sample_uniform(self.n_starts, rng)
        if self.origin is None:
            return points
        return self.origin + self.radius * (points - domain.middle)

    def start(self, domain: Domain, points: Floats, losses: Floats, settings: Settings) -> AnySwarm:
        match self.kind:
            case "gaussian":
                is_hurried = self.budget < _HURRIED_ITERATIONS * sqrt(domain.n_dims) * self.n_starts
                return GaussianSwarm.start(
                    domain, points, losses, self.n_starts, settings.models, is_hurried
                )
            case "differential":
                return DifferentialSwarm.start(domain, points, losses, _size(0, domain, settings))
            case "small":
                return SmallSwarm.start(domain, points, losses, settings.min_particles)
            case "screened":
                return ScreenedSwarm.start(domain, points, losses, settings.min_particles)
        return IntervalSearch.start(domain, points, losses)


def is_tiny(domain: Domain, total: int | None) -> bool:
    """Tell if a budget is so small that a surrogate should screen every move."""
    always, never = _TINY_TOTALS
    if total is None or total > never or domain.n_dims > _MAX_TINY_DIMS or domain.bounds != (-1, 1):
        return False
    return total <= max(always, _TINY * domain.n_dims) or bool(len(domain.unordered))


def tiny_stage(total: int, settings: Settings) -> Stage:
    n_starts = max(min(_SMALL_STARTS, total // 3), settings.min_particles)
    return Stage("screened" if settings.models else "small", n_starts, total)


def first_stage(domain: Domain, total: int, settings: Settings) -> Stage:
    if domain.is_combinatorial:
        return Stage("small", max(_SMALL_STARTS, settings.min_particles), total)
    is_large = settings.differential and total >= _LARGE * domain.n_dims
    if settings.differential and _defeats_gaussians(domain):
        share = _DIFFERENTIAL_SHARE if is_large else 1
        return _differential_stage(domain, int(share * total), settings)
    return _gaussian_stage(domain, int(_GAUSSIAN_SHARE * total) if is_large else total, settings)


def later_stage(
    domain: Domain,
    number: int,
    total: int,
    best: Floats,
    settings: Settings,
    rng: np.random.Generator,
) -> Stage:
    """Choose the second or a later swarm. Restarts take turns around the best and anywhere."""
    if domain.is_combinatorial or (settings.differential and _defeats_gaussians(domain)):
        return first_stage(domain, total, settings)
    if number == 2 and settings.differential and total >= _LARGE / 2 * domain.n_dims:
        return _differential_stage(domain, int(_DIFFERENTIAL_SHARE * total), settings)
    # As in BIPOP-CMA-ES, their sizes and spreads are random, and mostly small.
    budget = max(int(total * rng.random() ** 2 / 2), SHORTEST * domain.n_dims)
    stage = _gaussian_stage(domain, min(budget, total), settings)
    stage.origin = best
    stage.radius = exp(rng.random() * log(_LEAST_RESTART_RADIUS))
    if number % 2 == 0:
        stage.radius = sqrt(stage.radius)
        anywhere = domain.sample_uniform(1, rng)[0]
        stage.origin = anywhere + stage.radius / 2 * (domain.middle - anywhere)
    return stage


def noisy_stage(domain: Domain, total: int, settings: Settings) -> Stage:
    """Begin with the smallest Gaussian swarm, which grows as the noise demands."""
    return Stage("gaussian", _size(0, domain, settings), total)


def interval_stage(total: int, settings: Settings) -> Stage:
    total = min(total, _INTERVAL_TOTAL)
    size = int(np.clip(total // _INTERVAL_ITERATIONS, *_INTERVAL_SIZES))
    return Stage("intervals", max(size, settings.min_particles), total)


def _defeats_gaussians(domain: Domain) -> bool:
    """Categories have no mean, and a Gaussian collapses against a constraint that only ranks."""
    return bool(domain.categorical.any()) or domain.ranks_violations


def _gaussian_stage(domain: Domain, total: int, settings: Settings) -> Stage:
    size = total / (_GAUSSIAN_ITERATIONS * sqrt(domain.n_dims))
    return Stage("gaussian", _size(size, domain, settings), total)


def _differential_stage(domain: Domain, total: int, settings: Settings) -> Stage:
    size = total / (_DIFFERENTIAL_ITERATIONS * max(domain.n_dims / 10, 1) ** _DIFFERENTIAL_POWER)
    size = max(size, min(sqrt(total), _DIFFERENTIAL_SIZE * domain.n_dims))
    return Stage("differential", _size(size, domain, settings), total)


def _size(wanted: float, domain: Domain, settings: Settings) -> int:
    """Give an even number of particles within the limits."""
    fewest = 4 + 3 * log(max(domain.n_dims, 2))  # CMA-ES's usual population.
    size = int(max(min(wanted, max_particles(domain.n_dims)), fewest, settings.min_particles))
    return size + size % 2
