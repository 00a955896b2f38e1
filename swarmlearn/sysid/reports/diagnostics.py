"""Evidence for and against a model, as plain arrays."""

from dataclasses import dataclass, replace
from operator import index
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import chdtrc

from swarmlearn.sysid.data.reading import Log
from swarmlearn.sysid.data.record import MSE_FLOOR, Record
from swarmlearn.sysid.model.plant import PlantModel
from swarmlearn.utils.arrays import Flags, Floats, Ints
from swarmlearn.utils.storage import stored_as

_Z_99 = 2.5758  # 99% of a normal distribution lies within this many standard deviations.
_TESTED_LAGS = 25  # By default. A missed delay or a low order shows within them.


@dataclass(frozen=True)
class Comparison:
    """A record beside the model's free run and its one-step predictions.

    Each experiment's first samples start the runs, and are left out.

    Parameters
    ----------
    time : ndarray or pandas Index, of shape (n_samples,)
        The time of each sample: the log's own if it has times, and else since the first sample.
    measured, simulated, one_step : ndarray of shape (n_samples, n_outputs)
        ``simulated`` is the free run. ``one_step`` reads the measured outputs before each sample.
    output_names : list of str
        The names of the columns.
    """

    time: Any
    measured: Floats
    simulated: Floats
    one_step: Floats
    output_names: list[str]

    @property
    def free_run_fit(self) -> Floats:
        """100·(1 − ‖y − ŷ‖ / ‖y − mean y‖) of the free run, for each output."""
        return percent_fit(self.measured, self.simulated)

    @property
    def one_step_fit(self) -> Floats:
        """The same of the one-step predictions, which flatter a model of a slow plant."""
        return percent_fit(self.measured, self.one_step)


@stored_as("residual_tests")
@dataclass(frozen=True)
class ResidualTests:
    """Whether the one-step errors are white, and uncorrelated with the inputs.

    Parameters
    ----------
    lags : ndarray of shape (max_lag + 1,)
        From 0 up, in samples.
    autocorrelation : ndarray of shape (max_lag + 1, n_outputs)
        Of each output's error.
    cross_correlation : ndarray of shape (max_lag + 1, n_outputs, n_inputs)
        Of each output's error with each input that many samples earlier.
    autocorrelation_bound : float
        With a perfect model, 99% of the autocorrelations lie within plus or minus this.
    cross_correlation_bound : ndarray of shape (n_outputs, n_inputs)
        The same for the cross-correlations.
    whiteness_p : ndarray of shape (n_outputs,)
        The p-value of the Ljung-Box test. A low one faults the model of the noise.
    independence_p : ndarray of shape (n_outputs, n_inputs)
        A low p-value here means that the model misses part of that input's effect.
    output_names, input_names : list of str
        The names of the signals.
    """

    lags: Ints
    autocorrelation: Floats
    cross_correlation: Floats
    autocorrelation_bound: float
    cross_correlation_bound: Floats
    whiteness_p: Floats
    independence_p: Floats
    output_names: list[str]
    input_names: list[str]


@stored_as("fit_report")
class FitReport(NamedTuple):
    """What a fit found out about its model. `ARX` documents these as its attributes."""

    n_samples: int
    outliers: Ints
    refinement: float
    standard_errors: Floats
    free_run_fit: Floats
    one_step_fit: Floats
    held_out_fit: Floats
    residual_tests: ResidualTests | None
    cautions: list[str]
    method: str | None = None
    has_feedback: Flags | None = None
    response_errors: Floats | None = None
    """By (output, input), the standard error of the response as a share of its size."""

    @classmethod
    def untested(cls, terms: Flags, n_samples: int, outliers: Ints, refinement: float) -> Self:
        """Make a report without fits, tests or standard errors, as after a stream."""
        errors = np.where(terms, np.nan, 0)
        unknown = np.full(len(terms), np.nan)
        return cls(n_samples, outliers, refinement, errors, unknown, unknown, unknown, None, [])

    def tested(self, model: PlantModel, record: Record) -> Self:
        """Take the fits and the residual tests from a standardised record."""
        runs = compare(model, Log(record, []))
        report = self._replace(free_run_fit=runs.free_run_fit, one_step_fit=runs.one_step_fit)
        return report._replace(
            residual_tests=residual_tests(model, record, None, self.has_feedback)
        )


