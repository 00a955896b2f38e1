"""Turn users' logs into a `Record`, or say what is wrong with them."""

from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.utils import check_array

from swarmlearn.core import Floats
from swarmlearn.sysid.record import Record, runs


class Layout(NamedTuple):
    """The columns of u or of y."""

    letter: str
    names: list[str]
    is_named: bool
    is_flat: bool

    @classmethod
    def of(cls, table: Any, letter: str, keeps_names: bool = True) -> Self:
        if hasattr(table, "columns") and hasattr(table, "dtypes"):
            _refuse_times(table, letter)
        values, names = _values(table, letter), _names(table) if keeps_names else []
        width = values.shape[1] if values.ndim == 2 else 1
        numbered = [f"{letter}{column + 1}" for column in range(width)] if width > 1 else [letter]
        return cls(letter, names or numbered, bool(names), values.ndim == 1)

    def read(self, table: Any, label: str | None = None) -> Floats:
        """Check one experiment's table, and give a row for each of its columns."""
        label = label or self.letter
        values = _values(table, label)
        signals = values.T if values.ndim == 2 else values[None]
        if self.is_named and (names := _names(table)) and names != self.names:
            raise ValueError(f"{label} has the columns {names}, but {self.names} were expected.")
        if len(signals) != len(self.names):
            raise ValueError(
                f"{label} has {len(signals)} column(s), but {len(self.names)} were expected. "
                "Give a row for each sample."
            )
        if not np.isfinite(signals).all():
            row, column = np.argwhere(~np.isfinite(signals.T))[0]
            raise ValueError(
                f"{label} has a gap: NaN or infinity in row {row} of {self.names[column]!r}. "
                "Fill it, or cut the record into experiments with split_at_gaps(u, y)."
            )
        return signals


def layouts(u: Any, y: Any) -> tuple[Layout, Layout]:
    """Number the signals instead if two share a name, which would merge their terms."""
    u, y = experiments(u)[0], experiments(y)[0]
    names = Layout.of(u, "u").names + Layout.of(y, "y").names
    distinct = len(set(names)) == len(names)
    return Layout.of(u, "u", distinct), Layout.of(y, "y", distinct)


def is_several(data: Any) -> bool:
    """Tell a list of experiments, which are arrays or frames, from a list of rows."""
    return isinstance(data, list | tuple) and bool(data) and bool(getattr(data[0], "shape", ()))


def experiments(data: Any) -> list[Any]:
    return list(data) if is_several(data) else [data]


def read_record(u: Any, y: Any, inputs: Layout, outputs: Layout) -> Record:
    pieces = [np.concatenate([outputs.read(b), inputs.read(a)]) for a, b in _pairs(u, y)]
    return Record.joined(pieces, len(outputs.names))


def split_at_gaps(u: Any, y: Any) -> tuple[list[Any], list[Any]]:
    """Cut a record into experiments wherever a row has a NaN or an infinity.

    Parameters
    ----------
    u, y : array-like or DataFrame, or lists of them

    Returns
    -------
    u_pieces, y_pieces : list
        What `ARX.fit` takes. DataFrames stay DataFrames.

    Examples
    --------
    >>> split_at_gaps(np.arange(4.0), np.array([5, 6, np.nan, 8]))
    ([array([0., 1.]), array([3.])], [array([5., 6.]), array([8.])])
    """
    pieces: tuple[list[Any], list[Any]] = [], []
    for pair in _pairs(u, y):
        values = np.column_stack([_values(pair[0], "u"), _values(pair[1], "y")])
        for start, stop in runs(np.asarray(np.isfinite(values).all(axis=1))):
            for kept, table in zip(pieces, pair, strict=True):
                rows = getattr(table, "iloc", table) if _names(table) else np.asarray(table)
                kept.append(rows[start:stop])
    return pieces


def _pairs(u: Any, y: Any) -> list[tuple[Any, Any]]:
    us, ys = experiments(u), experiments(y)
    if len(us) != len(ys):
        raise ValueError(
            f"u holds {len(us)} experiment(s), but y holds {len(ys)}. Each array in a list is an "
            "experiment, so stack a list of rows with np.array."
        )
    pairs = list(zip(us, ys, strict=True))
    for number, (a, b) in enumerate(pairs):
        if (n_u := len(_values(a, "u"))) != (n_y := len(_values(b, "y"))):
            where = f" in experiment {number}" if len(pairs) > 1 else ""
            raise ValueError(f"u and y differ in length{where}: {n_u} and {n_y} samples.")
    return pairs


def _values(table: Any, label: str) -> Floats:
    plain = table.to_numpy() if hasattr(table, "to_numpy") else table
    if (
        type(plain) is np.ndarray
        and plain.dtype == np.float64
        and plain.ndim in (1, 2)
        and plain.size
    ):
        return plain  # scikit-learn's validation would take longer than a short simulation.
    if table is None or np.isscalar(table):
        raise ValueError(f"{label} needs a row for each sample, but is {table!r}.")
    if isinstance(table, np.ma.MaskedArray):
        table = np.ma.filled(table.astype(np.float64), np.nan)
    options = {"dtype": np.float64, "ensure_2d": False, "ensure_all_finite": False}
    return np.asarray(check_array(table, input_name=label, **options))


def _refuse_times(table: Any, label: str) -> None:
    """Name a DataFrame's column of timestamps, which a log often brings along."""
    for name, dtype in zip(table.columns, table.dtypes, strict=True):
        if str(dtype).lower().startswith(("date", "time", "duration")):
            raise ValueError(
                f"Column {name!r} of {label} holds times, and not a signal. Leave it out, and "
                "give the spacing as sample_time."
            )


def _names(table: Any) -> list[str]:
    names = list(getattr(table, "columns", [getattr(table, "name", None)]))
    return names if all(isinstance(name, str) and name for name in names) else []
