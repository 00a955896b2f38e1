"""Turn users' logs into a `Record`, or say what is wrong with them."""

from typing import Any, NamedTuple

import numpy as np

from swarmlearn.sysid.data.record import Record, true_runs
from swarmlearn.sysid.data.resampling import Grid, Rows, nearest, resample
from swarmlearn.sysid.data.signals import SignalSpec, Table, column_names, to_floats
from swarmlearn.sysid.data.times import Times, split_times, with_index
from swarmlearn.utils.arrays import Floats, Ints


class Source(NamedTuple):
    """One of the user's experiments, and how its rows relate to the samples made from it."""

    table: Any
    n_rows: int
    times: Times | None = None
    grid: Grid | None = None
    """None if each row is a sample."""

    @property
    def n_samples(self) -> int:
        return self.n_rows if self.grid is None else len(self.grid.positions)

    @property
    def step(self) -> float | None:
        """The time between samples, if the table tells it."""
        has_times = self.times is not None and self.times.labels is not None
        return self.grid.step if self.grid and has_times and self.n_samples > 1 else None

    @property
    def rows(self) -> Ints:
        """The row that is nearest to each sample."""
        if self.grid is None:
            return np.arange(self.n_rows)
        order = np.argsort(self.grid.row_positions, kind="stable")
        order = order[np.isfinite(self.grid.row_positions[order])]
        return order[nearest(self.grid.row_positions[order], self.grid.positions)]

    def to_table(self, signals: Floats, spec: SignalSpec) -> Any:
        """Give results a row for each of the user's, with NaN for those that no sample is near."""
        if (grid := self.grid) is not None:
            at = grid.row_positions
            signals = np.array([np.interp(at, grid.positions, row) for row in signals])
            signals[:, ~(abs(grid.positions[nearest(grid.positions, at)] - at) < 1)] = np.nan
        return with_index(spec.to_table(signals), self.table, spec.names, self.times)


class Log(NamedTuple):
    """A record, and the user's experiments that it came from. Gaps may cut one into several."""

    record: Record
    sources: list[Source]

    @property
    def step(self) -> float | None:
        return next((source.step for source in self.sources if source.step), None)

    @property
    def rows(self) -> Ints:
        """The row that is nearest to each sample, counted through all the experiments."""
        firsts = np.cumsum([0] + [source.n_rows for source in self.sources])
        return np.concatenate(
            [s.rows + first for s, first in zip(self.sources, firsts, strict=False)]
        )

    def times(self, samples: Ints, sample_time: float) -> Any:
        """Return the user's times of some samples, or else their time since the first."""
        labels = [source.times.labels for source in self.sources if source.times]
        if not labels or len(labels) < len(self.sources) or any(each is None for each in labels):
            return sample_time * samples.astype(np.float64)
        are_indexes = all(hasattr(each, "append") for each in labels)
        joined = labels[0].append(labels[1:]) if are_indexes else np.concatenate(labels)
        return joined[self.rows[samples]]

    def to_tables(self, signals: Floats, spec: SignalSpec) -> list[Any]:
        """Cut results for the record's samples into a table for each of the user's experiments."""
        parts = np.split(signals, np.cumsum([each.n_samples for each in self.sources])[:-1], axis=1)
        return [each.to_table(part, spec) for each, part in zip(self.sources, parts, strict=True)]


def read_first(u: Any, y: Any, step: float | None = None) -> tuple[SignalSpec, SignalSpec, Log]:
    """Describe u and y, and read them in their own units."""
    inputs = SignalSpec.of(experiments(u)[0], "u")
    outputs = SignalSpec.of(experiments(y)[0], "y")
    if len({*inputs.names, *outputs.names}) < len(inputs.names + outputs.names):
        # Two signals share a name, which would merge their terms, so number them all.
        inputs = SignalSpec.of(experiments(u)[0], "u", keeps_names=False)
        outputs = SignalSpec.of(experiments(y)[0], "y", keeps_names=False)
    return inputs, outputs, read_log(u, y, inputs, outputs, step)


def is_several(data: Any) -> bool:
    """Tell a list of experiments, which are arrays or frames, from a list of rows."""
    return isinstance(data, list | tuple) and bool(data) and bool(getattr(data[0], "shape", ()))


def experiments(data: Any) -> list[Any]:
    return list(data) if is_several(data) else [data]


