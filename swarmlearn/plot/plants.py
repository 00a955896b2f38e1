"""Identified plants. Each plot has a row of axes for each output."""

from typing import Any

import numpy as np
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from numpy.typing import NDArray

from swarmlearn.plot.canvas import grid, literal
from swarmlearn.sysid import ARX
from swarmlearn.sysid.reports.cautions import percent

_PHASE_SHOWN = 450  # Degrees below the first. A loop's margins lie well within them.


def simulation(plant: ARX, u: Any, y: Any, axes: Any = None) -> NDArray[Any]:
    """Plot the measured outputs against the model's free run.

    Parameters
    ----------
    plant : ARX
        A fitted model.
    u, y : array-like or DataFrame, or lists of them
        The inputs and the measured outputs.
    axes : array-like of Axes, default=None
        One for each output. None makes a new figure.

    Returns
    -------
    ndarray of Axes, of shape (n_outputs,)
        The axes that were drawn on.
    """
    record = plant.compare(u, y)
    axes = grid(axes, len(record.output_names), 1, width=8)[:, 0]
    time = record.time
    if time.dtype.kind == "m":  # Matplotlib would draw a duration in nanoseconds.
        time = time / np.timedelta64(1, "s")
    elif hasattr(time, "to_timestamp"):
        time = time.to_timestamp()
    elif isinstance(time[0], str):  # Or each would get a label of its own.
        time = plant.sample_time_ * np.arange(len(time))
    for i, (ax, name) in enumerate(zip(axes, record.output_names, strict=True)):
        ax.plot(time, record.measured[:, i], color="0.6", linewidth=1, label="Measured")
        fit = f"Free run, fit {percent(record.free_run_fit[i], 1)}%"
        ax.plot(time, record.simulated[:, i], color="C0", linewidth=1.3, label=fit)
        ax.set_ylabel(literal(name))
        ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False, borderpad=0)
        if isinstance(locator := ax.xaxis.get_major_locator(), AutoDateLocator):
            formatter = ConciseDateFormatter(locator, locator.tz)  # type: ignore[no-untyped-call]
            ax.xaxis.set_major_formatter(formatter)
    axes[-1].set_xlabel("Time")
    return np.asarray(axes)


def step_responses(
    plant: ARX, n_samples: int | None = None, size: Any = 1.0, axes: Any = None
) -> NDArray[Any]:
    """Plot each output's response to a step of each input, in its 95% confidence band.

    Parameters
    ----------
    plant : ARX
        A fitted model.
    n_samples : int or None, default=None
        The length of the responses. None runs until the outputs settle.
    size : float or array-like of shape (n_inputs,), default=1.0
        The size of the steps, in the inputs' units.
    axes : array-like of Axes, default=None
        A row for each output and a column for each input. None makes a new figure.

    Returns
    -------
    ndarray of Axes, of shape (n_outputs, n_inputs)
        The axes that were drawn on.
    """
    steps = plant.step_response(n_samples, size)
    axes = grid(axes, *steps.response.shape[1:])
    for (i, j), ax in np.ndenumerate(axes):
        ax.axhline(0, color="0.8", linewidth=0.8)
        ax.step(steps.time, steps.response[:, i, j], where="post")
        if steps.interval is not None:
            _band(ax, steps.time, steps.interval[:, i, j], step="post")
    _label(axes, steps.output_names, [f"Step of {name}" for name in steps.input_names], "Time")
    return np.asarray(axes)


