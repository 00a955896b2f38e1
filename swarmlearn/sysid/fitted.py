"""What a fitted model tells and does, in the user's units."""

from operator import index
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_is_fitted

from swarmlearn.core import Floats
from swarmlearn.estimators.scaling import Scaling
from swarmlearn.sysid.diagnostics import Comparison, ResidualTests, StepResponse
from swarmlearn.sysid.dynamics import Dynamics
from swarmlearn.sysid.export import state_space
from swarmlearn.sysid.lags import term_names
from swarmlearn.sysid.reading import Layout, experiments, is_several, read_record
from swarmlearn.sysid.record import Record
from swarmlearn.sysid.regression import Regression
from swarmlearn.sysid.structure import Flags, Ints, Structure
from swarmlearn.sysid.summary import Summary, summarise

_TIME_CONSTANTS_TO_SETTLE = 6
_STEP_SAMPLES = 20, 2000


class FittedARX(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """The part of `ARX` that uses a model and never changes it."""

    sample_time: float
    inputs_: Layout
    outputs_: Layout
    scaling_: Scaling
    structure_: Structure
    dynamics_: Dynamics
    regression_: Regression
    rest_: Floats
    """The operating point, as standardised outputs and inputs."""
    standard_errors_: Floats
    free_run_fit_: Floats
    one_step_fit_: Floats
    held_out_fit_: Floats
    residual_tests_: ResidualTests | None
    refinement_: float
    outliers_: Ints
    cautions_: list[str]
    n_samples_seen_: int

    def simulate(self, u: Any, u_past: Any = None, y_past: Any = None) -> Any:
        """Run the model free: it reads its own earlier outputs, never measured ones.

        Parameters
        ----------
        u : array-like or DataFrame of shape (n_samples, n_inputs), or a list of them
        u_past, y_past : array-like or DataFrame, default=None
            The samples just before ``u``. Only the last few matter. Without them the plant starts
            at its operating point, ``u_offset_`` and ``y_offset_``. With ``u_past`` alone it is
            simulated through that first.

        Returns
        -------
        ndarray of shape (n_samples, n_outputs), or a list of them
            One-dimensional if y was.
        """
        past = self._past(u_past, y_past)
        runs = [self._shaped(self._run(past, self._inputs(each))) for each in experiments(u)]
        return runs if is_several(u) else runs[0]

    def predict(self, u: Any) -> Any:
        """Run the model free from its operating point, as `simulate` does."""
        return self.simulate(u)

    def forecast(
        self, u: Any, y: Any, horizon: int = 1, u_past: Any = None, y_past: Any = None
    ) -> Any:
        """Predict each sample from the outputs up to ``horizon`` before it, and all the inputs.

        To look past the end of a record, `simulate` the planned inputs with the record as the past.

        Parameters
        ----------
        u, y : array-like or DataFrame, or lists of them
        horizon : int, default=1
        u_past, y_past : array-like or DataFrame, default=None
            As for `simulate`. Without ``y_past``, the first rows, which lack a measured history,
            are those of the free run.

        Returns
        -------
        ndarray of y's shape, or a list of them
        """
        if index(horizon) < 1:
            raise ValueError(f"horizon must be at least 1, but is {horizon}.")
        past, record, results = self._past(u_past, y_past), self._read(u, y), []
        n_blind = 0 if y_past is not None else self._depth + horizon - 1
        for piece in record.cut(0, record.edges[-1]):
            whole = Record.joined([np.hstack([past, piece])], record.n_outputs)
            ahead = self.dynamics_.forecast(whole, horizon)[:, self._depth :]
            ahead[:, :n_blind] = self._run(past, piece[record.n_outputs :, :n_blind])
            results.append(self._shaped(ahead))
        return results if is_several(u) else results[0]

    def compare(self, u: Any, y: Any) -> Comparison:
        """Run the model free, and one step ahead, from each experiment's first samples."""
        return self._compare(self._read(u, y))

    def score(self, u: Any, y: Any) -> float:
        """Give the mean R² of the free run in `compare`, or −inf if that diverges."""
        comparison = self.compare(u, y)
        if not (abs(comparison.simulated) < 1e100).all():
            return -np.inf
        return float(r2_score(comparison.measured, comparison.simulated))

    def residual_tests(self, u: Any, y: Any, max_lag: int | None = None) -> ResidualTests:
        """Correlate the one-step errors with themselves and the inputs, by default to lag 25."""
        return self._test(self._residuals(self._read(u, y)), max_lag)

    def step_response(self, n_samples: int | None = None, size: Any = 1.0) -> StepResponse:
        """Step each input from the operating point, by default until the outputs settle.

        ``size`` is in the inputs' units: one number, or one for each input.
        """
        rest, n_outputs = self._past(None, None), len(self.output_names_)
        if n_samples is None:
            time_constant = -1 / np.log(np.clip(self.dynamics_.equations.radius(), 0.1, 0.9999))
            settled = 2 * self._depth + _TIME_CONSTANTS_TO_SETTLE * time_constant
            n_samples = int(np.clip(settled, *_STEP_SAMPLES))
        held = np.tile(self.rest_[n_outputs:, None], n_samples)
        steps = np.diag(size / self.scaling_.spread[n_outputs:])
        runs = np.array([self._run(rest, held + step[:, None]) for step in steps])
        response = (runs - self._run(rest, held)).T * self.scaling_.spread[:n_outputs, None]
        time = self.sample_time * np.arange(float(n_samples))
        return StepResponse(time, response, self.output_names_, self.input_names_)

    def summary(self, u: Any = None, y: Any = None) -> Summary:
        """Describe the model, and judge it on a record: by default, the one it was fitted to."""
        self._require_fit()
        if u is None and y is None:
            fits = {
                "Free run": self.free_run_fit_,
                "Held-out free run": self.held_out_fit_,
                "One step": self.one_step_fit_,
            }
            return summarise(self, "the training record", fits, self.residual_tests_)
        comparison = self.compare(u, y)
        fits = {"Free run": comparison.free_run_fit, "One step": comparison.one_step_fit}
        return summarise(self, "the record given", fits, self.residual_tests(u, y))

    def to_scipy(self) -> Any:
        """Give a discrete ``scipy.signal.StateSpace`` from u − u_offset_ to y − y_offset_."""
        from scipy.signal import StateSpace  # Slow to import.

        return StateSpace(*self._state_space(), dt=self.sample_time)

    def to_control(self) -> Any:
        """Give the system of `to_scipy` for python-control, with the signals' names."""
        import control  # An extra.

        # python-control keeps the dot for subsystems.
        inputs, outputs = (
            [name.replace(".", "_") for name in names]
            for names in (self.input_names_, self.output_names_)
        )
        return control.ss(*self._state_space(), self.sample_time, inputs=inputs, outputs=outputs)

    @property
    def input_names_(self) -> list[str]:
        return list(self.inputs_.names)

    @property
    def output_names_(self) -> list[str]:
        return list(self.outputs_.names)

    @property
    def na_(self) -> Ints:
        return self.structure_.na.copy()

    @property
    def nb_(self) -> Ints:
        return self.structure_.nb.copy()

    @property
    def delays_(self) -> Ints:
        return np.where(self.structure_.nb, self.structure_.delay, -1)

    @property
    def has_effect_(self) -> Flags:
        links = (self.structure_.na > 0) | np.eye(len(self.structure_.na), dtype=bool)
        return np.asarray(np.linalg.matrix_power(links, len(links)) @ (self.structure_.nb > 0))

    @property
    def regressors_(self) -> list[Any]:
        return list(self.regression_.regressors)

    @property
    def is_linear_(self) -> bool:
        return not self.dynamics_.corrections

    @property
    def coef_(self) -> Floats:
        return self._unscaled(self.dynamics_.equations.weights)

    @property
    def intercept_(self) -> Floats:
        at_center = self._shaped(self.dynamics_.equations.intercept[:, None]).ravel()
        return np.asarray(at_center - self.coef_.sum(axis=2) @ self.scaling_.center)

    @property
    def terms_(self) -> dict[str, dict[str, float]]:
        names = self.output_names_ + self.input_names_
        rows = zip(self.output_names_, self.structure_.used, self.coef_, strict=True)
        return {
            output: dict(zip(term_names(used, names), coef[used].tolist(), strict=True))
            for output, used, coef in rows
        }

    @property
    def poles_(self) -> Floats:
        self._require_linear("poles_", AttributeError)
        poles = self.dynamics_.equations.poles()
        return poles[abs(poles) > 1e-9]

    @property
    def is_stable_(self) -> bool:
        return bool((abs(self.poles_) < 1).all())

    @property
    def static_gains_(self) -> Floats:
        n_outputs, spread = len(self.output_names_), self.scaling_.spread
        if not self.is_linear_:
            size = 0.1 * spread[n_outputs:]
            return np.asarray(self.step_response(size=size).response[-1] / size)
        equations = self.dynamics_.equations
        gains = equations.settle(equations.weights[:, n_outputs:].sum(axis=2))
        return gains * self.has_effect_ * spread[:n_outputs, None] / spread[n_outputs:]

    @property
    def u_offset_(self) -> Floats:
        return self.scaling_.undo(self.rest_)[len(self.output_names_) :]

    @property
    def y_offset_(self) -> Floats:
        return self.scaling_.undo(self.rest_)[: len(self.output_names_)]

    @property
    def _depth(self) -> int:
        return self.dynamics_.equations.depth

    def _require_fit(self) -> None:
        if not hasattr(self, "dynamics_"):
            check_is_fitted(self, "dynamics_")

    def _require_linear(self, purpose: str, error: type[Exception]) -> None:
        self._require_fit()
        if not self.is_linear_:
            regressor = type(self.regressors_[0]).__name__
            raise error(f"{purpose} needs a linear model, and {regressor} gave a nonlinear one.")

    def _state_space(self) -> tuple[Floats, ...]:
        self._require_linear("An export", ValueError)
        return state_space(self.coef_)

    def _unscaled(self, weights: Floats) -> Floats:
        spread = self.scaling_.spread
        return weights * spread[: len(weights), None, None] / spread[:, None]

    def _scaled(self, signals: Floats, rows: slice = slice(None)) -> Floats:
        center, spread = (part[rows, None] for part in self.scaling_)
        return np.ascontiguousarray(Scaling(center, spread).apply(signals))

    def _shaped(self, outputs: Floats) -> Floats:
        """Turn standardised rows of outputs into a table like the user's y."""
        center, spread = (part[: len(outputs), None] for part in self.scaling_)
        with np.errstate(over="ignore"):  # The free run of an unstable model.
            table = Scaling(center, spread).undo(outputs).T
        return table[:, 0] if self.outputs_.is_flat else table

    def _inputs(self, u: Any, label: str = "u") -> Floats:
        return self._scaled(self.inputs_.read(u, label), slice(len(self.outputs_.names), None))

    def _read(self, u: Any, y: Any) -> Record:
        self._require_fit()
        record = read_record(u, y, self.inputs_, self.outputs_)
        return record._replace(signals=self._scaled(record.signals))

    def _past(self, u_past: Any, y_past: Any) -> Floats:
        """Give the standardised signals of the samples that a run starts from."""
        self._require_fit()
        n_outputs = len(self.outputs_.names)
        past = np.repeat(self.rest_[:, None], self._depth, axis=1)
        if u_past is not None:
            u = self._inputs(experiments(u_past)[-1], "u_past")
            if y_past is None:
                self._overlay(past[:n_outputs], self._run(past, u), 0, "u_past")
            self._overlay(past[n_outputs:], u, self.structure_.depths[n_outputs:].max(), "u_past")
        if y_past is not None:
            y = self._scaled(
                self.outputs_.read(experiments(y_past)[-1], "y_past"), slice(n_outputs)
            )
            self._overlay(past[:n_outputs], y, self.structure_.na.max(), "y_past")
        return past

    @staticmethod
    def _overlay(past: Floats, signals: Floats, needed: int, label: str) -> None:
        if signals.shape[1] < needed:
            raise ValueError(
                f"{label} is too short: it has {signals.shape[1]} sample(s), and the model reads "
                f"the last {needed}."
            )
        if n := min(past.shape[1], signals.shape[1]):
            past[:, -n:] = signals[:, -n:]

    def _run(self, past: Floats, u: Floats) -> Floats:
        n_outputs, depth = len(past) - len(u), past.shape[1]
        signals = np.empty((len(past), depth + u.shape[1]))
        signals[:, :depth], signals[n_outputs:, depth:] = past, u
        record = Record(signals, np.array([0, signals.shape[1]]), n_outputs)
        return self.dynamics_.free_run(record).y[:, depth:]

    def _samples(self, record: Record) -> Ints:
        if len(samples := record.samples(self._depth)) < 2:
            raise ValueError(
                f"The record is too short: its first {self._depth} samples only start the model, "
                "and at least 2 must follow."
            )
        return samples

    def _compare(self, record: Record) -> Comparison:
        samples = self._samples(record)
        accounts = record.y, self.dynamics_.free_run(record).y, self.dynamics_.forecast(record, 1)
        measured, simulated, one_step = (
            self._shaped(each[:, samples]).reshape(len(samples), -1) for each in accounts
        )
        time = self.sample_time * samples.astype(np.float64)
        return Comparison(time, measured, simulated, one_step, self.output_names_)

    def _residuals(self, record: Record) -> Record:
        self._samples(record)
        errors = record.with_outputs(record.y - self.dynamics_.forecast(record, 1))
        pieces = [errors.signals[:, start:stop] for start, stop in record.spans(self._depth)]
        return Record.joined(pieces, record.n_outputs)

    def _test(self, residuals: Record, max_lag: int | None = None) -> ResidualTests:
        n_samples = int(residuals.edges[-1])
        if max_lag is None:
            max_lag = max(min(max(25, self._depth + 5), n_samples // 4), 1)
        if not 0 < index(max_lag) < n_samples:
            raise ValueError(f"max_lag must be from 1 to {n_samples - 1}, but is {max_lag}.")
        return ResidualTests.of(residuals, max_lag, self.output_names_, self.input_names_)
