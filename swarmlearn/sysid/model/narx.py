"""Free runs and forecasts of a linear or nonlinear ARX model, on standardised signals."""

from collections import deque
from typing import Any, Literal, NamedTuple

import numpy as np

from swarmlearn.sysid.data.record import Record
from swarmlearn.sysid.model.equations import Equations
from swarmlearn.sysid.model.noise import NoiseModel
from swarmlearn.sysid.model.predictor import Predictor
from swarmlearn.sysid.model.state import fitted_run, forecast_with_noise
from swarmlearn.sysid.model.structure import Structure
from swarmlearn.utils.arrays import Floats, Ints
from swarmlearn.utils.storage import stored_as

Correction = Literal["in_loop", "parallel"]


@stored_as("narx_model")
class NARXModel(NamedTuple):
    """Linear equations and, in a nonlinear model, a regressor that corrects each of them."""

    structure: Structure
    equations: Equations
    regressors: tuple[Any, ...]
    """One for each output. In a linear model the equations came from them, and they are not run."""
    correction: Correction | None = None
    """Where the regressors' predictions are added: "in_loop" to the equations, so that they are
    fed back, or "parallel" to the free run of the equations. None is a linear model."""
    output_limits: Floats | None = None
    """The (low, high) that each output of a nonlinear model is clipped to."""
    noise: NoiseModel | None = None
    """The disturbances of a refined model. None is white noise in the equations."""
    covariance: Floats | None = None
    """Of a linear model's weights, in the order of the structure's terms, if it is known."""
    state_window: int = 0
    """The samples of a past, beyond the lags, that a run's initial state is estimated from."""

    @property
    def has_noisy_outputs(self) -> bool:
        """Whether the measured outputs differ from the plant's state, which must be estimated."""
        return self.noise is not None and self.noise.is_on_output and not self.correction

    def fitted_run(self, record: Record) -> Floats:
        """Return the outputs of the free run whose initial state suits each experiment best."""
        if not self.has_noisy_outputs:
            return self.free_run(record).y
        return fitted_run(self.equations, record, self.equations.max_lag)

    def innovations(self, record: Record) -> Floats:
        """Return the one-step errors, after each experiment's first samples."""
        if self.correction:
            return record.y - self.forecast(record, 1)
        if self.noise is None:
            return self.equations.errors(record)
        return Predictor(record, self.equations.max_lag).predict(self.equations, self.noise).errors

    def training_set(self, record: Record) -> tuple[Record, Floats]:
        """Return the signals whose lags the regressors read, and the regressors' targets."""
        if self.correction == "parallel":
            run = self.equations.free_run(record)
            return run, record.y - run.y
        return record, self.equations.errors(record) if self.correction else record.y

    def free_run(self, record: Record) -> Record:
        """Replace the outputs, after each experiment's first samples, with simulated ones."""
        if not self.correction:
            return self.equations.free_run(record)
        if self.correction == "parallel":
            run, added = self._parallel_correction(record)
            return record.with_outputs(self._clip(run.y + added))
        run = record.with_outputs(record.y)
        terms = [mask.nonzero() for mask in self.structure.term_mask]
        for k in record.samples(self.equations.max_lag):
            for output, (signal, lag) in enumerate(terms):
                run.signals[output, k] = self._step(output, run.signals[signal, k - lag][None])[0]
        return run

    def forecast(self, record: Record, horizon: int) -> Floats:
        """Predict each output from the measured ones up to ``horizon`` samples before it."""
        max_lag = self.equations.max_lag
        if horizon >= record.longest_experiment - max_lag:
            return self.free_run(record).y
        if self.correction == "parallel":
            _, added = self._parallel_correction(record)
            linear = self._replace(correction=None, output_limits=None, noise=None)
            ahead = linear.forecast(record.with_outputs(record.y - added), horizon)
            return self._clip(ahead + added)
        ahead = self._short_runs(record, horizon)
        if self.noise is not None and self.has_noisy_outputs:
            forecast_with_noise(self.equations, self.noise, record, horizon, ahead)
        return ahead

    def _short_runs(self, record: Record, horizon: int) -> Floats:
        """Forecast by a free run of ``horizon`` samples from the measured outputs."""
        max_lag = self.equations.max_lag
        samples = record.samples(max_lag)
        # known[lag - 1] holds the outputs that stand at that lag: predicted, or else measured.
        known = deque([record.y] * max(max_lag, 1), max(max_lag, 1))
        for _ in range(horizon):
            predicted = record.y.copy()
            for output, terms in enumerate(self.structure.term_mask):
                lags = np.empty((terms.sum(), len(samples)))
                for row, (signal, lag) in zip(lags, np.argwhere(terms), strict=True):
                    source = known[lag - 1] if signal < record.n_outputs else record.signals
                    row[:] = source[signal].take(samples - lag)
                predicted[output, samples] = self._step(output, lags.T)
            known.appendleft(predicted)
        return known[0]

    def _step(self, output: int, lags: Floats) -> Floats:
        """Predict one output one step ahead, from each row of its lags."""
        weights = self.equations.weights[output, self.structure.term_mask[output]]
        y: Floats = lags @ weights + self.equations.intercept[output]
        if self.correction and lags.size:
            y += np.ravel(self.regressors[output].predict(lags))
        return y if self.output_limits is None else y.clip(*self.output_limits[output])

    def _parallel_correction(self, record: Record) -> tuple[Record, Floats]:
        """Return the free run of the equations, and the corrections to add to it."""
        max_lag = self.equations.max_lag
        starts = record.spans(max_lag)[:, 0]
        samples = record.samples(max_lag)
        added = np.zeros_like(record.y)
        # The measured start already holds a correction, which the linear run must not repeat.
        first = self._corrections(record, starts)
        added[:, starts[:, None] - np.arange(1, max_lag + 1)] = first[..., None]
        run = self.equations.free_run(record.with_outputs(record.y - added))
        added[:, samples] = self._corrections(run, samples)
        return run, added

    def _corrections(self, record: Record, samples: Ints) -> Floats:
        values = np.zeros((record.n_outputs, len(samples)))
        for output, terms in enumerate(self.structure.term_mask):
            if (lags := record.lags(terms, samples)).size:
                values[output] = np.ravel(self.regressors[output].predict(lags))
        return values

    def _clip(self, y: Floats) -> Floats:
        return y if self.output_limits is None else y.clip(*self.output_limits.T[..., None])
