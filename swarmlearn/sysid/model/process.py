"""The first-order-plus-dead-time model that is nearest to each of a plant's step responses."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares

from swarmlearn.sysid.model import responses
from swarmlearn.sysid.model.equations import Equations
from swarmlearn.sysid.model.plant import PlantModel
from swarmlearn.sysid.model.uncertainty import interval
from swarmlearn.utils.arrays import Floats

_LONGEST = 20_000  # Samples of a linear model's step response. It bounds the time.
_SHORTEST_LAG = 0.02  # In samples. A shorter time constant leaves no trace in the next sample.
_NO_GAIN = 1e-6  # Of the response's peak. A smaller static gain is rounding error.


@dataclass(frozen=True)
class ProcessModel:
    """The transfer function ``gain·exp(−dead_time·s) / (time_constant·s + 1)`` of each pair.

    Times are in the units of the sample time, which are seconds for a log with timestamps.

    Parameters
    ----------
    gain : ndarray of shape (n_outputs, n_inputs)
        The static gain, in the output's units for each unit of the input.
    time_constant, dead_time : ndarray of shape (n_outputs, n_inputs)
        They are NaN where the gain is 0.
    gain_interval, time_constant_interval, dead_time_interval : ndarray
        The ends of the 95% confidence intervals along a third axis, or NaN where they are unknown.
    fit : ndarray of shape (n_outputs, n_inputs)
        How well it follows the full model's step response, in percent of the size of its
        transient. Under about 80, as with a resonance, tune a controller on the full model.
    output_names, input_names : list of str
        The names of the signals.
    """

    gain: Floats
    time_constant: Floats
    dead_time: Floats
    gain_interval: Floats
    time_constant_interval: Floats
    dead_time_interval: Floats
    fit: Floats
    output_names: list[str]
    input_names: list[str]

    @property
    def slope(self) -> Floats:
        """The gain over the time constant. It describes an integrator, where both are huge."""
        return self.gain / self.time_constant


def process_model(model: PlantModel) -> ProcessModel:
    """Keep each static gain, and fit the two times to the step response by least squares."""
    is_linear = not model.narx.correction
    if is_linear and model.narx.equations.spectral_radius() >= 1:
        raise ValueError("The model is unstable, so it has no time constant. Use to_control().")
    n_samples = responses.settling_samples(model, *[_LONGEST] * is_linear)
    steps = responses.small_steps(model, n_samples)
    gains = responses.static_gains(model)
    times = np.full((2, *gains.shape), np.nan)
    fits = np.full(gains.shape, np.nan)
    sensitivities = np.zeros((*times.shape, n_samples))  # Of the times, to the scaled response.
    for i, j in np.argwhere(abs(gains) > _NO_GAIN * abs(steps).max(axis=0)):
        times[:, i, j], sensitivities[:, i, j], fits[i, j] = _fit(steps[:, i, j] / gains[i, j])

    def linearized(equations: Equations) -> Floats:
        moved = model.gains_of(equations)
        shapes = equations.unit_steps(n_samples) * model.gain_factors / np.where(moved, moved, 1)
        return np.asarray(np.einsum("tijk,kij->tij", sensitivities, shapes))

    log_lags, dead_times = interval(model.narx, linearized, times)
    with np.errstate(over="ignore"):
        lags = np.exp(log_lags)
    return ProcessModel(
        gains,
        model.sample_time * np.exp(times[0]),
        model.sample_time * times[1],
        responses.static_gain_intervals(model),
        model.sample_time * lags,
        model.sample_time * np.maximum(dead_times, 0),
        fits,
        list(model.outputs.names),
        list(model.inputs.names),
    )


def _fit(shape: Floats) -> tuple[Floats, Floats, float]:
    """Fit a response that ends at 1. Return (log lag, dead time), their gradients and the fit."""
    time = np.arange(len(shape))
    end = min(shape.max(), 1)  # An integrator has only begun to rise.

    def errors(times: Floats) -> Floats:
        rise = -np.expm1(-np.maximum(time - times[1], 0) / np.exp(times[0]))
        return np.asarray((rise - shape) / end)

    def jacobian(times: Floats) -> Floats:
        lag = np.exp(times[0])
        elapsed = np.maximum(time - times[1], 0)
        decay = np.exp(-elapsed / lag) * (elapsed > 0) / (lag * end)
        return -np.column_stack([decay * elapsed, decay])

    # Start from the times at which a third and two thirds are reached, as by hand.
    levels = end * np.array([1, 2]) / 3
    early, late = np.interp(levels, np.maximum.accumulate(shape), time)
    lags = -np.log1p(-levels)
    lag = max((late - early) / (lags[1] - lags[0]), 2 * _SHORTEST_LAG)
    start = np.log(lag), max(early - lag * lags[0], 0)
    result = least_squares(
        errors, start, jacobian, ([np.log(_SHORTEST_LAG), 0], np.inf), x_scale="jac"
    )
    spread = np.linalg.norm(shape / end - shape[-1] / end)
    fit = 100 * (1 - np.linalg.norm(result.fun) / spread) if spread else 100.0
    return result.x, np.linalg.pinv(jacobian(result.x)) / end, float(fit)
