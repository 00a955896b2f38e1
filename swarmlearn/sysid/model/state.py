"""The state of a plant whose sensors are noisy, estimated from a stretch of its record.

A run that starts from a few noisy samples takes their differences for a speed, and swings wildly.
"""

import numpy as np

from swarmlearn.sysid.data.record import MSE_FLOOR, Record
from swarmlearn.sysid.model.equations import Equations
from swarmlearn.sysid.model.noise import NoiseModel
from swarmlearn.sysid.model.predictor import Predictor
from swarmlearn.utils.arrays import Floats

_SAMPLES_PER_STATE = 5  # The fewest that average the noise out.
_SHORTER = 4  # A window this many times shorter is tried too.
_RESTARTS = 8  # Enough to tell which way to start is better, where it matters.
_JUDGED_WINDOWS = 3  # The length of each restarted run. The initial state is then forgotten.
_LONGEST_WINDOW = 200  # Older samples would tell an integrator of a level that it has left.


def state_window(equations: Equations) -> int:
    """Count the samples that show a state: two time constants of the slowest pole."""
    radius = np.clip(equations.spectral_radius(), 0.1, np.exp(-2 / _LONGEST_WINDOW))
    return max(int(-2 / np.log(radius)), _fewest_samples(equations))


def _fewest_samples(equations: Equations) -> int:
    return int(_SAMPLES_PER_STATE * (equations.feedback.shape[2] - 1))


def best_state_window(equations: Equations, record: Record) -> int:
    """Choose how much of a past to estimate a state from, by restarting runs along a record.

    With a precise sensor and an imprecise model, the last measurements are best as they are.
    """
    max_lag = equations.max_lag
    window = max(state_window(equations), max_lag + 1)
    n_past = max_lag + window
    samples = max(record.ranges(), key=len)
    length = min(_JUDGED_WINDOWS * window, (len(samples) - n_past) // 2)
    if length < 1:
        return window
    firsts = np.linspace(0, len(samples) - n_past - length, _RESTARTS).astype(int)
    parts = record.take([samples[first : first + n_past + length] for first in firsts])
    is_later = parts.within(spans := parts.spans(n_past))
    measured = parts.signals.copy()
    equations.run_in_place(measured, spans)
    runs = {0: measured[: record.n_outputs]}
    past = parts._replace(skipped=is_later | ~parts.is_measured)
    for size in {window, max(window // _SHORTER, max_lag + 1, _fewest_samples(equations))}:
        runs[size] = fitted_run(equations, past, n_past - size)

    def loss(size: int) -> float:
        errors = (runs[size] - parts.y)[:, is_later]
        return float(np.log(np.square(errors).mean(axis=1) + MSE_FLOOR).sum())

    return min(runs, key=loss)


def fitted_run(equations: Equations, record: Record, start: int) -> Floats:
    """Run free from sample ``start`` of each experiment, in the state of least squared error."""
    predictor = Predictor(record, start)
    with np.errstate(all="ignore"):
        run = predictor.predict(equations, NoiseModel.white(record.n_outputs)).run
    return np.where(predictor.is_predicted, run[: record.n_outputs], record.y)


def run_from_first_samples(equations: Equations, record: Record, start: int) -> Floats:
    """Do the same, with the state that only the first `state_window` samples show."""
    is_later = record.within(record.spans(start + state_window(equations)))
    return fitted_run(equations, record._replace(skipped=is_later | ~record.is_measured), start)


def forecast_with_noise(
    equations: Equations, noise: NoiseModel, record: Record, horizon: int, ahead: Floats
) -> None:
    """Overwrite one experiment's forecasts, after its first few, with the optimal predictor's.

    A forecast misses by the innovations within its horizon, as the noise model filters them. The
    initial state is estimated anew each time that the samples before the horizon have doubled.
    """
    start = equations.max_lag
    impulse = np.tile(np.eye(1, horizon), (1, record.n_outputs, 1))
    noise.color(impulse, np.array([0, horizon]))
    n_known = start + _SAMPLES_PER_STATE * (equations.feedback.shape[2] + max(noise.orders))
    while (first := n_known + horizon - 1) < record.n_samples:
        part = record.take([np.arange(min(first + n_known, record.n_samples))])
        is_later = np.arange(part.n_samples) >= n_known
        predictor = Predictor(part._replace(skipped=is_later | ~part.is_measured), start)
        errors = predictor.predict(equations, noise).errors
        for row, y, innovations, response in zip(ahead, part.y, errors, impulse[0], strict=True):
            row[first : len(y)] = y[first:] - np.convolve(innovations[n_known:], response, "valid")
        n_known *= 2
