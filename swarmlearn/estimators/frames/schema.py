"""What the training table held in each column, so that later tables are read in the same way."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse

from swarmlearn.estimators.frames.columns import (
    Categories,
    Times,
    expand,
    fit_categories,
    fit_zone,
    kind_of,
    read_codes,
    read_numbers,
    require_same_type,
)
from swarmlearn.estimators.frames.dates import supported_parts
from swarmlearn.estimators.frames.tables import Table
from swarmlearn.utils.arrays import Flags, Floats, Ints
from swarmlearn.utils.storage import stored_as
from swarmlearn.utils.validation import is_finite_array, suggest

_CONVERT = {
    "number": "Convert the column to numbers, with NaN or null for missing values (pandas' "
    "read_csv has decimal=, thousands= and na_values=)",
    "date": "Convert the column to dates, with to_datetime and its format",
    "time of day": "Convert the column to times",
    "duration": "Convert the column to durations",
}
_NUMBERS_ONLY = (
    "This estimator takes only numbers and booleans. Convert or encode the column, or drop it."
)


@stored_as("schema")
class Schema(NamedTuple):
    """How to turn a table into a float64 matrix with a column for each *variable*.

    Each column gives one variable, and a date one more for each part of the calendar. A missing
    value is NaN. A categorical variable holds codes from 0, and -1 for an unknown level.
    """

    n_columns: int
    others: tuple[Categories | Times, ...] = ()  # The columns that are not numbers, in order.
    numbers_only: bool = False

    @classmethod
    def plain(cls, n_columns: int) -> "Schema":
        """Return the schema of a table of numbers."""
        return cls(int(n_columns))

    @classmethod
    def fit(
        cls,
        X: Any,
        categorical_features: Any = None,
        counted: Flags | None = None,
        numbers_only: bool = False,
    ) -> tuple["Schema", Any]:
        """Learn the schema from the ``counted`` rows of X, and return it with `read` of all X."""
        table = Table(X)
        if counted is not None and len(counted) != table.n_rows:
            raise ValueError(f"sample_weight has {len(counted)} rows, but X has {table.n_rows}.")
        declared = set() if numbers_only else declared_categories(categorical_features, table)
        schema = cls(table.n_columns, (), numbers_only)
        if numbers_only:
            return schema, schema._read(table)
        if not declared and (matrix := table.numbers()) is not None:
            return schema, schema._checked(matrix, table)

        others: list[Categories | Times] = []
        variables = []
        for position, column in enumerate(table.columns()):
            kind = "category" if position in declared else kind_of(column, counted)
            if kind == "category":
                categories = fit_categories(column, position, counted)
                others.append(categories)
                variables.append(read_codes(column, categories))
                continue
            advice = (
                f"The column seems to hold {kind}s. {_CONVERT[kind]}, or list it in "
                "categorical_features if its values are categories."
            )
            zone = fit_zone(column, counted) if kind == "date" else None
            numbers = read_numbers(column, kind, advice, zone, counted)
            if kind == "number":
                variables.append(numbers)
                continue
            seen = numbers if counted is None else numbers[counted]
            times = Times(position, kind, zone, supported_parts(seen) if kind == "date" else ())
            others.append(times)
            variables += expand(numbers, times)
        schema = schema._replace(others=tuple(others))
        return schema, schema._checked(_stack(variables), table)

    def read(self, X: Any) -> Any:
        """Return the C-ordered matrix of variables, or CSR for sparse X. It may be X itself."""
        table = Table(X)
        if table.n_columns != self.n_columns:
            raise ValueError(f"X has {table.n_columns} columns, but {self.n_columns} were fitted.")
        return self._read(table)

    @property
    def is_plain(self) -> bool:
        """Whether every column is a number."""
        return not self.others

    @property
    def columns(self) -> Ints:
        """For each variable, the index of the column that it comes from."""
        widths = np.ones(self.n_columns, np.int64)
        for other in self.others:
            widths[other.position] += len(other.parts) if isinstance(other, Times) else 0
        return np.repeat(np.arange(self.n_columns), widths)

    @property
    def is_categorical(self) -> Flags:
        """For each variable, whether it holds codes."""
        flags = np.zeros(self.n_columns, np.bool_)
        flags[[other.position for other in self.others if isinstance(other, Categories)]] = True
        return flags[self.columns]

    def variable_names(self, column_names: Sequence[Any]) -> list[str]:
        """Name the variables, such as "income", "joined" and "joined:weekday"."""
        parts = {other.position: other.parts for other in self.others if isinstance(other, Times)}
        return [
            f"{name}:{part}" if part else str(name)
            for position, name in enumerate(column_names)
            for part in ("", *parts.get(position, ()))
        ]

    def level_name(self, variable: int, code: int) -> str:
        """Return the label of a categorical variable's code, or "unknown" if it has none."""
        position = self.columns[variable]
        categories = {each.position: each for each in self.others if isinstance(each, Categories)}
        codes = categories[position].codes
        return next((label for label in codes if codes[label] == code), "unknown")

    def keeping(self, codes: Mapping[int, Ints]) -> "Schema":
        """Forget all levels of these variables but these codes, which keep their numbers."""
        columns = self.columns
        kept = {columns[variable]: set(np.asarray(codes[variable]).tolist()) for variable in codes}
        others = []
        for other in self.others:
            if isinstance(other, Categories) and other.position in kept:
                wanted = kept[other.position]
                levels = {label: code for label, code in other.codes.items() if code in wanted}
                spellings = {
                    text: label
                    for text, label in other.spellings.items()
                    if label in levels or not label
                }
                other = other._replace(codes=levels, spellings=spellings)
            others.append(other)
        return self._replace(others=tuple(others))

    def _read(self, table: Table) -> Any:
        if self.is_plain and (matrix := table.numbers()) is not None:
            return self._checked(matrix, table)
        others = {other.position: other for other in self.others}
        variables = []
        for position, column in enumerate(table.columns()):
            other = others.get(position)
            if other is None:
                variables.append(read_numbers(column, "number", self._advice("number")))
            elif isinstance(other, Times):
                numbers = read_numbers(column, other.kind, self._advice(other.kind), other.zone)
                variables += expand(numbers, other)
            else:
                variables.append(read_codes(column, other))
                require_same_type(column, other, variables[-1])
        return self._checked(_stack(variables), table)

    def _advice(self, kind: str) -> str:
        if self.numbers_only:
            return _NUMBERS_ONLY
        return (
            f"In training the column was read as a {kind}. {_CONVERT[kind]}, or fit again with it "
            "in categorical_features if its values are categories."
        )

    def _checked(self, matrix: Any, table: Table) -> Any:
        """Refuse infinity, and with ``numbers_only`` NaN, in scikit-learn's words."""
        cells = matrix.data if issparse(matrix) else matrix
        if is_finite_array(cells, 1, 2):
            return matrix
        is_refused = ~np.isfinite(cells) if self.numbers_only else np.isinf(cells)
        if not is_refused.any():
            return matrix
        first = is_refused.argmax()
        if issparse(matrix):
            row = np.searchsorted(matrix.indptr, first, side="right") - 1
            variable = matrix.indices[first]
        else:
            row, variable = divmod(first, matrix.shape[1])
        place = f"in column {table.names[self.columns[variable]]!r}, row {row}"
        if np.isnan(cells.flat[first]):
            raise ValueError(
                f"Input X contains NaN, {place}. This estimator takes no missing values: "
                "fill them in, as SimpleImputer does, or drop their rows."
            )
        advice = "a finite number" if self.numbers_only else "a finite number, or NaN if unknown"
        raise ValueError(f"Input X contains infinity, {place}. Replace it with {advice}.")


