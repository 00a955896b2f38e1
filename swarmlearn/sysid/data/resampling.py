"""Put signals that were logged at any times on one even grid.

A *position* is a time in samples. Outputs are interpolated between their rows. An input is held
until its next row, and each sample gets its mean over the interval that follows.
"""

from typing import NamedTuple

import numpy as np

from swarmlearn.core import require_memory
from swarmlearn.sysid.data.record import true_runs
from swarmlearn.utils.arrays import Flags, Floats, Ints

_JITTER = 0.25  # Of a sample. A row this near a sample is that sample, and keeps its values.
_SAME_STEP = 0.03  # The share by which two clocks may differ and still count alike.
_LONG_GAP = 10  # Samples. A longer gap is never filled in.
_COST_OF_A_CUT = 200  # Samples, of which the lags after a cut take about a quarter.
_LONGEST_HOLD = 100_000  # Samples of a gap that a free run goes through. By then it has settled.
_MANY_REPEATS = 0.25  # Of the rows. So many at a time already seen are no accident.
_FEW_RESTARTS = 0.05  # Of the rows. A log that steps back more often is merely out of order.
_DIGITS = 9  # Of a sample time. The rest is the rounding of its timestamps.


class Rows(NamedTuple):
    """A table with a time for each row."""

    times: Floats
    values: Floats


class Grid(NamedTuple):
    """Evenly spaced samples, in runs without gaps."""

    step: float
    positions: Floats
    signals: Floats
    """The outputs and then the inputs."""
    is_filled: Flags
    """By (output, sample), whether no row was near."""
    is_guessed: Flags
    """For each sample, whether an input was missing and has been held."""
    row_positions: Floats
    """For each row of the outputs, or of the inputs if there are no outputs."""

    @property
    def starts(self) -> Ints:
        """The samples that follow a gap."""
        return np.flatnonzero(np.diff(self.positions) > 1) + 1


def resample(u: Rows, y: Rows | None, step: float | None) -> Grid:
    """Sample the inputs and the outputs where both are known, by default at the outputs' rate."""
    is_shared = y is None or np.array_equal(u.times, y.times, equal_nan=True)
    if is_shared:
        table = u.values if y is None else np.hstack([y.values, u.values])
        u = u._replace(times=_without_restarts(Rows(u.times, table)))
        y = y and y._replace(times=u.times)
    inputs, outputs = _columns(u, "u"), _columns(y, "y") if y else []
    ticks = np.unique(np.concatenate([column.times for column in outputs or inputs]))
    step, counts = _clock(ticks, step)
    if y is None:
        counts = np.r_[0, np.cumsum(np.minimum(np.diff(counts), _LONGEST_HOLD))]

    def place(times: Floats) -> Floats:
        beyond = np.minimum(times - ticks[0], 0) + np.maximum(times - ticks[-1], 0)
        return np.asarray(np.interp(times, ticks, counts) + beyond / step)

    inputs, outputs = ([Rows(place(t), v) for t, v in each] for each in (inputs, outputs))
    positions = _covered(counts, np.inf if y is None else _LONG_GAP)
    ys = [np.interp(positions, *column) for column in outputs]
    us = [_held(column, positions) for column in inputs]
    is_filled = np.array([_distance(column.times, positions) > 0.5 for column in outputs], bool)
    is_guessed = np.any([_is_unknown(column, positions) for column in inputs], axis=0)
    is_kept = (
        np.ones(len(positions), bool)
        if y is None
        else _kept(inputs, outputs, positions, is_guessed)
    )
    if not is_kept.any():
        raise ValueError("u and y have no times in common. Check their time zones and their units.")
    return Grid(
        step,
        positions[is_kept],
        np.array(ys + us)[:, is_kept],
        is_filled.reshape(len(ys), len(positions))[:, is_kept],
        is_guessed[is_kept],
        place((y or u).times),
    )


def nearest(known: Floats, wanted: Floats) -> Ints:
    """Return the place of the nearest of some sorted values, for each wanted one."""
    return np.searchsorted((known[1:] + known[:-1]) / 2, wanted)


def _without_restarts(rows: Rows) -> Floats:
    """Move later rows on, where the clock went back over times that it had already logged.

    It does so when summer time ends, and where the logs of several runs were joined.
    """
    times: Floats = rows.times.copy()
    order = np.flatnonzero(np.isfinite(times))
    if (np.diff(times[order]) >= 0).all():
        return times
    _, firsts, copies = np.unique(np.nan_to_num(np.column_stack(rows))[order], True, True, axis=0)
    kept = order[np.sort(firsts)]
    kept = kept[::-1] if np.sign(np.diff(times[kept])).sum() < 0 else kept
    steps = np.diff(times[kept])
    if (steps < 0).sum() > _FEW_RESTARTS * len(steps):
        return times
    step = np.median(abs(steps))
    seen, *runs = np.split(kept, np.flatnonzero(steps < 0) + 1)
    shift = 0.0
    for run in runs:
        earlier = np.sort(times[seen])
        if (_distance(earlier, times[run] + shift) < step / 2).sum() > _LONG_GAP:
            shift = earlier[-1] - times[run[0]] + 2 * _LONG_GAP * step
        times[run] += shift
        seen = np.r_[seen, run]
    times[order] = times[order[firsts[copies.ravel()]]]
    return times


