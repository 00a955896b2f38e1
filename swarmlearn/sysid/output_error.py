"""Coefficients that lower the free-run error, by Levenberg and Marquardt's method."""

import numpy as np

from swarmlearn.core import Floats
from swarmlearn.sysid.drift import EXACT, Drift
from swarmlearn.sysid.equations import Equations
from swarmlearn.sysid.moments import Moments
from swarmlearn.sysid.record import Record
from swarmlearn.sysid.structure import Structure

NEGLIGIBLE = 1.0
"""A gain in n·log MSE that one useless coefficient gives on average."""

_ONE_STEP_WEIGHT = 0.05
_SMOOTHING_RATES = 0.3, 0.04
_MAX_STEPS, _MAX_TRIES = 15, 10


def _smoothed_fit(record: Record, structure: Structure, rate: float) -> Equations:
    """Fit to low-passed signals. They obey the same equations, and have lost the sensor's noise."""
    smooth, drift = record.signals.T[..., None].copy(), Drift(np.full(len(record.signals), rate))
    for start, stop in record.spans(0):
        span = smooth[start:stop]
        for _ in range(2):
            span -= drift.remove(span - span[0])
    record = record._replace(signals=smooth[..., 0].T.copy())
    return Moments(record, structure.reach(), record.samples(structure.depth)).equations(structure)


class OutputError:
    """The loss Σ log free-run MSE + 0.05·Σ log one-step MSE, over the outputs.

    The second sum settles what free runs cannot: without it, poles and zeros that nearly cancel
    wander off, and a run from noisy samples starts with a violent swing.
    """

    def __init__(self, record: Record, structure: Structure, drift: Drift) -> None:
        self.record, self.structure, self.drift = record, structure, drift
        self.used, self.samples = structure.used, record.samples(structure.depth)
        # Each coefficient's equation. The intercepts come last.
        self.owners = np.concatenate([self.used.nonzero()[0], np.arange(record.n_outputs)])
        self.terms = self._terms(record)
        self.gram = self.terms.T @ self.terms * (self.owners == self.owners[:, None])

    def minimise(self, plain: Equations) -> Equations:
        """Descend from stable equations, or from a better start if there is one."""
        # The drift filter hides slower modes, so the fit must not make new ones.
        slowest = max(plain.radius() ** 0.5, 1 - self.drift.rates.max() / 2)
        rivals = [_smoothed_fit(self.record, self.structure, rate) for rate in _SMOOTHING_RATES]
        starts = [plain, *(each for each in rivals if each.radius() < slowest)]
        equations = min(starts, key=self.loss)
        loss, damping = self.loss(equations), 1e-4
        for _ in range(_MAX_STEPS):
            curvature, pulls = self._linearise(equations)
            start = damping
            pull, brake = pulls.sum(axis=0), np.diag(curvature.diagonal() + EXACT)
            for _ in range(_MAX_TRIES):
                moved = self._moved(equations, np.linalg.solve(curvature + damping * brake, pull))
                if (gain := loss - self.loss(moved)) > 0 and moved.radius() < slowest:
                    equations, loss, damping = moved, loss - gain, max(damping / 10, EXACT)
                    break
                damping, gain = damping * 10, 0
            if not gain or (gain * len(self.samples) < NEGLIGIBLE and damping <= start):
                break
        # The drift filter hides the offset too, so set that apart.
        errors = self.record.y - equations.free_run(self.record).y
        return equations.shifted(errors[:, self.samples].mean(axis=1) * (self.drift.rates > 0))

    def loss(self, equations: Equations) -> float:
        one_step = np.log(_mean_squares(self._one_step_errors(equations))).sum()
        return self.drift.loss(self.record, equations) + _ONE_STEP_WEIGHT * float(one_step)

    def standard_errors(self, equations: Equations) -> Floats:
        """Give those of the weights, by a sandwich that allows for correlated errors."""
        curvature, pulls = self._linearise(equations)
        curvature += EXACT * np.diag(curvature.diagonal() + EXACT)
        window, totals = int(len(pulls) ** 0.5), np.cumsum(pulls, axis=0)
        moves = (totals[window:] - totals[:-window]) @ np.linalg.inv(curvature)
        variances = np.square(moves).mean(axis=0) * len(pulls) / window
        return np.asarray(np.sqrt(variances[: self.used.sum()]))

    def _terms(self, record: Record) -> Floats:
        """Give what each coefficient multiplies, by (sample, coefficient)."""
        lags = [record.lags(used, self.samples) for used in self.used]
        return np.hstack([*lags, np.ones((len(self.samples), record.n_outputs))])

    def _one_step_errors(self, equations: Equations) -> Floats:
        table = np.zeros((len(self.owners), self.record.n_outputs))
        values = np.concatenate([equations.weights[self.used], equations.intercept])
        table[np.arange(len(table)), self.owners] = values
        return np.asarray(self.record.y.T[self.samples] - self.terms @ table)

    def _linearise(self, equations: Equations) -> tuple[Floats, Floats]:
        """Give Gauss and Newton's curvature, and each sample's pull on each coefficient."""
        run, depth = equations.free_run(self.record), equations.depth
        slopes = np.zeros((len(self.samples), self.record.n_outputs, len(self.owners)))
        slopes[:, self.owners, np.arange(len(self.owners))] = self._terms(run)
        for span in np.split(slopes, np.cumsum(np.diff(self.record.spans(depth)))[:-1]):
            self.drift.remove(equations.feed_back(span))
        errors = self.drift.errors(self.record, run, depth)
        spreads = np.sqrt(_mean_squares(errors))
        slopes /= spreads[:, None]
        flat, pulls = (
            slopes.reshape(errors.size, -1),
            np.einsum("kip,ki->kp", slopes, errors / spreads),
        )
        one_step = self._one_step_errors(equations)
        shares = (_ONE_STEP_WEIGHT / _mean_squares(one_step))[self.owners]
        pulls += shares * one_step[:, self.owners] * self.terms
        return flat.T @ flat + shares * self.gram, pulls

    def _moved(self, equations: Equations, step: Floats) -> Equations:
        weights, n_outputs = equations.weights.copy(), self.record.n_outputs
        weights[self.used] += step[:-n_outputs]
        return Equations(weights, equations.intercept + step[-n_outputs:])


def _mean_squares(errors: Floats) -> Floats:
    return np.asarray(np.einsum("ki,ki->i", errors, errors) / len(errors) + EXACT)
