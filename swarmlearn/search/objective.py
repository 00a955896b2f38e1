"""A user's bounds, constraints and function as a `Problem` in the cube [−1, 1]ⁿ."""

from copy import copy
from dataclasses import dataclass
from time import perf_counter
from typing import Any, cast

import numpy as np

from swarmlearn import kernels
from swarmlearn.core import (
    INFEASIBLE,
    Constrained,
    Floats,
    FusedPSO,
    LinearLimits,
    Run,
    State,
    StopReason,
)
from swarmlearn.kernels.swarm.state import PSOParams, Swarm
from swarmlearn.search.box import BoxEncoding
from swarmlearn.search.constraints import ConstraintSet
from swarmlearn.search.workers import SERIAL, Pool
from swarmlearn.utils.arrays import Flags, Ints
from swarmlearn.utils.storage import stored_as

_NOTABLE_GAIN = 0.01  # The share by which the least violation must fall to count as progress.
# Without progress a search gives up after this many points, or calls of a constraint, and a tenth
# as many more for each variable. Where integers are only ranked, points count as calls do.
_PATIENCE_IN_POINTS, _PATIENCE_IN_CALLS = 2000, 20_000
_MAX_FUSED_ITERATIONS = 1000  # In one call, which allocates their losses beforehand.


@stored_as("normalized_problem")
@dataclass(eq=False)
class NormalizedProblem(Constrained):
    """The problem of finding a feasible point, whose loss is 0.

    Its callers replace each 0 by the function's value, and count those in ``n_calls``. Infeasible
    points rank behind all feasible ones, by their total violation.
    """

    box: BoxEncoding
    constraints: ConstraintSet | None
    n_calls: int
    last_gain: tuple[float, int, int] = (np.inf, 0, 0)
    """While no point is feasible: the loss at the last progress, and the points and calls then."""

    def __post_init__(self) -> None:
        self.bounds, self.n_dims = (-1.0, 1.0), len(self.box.free)
        self.infeasible = INFEASIBLE if self.constraints else np.inf
        if not (self.constraints and self.constraints.can_repair):
            self.lacks = frozenset({Constrained})
            self.ranks_violations = bool(self.constraints)

    @property
    def n_levels(self) -> Ints:
        box = self.box
        # Beyond 2⁵³ the cube cannot tell one integer from the next.
        counts = np.where(box.is_integer, box.high / 2 - box.low / 2, np.inf) * 2 + 1
        return np.where(counts < 2.0**53, counts, 0).astype(np.int64)[box.free]

    @property
    def categorical(self) -> Flags:
        return self.box.categorical[self.box.free]

    def losses(self, points: Floats) -> Floats:
        if not self.constraints:
            return np.zeros(len(points))
        violations = self.constraints.violations(points)
        return np.where(violations > 0, INFEASIBLE * (1 + np.log1p(violations)), 0.0)

    def repair(self, points: Floats) -> Floats:
        points = super().repair(points)
        return self.constraints.repair(points) if self.constraints else points

    def linearize(self, point: Floats) -> LinearLimits:
        return cast("ConstraintSet", self.constraints).linearize(point)

    def reason_to_stop(self, state: State) -> StopReason | None:
        if not self.constraints or state.best_loss < INFEASIBLE:
            return None
        n_calls = max(each.n_calls for each in self.constraints.ranges)
        loss_then, points_then, calls_then = self.last_gain
        if state.best_loss - INFEASIBLE < (1 - _NOTABLE_GAIN) * (loss_then - INFEASIBLE):
            self.last_gain = state.best_loss, state.n_evals, n_calls
            return None
        most_points = _PATIENCE_IN_POINTS if len(self.constraints.movable) else _PATIENCE_IN_CALLS
        spent = (
            (state.n_evals - points_then) / most_points,
            (n_calls - calls_then) / _PATIENCE_IN_CALLS,
        )
        return "infeasible" if max(spent) > 1 + self.n_dims / 10 else None

    def keep_to(self, deadline: float) -> None:
        """Cut the constraints' work short at this time, by ``time.perf_counter``."""
        if self.constraints:
            self.constraints.deadline = deadline

    def as_values(self, losses: Floats) -> Floats:
        """Show the losses that only rank infeasible points as inf."""
        return np.where(losses < INFEASIBLE, losses, np.inf) if self.constraints else losses


