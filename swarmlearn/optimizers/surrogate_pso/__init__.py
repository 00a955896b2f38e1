"""A small swarm whose moves are screened by a Gaussian process, for costly functions."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import PositiveInt
from scipy.special import ndtr, ndtri
from scipy.stats import rankdata

from swarmlearn import kernels
from swarmlearn.core import Floats, Optimizer, Problem, Run, State, Stopping
from swarmlearn.kernels.swarm.state import PSOParams, Swarm
from swarmlearn.optimizers.surrogate_pso.gaussian_process import Posterior, fit_hyperparameters
from swarmlearn.utils.arrays import Ints
from swarmlearn.utils.blas import one_blas_thread
from swarmlearn.utils.storage import stored_as

_STARTS_FOR_A_PARTICLE = 3  # A dozen random points give the first model something to fit.
_MOST_POINTS = 150  # The model's time grows with the cube of its points, so it keeps the best.
_TYPICAL_SPEED = 0.2  # Of half the range. Speeds are log-normal, so some moves go much further.


@stored_as("surrogate_pso")
@dataclass(eq=False)
class SurrogateState:
    """The best points so far, best first."""

    points: Floats
    losses: Floats
    n_levels: Ints
    """How many values each coordinate takes, or 0 for a continuous one."""
    categorical: NDArray[np.bool_]
    hyperparameters: Floats | None = None

    @classmethod
    def start(cls, problem: Problem, points: Floats, losses: Floats) -> Self:
        memory = cls(points[:0], losses[:0], problem.n_levels, problem.categorical)
        memory.add(points, losses)
        return memory

    def add(self, points: Floats, losses: Floats) -> None:
        points = np.vstack([self.points, self.snapped(points)])
        losses = np.append(self.losses, losses)
        best = losses.argsort(kind="stable")[:_MOST_POINTS]
        self.points = points[best]
        self.losses = losses[best]

    def snapped(self, points: Floats) -> Floats:
        """Move each discrete coordinate to the middle of the interval that shares its value."""
        n = np.maximum(self.n_levels, 1)
        levels = np.minimum(np.floor((points + 1) / 2 * n), n - 1)
        return np.where(self.n_levels > 0, (2 * levels + 1) / n - 1, points)


class SurrogatePSO(Optimizer):
    """The default of `~swarmlearn.SwarmSearchCV`: a swarm for tens or hundreds of evaluations.

    The particles are the best points so far. Each draws ``n_moves`` moves by the rule of `PSO`,
    from a random velocity and towards the best point, and about one coordinate of each move is
    drawn anew. A Gaussian process, fitted to the normal scores of the losses' ranks, predicts a
    mean μ and a standard deviation σ for each move. Only the one of highest expected improvement
    on the best score b is evaluated::

        σ·(z·Φ(z) + φ(z)),  where z = (b − μ)/σ

    Its own work takes some milliseconds for each evaluation. It finds a good region soon, but does
    not refine a minimum to many digits.

    Parameters
    ----------
    n_particles : int, default=4
        The points in each batch. The first has three times as many, within a third of the budget.
    n_moves : int, default=25
        The moves that each particle draws. 1 leaves the model nothing to choose.

    References
    ----------
    The combination is this library's own. Expected improvement is from Jones, Schonlau and Welch,
    "Efficient global optimization of expensive black-box functions", 1998. A batch is filled by the
    "kriging believer" of Ginsbourger, Le Riche and Carraro, "Kriging is well-suited to parallelize
    optimization", 2010.

    Examples
    --------
    >>> from swarmlearn import minimize
    >>> options = {"optimizer": SurrogatePSO(), "max_evals": 60, "random_state": 0}
    >>> minimize(lambda x: (x[0] - 1) ** 2 + x[1] ** 2, [(-5, 5)] * 2, **options).fun < 0.1
    True
    """

    n_particles: PositiveInt = 4
    n_moves: PositiveInt = 25

    def n_starts_for(self, problem: Problem, stopping: Stopping) -> int:
        n_starts = _STARTS_FOR_A_PARTICLE * self.n_particles
        third = stopping.max_evals // 3 if stopping.max_evals else n_starts
        return max(min(n_starts, third), self.n_particles)

    def budget(self, problem: Problem) -> Stopping:
        return Stopping(max_iter=50)

    def check(self, problem: Problem) -> None:
        if problem.bounds != (-1, 1):
            raise ValueError("SurrogatePSO searches a box, and cannot train a model's weights.")

    def begin(self, run: Run, points: Floats, losses: Floats) -> None:
        run.state.memory = SurrogateState.start(run.problem, points, losses)

    @one_blas_thread  # On matrices this small, threads only wait for each other.
    def ask(self, state: State) -> Floats:
        memory: SurrogateState = state.memory
        points, categorical = memory.points, memory.categorical
        # Ranks are blind to the loss's units, and to a failure that is far worse than the rest.
        scores = ndtri(rankdata(memory.losses) / (len(points) + 1))
        scores = (scores - scores.mean()) / (scores.std() or 1)
        fitted = fit_hyperparameters(points, scores, categorical, memory.hyperparameters)
        memory.hyperparameters = fitted
        moves = self._moves(memory, state.rng)
        posterior = Posterior(points, scores, moves, categorical, fitted)
        taken = {point.tobytes() for point in points}
        chosen = []
        for own in np.arange(len(moves)).reshape(self.n_particles, self.n_moves):
            gains = _expected_improvement(scores.min() - posterior.mean, posterior.deviation)[own]
            gains[[move.tobytes() in taken for move in moves[own]]] = -np.inf
            chosen.append(index := own[gains.argmax()])
            taken.add(moves[index].tobytes())
            posterior.believe(index)
        return np.asarray(moves[chosen])

    def tell(self, state: State, points: Floats, losses: Floats) -> None:
        state.memory.add(points, losses)

    def _moves(self, memory: SurrogateState, rng: np.random.Generator) -> Floats:
        """Give ``n_moves`` rows for each particle in turn."""
        particles = np.arange(self.n_particles).repeat(self.n_moves) % len(memory.points)
        x = memory.points[particles]
        speeds = _TYPICAL_SPEED * rng.lognormal(size=(len(x), 1))
        velocity = speeds * rng.normal(size=x.shape)
        leaders, counters = np.zeros(len(x), np.int64), np.zeros(2, np.int64)
        swarm = Swarm(x, velocity, x.copy(), memory.losses[particles], leaders, counters)
        kernels.swarm.rule.move(swarm, PSOParams(1.0, 1.0, 0.0, 1.0, int(rng.integers(2**63))))
        # With one coordinate, half of the moves stay as they are.
        is_redrawn = rng.random(x.shape) < 1 / max(x.shape[1], 2)
        x = np.where(is_redrawn, rng.uniform(-1, 1, x.shape), x)
        return memory.snapped(x.clip(-1, 1))


def _expected_improvement(gain: Floats, deviation: Floats) -> Floats:
    z = gain / deviation
    return np.asarray(gain * ndtr(z) + deviation * np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi))