def _columns(rows: Rows, label: str) -> list[Rows]:
    """Give each signal its own rows in time order, without NaN, and averaged where times repeat."""
    columns = []
    for number, values in enumerate(rows.values.T):
        is_known = np.isfinite(values) & np.isfinite(rows.times)
        if not is_known.any():
            raise ValueError(f"Column {number} of {label} has no value at a known time.")
        values = values[is_known]
        times, firsts, groups = np.unique(rows.times[is_known], True, True)
        changes = values - values[firsts][groups]
        if np.count_nonzero(changes) > max(_MANY_REPEATS * len(values), _LONG_GAP):
            raise ValueError(
                f"Many rows of {label} share a time but differ, so the times are too coarse or "
                "several logs are mixed. Give a list of experiments, or drop the times and give "
                "sample_time."
            )
        columns.append(
            Rows(times, values[firsts] + np.bincount(groups, changes) / np.bincount(groups))
        )
    return columns


def _clock(ticks: Floats, step: float | None) -> tuple[float, Floats]:
    """Return the sample time, and each tick's position: a whole number, if it is only jitter."""
    intervals = np.diff(ticks)
    if not len(intervals):
        return step or 1.0, np.zeros(1)
    usual = float(np.median(intervals))
    for guess in [step] if step else [usual, float(np.quantile(intervals, 0.1))]:
        counts = np.rint(intervals / guess)
        is_short = counts <= _LONG_GAP
        if not counts.all() or not is_short.any():
            continue
        found = intervals[is_short].sum() / counts[is_short].sum()
        slips = intervals[is_short] / found - counts[is_short]
        is_even = abs(slips).max() <= _JITTER or np.ptp(np.cumsum(slips)) < 1
        if is_even and (not step or abs(found / step - 1) < _SAME_STEP):
            return step or float(f"{found:.{_DIGITS}g}"), np.r_[0, np.cumsum(counts)]
    step = step or float(f"{usual:.{_DIGITS}g}")
    return step, (ticks - ticks[0]) / step


def _covered(counts: Floats, long_gap: float) -> Floats:
    """List the whole positions from the first to the last of ``counts``, but for the long gaps."""
    cuts = np.flatnonzero(np.diff(counts) > long_gap + 1)
    firsts, lasts = np.rint(counts[np.r_[0, cuts + 1]]), np.rint(counts[np.r_[cuts, -1]])
    require_memory(8 * (lasts - firsts).sum(), "Resampling the record at its sample time")
    return np.asarray(np.hstack([np.arange(a, b + 1) for a, b in zip(firsts, lasts, strict=True)]))


def _held(column: Rows, positions: Floats) -> Floats:
    times, values = column
    whole = np.rint(times)
    if (abs(times - whole) <= _JITTER).all() and np.diff(whole).all():
        return np.asarray(values[np.maximum(whole.searchsorted(positions, "right") - 1, 0)])
    areas = np.r_[0, np.cumsum(np.diff(times) * (values[:-1] - values[0]))]
    ends = np.array([positions, positions + 1])
    rows = np.maximum(times.searchsorted(ends, "right") - 1, 0)
    totals = areas[rows] + (ends - times[rows]) * (values[rows] - values[0])
    changes = np.r_[0, np.cumsum(np.diff(values) != 0)][rows]
    means: Floats = totals[1] - totals[0] + values[0]
    return np.asarray(np.where(changes[0] == changes[1], values[rows[0]], means))


def _spacing(times: Floats) -> float:
    return float(np.median(np.diff(times))) if len(times) > 1 else np.inf


def _is_unknown(column: Rows, positions: Floats) -> Flags:
    """Flag the samples in a gap across which an input changed. A seldom logged one is held."""
    times, values = column
    if _spacing(times) > 1.5:
        return np.zeros(len(positions), bool)
    after = times.searchsorted(positions).clip(1, len(times) - 1)
    is_changed = (values[after] != values[after - 1]) | (positions > times[-1])
    return np.asarray(is_changed & (_distance(times, positions) > 1 - _JITTER))


def _kept(inputs: list[Rows], outputs: list[Rows], positions: Floats, is_guessed: Flags) -> Flags:
    """Cut out long gaps and the ends that a signal lacks, and short gaps too if they are few."""
    is_kept = np.ones(len(positions), bool)
    for times, _ in inputs:
        end = times[-1] + 0.5 if _spacing(times) <= 1.5 else np.inf
        is_kept &= (positions > times[0] - 1 + _JITTER) & (positions <= end)
    for times, _ in outputs:
        after = times.searchsorted(positions).clip(1, len(times) - 1)
        is_short = times[after] - times[after - 1] <= max(_LONG_GAP + 1, 3 * _spacing(times))
        is_within = is_short & (positions > times[0]) & (positions < times[-1])
        is_kept &= is_within | (_distance(times, positions) <= 0.5)
    gaps = true_runs(is_guessed & is_kept)
    are_few = len(gaps) * _COST_OF_A_CUT <= is_kept.sum()
    for start, stop in gaps.tolist():
        is_kept[start:stop] = not are_few and stop - start <= _LONG_GAP
    return is_kept


def _distance(known: Floats, wanted: Floats) -> Floats:
    return np.asarray(abs(known[nearest(known, wanted)] - wanted))
