"""SciPy's forms of constraint, each read as ``low ≤ g(x) ≤ high``."""

from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter
from typing import Any, Self, TypeAlias

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, NonlinearConstraint
from scipy.sparse import csr_array, diags_array, issparse

from swarmlearn.core import Floats
from swarmlearn.utils.storage import stored_as

Constraint: TypeAlias = LinearConstraint | NonlinearConstraint | Bounds | dict[str, Any]


@stored_as("constraint")
@dataclass(eq=False)
class RangeConstraint:
    """``low ≤ g(x) ≤ high``, where g is the user's function, a sparse matrix, or the identity."""

    low: Floats
    high: Floats
    function: Callable[..., Any] | None = None
    args: tuple[Any, ...] = ()
    matrix: Any = None
    stored_jac: Callable[..., Any] | None = None
    """The ``jac``, unless it is a lambda or a local function, which no pickle can hold."""
    n_calls: int = 0
    n_jac_calls: int = 0

    def __post_init__(self) -> None:
        self.jac = self.stored_jac
        if "<" in getattr(self.jac, "__qualname__", ""):
            self.stored_jac = None

    @classmethod
    def from_scipy(cls, constraint: Constraint, n_variables: int) -> Self:
        if isinstance(constraint, dict):
            kind = str(constraint.get("type")).lower()
            if kind not in ("eq", "ineq") or "fun" not in constraint:
                raise ValueError(
                    "A constraint's dict needs a 'fun', and a 'type' of 'eq' or 'ineq'."
                )
            high = np.array([0.0 if kind == "eq" else np.inf])
            function = constraint["fun"]
            args = constraint.get("args", ())
            return cls(
                np.zeros(1), high, function, args, stored_jac=_callable(constraint.get("jac"))
            )
        if not isinstance(constraint, NonlinearConstraint | LinearConstraint | Bounds):
            raise TypeError(
                "constraints must be SciPy's LinearConstraint, NonlinearConstraint, Bounds or "
                f"dicts, not {constraint!r}."
            )
        low, high = (np.ravel(limit).astype(np.float64) for limit in (constraint.lb, constraint.ub))
        if not (low <= high).all():
            raise ValueError("A constraint's lb must be no greater than its ub.")
        if isinstance(constraint, NonlinearConstraint):
            return cls(low, high, constraint.fun, stored_jac=_callable(constraint.jac))
        if isinstance(constraint, Bounds):
            return cls(low, high)
        if (n_columns := constraint.A.shape[1]) != n_variables:
            raise ValueError(f"A LinearConstraint has {n_columns} columns, not {n_variables}.")
        # A dense product would round a point's value differently in each size of batch.
        return cls(low, high, matrix=csr_array(constraint.A))

    def values(self, points: Floats, deadline: float) -> Floats:
        """Give g in a row for each point. After the deadline, all rows but the first are NaN."""
        if self.function is None:
            return points if self.matrix is None else np.asarray(self.matrix @ points.T).T
        answers = []
        for x in points.copy():  # The function may write to its argument, or reuse its answer.
            self.n_calls += 1
            answers.append(np.array(self.function(x, *self.args), np.float64))
            if perf_counter() >= deadline:
                break
        answers += [np.full_like(answers[0], np.nan)] * (len(points) - len(answers))
        return np.array(answers).reshape(len(points), -1)

    def limits(self, n_values: int) -> Floats:
        """Give the lower and the upper limit of each value, in two rows."""
        if {self.low.size, self.high.size} - {1, n_values}:
            n_limits = max(self.low.size, self.high.size)
            raise ValueError(f"A constraint gave {n_values} values, but has {n_limits} limits.")
        return np.array([np.full(n_values, self.low), np.full(n_values, self.high)])

    def linear_jacobian(self, n_variables: int) -> Any:
        return diags_array(np.ones(n_variables)).tocsr() if self.matrix is None else self.matrix

    def given_jacobian(self, jac: Callable[..., Any], x: Floats, n_values: int) -> Any:
        """Call ``jac``, and check that it gives a row for each value."""
        self.n_jac_calls += 1
        answer = jac(x.copy(), *self.args)
        jacobian = answer if issparse(answer) else np.array(answer, np.float64, ndmin=2)
        if jacobian.size == n_values * len(x) and 1 in (n_values, len(x)):
            jacobian = jacobian.reshape(n_values, len(x))
        if jacobian.shape != (n_values, len(x)):
            raise ValueError(
                f"A constraint's jac must give shape {(n_values, len(x))}, not {jacobian.shape}."
            )
        return csr_array(jacobian) if issparse(jacobian) else jacobian


def _callable(jac: Any) -> Callable[..., Any] | None:
    """Leave out SciPy's names of difference schemes, such as "2-point"."""
    return jac if callable(jac) else None
