"""A model's gains, poles, step and frequency responses, each with its confidence interval."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import index
from typing import Any

import numpy as np
from numpy.typing import NDArray

from swarmlearn.sysid.model.equations import Equations
from swarmlearn.sysid.model.plant import PlantModel
from swarmlearn.sysid.model.uncertainty import interval, standard_error
from swarmlearn.utils.arrays import Floats

_SETTLING_TIME = 6  # In time constants. A quarter of a percent of a step is then left.
_STEP_SAMPLES = 20, 2000  # The default length of a step response: enough to plot, and quick.
_SMALL_STEP = 0.1  # In the input's standard deviations, for the gains of a nonlinear model.
_FREQUENCIES = 400  # By default. A lightly damped peak needs about that many to show.
_SLOWEST_SHARE = 0.1  # Of the slowest pole's frequency, where the default frequencies begin.


@dataclass(frozen=True)
class StepResponse:
    """How the outputs leave the operating point when one input steps at time 0.

    Parameters
    ----------
    time : ndarray of shape (n_samples,)
        The time since the step.
    response : ndarray of shape (n_samples, n_outputs, n_inputs)
        The change of each output, for a step of each input.
    output_names, input_names : list of str
        The names of the signals.
    interval : ndarray of shape (n_samples, n_outputs, n_inputs, 2), default=None
        The ends of the 95% confidence interval of each value, or NaN where they are unknown.
    """

    time: Floats
    response: Floats
    output_names: list[str]
    input_names: list[str]
    interval: Floats | None = None


@dataclass(frozen=True)
class FrequencyResponse:
    """How a linear model amplifies and delays a sine on each input.

    Parameters
    ----------
    frequency : ndarray of shape (n_frequencies,)
        In radians for each unit of time.
    response : ndarray of complex, of shape (n_frequencies, n_outputs, n_inputs)
        The transfer function at those frequencies.
    magnitude, phase : ndarray of shape (n_frequencies, n_outputs, n_inputs)
        Its size, and its unwrapped angle in degrees.
    magnitude_interval, phase_interval : ndarray of shape (n_frequencies, n_outputs, n_inputs, 2)
        The ends of their 95% confidence intervals, or NaN where they are unknown.
    output_names, input_names : list of str
        The names of the signals.
    """

    frequency: Floats
    response: NDArray[np.complex128]
    magnitude: Floats
    phase: Floats
    magnitude_interval: Floats
    phase_interval: Floats
    output_names: list[str]
    input_names: list[str]


def settling_samples(model: PlantModel, longest: int = _STEP_SAMPLES[1]) -> int:
    radius = np.clip(model.narx.equations.spectral_radius(), 0.1, 1 - 1e-9)  # For the log.
    settled = 2 * model.max_lag - _SETTLING_TIME / np.log(radius)
    return int(np.clip(settled, _STEP_SAMPLES[0], longest))


def step_response(model: PlantModel, n_samples: int | None, size: Any) -> StepResponse:
    n_samples = settling_samples(model) if n_samples is None else n_samples
    if index(n_samples) < 1:
        raise ValueError(f"n_samples must be at least 1, but is {n_samples}.")
    if np.shape(size) not in [(), (len(model.inputs.names),)]:
        raise ValueError(f"size must be one number, or one for each of {model.inputs.names}.")
    response = _steps(model, n_samples, size)
    scale = np.asarray(size) * model.gain_factors
    ends = interval(model.narx, lambda each: each.unit_steps(n_samples) * scale, response)
    time = model.sample_time * np.arange(float(n_samples))
    return StepResponse(time, response, list(model.outputs.names), list(model.inputs.names), ends)


def small_steps(model: PlantModel, n_samples: int) -> Floats:
    """Return the responses to steps small enough to act linearly, for each unit of the inputs."""
    size = _SMALL_STEP * model.inputs.scaling.scale
    return np.asarray(_steps(model, n_samples, size) / size)


def static_gains(model: PlantModel) -> Floats:
    if model.narx.correction:
        return np.asarray(small_steps(model, settling_samples(model))[-1])
    return model.gains_of(model.narx.equations)


def static_gain_intervals(model: PlantModel) -> Floats:
    return interval(model.narx, model.gains_of, static_gains(model))


def pole_intervals(model: PlantModel) -> NDArray[np.complex128]:
    poles = model.poles

    def parts(equations: Equations) -> Floats:
        moved = np.r_[equations.poles(), 0]
        matched = moved[abs(moved - poles[:, None]).argmin(axis=1)]
        return np.array([matched.real, matched.imag])

    real, imaginary = interval(model.narx, parts)
    return np.asarray(real + 1j * imaginary)


def frequency_response(model: PlantModel, frequencies: Any) -> FrequencyResponse:
    model.require_linear("A frequency response", ValueError)
    if frequencies is None:
        slowest = _SLOWEST_SHARE * _SETTLING_TIME / settling_samples(model)
        frequencies = np.geomspace(slowest, np.pi, _FREQUENCIES) / model.sample_time
    frequencies = np.atleast_1d(np.asarray(frequencies, np.float64))
    angles = frequencies * model.sample_time
    if angles.ndim > 1 or not ((angles >= 0) & (angles <= np.pi * (1 + 1e-9))).all():
        raise ValueError(
            f"frequencies must be a list of values from 0 to {np.pi / model.sample_time:.6g}, the "
            "Nyquist frequency in radians for each unit of time."
        )
    scale = model.gain_factors * model.narx.structure.has_effect
    response = model.narx.equations.transfer(angles) * scale
    divisor = np.where(response == 0, 1, response)

    def relative(equations: Equations) -> Floats:
        ratio = equations.transfer(angles) * scale / divisor - 1
        return np.array([ratio.real, ratio.imag])

    log_sizes, turns = interval(model.narx, relative, np.zeros((2, *response.shape)))
    # The delay turns the phase faster than the frequencies can follow, so it is unwrapped apart.
    lags = np.multiply.outer(angles, model.narx.structure.delay)
    phase = np.unwrap(np.angle(response * np.exp(1j * lags)), axis=0) - lags
    with np.errstate(over="ignore"):
        sizes = abs(response)[..., None] * np.exp(log_sizes)
    names = list(model.outputs.names), list(model.inputs.names)
    phases = np.degrees(phase[..., None] + turns)
    return FrequencyResponse(
        frequencies, response, np.abs(response), np.degrees(phase), sizes, phases, *names
    )


def response_errors(
    model: PlantModel, alternatives: Sequence[tuple[float, Equations]], record_length: int
) -> Floats:
    """Return the standard error of each response, as a share of that output's largest response.

    The responses are to a step, and to a pulse that lasts half of the step's rise time.
    Other models, each with its odds against this one, add their weighted differences from it.
    """
    equations = model.narx.equations
    n_samples = settling_samples(model)
    if (radius := equations.spectral_radius()) > 1:
        n_samples = min(n_samples, model.max_lag + int(_SETTLING_TIME / np.log(radius)) + 2)
    elif equations.has_integrator:  # An integrator is vouched for as long as it was watched.
        n_samples = min(n_samples, max(record_length // 2, _STEP_SAMPLES[0] + model.max_lag))
    sizes = np.linalg.norm(equations.unit_steps(n_samples), axis=(1, 2))
    rise = (sizes > 0.63 * sizes.max()).argmax() - (sizes > 0).argmax()
    hold = int(np.clip(rise // 2, 1, n_samples // 20))

    def responses(each: Equations) -> Floats:
        steps = each.unit_steps(n_samples)
        return np.array(
            [
                steps,
                steps
                - np.roll(steps, hold, axis=0) * (np.arange(n_samples) >= hold)[:, None, None],
            ]
        )

    ours = responses(equations)
    variances = standard_error(model.narx, responses) ** 2
    total_odds = 1 + sum(odds for odds, _ in alternatives)
    for odds, other in alternatives:
        variances += odds / total_odds * (responses(other.stabilized()) - ours) ** 2
    errors = np.sqrt(variances.sum(axis=1))
    largest = np.linalg.norm(ours, axis=1).max(axis=2, keepdims=True)
    return np.asarray((errors / np.where(largest > 0, largest, 1)).max(axis=0))


def _steps(model: PlantModel, n_samples: int, size: Any) -> Floats:
    if not model.narx.correction:
        return np.asarray(model.narx.equations.unit_steps(n_samples) * size * model.gain_factors)
    steps = np.diag(size / model.inputs.scaling.scale)
    held = np.zeros((len(steps), n_samples))
    runs = np.array([model.run(model.rest, held + step[:, None]) for step in steps])
    return np.asarray((runs - model.run(model.rest, held)).T * model.outputs.scaling.scale[:, None])