class Objective(NormalizedProblem, FusedPSO):
    """Calls the function until it raises or the time is up. Points left over get inf.

    An exception waits in ``error`` while the iteration ends, so that the run can be resumed.
    """

    def __init__(self, problem: NormalizedProblem, fun: Any, batched: bool, pool: Pool) -> None:
        super().__init__(problem.box, problem.constraints, problem.n_calls)
        self._fun = fun
        self._batched, self._pool = batched, pool
        self._shape_is_proven = False
        self.error: BaseException | None = None

    def attach(self, run: Run, is_watched: bool) -> None:
        """Take the run's deadline, and the way to stop it."""
        self._deadline, self._stop = run.deadline, run.stop
        self.keep_to(run.deadline)
        if self.constraints or run.stopping.max_time or is_watched:
            self.lacks |= {FusedPSO}

    def fail(self, error: BaseException) -> None:
        """Keep the first exception, and end the run."""
        self.error = self.error or error
        self._stop("error")

    def losses(self, points: Floats) -> Floats:
        losses = super().losses(points)
        (feasible,) = (losses == 0).nonzero()
        losses[feasible] = np.inf
        self.latest = points, losses
        if len(feasible) and not self.error:
            values = self._values(self.box.decode(points.take(feasible, axis=0)))
            losses[feasible[: len(values)]] = values
        return losses

    def run_pso(self, swarm: Swarm, params: PSOParams, max_iter: int, goal: float) -> Floats:
        decoded, losses = np.empty_like(swarm.position), np.empty_like(swarm.best_loss)
        curve, done = np.empty(min(max_iter, _MAX_FUSED_ITERATIONS)), 0
        complete, position = self.box.complete, swarm.position
        buffers = decoded, losses, curve
        loop = kernels.swarm.box.iterate_pso(swarm, params, self.box.params, goal, buffers)
        try:
            for done in loop:
                values = self._values(complete(position, decoded.copy()))
                if self.error:
                    losses[: len(values)], losses[len(values) :] = values, np.inf
                    curve[done] = kernels.swarm.rule.end_iteration(swarm, params, losses)
                    break
                losses[:] = values
        except BaseException as error:  # Ctrl-C between calls, or an answer that is no number.
            self.fail(error)
            curve[done] = swarm.best_loss.min()
        return curve[: done + 1]

    def _values(self, points: Floats) -> Floats:
        """Call the function on the points, or on as many as an error or the deadline allows."""
        answers: list[Any] = []
        try:
            (self._call_on_pieces if self._batched else self._call_on_rows)(points, answers)
        except BaseException as error:
            self.fail(error)
        if self._batched:
            values: Floats = answers[0] if len(answers) == 1 else np.concatenate([[], *answers])
        else:
            values = _point_values(answers)
        self.n_calls += len(values)
        return values

    def _call_on_rows(self, points: Floats, answers: list[Any]) -> None:
        points = self.box.as_points(points)
        if self._pool is not SERIAL:
            answers.extend(map(copy, self._pool.map(self._fun, points)))
            if len(answers) != len(points):
                raise RuntimeError(f"workers gave {len(answers)} answers for {len(points)} points.")
            return
        fun, timed = self._fun, self._deadline < np.inf
        for point in points:
            answer = fun(point)  # An array may be one that the function fills again.
            answers.append(answer if isinstance(answer, float) else copy(answer))
            if timed and perf_counter() >= self._deadline:
                self._stop("max_time")
                break

    def _call_on_pieces(self, points: Floats, answers: list[Any]) -> None:
        if self._pool is SERIAL and self._shape_is_proven:
            answers.append(batch_values(self._fun(self.box.as_batch(points)), len(points)))
            return
        pieces = np.array_split(points, min(self._pool.size, len(points)))
        if not self._shape_is_proven and len(pieces[0]) == points.shape[1] > 1:
            # A sum over the wrong axis would pass on a square, so its first row goes alone.
            pieces[:1] = np.split(pieces[0], [1])
        batches = [self.box.as_batch(piece) for piece in pieces]
        fun = (lambda batch: copy(self._fun(batch))) if self._pool is SERIAL else self._fun
        for piece, answer in zip(pieces, self._pool.map(fun, batches), strict=True):
            answers.append(batch_values(answer, len(piece)).copy())
        self._shape_is_proven = True


def batch_values(answer: Any, n_points: int) -> Floats:
    """Check an answer that should hold one number for each point."""
    if isinstance(answer, tuple):
        _refuse_extras(answer, n_points)
    values = np.asarray(answer)
    if values.shape != (n_points,):
        raise ValueError(
            f"Expected one value for each point, in shape ({n_points},), not {values.shape}. "
            "The points are the rows."
        )
    values = values if values.dtype.kind in "fiub" else _point_values(values.tolist())
    is_masked = isinstance(answer, np.ma.MaskedArray)
    return np.where(answer.mask, np.nan, values) if is_masked else values


def _point_values(answers: list[Any]) -> Floats:
    """Check the answers to single points. As in SciPy, an array of one value will do."""
    if set(map(type, answers)) <= {float, np.float64}:
        return np.fromiter(answers, np.float64, len(answers))
    return np.array([_number(answer) for answer in answers])


def _number(answer: Any) -> float:
    if isinstance(answer, tuple):
        _refuse_extras(answer, 1)
    value = np.asarray(answer)
    if value.size != 1:
        raise ValueError(f"The objective must return one number, in shape (), not {value.shape}.")
    if value.dtype.kind == "c" or not hasattr(value.item(), "__float__"):
        raise TypeError(f"The objective must return a real number, not {answer!r}.")
    return np.nan if np.ma.is_masked(answer) else float(value.item())


def _refuse_extras(answer: tuple[Any, ...], n_points: int) -> None:
    if len(answer) != n_points or (n_points > 1 and any(map(np.ndim, answer))):
        raise ValueError(
            f"The objective returned a tuple of {len(answer)} items. It must return one value for "
            "each point, with no gradient or other extras."
        )
