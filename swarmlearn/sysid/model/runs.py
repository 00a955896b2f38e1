"""Free runs and forecasts on a user's tables, from a past or from the operating point."""

from operator import index
from typing import Any

import numpy as np

from swarmlearn.sysid.data.reading import experiments, is_several, read_alone, read_log
from swarmlearn.sysid.data.record import Record
from swarmlearn.sysid.data.times import split_times
from swarmlearn.sysid.model.plant import PlantModel
from swarmlearn.utils.arrays import Floats


def simulate(model: PlantModel, u: Any, u_past: Any, y_past: Any) -> Any:
    tables = []
    for table, past in zip(experiments(u), _pasts(model, u, u_past, y_past), strict=True):
        values, source = read_alone(table, model.inputs, "u", model.time_step)
        run = model.run(_state(model, past), model.inputs.to_signals(values))
        tables.append(source.to_table(run, model.outputs))
    return tables if is_several(u) else tables[0]


def forecast(model: PlantModel, u: Any, y: Any, horizon: int, u_past: Any, y_past: Any) -> Any:
    if index(horizon) < 1:
        raise ValueError(f"horizon must be at least 1, but is {horizon}.")
    log = model.read(u, y)
    firsts = np.cumsum([0] + [source.n_samples for source in log.sources[:-1]]).tolist()
    pasts = dict(zip(firsts, _pasts(model, u, u_past, y_past), strict=True))
    parts = []
    for first, piece in zip(log.record.boundaries.tolist(), log.record.pieces(), strict=False):
        past = pasts.get(first, model.rest)  # What follows a gap has no past.
        whole = Record.joined([np.hstack([past, piece])], model.n_outputs)
        ahead = model.narx.forecast(whole, horizon)[:, past.shape[1] :]
        # The first rows lack a measured history, or reach back to the past like a free run.
        n_free = horizon + (0 if y_past is not None and first in pasts else model.max_lag - 1)
        ahead[:, :n_free] = model.run(_state(model, past), piece[model.n_outputs :, :n_free])
        parts.append(ahead)
    tables = log.to_tables(np.hstack(parts), model.outputs)
    return tables if is_several(u) else tables[0]


def _state(model: PlantModel, past: Floats) -> Floats:
    """Return the last ``max_lag`` samples of a past, without their noise if it is longer."""
    if past.shape[1] > model.max_lag:
        record = Record.joined([past], model.n_outputs)
        past = record.with_outputs(model.narx.fitted_run(record)).signals
    return past[:, past.shape[1] - model.max_lag :]


def _pasts(model: PlantModel, u: Any, u_past: Any, y_past: Any) -> list[Floats]:
    """Give each experiment its own past. A single past, or a list for one run, ends at its last."""
    n = len(experiments(u))
    lists = [
        experiments(past) if is_several(u) else experiments(past)[-1:] for past in (u_past, y_past)
    ]
    for label, each in zip(("u_past", "y_past"), lists, strict=True):
        if len(each) not in (1, n):
            raise ValueError(f"u holds {n} experiments, but {label} holds {len(each)}.")
    pairs = zip(*(each * (n // len(each)) for each in lists), strict=True)
    return [_past(model, *pair) for pair in pairs]


def _past(model: PlantModel, u_past: Any, y_past: Any) -> Floats:
    """Return the standardised signals before a run: its lags, and more to estimate a state from."""
    past = model.rest
    outputs, inputs = slice(model.n_outputs), slice(model.n_outputs, None)
    n_read = model.max_lag + model.narx.state_window
    if y_past is None:
        if u_past is not None:
            u = model.inputs.to_signals(
                read_alone(u_past, model.inputs, "u_past", model.time_step)[0]
            )
            _end_with(model, past, outputs, model.run(past, u))
            _end_with(model, past, inputs, u, "u_past")
        return past
    y, y_source = read_alone(y_past, model.outputs, "y_past", model.time_step)
    y = model.outputs.to_signals(y[-n_read or len(y) :])
    if u_past is not None:
        if y_source.times and split_times(u_past, "u_past", model.inputs.names)[1]:
            log = read_log(u_past, y_past, model.inputs, model.outputs, model.time_step, "_past")
            y, u = np.vsplit(log.record.signals, [model.n_outputs])
        else:
            u = read_alone(u_past, model.inputs, "u_past", model.time_step)[0]
            u = model.inputs.to_signals(u[-n_read or len(u) :])
        if (
            model.narx.state_window
            and (n := min(u.shape[1], y.shape[1], n_read)) > 2 * model.max_lag
        ):
            return np.vstack([y[:, -n:], u[:, -n:]])
        _end_with(model, past, inputs, u, "u_past")
    _end_with(model, past, outputs, y, "y_past")
    return past


def _end_with(
    model: PlantModel, past: Floats, rows: slice, signals: Floats, label: str = ""
) -> None:
    """End some rows of a past with these signals. Labelled ones must cover the lags."""
    max_lag = model.max_lag
    n = min(signals.shape[1], max_lag)
    if label and n < max_lag and n < (needed := model.narx.structure.max_lags[rows].max()):
        raise ValueError(
            f"{label} is too short: it has {n} sample(s), but the lags reach back {needed}."
        )
    past[rows, max_lag - n :] = signals[:, signals.shape[1] - n :]