def read_log(
    u: Any, y: Any, inputs: SignalSpec, outputs: SignalSpec, step: float | None, suffix: str = ""
) -> Log:
    """Read experiments. Those with times are sampled at ``step``, or at the longest one's rate."""
    pairs = _pairs(u, y)
    n_outputs = len(outputs.names)
    parts = {}
    tables = [(inputs.read(a, f"u{suffix}"), outputs.read(b, f"y{suffix}")) for a, b in pairs]
    for number in sorted(range(len(pairs)), key=lambda number: -len(tables[number][1].values)):
        where = f" in experiment {number}" if len(pairs) > 1 else ""
        a, b = tables[number]
        source = _source(pairs[number][1], a, b, step, where)
        step = step or source.step
        if (grid := source.grid) is not None:
            y_values, u_values = np.hsplit(grid.signals.T, [n_outputs])
        else:
            a.require_finite(f"u{suffix}")
            b.require_finite(f"y{suffix}")
            y_values, u_values = b.values, a.values
        parts[number] = (
            source,
            np.concatenate([outputs.to_signals(y_values), inputs.to_signals(u_values)]),
        )
    sources, skipped = [], []
    pieces: list[Floats] = []
    for _, (source, signals) in sorted(parts.items()):
        sources.append(source)
        pieces += np.split(signals, source.grid.starts, axis=1) if source.grid else [signals]
        skipped.append(
            source.grid.is_filled if source.grid else np.zeros_like(signals[:n_outputs], bool)
        )
    record = Record.joined(pieces, n_outputs)
    if any(each.any() for each in skipped):
        record = record._replace(skipped=np.ascontiguousarray(np.hstack(skipped)))
    return Log(record, sources)


def read_alone(
    table: Any, spec: SignalSpec, label: str, step: float | None
) -> tuple[Floats, Source]:
    """Read one experiment's u or y on its own, in the user's units. Gaps in time are held."""
    read = spec.read(table, label)
    if read.times is None or read.times.labels is None:
        read.require_finite(label)
        return read.values, Source(table, len(read.values))
    grid = resample(Rows(read.times.offsets, read.values), None, step)
    return grid.signals.T, Source(table, len(read.values), read.times, grid)


def split_at_gaps(u: Any, y: Any) -> tuple[list[Any], list[Any]]:
    """Cut a record into experiments wherever a row has a NaN or an infinity.

    Parameters
    ----------
    u, y : array-like or DataFrame, or lists of them
        The inputs and the outputs, with a row for each sample.

    Returns
    -------
    u_pieces, y_pieces : list
        The experiments, as `ARX.fit` takes them. DataFrames stay DataFrames.

    Examples
    --------
    >>> split_at_gaps(np.arange(4.0), np.array([5, 6, np.nan, 8]))
    ([array([0., 1.]), array([3.])], [array([5., 6.]), array([8.])])
    """
    pieces: tuple[list[Any], list[Any]] = [], []
    for pair in _pairs(u, y):
        a, b = (to_floats(split_times(t, n, [])[0], n)[0] for t, n in zip(pair, "uy", strict=True))
        _require_same_length(a, b, "")
        for start, stop in true_runs(np.asarray(np.isfinite(np.column_stack([a, b])).all(axis=1))):
            for kept, table in zip(pieces, pair, strict=True):
                is_frame = hasattr(table, "iloc") or column_names(table)
                rows = getattr(table, "iloc", table) if is_frame else np.asarray(table)
                kept.append(rows[start:stop])
    return pieces


def _source(table: Any, u: Table, y: Table, step: float | None, where: str) -> Source:
    """Align u with y by their times. If only one has times, its rows are the other's too."""
    clocks = [each.times for each in (u, y) if each.times and each.times.labels is not None]
    if len(clocks) < 2:
        _require_same_length(u.values, y.values, where)
    if not clocks:  # Row numbers count only if both have the same ones.
        if not (u.times and y.times and np.array_equal(u.times.offsets, y.times.offsets)):
            return Source(table, len(y.values))
        if u.gap or y.gap or np.median(np.diff(u.times.offsets, prepend=-np.inf)) > 1:
            return Source(table, len(y.values))
        clocks, step = [u.times], 1.0
    first, last = clocks[0], clocks[-1]
    if first.has_zone != last.has_zone:
        raise ValueError(
            f"The times of {'u' if first.has_zone else 'y'} have a time zone and the others have "
            f"none{where}, so they cannot be aligned. Give both one, as with tz_localize."
        )
    u_rows = Rows(first.offsets + (first.origin - last.origin), u.values)
    return Source(table, len(y.values), last, resample(u_rows, Rows(last.offsets, y.values), step))


def _require_same_length(u: Floats, y: Floats, where: str) -> None:
    if len(u) != len(y):
        raise ValueError(f"u and y differ in length{where}: {len(u)} and {len(y)} samples.")


def _pairs(u: Any, y: Any) -> list[tuple[Any, Any]]:
    us, ys = experiments(u), experiments(y)
    if len(us) != len(ys):
        raise ValueError(
            f"u holds {len(us)} experiment(s), but y holds {len(ys)}. Each array in a list is an "
            "experiment, so stack a list of rows with np.array."
        )
    return list(zip(us, ys, strict=True))