def compare(model: PlantModel, log: Log) -> Comparison:
    """Run a model free, and one step ahead, over a standardised record."""
    record = log.record
    samples = _predicted_samples(model, record)
    if any(source.grid and source.grid.is_filled.any() for source in log.sources):
        samples = samples[record.is_measured[:, samples].any(axis=0)]
    measured, simulated, one_step = (
        model.outputs.to_table(y[:, samples]).reshape(len(samples), -1)
        for y in (
            record.y,
            model.narx.fitted_run(record),
            record.y - model.narx.innovations(record),
        )
    )
    time = log.times(samples, model.sample_time)
    return Comparison(time, measured, simulated, one_step, list(model.outputs.names))


def residual_tests(
    model: PlantModel, record: Record, max_lag: int | None = None, has_feedback: Flags | None = None
) -> ResidualTests:
    """Correlate a model's one-step errors on a standardised record with them and the inputs."""
    n = len(_predicted_samples(model, record))
    if max_lag is None:  # Past the model's own lags, and within Box and Jenkins's limit of n/4.
        max_lag = max(min(max(_TESTED_LAGS, model.max_lag + 5), n // 4), 1)
    if not 0 < index(max_lag) < n:
        raise ValueError(f"max_lag must be from 1 to {n - 1}, but is {max_lag}.")
    errors = record.with_outputs(model.narx.innovations(record) * record.is_measured)
    tests = correlate_errors(errors, model.max_lag, max_lag, has_feedback)
    return replace(
        tests, output_names=list(model.outputs.names), input_names=list(model.inputs.names)
    )


def correlate_errors(
    errors: Record, start: int, max_lag: int, has_feedback: Flags | None = None
) -> ResidualTests:
    """Test a record that has errors for outputs, from sample ``start`` of each experiment on."""
    split = errors.n_outputs
    pieces = [errors.signals[:, first:stop] for first, stop in errors.spans(start)]
    n = sum(piece.shape[1] for piece in pieces)
    lags = np.arange(min(max_lag, n - 1) + 1)
    correlations = correlate(Record.joined(pieces, split), lags[-1])
    auto = correlations.diagonal(axis1=1, axis2=2)
    cross = correlations[:, :split, split:]
    ljung_box = n * (n + 2) * (auto[1:, :split] ** 2 / (n - lags[1:, None])).sum(axis=0)
    # Coloured signals correlate more by chance (Bartlett's formula), and alike at nearby lags.
    variance = np.maximum(1 + 2 * auto[1:, :split].T @ auto[1:, split:], 1) / n
    overlap = 1 + 2 * (1 - lags[1:] / len(lags)) @ auto[1:, split:] ** 2
    squares = cross**2
    if has_feedback is not None:  # A controller answers an error at once, and that is no fault.
        squares[0] *= ~has_feedback
    return ResidualTests(
        lags,
        auto[:, :split].copy(),
        cross.copy(),
        float(_Z_99 / n**0.5),
        _Z_99 * np.sqrt(variance),
        chdtrc(max_lag, ljung_box),
        chdtrc(len(lags) / overlap, squares.sum(axis=0) / variance / overlap),
        [],
        [],
    )


def correlate(record: Record, max_lag: int) -> Floats:
    """Correlate each signal with each one earlier, by (lag, signal, earlier signal)."""
    signals = record.signals - record.signals.mean(axis=1, keepdims=True)
    variances = np.square(signals).mean(axis=1, keepdims=True)
    signals /= np.sqrt(np.where(variances > MSE_FLOOR, variances * record.n_samples, np.inf))
    products = np.zeros((max_lag + 1, len(signals), len(signals)))
    for start, stop in record.spans(0):
        for lag in range(min(max_lag + 1, stop - start)):
            products[lag] += signals[:, start + lag : stop] @ signals[:, start : stop - lag].T
    return products


def percent_fit(measured: Floats, predicted: Floats) -> Floats:
    """Return MATLAB's fit for each column: 100 is perfect, and the column's mean scores 0."""
    with np.errstate(all="ignore"):
        spread = np.linalg.norm(measured - measured.mean(axis=0), axis=0)
        error = np.linalg.norm(measured - predicted, axis=0)
        return np.asarray(100 * (1 - np.where(error == 0, 0, np.fmin(error / spread, np.inf))))


def _predicted_samples(model: PlantModel, record: Record) -> Ints:
    if len(samples := record.samples(model.max_lag)) < 2:
        raise ValueError(
            f"The record is too short: its first {model.max_lag} samples only start the model, "
            "and at least 2 must follow."
        )
    return samples
