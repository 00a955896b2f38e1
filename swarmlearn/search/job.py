"""From the arguments that `minimize` and `Search` share to the parts of a run.

Files name `Checkpoint` by this module. An earlier release must find it, to say that they are newer.
"""

from copy import copy, deepcopy
from dataclasses import dataclass, replace
from numbers import Real
from types import SimpleNamespace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.optimize import Bounds

from swarmlearn import registry
from swarmlearn.core import INFEASIBLE, Floats, Initializer, Optimizer, State, Stopping
from swarmlearn.core.state import spawn_rng
from swarmlearn.initializers import RandomRange
from swarmlearn.search.box import BoxEncoding
from swarmlearn.search.constraints import ConstraintSet
from swarmlearn.search.named import ByProbability
from swarmlearn.search.objective import NormalizedProblem
from swarmlearn.utils.storage import Stored
from swarmlearn.utils.validation import is_auto

_DEFAULT_OPTIMIZER = "adaptive_pso"


@dataclass(eq=False, repr=False)
class Checkpoint(Stored):
    """A result's ``checkpoint``: what ``resume=`` goes on from. It does not hold your function.

    Parameters
    ----------
    optimizer : Optimizer
        The search's algorithm.
    state : State
        The run's state, whose points are in the cube from −1 to 1.
    box : object
        The map between that cube and the bounds. Its form is internal.
    n_calls : int, default=0
        The number of points that the function has scored.
    constraint_calls : tuple of (int, int), default=()
        For each constraint, the calls of its function and of its ``jac``.
    """

    optimizer: Optimizer
    state: State
    box: BoxEncoding
    n_calls: int = 0
    constraint_calls: tuple[tuple[int, int], ...] = ()

    def __repr__(self) -> str:
        return f"<{self.optimizer!r} after {self.state.n_iter} iterations>"

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Share the box, which never changes and may hold objects that cannot be copied."""
        twin = copy(self)
        vars(twin).update(deepcopy(vars(self), memo | {id(self.box): self.box}))
        return twin


class Parts(NamedTuple):
    """The parts of a run. ``known`` is x0 in normalised coordinates."""

    problem: NormalizedProblem
    start: Checkpoint
    stopping: Stopping
    initializer: Initializer
    known: Floats | None


def set_up(given: SimpleNamespace) -> Parts:
    """Validate the arguments, which have the names that `minimize` gives them."""
    start = _checkpoint(given, BoxEncoding.from_bounds(_bounds(given), given.integrality))
    box, optimizer = start.box, start.optimizer
    known = None if given.x0 is None else box.encode_starts(given.x0)
    if not (isinstance(given.equality_tol, Real) and 0 <= float(given.equality_tol) < np.inf):
        raise ValueError(f"equality_tol must be a number from 0 up, not {given.equality_tol!r}.")
    on_rows = box.space.on_rows(given.constraints) if box.space else given.constraints
    if (handling := given.constraint_handling) not in ("repair", "rank"):
        raise ValueError(f"constraint_handling must be 'repair' or 'rank', not {handling!r}.")
    tolerance = float(given.equality_tol)
    constraints = ConstraintSet.from_scipy(on_rows, box, tolerance, handling == "repair")
    if constraints:
        _check_best_is_feasible(start.state, constraints)
        constraints.count_from(start.constraint_calls)
    problem = NormalizedProblem(box, constraints, start.n_calls)

    if given.tol is not None and given.n_iter_no_change is None:
        raise ValueError("tol has no effect without n_iter_no_change.")
    limits = {name: getattr(given, name) for name in Stopping.model_fields}
    if given.max_iter == "auto":
        has_budget = given.max_evals or given.max_time
        limits["max_iter"] = None if has_budget else optimizer.budget(problem).max_iter
    if box.is_a_point:
        limits["max_evals"] = 1
    stopping = Stopping(**limits)
    n_starts = optimizer.n_starts_for(problem, stopping)
    if known is not None and len(known) > n_starts and not optimizer.takes_more_starts:
        raise ValueError(f"x0 has {len(known)} points, but {optimizer!r} starts from {n_starts}.")
    return Parts(problem, start, stopping, _initializer(given, start), known)


def _check_best_is_feasible(state: State, constraints: ConstraintSet) -> None:
    """Refuse to resume with constraints that the result so far breaks."""
    if state.best_loss < INFEASIBLE:
        points = np.array([state.best_x, *(state.estimate or ())[:1]])
        repaired = constraints.repair(points)
        if not np.array_equal(repaired, points) or constraints.violations(repaired).any():
            raise ValueError(
                "The result to resume breaks these constraints. Give the constraints that the "
                "search began with, or start a new one with x0=result.x."
            )


def _bounds(given: SimpleNamespace) -> Any:
    """As in SciPy, a ``Bounds`` of two numbers holds for every variable of x0."""
    bounds = given.bounds
    start: Any = getattr(given.resume, "x", None) if given.x0 is None else given.x0
    if not (isinstance(bounds, Bounds) and bounds.lb.size == 1 and np.ndim(start)):
        return bounds
    return [(bounds.lb.item(), bounds.ub.item())] * np.shape(start)[-1]


def _initializer(given: SimpleNamespace, start: Checkpoint) -> Initializer:
    choice = (
        start.optimizer.default_initializer if is_auto(given.initializer) else given.initializer
    )
    initializer: Initializer = registry.resolve("initializer", choice)
    if (space := start.box.space) and initializer == RandomRange():
        variables = tuple(space.variables[j] for j in start.box.free)
        return ByProbability(uniform=initializer, variables=variables)
    return initializer


def _checkpoint(given: SimpleNamespace, box: BoxEncoding) -> Checkpoint:
    """Make a new search's starting state, or copy that of the result to resume."""
    choice = _DEFAULT_OPTIMIZER if is_auto(given.optimizer) else given.optimizer
    optimizer = registry.resolve("optimizer", choice)
    if given.resume is None:
        return Checkpoint(optimizer, State(spawn_rng(given.random_state)), box)
    if given.x0 is not None:
        raise ValueError("x0 has no effect on a resumed search.")
    if not isinstance(checkpoint := getattr(given.resume, "checkpoint", None), Checkpoint):
        raise TypeError("resume must be a result of minimize or of a Search.")
    if box != checkpoint.box:
        raise ValueError("resume needs the bounds and integrality that the search began with.")
    if not is_auto(given.optimizer) and optimizer != checkpoint.optimizer:
        raise ValueError(
            f"resume goes on with {checkpoint.optimizer!r}. To change it, pass x0=result.x instead."
        )
    start = deepcopy(checkpoint)
    if box.space and start.box.space:
        start.box = replace(start.box, space=box.space.with_starts_of(start.box.space))
    return start
