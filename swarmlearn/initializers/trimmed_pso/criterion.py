"""A sample of one output's rows, and the S-estimator's criterion on it."""

from copy import copy
from typing import Self

import numpy as np
from scipy.linalg.lapack import dtrtri

from swarmlearn import kernels
from swarmlearn.core import Floats, FusedPSO
from swarmlearn.kernels.swarm.state import PSOParams, Swarm
from swarmlearn.utils.arrays import Flags

_LARGEST = 1e60  # In robust deviations. Values are cut off here, so that no product overflows.
_VALUES_IN_A_CALL = 2e8  # Returning to Python this often keeps Ctrl-C prompt.


def invert_root(root: Floats) -> Floats:
    """Invert a lower Cholesky factor. The result whitens the columns that it came from."""
    return np.asarray(dtrtri(root, lower=True)[0])


class Sample:
    """Rows that are centred and scaled by medians, so that wild ones cost the others no digits.

    Attributes
    ----------
    table : ndarray of shape (n_terms + 1, n_rows)
        The inputs, a 1 if there is an intercept, and the target.
    rows : ndarray of shape (n_rows, padded n_terms + 1)
        The same, transposed and padded with zeros for the kernel that fits it.
    shares : ndarray of shape (n_rows,)
    level : float
        The mean of ρ that defines the scale. It allows for the rows that any fit can match.
    """

    def __init__(self, X: Floats, y: Floats, shares: Floats, intercept: bool, rank: int) -> None:
        kept = shares > 0
        table = np.ones((X.shape[1] + intercept + 1, kept.sum()))
        table[: X.shape[1]] = X[kept].T
        table[-1] = y[kept]
        self.shares, self.intercept, self.rank = shares[kept], intercept, rank
        # The rows again, each as often as its share says, for medians by a plain sort.
        rows = np.searchsorted(
            self.shares.cumsum(), (np.arange(len(self.shares)) + 0.5) / len(self.shares)
        )
        ordered = np.sort(table.take(rows, axis=1), axis=1)
        self.center = ordered[:, len(rows) // 2] * intercept
        self.center[-2] = 0
        table -= self.center[:, None]
        sizes = np.sort(np.abs(ordered - self.center[:, None]), axis=1)
        middle = (np.count_nonzero(sizes == 0, axis=1) + len(rows) - 1) // 2  # Of those not zero.
        self.scale = sizes[np.arange(len(sizes)), middle]
        self.scale[self.scale == 0] = 1
        limits = _LARGEST * self.scale[:, None]
        self.table = table.clip(-limits, limits, out=table)
        self.table /= self.scale[:, None]
        self.rows = np.zeros((table.shape[1], len(table) + -len(table) % 8))
        self.rows[:, : len(table)] = self.table.T
        self.level = max(1 - rank / len(rows), 1 / len(rows)) / 2

    def without(self, rows: Flags) -> Self:
        """Leave out some rows, and keep the units."""
        rest = copy(self)
        rest.table = self.table.compress(~rows, axis=1)
        rest.rows = self.rows[~rows]
        rest.shares = self.shares[~rows] / self.shares[~rows].sum()
        return rest

    def fit(self, weights: Floats) -> tuple[Floats, Floats]:
        """Fit by least squares for each row of weights.

        Give the coefficients, and the Cholesky factors of the table's Gram matrices.
        """
        size, (n_rows, padded) = len(self.table), self.rows.shape
        fits = np.empty((len(weights), size - 1))
        roots = np.zeros((len(weights), size + -size % 4, padded))
        kept = np.empty(n_rows, np.int64)
        step = int(_VALUES_IN_A_CALL / (self.table.size * size)) + 1
        for start in range(0, len(weights), step):
            part = slice(start, start + step)
            kernels.swarm.weighted_fits.fit(self.rows, weights[part], kept, roots[part], fits[part])
        return fits, roots[:, :size, :size]

    def errors(self, fits: Floats) -> Floats:
        return np.asarray(self.table[-1] - fits @ self.table[:-1])

    def refine(self, fits: Floats, n_steps: int) -> tuple[Floats, Floats, Floats]:
        """Lower each fit's scale by IRLS. Give the fits, their scales and their rows' weights."""
        scales = np.ones(len(fits))
        for steps_left in range(n_steps, -1, -1):
            weights = self.errors(fits)
            kernels.swarm.s_scale.reweight(weights, self.shares, self.level, scales)
            if steps_left:
                fits = self.fit(weights)[0]
        return fits, scales, weights

    def unscaled(self, coef: Floats) -> Floats:
        """Give a fit's coefficients for the rows as they came."""
        coef = np.asarray(coef * self.scale[-1] / self.scale[:-1])
        coef[-1] += self.center[-1] - coef @ self.center[:-1]
        return np.asarray(coef)


class Neighbourhood(FusedPSO):
    """The criterion around a fit, in coordinates where a unit step moves its errors by a scale."""

    def __init__(self, sample: Sample, coef: Floats, scale: float, weights: Floats) -> None:
        self.origin, self.n_dims = coef, len(coef)
        self.root = sample.fit(weights[None])[1][0, :-1, :-1] / scale
        self.axes = invert_root(self.root)
        errors = sample.errors(coef)
        columns = self.axes @ sample.table[:-1] / scale
        self.scorer = kernels.swarm.s_scale.SScale(
            columns, errors / scale, sample.shares, sample.level, errors
        )

    @property
    def start_scale(self) -> Floats:
        return np.full(self.n_dims, self.n_dims**-0.5)

    def points(self, fits: Floats) -> Floats:
        return np.asarray((fits - self.origin) @ self.root)

    def coef(self, point: Floats) -> Floats:
        return self.origin + point @ self.axes

    def losses(self, points: Floats) -> Floats:
        columns, targets, shares, level, _ = self.scorer
        scales = np.ones(len(points))
        kernels.swarm.s_scale.reweight(targets - points @ columns, shares, level, scales)
        return scales

    def run_pso(self, swarm: Swarm, params: PSOParams, max_iter: int, goal: float) -> Floats:
        values = len(swarm.position) * self.scorer.columns.size
        max_iter = min(max_iter, int(_VALUES_IN_A_CALL / values) + 1)
        return kernels.swarm.loop.run_pso(self.scorer, swarm, params, max_iter, goal)
