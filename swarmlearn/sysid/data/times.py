"""Find the time of each row of a user's table, in its index or in one of its columns."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from typing import Any, NamedTuple

import numpy as np

from swarmlearn.utils.arrays import Floats

_TIME_NAME = re.compile(r"t$|t[ _]*[(\[]|(?i:(date_?)?time(stamp)?([^a-z]|$)|seconds$|minutes$)")
_LIKE_A_TIME = re.compile(r"\s*\d+[-/.:]\w+[-/.:]\d|\s*\d+:\d\d")
_WITH_A_ZONE = re.compile(r":\d\d[.\d]*(Z|[+-]\d)")
# Between a clock's long and short steps. Those of a response that settles differ by more.
_MOST_UNEVEN = 15
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Times(NamedTuple):
    """When the rows of a table were logged."""

    offsets: Floats
    """Since ``origin``, so that they keep their digits. NaN is a row without a time."""
    origin: float
    """In seconds for dates and durations, and else in the user's own unit."""
    labels: Any = None
    """The times as the user holds them. None if they are only the numbers of rows."""
    has_zone: bool = False


def split_times(table: Any, label: str, signals: list[str]) -> tuple[Any, Times | None]:
    """Return a table without its column of times, and the times from that or from its index.

    A column that is named in ``signals`` is never taken for the time.
    """
    if not hasattr(table, "columns"):
        if getattr(getattr(table, "dtype", None), "kind", "") in ("m", "M") or _is_temporal(table):
            raise ValueError(f"{label} holds only times, and no signal. Make them its index.")
        return table, _from_index(table, label)
    for name, dtype in zip(table.columns, getattr(table, "dtypes", ()), strict=False):
        is_number = str(dtype).lower().startswith(("float", "int", "uint", "bool"))
        if name in signals or (is_number and not _TIME_NAME.match(str(name))):
            continue
        if (times := _parse(table[name], f"Column {name!r} of {label}")) is None:
            continue
        others = [other for other in table.columns if other != name]
        if not is_number or (others and _ticks_like_a_clock(times.offsets)):
            if not others:
                raise ValueError(f"{label} holds only times, and no signal.")
            return table[others], times
    return table, _from_index(table, label)


def with_index(values: Floats, table: Any, names: list[str], times: Times | None) -> Any:
    """Give results the time index of the pandas table that they are for, if it has one."""
    if times is None or times.labels is None or times.labels is not getattr(table, "index", None):
        return values
    # The table is one of its own, so it is installed.
    import pandas as pd  # type: ignore[import-untyped]

    if values.ndim == 1:
        return pd.Series(values, table.index, name=names[0])
    return pd.DataFrame(values, table.index, names)


def _ticks_like_a_clock(values: Floats) -> bool:
    """Tell a column of times from a signal of the same name, such as a temperature called t."""
    steps = np.diff(values[np.isfinite(values)])
    if not steps.any():
        return not len(steps)
    short, long = np.quantile(abs(steps[steps != 0]), [0.1, 0.75])
    return bool(2 * abs(np.sign(steps).sum()) >= len(steps) and long < _MOST_UNEVEN * short)


def _is_temporal(column: Any) -> bool:
    dtype = str(getattr(column, "dtype", "")).lower()
    return dtype.startswith(("date", "time", "duration", "period"))


def _from_index(table: Any, label: str) -> Times | None:
    index = getattr(table, "index", None)
    if index is None or not hasattr(index, "nlevels"):
        return None
    if index.nlevels > 1:
        if any(map(_is_temporal, index.levels)):
            raise ValueError(
                f"{label} has times in an index of several levels. Give a list with a table for "
                "each experiment, each with its times as the index."
            )
        return None
    if index.dtype.kind in "iu" and not _TIME_NAME.match(str(index.name)):
        # Row numbers say only which rows were dropped, as by dropna.
        is_thinned = not hasattr(index, "step") and (np.diff(index) > 0).all()
        return Times(np.asarray(index, float), 0.0) if is_thinned else None
    times = _parse(
        index.to_timestamp() if hasattr(index, "to_timestamp") else index, f"The index of {label}"
    )
    return times and times._replace(labels=index)


def _parse(column: Any, subject: str) -> Times | None:
    """Read times from a column of numbers, dates, durations or text. Return None for all else."""
    has_zone = getattr(column.dtype, "tz", None) is not None
    values = stamps = np.asarray(column, "datetime64[ns]" if has_zone else None)  # In UTC.
    has_zone |= getattr(column.dtype, "time_zone", None) is not None  # As polars calls it.
    if values.dtype.kind in "OUT":
        first = next((value for value in values if value is not None and value == value), None)
        is_text = isinstance(first, str) and _LIKE_A_TIME.match(first)
        if not (is_text or isinstance(first, date | time | timedelta)):
            return None
        stamps = np.array([_since_epoch(value, subject) for value in values], "timedelta64[us]")
        has_zone = bool(_WITH_A_ZONE.search(str(first)))
    if stamps.dtype.kind not in "mMiuf" or not len(stamps):
        return None
    if not (is_known := stamps == stamps).any():
        raise ValueError(f"{subject} holds no valid time.")
    origin = stamps[is_known].min()
    if stamps.dtype.kind in "iuf":
        return Times(np.asarray(stamps - origin, float), float(origin), values)
    second = np.timedelta64(1, "s")
    since_epoch = float((origin - np.zeros_like(origin)) / second)
    return Times((stamps - origin) / second, since_epoch, values, has_zone)


def _since_epoch(value: Any, subject: str) -> timedelta | None:
    if value is None or value != value:
        return None
    if isinstance(value, str):
        for kind in datetime, time:
            with suppress(ValueError):
                return _since_epoch(kind.fromisoformat(value.strip()), subject)
    elif isinstance(value, timedelta):
        return value
    elif isinstance(value, datetime):
        return (value if value.tzinfo else value.replace(tzinfo=UTC)) - _EPOCH
    elif isinstance(value, date):
        return value - _EPOCH.date()
    elif isinstance(value, time):
        return _since_epoch(datetime.combine(_EPOCH, value), subject)
    raise ValueError(
        f"{subject} holds times, but {value!r} is not in ISO format, and could be read in more "
        "than one way. Convert them first, as with pandas.to_datetime(..., format=...)."
    )
