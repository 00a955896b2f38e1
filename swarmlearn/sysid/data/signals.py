"""The columns of u or of y: their names and scales, and the checks on a user's table."""

from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.utils import check_array

from swarmlearn.numerics.scaling import Scaling
from swarmlearn.sysid.data.times import Times, split_times
from swarmlearn.utils.arrays import Floats
from swarmlearn.utils.storage import stored_as
from swarmlearn.utils.validation import is_finite_array


class Table(NamedTuple):
    """One experiment's u or y, in the user's units."""

    values: Floats
    """A row for each of the user's."""
    times: Times | None
    gap: str | None
    """Where the first value that is not finite lies, in words."""

    def require_finite(self, label: str) -> None:
        if self.gap:
            raise ValueError(
                f"{label} has a gap: NaN or infinity in {self.gap}. Fill it, give the log a time "
                "index, or cut it into experiments with split_at_gaps(u, y)."
            )


@stored_as("signal_spec")
class SignalSpec(NamedTuple):
    """The columns of u or of y. It converts between a user's table and scaled rows of signals."""

    names: list[str]
    is_named: bool
    """Whether the names are the user's, and are checked."""
    is_flat: bool
    """Whether the user's table was one-dimensional."""
    scaling: Scaling

    @classmethod
    def of(cls, table: Any, label: str, keeps_names: bool = True) -> Self:
        """Describe a table's columns, without any scaling yet."""
        table, _ = split_times(table, label, [])
        values, _ = to_floats(table, label)
        width = values.size // len(values)
        names = column_names(table) if keeps_names else []
        numbered = [f"{label}{column + 1}" for column in range(width)] if width > 1 else [label]
        return cls(names or numbered, bool(names), values.ndim == 1, Scaling.identity(width))

    def standardizing(self, signals: Floats) -> Self:
        """Take on the scaling that gives these signals a mean of 0 and a variance of 1."""
        return self._replace(scaling=Scaling.standard(signals.T, np.ones(signals.shape[1])))

    def read(self, table: Any, label: str) -> Table:
        """Check one experiment's columns, and set its times apart."""
        table, times = split_times(table, label, self.names)
        values, is_finite = to_floats(table, label)
        values = values.reshape(len(values), -1)
        if self.is_named and (names := column_names(table)) and names != self.names:
            raise ValueError(f"{label} has the columns {names}, but {self.names} were expected.")
        if values.shape[1] != len(self.names):
            raise ValueError(
                f"{label} has {values.shape[1]} column(s), but {len(self.names)} were expected. "
                "Give a row for each sample."
            )
        if is_finite:
            return Table(values, times, None)
        row, column = np.argwhere(~np.isfinite(values))[0]
        return Table(values, times, f"row {row} of {self.names[column]!r}")

    def to_signals(self, values: Floats) -> Floats:
        """Turn a table in the user's units into scaled signals."""
        return self.scaling.transform(values, order="F").T

    def to_table(self, signals: Floats) -> Floats:
        """Turn scaled signals into a table of the user's units and dimensions."""
        with np.errstate(over="ignore"):  # The free run of an unstable model overflows.
            table = self.scaling.inverse_transform(signals.T)
        return table[:, 0] if self.is_flat else table


def to_floats(table: Any, label: str) -> tuple[Floats, bool]:
    """Convert a table to an array of floats, and tell if they are all finite."""
    if is_finite_array(values := table.to_numpy() if hasattr(table, "to_numpy") else table, 1, 2):
        return values, True
    if table is None or np.isscalar(table):
        raise ValueError(f"{label} needs a row for each sample, but is {table!r}.")
    if isinstance(table, np.ma.MaskedArray):
        table = np.ma.filled(table.astype(np.float64), np.nan)
    options = {"dtype": np.float64, "ensure_2d": False, "ensure_all_finite": False}
    try:
        values = np.asarray(check_array(table, input_name=label, **options))
    except (TypeError, ValueError) as error:
        if hasattr(table, "columns") and len(table.columns) > 1:
            for name in table.columns:  # Raises for the one at fault.
                to_floats(table[name], f"Column {name!r} of {label}")
        raise ValueError(f"{label} must hold numbers: {error}") from error
    return values, bool(np.isfinite(values).all())


def column_names(table: Any) -> list[str]:
    names = list(getattr(table, "columns", [getattr(table, "name", None)]))
    return names if all(isinstance(name, str) and name for name in names) else []
