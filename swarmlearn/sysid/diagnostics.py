"""Evidence for and against a model, as plain arrays."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import chdtrc

from swarmlearn.core import Floats
from swarmlearn.sysid.drift import EXACT
from swarmlearn.sysid.record import Record
from swarmlearn.sysid.structure import Ints

_Z_99 = 2.5758


@dataclass(frozen=True)
class Comparison:
    """A record beside the model's two accounts of it.

    Each experiment's first samples start the runs, and are left out.

    Attributes
    ----------
    time : ndarray of shape (n_samples,)
        Several experiments follow one another.
    measured, simulated, one_step : ndarray of shape (n_samples, n_outputs)
        ``simulated`` is the free run. ``one_step`` reads the measured outputs before each sample.
    output_names : list of str
    """

    time: Floats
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
        """The same of the one-step predictions. It flatters a model of a slow plant."""
        return percent_fit(self.measured, self.one_step)


@dataclass(frozen=True)
class StepResponse:
    """How the outputs leave the operating point when one input steps at time 0.

    Attributes
    ----------
    time : ndarray of shape (n_samples,)
    response : ndarray of shape (n_samples, n_outputs, n_inputs)
    output_names, input_names : list of str
    """

    time: Floats
    response: Floats
    output_names: list[str]
    input_names: list[str]


@dataclass(frozen=True)
class ResidualTests:
    """Whether the one-step errors are white, and free of the inputs.

    Attributes
    ----------
    lags : ndarray of shape (max_lag + 1,)
        From 0 up, in samples.
    autocorrelation : ndarray of shape (max_lag + 1, n_outputs)
    cross_correlation : ndarray of shape (max_lag + 1, n_outputs, n_inputs)
        Of each output's error with each input that many samples earlier.
    autocorrelation_bound : float
        With a perfect model, 99% of the correlations lie within plus or minus their bound.
    cross_correlation_bound : ndarray of shape (n_outputs, n_inputs)
    whiteness_p : ndarray of shape (n_outputs,)
        The p-value of Ljung and Box's test. A low one faults the model of the noise.
    independence_p : ndarray of shape (n_outputs, n_inputs)
        A low one means that the model misses part of that input's effect.
    output_names, input_names : list of str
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

    @classmethod
    def of(
        cls, residuals: Record, max_lag: int, output_names: list[str], input_names: list[str]
    ) -> Self:
        """Test a record whose outputs are standardised one-step errors."""
        n, split = int(residuals.edges[-1]), residuals.n_outputs
        correlations = correlate(residuals, max_lag)
        own, lags = correlations.diagonal(axis1=1, axis2=2), np.arange(max_lag + 1)
        cross = correlations[:, :split, split:]
        ljung_box = n * (n + 2) * (own[1:, :split] ** 2 / (n - lags[1:, None])).sum(axis=0)
        # Coloured signals correlate more by chance (Bartlett), and at neighbouring lags alike.
        variance = np.maximum(1 + 2 * own[1:, :split].T @ own[1:, split:], 1) / n
        overlap = 1 + 2 * (1 - lags[1:] / len(lags)) @ own[1:, split:] ** 2
        statistic = (cross**2).sum(axis=0) / variance / overlap
        return cls(
            lags,
            own[:, :split].copy(),
            cross.copy(),
            float(_Z_99 / n**0.5),
            _Z_99 * np.sqrt(variance),
            chdtrc(max_lag, ljung_box),
            chdtrc(len(lags) / overlap, statistic),
            output_names,
            input_names,
        )


def correlate(record: Record, max_lag: int) -> Floats:
    """Correlate each signal with each one earlier, by (lag, signal, earlier signal)."""
    signals = record.signals - record.signals.mean(axis=1, keepdims=True)
    variances = np.square(signals).mean(axis=1, keepdims=True)
    signals /= np.sqrt(np.where(variances > EXACT, variances * signals.shape[1], np.inf))
    products = np.zeros((max_lag + 1, len(signals), len(signals)))
    for start, stop in record.spans(0):
        for lag in range(min(max_lag + 1, stop - start)):
            products[lag] += signals[:, start + lag : stop] @ signals[:, start : stop - lag].T
    return products


def percent_fit(measured: Floats, predicted: Floats) -> Floats:
    """Give MATLAB's fit for each column: 100 is perfect, and the column's mean scores 0."""
    with np.errstate(all="ignore"):
        spread = np.linalg.norm(measured - measured.mean(axis=0), axis=0)
        error = np.linalg.norm(measured - predicted, axis=0)
        return np.asarray(100 * (1 - np.where(error == 0, 0, np.fmin(error / spread, np.inf))))
