"""A function as a problem of a comparison. Every optimizer's calls are counted in the same way."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from inspect import signature
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from swarmlearn.comparison.result import Trial
from swarmlearn.core import Floats, Optimizer
from swarmlearn.search.box import BoxEncoding
from swarmlearn.search.job import set_up
from swarmlearn.search.minimize import minimize, with_defaults
from swarmlearn.search.objective import batch_values
from swarmlearn.search.workers import bind
from swarmlearn.utils.validation import suggest

Outside: TypeAlias = Callable[[Callable[[ArrayLike], Any], Floats, int, int], Any]
"""An optimizer of another library, called as ``optimizer(fun, bounds, max_evals, seed)``."""

_OWN_KEYS = "fun", "args", "batched", "max_evals", "loss_goal", "optimum", "truth"
_SET_BY_COMPARE = {"optimizer", "random_state", "resume", "workers"}


class _Finished(BaseException):
    """Ends an outside optimizer. It is no Exception, so that the optimizer does not swallow it."""


@dataclass
class FunctionProblem:
    """A function with its budget, and any further arguments of `minimize` in ``options``."""

    fun: Callable[..., Any]
    options: dict[str, Any]
    max_evals: int
    args: Any = ()
    batched: bool = False
    loss_goal: float | None = None
    optimum: float = 0.0
    truth: Callable[[Any], float] | None = None

    @classmethod
    def read(cls, given: Mapping[str, Any]) -> Self:
        allowed = signature(minimize).parameters.keys() - _SET_BY_COMPARE | set(_OWN_KEYS)
        if unknown := sorted(given.keys() - allowed):
            raise ValueError(f"A problem takes no {unknown[0]!r}. {suggest(unknown[0], allowed)}")
        if not callable(given.get("fun")) or "bounds" not in given:
            raise TypeError("A function's problem needs a callable 'fun', and 'bounds'.")
        options = {key: value for key, value in given.items() if key not in _OWN_KEYS}
        return cls(options=options, **{key: given[key] for key in _OWN_KEYS if key in given})

    @property
    def goal(self) -> float:
        return -np.inf if self.loss_goal is None else self.loss_goal

    def check(self, optimizer: str | Optimizer | Outside) -> None:
        """Raise now whatever the arguments would raise in a run."""
        options = self.options | {"max_evals": self.max_evals, "loss_goal": self.loss_goal}
        if not callable(optimizer):
            problem, start, *_ = set_up(with_defaults(optimizer=optimizer, **options))
            start.optimizer.check(problem)
            return
        box = set_up(with_defaults(**options)).problem.box
        if others := sorted(self.options.keys() - {"bounds", "integrality"}):
            raise ValueError(f"An optimizer that is a plain callable cannot take {others[0]!r}.")
        if box.space:
            raise ValueError("An optimizer that is a plain callable cannot take a named space.")

    def run(self, optimizer: str | Optimizer | Outside, seed: int) -> Trial:
        log = _Log(self)
        if callable(optimizer):
            box = BoxEncoding.from_bounds(self.options["bounds"], self.options.get("integrality"))
            counted, x = _Counted(log, box), None
            try:
                x = optimizer(counted, np.column_stack([box.low, box.high]), self.max_evals, seed)
            except (_Finished, Exception):  # Compiled libraries turn _Finished into their own.
                if not counted.has_finished:
                    raise
            if not log.values:
                raise ValueError("The optimizer never called the function that it was given.")
            x = x if isinstance(x, np.ndarray) else counted.best_x
        else:
            x = minimize(
                log.score_batch if self.batched else log.score_point,
                optimizer=optimizer,
                batched=self.batched,
                max_evals=self.max_evals,
                loss_goal=self.loss_goal,
                random_state=seed,
                **self.options,
            ).x
        values = np.array(log.values)
        best = np.minimum.accumulate(self._error(np.append(np.inf, values)))
        (gains,) = (best[1:] < best[:-1]).nonzero()
        value = self._error(self.truth(x)) if self.truth and len(gains) else best[-1]
        return Trial(float(value), len(values), eval_curve=gains + 1, loss_curve=best[gains + 1])

    def _error(self, values: ArrayLike) -> Floats:
        """Measure from the optimum. Values that met the goal are equal, since runs stop there."""
        values = np.where(np.isfinite(values), values, np.inf)
        return np.asarray(np.maximum(values, self.goal) - self.optimum)


@dataclass
class _Log:
    """Calls the function, and keeps every value in order."""

    problem: FunctionProblem
    values: list[float] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._function = bind(self.problem.fun, self.problem.args)

    def score_point(self, x: Any) -> float:
        answer = self._function(x)
        if not isinstance(answer, float):
            listed = answer if isinstance(answer, tuple) else np.ravel(answer)
            answer = float(batch_values(listed, 1)[0])
        self.values.append(answer)
        return answer

    def score_batch(self, points: Any) -> Floats:
        n_points = len(next(iter(points.values())) if isinstance(points, dict) else points)
        values = batch_values(self._function(points), n_points).astype(np.float64)
        self.values += values.tolist()
        return values


class _Counted:
    """The function as an outside optimizer gets it. It takes a point, or one in each row."""

    def __init__(self, log: _Log, box: BoxEncoding) -> None:
        self._log = log
        self._box = box
        self._lowest = np.inf
        self.best_x = np.empty(0)
        self.has_finished = False

    def __call__(self, x: ArrayLike) -> Any:
        log, box, problem = self._log, self._box, self._log.problem
        asked = np.array(x, np.float64, ndmin=2)
        if asked.shape[1:] != box.low.shape:
            raise ValueError(f"Expected points of {len(box.low)} variables, not {np.shape(x)}.")
        n_left = problem.max_evals - len(log.values)
        if not n_left or self._lowest <= problem.goal:
            self.has_finished = True
            raise _Finished
        # Our own optimizers cannot score a point outside the box either.
        points = np.where(box.is_integer, asked.round(), asked)[:n_left].clip(box.low, box.high)
        if problem.batched:
            values = log.score_batch(points.copy())
        else:
            values = np.array([log.score_point(point) for point in points.copy()])
        finite = np.where(np.isfinite(values), values, np.inf)
        if finite.min() < self._lowest:
            self._lowest = finite.min()
            self.best_x = points[finite.argmin()]
        if len(points) < len(asked):
            self.has_finished = True
            raise _Finished
        return values if np.ndim(x) == 2 else float(values[0])