def bode(plant: ARX, frequencies: Any = None, axes: Any = None) -> NDArray[Any]:
    """Plot the magnitude and the phase from each input to each output, in 95% confidence bands.

    Parameters
    ----------
    plant : ARX
        A fitted linear model.
    frequencies : array-like of shape (n_frequencies,) or None, default=None
        In radians for each unit of time. None runs from below the slowest pole to the Nyquist
        frequency.
    axes : array-like of Axes, default=None
        Two rows for each output, magnitude above phase, and a column for each input. None makes a
        new figure.

    Returns
    -------
    ndarray of Axes, of shape (2 * n_outputs, n_inputs)
        The axes that were drawn on.
    """
    result = plant.frequency_response(frequencies)
    _, n_outputs, n_inputs = result.response.shape
    axes = grid(axes, 2 * n_outputs, n_inputs)
    for i, j in np.ndindex(n_outputs, n_inputs):
        upper, lower = axes[2 * i : 2 * i + 2, j]
        upper.set_xscale("log")
        lower.set_xscale("log")
        if not result.magnitude[:, i, j].any():
            upper.text(0.5, 0.5, "No effect", ha="center", transform=upper.transAxes)
            continue
        upper.loglog(result.frequency, result.magnitude[:, i, j])
        _band(upper, result.frequency, result.magnitude_interval[:, i, j])
        lower.plot(result.frequency, result.phase[:, i, j])
        _band(lower, result.frequency, result.phase_interval[:, i, j])
        # A dead time turns the phase without end, and would flatten the part that a loop needs.
        if lower.get_ylim()[0] < (lowest := result.phase[0, i, j] - _PHASE_SHOWN):
            lower.set_ylim(lowest, result.phase[:, i, j].max() + 20)
    parts = "magnitude", "phase, °"
    rows = [f"{name}, {part}" for name in result.output_names for part in parts]
    _label(
        axes, rows, [f"From {name}" for name in result.input_names], "Frequency, rad per unit time"
    )
    return np.asarray(axes)


def residual_tests(
    plant: ARX, u: Any, y: Any, max_lag: int | None = None, axes: Any = None
) -> NDArray[Any]:
    """Plot the one-step errors' correlation with themselves and each input, in 99% bands.

    Parameters
    ----------
    plant : ARX
        A fitted model.
    u, y : array-like or DataFrame, or lists of them
        The inputs and the measured outputs.
    max_lag : int or None, default=None
        The longest lag shown. None is as for `~swarmlearn.sysid.ARX.residual_tests`.
    axes : array-like of Axes, default=None
        A row for each output. The first column is for the autocorrelation, and one follows for
        each input. None makes a new figure.

    Returns
    -------
    ndarray of Axes, of shape (n_outputs, 1 + n_inputs)
        The axes that were drawn on.
    """
    tests = plant.residual_tests(u, y, max_lag)
    axes = grid(axes, len(tests.output_names), 1 + len(tests.input_names))
    for (i, j), ax in np.ndenumerate(axes):
        if j:
            values = tests.cross_correlation[:, i, j - 1]
            bound = tests.cross_correlation_bound[i, j - 1]
        else:  # Lag 0 is always 1.
            values = tests.autocorrelation[1:, i]
            bound = tests.autocorrelation_bound
        lags = tests.lags[-len(values) :]
        ax.axhspan(-bound, bound, color="C0", alpha=0.15, linewidth=0)
        ax.bar(lags, values, 0.5, color=np.where(np.abs(values) > bound, "C3", "C0").tolist())
        ax.use_sticky_edges = False
    titles = ["Autocorrelation", *(f"Correlation with {name}" for name in tests.input_names)]
    _label(axes, [f"Error of {name}" for name in tests.output_names], titles, "Lag, in samples")
    return np.asarray(axes)


def _band(ax: Any, x: NDArray[Any], ends: NDArray[Any], **options: Any) -> None:
    """Shade an interval. One that is far wider than its curve is cut off at the axes' edge."""
    scale = ax.yaxis.get_transform()
    low, high = scale.transform(np.array(ax.get_ylim()))
    limits = scale.inverted().transform(np.array([2 * low - high, 2 * high - low]))
    ax.fill_between(x, *ends.clip(*limits).T, color="C0", alpha=0.2, linewidth=0, **options)


def _label(axes: NDArray[Any], rows: list[str], columns: list[str], x_label: str) -> None:
    for ax, name in zip(axes[:, 0], rows, strict=True):
        ax.set_ylabel(literal(name))
    for top, bottom, name in zip(axes[0], axes[-1], columns, strict=True):
        top.set_title(literal(name), fontsize="medium")
        bottom.set_xlabel(x_label)
