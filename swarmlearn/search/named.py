"""Named spaces: a dict of distributions and lists, in place of bounds."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, NonlinearConstraint
from scipy.sparse import csr_array

from swarmlearn.core import Floats, Initializer, Run
from swarmlearn.search.variables import Continuous, Discrete, Variable, read_variable
from swarmlearn.utils.storage import stored_as
from swarmlearn.utils.validation import suggest

# The probability left out on an unbounded side: beyond 4.75 standard deviations of a normal.
# Optimizers do try the ends of a range, so a smaller one would waste calls on absurd values.
_TAIL = 1e-6


@stored_as("named_space")
@dataclass(eq=False)
class NamedSpace:
    """Maps between the rows of a box and the dicts that the user sees."""

    names: list[Any]
    variables: list[Variable]

    @classmethod
    def read(cls, space: Mapping[Any, Any], tail: float = _TAIL) -> Self:
        if not space:
            raise ValueError("The space has no variables.")
        for name, entry in space.items():
            if type(entry) is tuple and [type(each) is not bool for each in entry] == [True] * 2:
                _refuse_a_range(name, *entry)
        return cls(list(space), [read_variable(*each, tail) for each in space.items()])

    def __eq__(self, other: Any) -> bool:
        return isinstance(other, NamedSpace) and self._describe() == other._describe()

    def _describe(self) -> list[tuple[Any, str]]:
        return [(name, variable.describe()) for name, variable in self._items()]

    def _items(self) -> list[tuple[Any, Variable]]:
        return list(zip(self.names, self.variables, strict=True))

    def with_starts_of(self, earlier: Self) -> Self:
        """Take over the exact values of x0 from an equal space, whose objects may be copies."""
        pairs = zip(self.variables, earlier.variables, strict=True)
        variables = [old if isinstance(old, Continuous) else new for new, old in pairs]
        return replace(self, variables=variables)

    def dicts(self, rows: Floats) -> list[dict[Any, Any]]:
        """Give a dict of values for each row of the box."""
        columns = [each.values(rows[:, j]) for j, each in enumerate(self.variables)]
        return [dict(zip(self.names, row, strict=True)) for row in zip(*columns, strict=True)]

    def columns(self, rows: Floats) -> dict[Any, np.ndarray]:
        """Give one dict, with an array of values for each name."""
        return {name: each.column(rows[:, j]) for j, (name, each) in enumerate(self._items())}

    def rows(self, x0: Any) -> Floats:
        """Give the row of the box for a dict, or for each of a list of them."""
        starts = list(x0) if np.iterable(x0) and not isinstance(x0, Mapping) else [x0]
        if not starts or not all(isinstance(start, Mapping) for start in starts):
            raise TypeError(f"With a named space, x0 must be a dict or a list of them, not {x0!r}.")
        return np.array([self._row(start) for start in starts], np.float64)

    def _row(self, start: Mapping[Any, Any]) -> list[float]:
        if unknown := [name for name in start if name not in self.names]:
            hint = suggest(str(unknown[0]), map(str, self.names))
            raise ValueError(f"x0 has {unknown[0]!r}, which is not in the space. {hint}")
        row = []
        for name, variable in self._items():
            if name not in start:
                raise ValueError(f"x0 has no value for {name!r}.")
            if (coordinate := variable.locate(start[name])) is None:
                raise ValueError(f"x0 has {name!r}: {start[name]!r}, which is outside the space.")
            row.append(coordinate)
        return row

    def on_rows(self, constraints: Any) -> list[Any]:
        """Turn SciPy's constraints on the dicts into constraints on the rows of the box."""
        listed = constraints if isinstance(constraints, list | tuple) else [constraints]
        return [self._on_rows(each) for each in listed] if constraints else []

    def _on_rows(self, constraint: Any) -> Any:
        # A jac is left out, since it is not the derivative by the box's coordinates.
        if isinstance(constraint, dict) and "fun" in constraint:
            kept = {key: value for key, value in constraint.items() if key != "jac"}
            return kept | {"fun": FunctionOfRows(self, constraint["fun"])}
        if isinstance(constraint, NonlinearConstraint):
            function = FunctionOfRows(self, constraint.fun)
        elif isinstance(constraint, LinearConstraint | Bounds):
            function = self._linear_function(getattr(constraint, "A", np.eye(len(self.names))))
        else:
            return constraint
        return NonlinearConstraint(function, constraint.lb, constraint.ub)

    def _linear_function(self, matrix: Any) -> "FunctionOfRows":
        """Its columns are the variables, in the order of the dict."""
        matrix = csr_array(matrix)
        if matrix.shape[1] != len(self.names):
            raise ValueError(
                f"A LinearConstraint has {matrix.shape[1]} columns, not {len(self.names)}."
            )
        used = np.unique(matrix.nonzero()[1])
        if categories := [self.names[j] for j in used if self.variables[j].is_categorical]:
            raise ValueError(f"A linear constraint needs numbers, which {categories[0]!r} lacks.")
        return FunctionOfRows(self, LinearFunction(matrix[:, used], [self.names[j] for j in used]))


@stored_as("function_of_rows")
@dataclass(eq=False)
class FunctionOfRows:
    """A function of the dicts, as one of the rows of the box."""

    space: NamedSpace
    function: Callable[..., Any]

    def __call__(self, row: Floats, *args: Any) -> Any:
        return self.function(self.space.dicts(row[None])[0], *args)


@stored_as("linear_function")
@dataclass(eq=False)
class LinearFunction:
    """A matrix times the values of these names."""

    matrix: Any
    names: list[Any]

    def __call__(self, values: dict[Any, Any]) -> Floats:
        return np.asarray(self.matrix @ np.array([values[name] for name in self.names], np.float64))


class ByProbability(Initializer):
    """Moves uniform starts, so that discrete distributions are drawn with their probabilities."""

    uniform: Initializer
    variables: tuple[Any, ...]
    """Those that have a side in the cube."""

    def propose(self, run: Run, n_points: int) -> Floats:
        points = self.uniform.propose(run, n_points)
        for j, variable in enumerate(self.variables):
            if isinstance(variable, Discrete):
                points[:, j] = variable.weigh(points[:, j])
        return points


def _refuse_a_range(name: object, low: Any, high: Any) -> None:
    """A pair is a range in bounds and two choices in scikit-learn, so neither may be assumed."""
    if isinstance(low, Real) and isinstance(high, Real):
        raise ValueError(
            f"{name!r}: {(low, high)} is ambiguous. For a range, write scipy.stats.uniform({low}, "
            f"{float(high) - float(low):g}), and for two values, the list {[low, high]}."
        )
