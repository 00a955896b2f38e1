"""The optimizer's search for orders and delays, one equation at a time."""

from copy import deepcopy
from dataclasses import dataclass
from functools import partial

import numpy as np

from swarmlearn import kernels
from swarmlearn.core import Problem, Run, State, Stopping
from swarmlearn.sysid.data.record import MSE_FLOOR, Record
from swarmlearn.sysid.estimation.free_run import select_rates
from swarmlearn.sysid.estimation.initial_model import InitialModel
from swarmlearn.sysid.estimation.least_squares import LaggedGram
from swarmlearn.sysid.estimation.order_space import OrderSpace, hill_climb
from swarmlearn.sysid.estimation.settings import Settings
from swarmlearn.sysid.model.equations import Equations
from swarmlearn.sysid.model.structure import Structure
from swarmlearn.utils.arrays import Floats, Ints

_PENALTY = 2.0  # Twice the BIC's, since so many structures are tried.
_SWEEPS = 2  # Over the equations, since each one's best structure depends on the others.
_PATIENCE = 10  # Iterations without a gain. The hill climb then finishes more cheaply.
_DIVERGED = 1e300  # A finite loss, so that a search in which every run diverges still ends.


@dataclass(eq=False)
class EquationProblem(Problem):
    """The choice of one equation's structure, judged by a free run of the whole plant.

    Each coordinate, from −1 to 1, is cut into equal parts for the values of one order or delay.
    With n samples, the loss is::

        n/2·(Σ log free-run MSE + log one-step MSE) + log n·(2·parameters + changed delays)

    A delay counts as changed if it differs from that in ``start``. A candidate takes its
    coefficients from ``gram``, with or without the noise terms, whichever serves it better.
    """

    record: Record
    rates: Floats
    gram: LaggedGram
    space: OrderSpace
    output: int
    start: Ints
    plant: Equations
    """Its equation for ``output`` is overwritten with the best one scored so far."""

    def __post_init__(self) -> None:
        self.bounds = -1.0, 1.0
        self.n_dims = len(self.start)
        self._n_values = self.space.high[self.output] - self.space.low[self.output] + 1
        self._best_loss = np.inf
        self._cache: dict[bytes, float] = {}
        self._data = self.record.signals, self.record.spans(self.plant.max_lag), self.rates
        weights, intercept = deepcopy(self.plant)  # The kernel writes each candidate into them.
        terms = kernels.arx.allocate_terms(weights)
        self._work = weights, intercept, self.record.signals.flatten(), terms

    def decode(self, positions: Floats) -> Ints:
        steps = ((positions + 1) / 2 * self._n_values).astype(np.int64)
        return self.space.clip(self.output, self.space.low[self.output] + steps)

    def encode(self, points: Ints) -> Floats:
        return np.asarray((2 * (points - self.space.low[self.output]) + 1) / self._n_values - 1)

    def losses(self, points: Floats) -> Floats:
        return self.criterion(self.decode(points))

    def criterion(self, points: Ints) -> Floats:
        """Return the loss of each integer point, computing it only the first time."""
        points = points.copy()
        points[:, self.space.delay] *= points[:, self.space.nb] > 0  # An unused input has none.
        keys = [point.tobytes() for point in points]
        if new := {key: row for row, key in enumerate(keys) if key not in self._cache}:
            losses = self._evaluate(points[list(new.values())])
            self._cache.update(zip(new, losses.tolist(), strict=True))
        return np.array([self._cache[key] for key in keys])

    def _evaluate(self, points: Ints) -> Floats:
        candidates = self.space.split(points)
        n = self.gram.n_samples
        changed = (candidates.delay != self.start[self.space.delay]) & (candidates.nb > 0)
        penalties = np.log(n) * (_PENALTY * self.space.n_parameters(points) + changed.sum(axis=1))
        lowest = np.full(len(points), _DIVERGED)
        for gram in self.gram, self.gram.without_noise():
            (rows, constants), one_step = gram.fit(self.output, candidates)
            sums = np.zeros((len(points), self.record.n_outputs))
            kernels.arx.free_run_errors(self._data, self._work, self.output, rows, constants, sums)
            errors = np.log(sums / n + MSE_FLOOR).sum(axis=1) + np.log(one_step + MSE_FLOOR)
            losses = np.fmin(n / 2 * errors + penalties, _DIVERGED)
            if losses[best := losses.argmin()] < self._best_loss:
                self._best_loss = losses[best]
                self.plant.weights[self.output] = rows[best]
                self.plant.intercept[self.output] = constants[best]
            lowest = np.minimum(lowest, losses)
        return lowest


def search_structure(
    initial: InitialModel, settings: Settings, rng: np.random.Generator
) -> Structure:
    """Choose each equation's structure in turn, with the best equations so far for the others."""
    if not (space := initial.space).is_searched.any():
        return space.smallest
    record = initial.repair(initial.excerpt).without_outliers
    samples = initial.excerpt.targets(space.largest.max_lag)
    gram = LaggedGram.of(record, space.candidate_lags, samples, initial.equations.errors(record))
    starts = gram.select_by_bic(space, initial.points, _PENALTY)
    if initial.is_unstable:
        return space.split(starts)
    plant = gram.equations(space.split(starts))
    plant = plant if plant.spectral_radius() < 1 else deepcopy(initial.equations.stabilized())
    rates = select_rates(record, plant)
    stopping = Stopping(max_iter=settings.max_iter, n_iter_no_change=_PATIENCE)
    points = starts.copy()
    for _ in range(_SWEEPS):
        before = points.copy()
        for i, start in enumerate(starts):
            problem = EquationProblem(record, rates, gram, space, i, start, plant)
            run = Run(problem, settings.optimizer, stopping, State(rng))
            known = problem.encode(np.array([points[i], initial.points[i]]))
            best = problem.decode(run.solve(settings.initializer, known).x)
            points[i] = hill_climb(problem.criterion, partial(space.neighbors, i), best)
        if len(points) == 1 or np.array_equal(points, before):
            break
    return space.split(points)
