"""Prediction errors of a plant with a noise model, and their gradients.

With x the free run of the equations, the errors are e = D/C·(y − x). If the noise enters the
equations instead, they are e = D/C·(A·y − B·u − c). Each experiment's initial state and trend enter
e linearly, so least squares removes them at every evaluation (variable projection).
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dgesv

from swarmlearn.sysid.data.record import MSE_FLOOR, Record
from swarmlearn.sysid.model.equations import Equations
from swarmlearn.sysid.model.noise import NoiseModel
from swarmlearn.utils.arrays import Flags, Floats

Shifts = list[tuple[int, int]]
"""The (case, lag) of each row of a table that is cut from a few series."""

_RIDGE = 1e-13  # Of a Gram matrix's diagonal. It only decides between columns that are alike.


class Prediction(NamedTuple):
    """The errors on a record, with the initial states that suit it best."""

    errors: Floats
    variances: Floats
    """The errors' mean square, for each output."""
    run: Floats
    """The signals whose lags the equations read: the free run, or else the measured ones."""
    disturbances: Floats
    transients: Floats
    """By (case, output, sample), what each initial condition or trend does to the errors."""


class Predictor:
    """Predicts one record, from sample ``start`` of each experiment on."""

    def __init__(self, record: Record, start: int) -> None:
        self.record = record
        self.start = start
        self.spans = record.spans(start)
        self.is_predicted = record.within(self.spans)
        self.is_scored = self.is_predicted & record.is_measured
        self.counts = np.maximum(self.is_scored.sum(axis=1), 1)
        self._experiments = [np.s_[..., first - start : stop] for first, stop in self.spans]
        self._impulse = np.zeros(record.n_samples)
        self._impulse[self.spans[:, 0]] = 1
        firsts = record.firsts
        self._ramp = (np.arange(record.n_samples) - firsts) * self.is_predicted / record.n_samples
        self._moves = record.u - record.u[:, firsts]
        self.may_be_at_rest = not self._moves[:, ~self.is_predicted].any()

    def predict(
        self,
        equations: Equations,
        noise: NoiseModel,
        at_rest: bool = False,
        variances: Floats | None = None,
    ) -> Prediction:
        """Return the errors. ``variances`` weigh the outputs, where they share an initial state.

        A plant that starts ``at_rest`` has no initial state to find, but only each output's level.
        """
        run, disturbances = self._residuals(equations, noise, at_rest)
        sources, shifts, n_states = self._transient_sources(equations, noise, at_rest)
        series = np.concatenate([sources, disturbances[None]])
        noise.whiten(series, self.record.boundaries)
        transients = _shifted(series, shifts)
        if (order := max(noise.orders)) and not at_rest:  # The noise filter has a state too.
            impulses = self._in_each_output([self._impulse])
            noise.undo_ma(impulses, self.record.boundaries)
            lags = [(i, lag) for i in range(len(impulses)) for lag in range(order)]
            transients = np.concatenate([transients, _shifted(impulses, lags)])
        errors = series[-1]
        weights = self._weights(np.ones(len(errors)) if variances is None else variances)
        unfiltered = _shifted(sources, shifts)
        for span in self._experiments if len(transients) else ():
            basis = _flat(transients[span] * weights[span])
            sizes = _least_squares(basis, (errors[span] * weights[span]).ravel())
            errors[span] -= _combined(sizes, transients[span])
            disturbances[span] -= _combined(sizes[: len(shifts)], unfiltered[span])
            run[: len(errors)][span] += _combined(sizes[:n_states], unfiltered[:n_states][span])
        errors *= self.is_predicted
        mse = np.einsum("ik,ik->i", errors * self.is_scored, errors) / self.counts
        return Prediction(errors, mse + MSE_FLOOR, run, disturbances, transients)

    def gradients(
        self,
        equations: Equations,
        noise: NoiseModel,
        prediction: Prediction,
        terms: Flags,
        with_noise: bool,
    ) -> Floats:
        """Return the predictions' gradient for each parameter, and last the errors.

        The rows are for ``terms``, the intercepts, C and D. They are in units of each output's
        error, without what the transients could explain, and flattened over (output, sample).
        """
        n_outputs, boundaries = self.record.n_outputs, self.record.boundaries
        # All lags of a signal share one filtered series. They differ from their own by transients.
        outputs, signals = np.nonzero(terms.any(axis=2))
        series = np.zeros((len(outputs), *self.record.y.shape))
        series[np.arange(len(outputs)), outputs] = prediction.run[signals]
        series = np.concatenate([series, self._in_each_output([self.is_predicted])])
        if noise.is_on_output:
            equations.respond(series, boundaries)
        noise.whiten(series, boundaries)
        cases, lags = terms[outputs, signals].nonzero()
        shifts = list(zip(cases.tolist(), lags.tolist(), strict=True))
        shifts += [(len(outputs) + i, 0) for i in range(n_outputs)]
        if with_noise and any(noise.orders):
            own = self._in_each_output([prediction.errors, -prediction.disturbances])
            noise.undo_ma(own, boundaries)
            orders = np.repeat(noise.orders, n_outputs).tolist()
            shifts += [(len(series) + c, n + 1) for c, m in enumerate(orders) for n in range(m)]
            series = np.concatenate([series, own])
        series = np.concatenate([series, prediction.errors[None]])
        table = _shifted(series, [*shifts, (-1, 0)])
        table *= (weights := self._weights(prediction.variances))
        for span in self._experiments if len(prediction.transients) else ():
            basis = _flat(prediction.transients[span] * weights[span])
            sizes = _least_squares(basis, _flat(table[span]).T)
            table[span] -= (sizes.T @ basis).reshape(table[span].shape)
        return _flat(table)

    def _residuals(
        self, equations: Equations, noise: NoiseModel, at_rest: bool
    ) -> tuple[Floats, Floats]:
        """Return the signals that the equations read, and what they leave of the outputs."""
        record = self.record
        if not noise.is_on_output:
            return record.signals.copy(), equations.errors(record) * self.is_predicted
        run = np.concatenate([np.zeros_like(record.y), self._moves if at_rest else record.u])
        forced = equations._replace(intercept=equations.intercept * (not at_rest))
        forced.run_in_place(run, self.spans)
        return run, (record.y - run[: record.n_outputs]) * self.is_predicted

    def _transient_sources(
        self, equations: Equations, noise: NoiseModel, at_rest: bool
    ) -> tuple[Floats, Shifts, int]:
        """Return series whose shifts span the transients, and how many are the plant's own."""
        n_outputs = self.record.n_outputs
        has_state = noise.is_on_output and not at_rest
        shapes = [self._impulse] * has_state + [self.is_predicted] * (at_rest or noise.has_trend)
        sources = self._in_each_output(shapes + [self._ramp] * noise.has_trend)
        shifts = []
        if has_state:  # Any initial state acts as pulses on the first few equations.
            feedback = equations.feedback
            equations.respond(sources[:n_outputs], self.record.boundaries)
            orders = (feedback.any(axis=1) * np.arange(feedback.shape[2])).max(axis=1)
            shifts = [(i, lag) for i, order in enumerate(orders.tolist()) for lag in range(order)]
        others = [(case, 0) for case in range(n_outputs * has_state, len(sources))]
        return sources, shifts + others, len(shifts)

    def _in_each_output(self, shapes: list[Floats | Flags]) -> Floats:
        """Make a case for each shape and output, in which the other outputs are zero."""
        n_outputs = self.record.n_outputs
        series = np.zeros((len(shapes), n_outputs**2, self.record.n_samples))
        for case, shape in zip(series, shapes, strict=True):
            case[:: n_outputs + 1] = shape
        return series.reshape(-1, *self.record.y.shape)

    def _weights(self, variances: Floats) -> Floats:
        return np.asarray(self.is_scored / np.sqrt(variances)[:, None])


def _shifted(series: Floats, shifts: Shifts) -> Floats:
    table = np.empty((len(shifts), *series.shape[1:]))
    for row, (case, lag) in zip(table, shifts, strict=True):
        row[:, :lag] = 0
        row[:, lag:] = series[case, :, : -lag or None]
    return table


def _flat(table: Floats) -> Floats:
    return table.reshape(len(table), table.shape[1] * table.shape[2])


def _combined(sizes: Floats, table: Floats) -> Floats:
    return np.asarray(sizes @ _flat(table)).reshape(table.shape[1:])


def _least_squares(basis: Floats, targets: Floats) -> Floats:
    gram = basis @ basis.T
    gram.flat[:: len(gram) + 1] += _RIDGE * gram.diagonal() + MSE_FLOOR**2
    return np.asarray(dgesv(gram, basis @ targets)[2])  # A third of np.linalg.solve's overhead.