def _stack(variables: list[Floats]) -> Floats:
    """Put variables side by side, in blocks of rows that stay in the processor's cache."""
    block = 4096
    matrix = np.empty((len(variables[0]), len(variables)))
    for start in range(0, len(matrix), block):
        rows = slice(start, start + block)
        matrix[rows].T[:] = [variable[rows] for variable in variables]
    return matrix


def declared_categories(features: Any, table: Table) -> set[int]:
    """Return the positions of the columns that ``categorical_features`` lists."""
    if features is None or (isinstance(features, str) and features == "from_dtype"):
        return set()
    if isinstance(features, str) or not isinstance(features, Iterable):
        raise ValueError(
            "categorical_features must be None, 'from_dtype', or a list of names, indices or "
            f"booleans, such as [{features!r}]. Got {features!r}."
        )
    features = [each.item() if isinstance(each, np.generic) else each for each in features]
    if features and all(isinstance(each, bool) for each in features):
        if len(features) != table.n_columns:
            raise ValueError(
                f"categorical_features is a mask of length {len(features)}, but X has "
                f"{table.n_columns} columns."
            )
        return set(np.flatnonzero(features).tolist())
    names = {name: position for position, name in enumerate(table.names) if isinstance(name, str)}
    for each in features:
        if isinstance(each, str) and each not in names:
            hint = suggest(each, names) if names else "Its columns have no names: give indices."
            raise ValueError(f"categorical_features has {each!r}, which is no column of X. {hint}")
        if not isinstance(each, str) and not (type(each) is int and 0 <= each < table.n_columns):
            raise ValueError(
                f"categorical_features has {each!r}, which is neither a column's name nor an "
                f"index from 0 to {table.n_columns - 1}."
            )
    return {names.get(each, each) for each in features}
