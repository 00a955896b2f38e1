"""The one run loop: it owns the best so far, the history, stopping and callbacks."""

import sys
from collections.abc import Callable, Sequence
from time import perf_counter
from typing import TypeVar

import numpy as np

from swarmlearn.core.initializer import Initializer
from swarmlearn.core.optimizer import Optimizer
from swarmlearn.core.problem import Problem
from swarmlearn.core.state import State, StopReason
from swarmlearn.core.stopping import Stopping
from swarmlearn.utils.arrays import Floats
from swarmlearn.utils.memory import require_memory
from swarmlearn.utils.storage import Stored, stored_as

Callback = Callable[[State], object]

_Number = TypeVar("_Number", int, float)

_UNLIMITED = sys.maxsize
_ARRAYS_IN_A_POPULATION = 5  # Positions, velocities, bests and working copies.


@stored_as("stopwatch")
class Stopwatch:
    """It is stored as its reading, so time spent in a file does not count."""

    __match_args__ = ("seconds",)

    def __init__(self, seconds: float) -> None:
        self.zero = perf_counter() - seconds

    @property
    def seconds(self) -> float:
        return perf_counter() - self.zero


class Run(Stored):
    """One optimizer at work on one problem.

    `solve` runs it to its end. To score the points elsewhere, call `ask`, `tell` and
    `end_iteration` in turn for as long as it is `active`.

    Parameters
    ----------
    problem : Problem
        What to minimise.
    optimizer : Optimizer
        The algorithm. Its ``check`` must accept the problem.
    stopping : Stopping
        The limits, which count from the state as it is now.
    state : State
        A new one, or that of an earlier run to go on from. It is changed in place.
    callbacks : sequence of callables, default=()
        Each gets the state after every iteration, and stops the run by returning True.
    validation : callable or None, default=None
        Gives a point's held-out loss. ``n_iter_no_change`` then follows that loss.
    on_progress : callable or None, default=None
        Gets the state now and then. Unlike a callback, it does not break up compiled loops.

    Attributes
    ----------
    goal : float
        The loss at which the run ends, or −inf.
    """

    def __init__(
        self,
        problem: Problem,
        optimizer: Optimizer,
        stopping: Stopping,
        state: State,
        *,
        callbacks: Sequence[Callback] = (),
        validation: Callable[[Floats], float] | None = None,
        on_progress: Callback | None = None,
    ) -> None:
        optimizer.check(problem)
        self.problem, self.optimizer = problem, optimizer
        self.stopping, self.state = stopping, state
        self.goal = -np.inf if stopping.loss_goal is None else stopping.loss_goal
        self._callbacks, self._validation, self._on_progress = callbacks, validation, on_progress
        seconds = state.time_curve[-1] if state.time_curve else 0.0
        self._stopwatch = Stopwatch(seconds)
        self._last_iter = state.n_iter + (stopping.max_iter or _UNLIMITED)
        self._last_eval = state.n_evals + (stopping.max_evals or _UNLIMITED)
        self._last_second = seconds + (stopping.max_time or np.inf)
        self._patience = stopping.n_iter_no_change or _UNLIMITED
        self._evals_reported, self._time_reported = state.n_evals, seconds
        self._pending: Floats | None = None
        self._proposer: Optimizer | None = None  # None for starting points.
        if state.n_stalled >= self._patience:
            state.n_stalled = 0
        if state.stop_reason != "exhausted":
            state.stop_reason = None
        state.last_eval = self._last_eval if stopping.max_evals else None

    def solve(self, initializer: Initializer | None = None, known: Floats | None = None) -> State:
        """Iterate until there is a reason to stop.

        Parameters
        ----------
        initializer : Initializer or None, default=None
            With this or ``known``, a run that has scored no points yet begins with `start`.
        known : ndarray of shape (n_points, n_dims) or None, default=None
            As in `start`.

        Returns
        -------
        State
            The run's state, whose ``x`` is the result.

        Raises
        ------
        ValueError
            If no limit or callback could end the run, or if no loss was finite.
        """
        if self.active and not (self._callbacks or self.stopping.has_a_limit):
            raise ValueError("With max_iter=None and no other limit, the run would never end.")
        if not self.state.x.size and (initializer or known is not None):
            self.start(initializer, known)
        self.optimizer.solve(self)
        self.stop("converged")
        if not np.isfinite(self.state.loss):
            raise ValueError(f"The loss was NaN or infinite at all {self.state.n_evals:,} points.")
        return self.state

    def start(self, initializer: Initializer | None, known: Floats | None = None) -> None:
        """Score the starting points, and hand them to the optimizer's ``begin``.

        Parameters
        ----------
        initializer : Initializer or None
            Proposes the points that are not known. None takes only the known ones.
        known : ndarray of shape (n_points, n_dims) or None, default=None
            Points to start from. They come first.
        """
        points = self.starting_points(initializer, known)
        self.begin(points, self.evaluate(points))

    def starting_points(
        self, initializer: Initializer | None, known: Floats | None = None
    ) -> Floats:
        """Make the optimizer's starting points, without scoring them.

        Parameters
        ----------
        initializer : Initializer or None
            Proposes the points that are not known. None takes only the known ones.
        known : ndarray of shape (n_points, n_dims) or None, default=None
            Points to start from. They come first.

        Returns
        -------
        ndarray of shape (n_starts, n_dims)
            Points that the optimizer and the problem allow. There are as many as the optimizer's
            ``n_starts_for`` asks for.
        """
        n_points = self.optimizer.n_starts_for(self.problem, self.stopping)
        if known is not None and self.optimizer.takes_more_starts:
            n_points = max(n_points, len(known))
        n_dims = self.problem.n_dims
        purpose = f"{n_points:,} points of {n_dims:,} values"
        require_memory(_ARRAYS_IN_A_POPULATION * n_points * n_dims, purpose)
        points = np.empty((0, n_dims)) if known is None else known[:n_points].copy()
        if initializer and (n_missing := n_points - len(points)):
            proposed = self._as_points(initializer.propose(self, n_missing), initializer, n_missing)
            points = np.concatenate([points, proposed])
        return self.admit(self.optimizer.arrange_starts(self, points))

    def begin(self, points: Floats, losses: Floats) -> None:
        """Hand starting points, already recorded, to the optimizer.

        Parameters
        ----------
        points : ndarray of shape (n_points, n_dims)
            As `starting_points` gave them.
        losses : ndarray of shape (n_points,)
            As `evaluate` or `record` gave them.
        """
        by_evals = self.evals_left // len(points) if self.stopping.max_evals else None
        limits = [limit for limit in (self.stopping.max_iter, by_evals) if limit is not None]
        self.state.horizon = min(limits or [self.optimizer.budget(self.problem).max_iter or 1])
        self.state.budget_spans = self._budget_spans()
        self._measure_budget()
        self.state.first_loss = self.state.loss
        self.optimizer.begin(self, points, losses)
        self._evals_reported, self._time_reported = self.state.n_evals, self._stopwatch.seconds
        if self._validation is None and self.optimizer.keeps == "best":
            self.state.to_beat = self.optimizer.gauge(self.state.loss, self.state)
        self._check_limits()

    def ask(self, optimizer: Optimizer | None = None, starts: Floats | None = None) -> Floats:
        """Give the next points to score. Until `tell`, it gives the same ones again.

        Parameters
        ----------
        optimizer : Optimizer or None, default=None
            Whose ``ask`` and ``tell`` to use, where one optimizer runs another. None is the run's.
        starts : ndarray of shape (n_points, n_dims) or None, default=None
            The `starting_points`, to give in place of the optimizer's. `tell` then begins the run,
            which is not an iteration.

        Returns
        -------
        ndarray of shape (n_points, n_dims)
            Points that the problem allows, and no more of them than `evals_left`.
        """
        if self._pending is None:
            self._proposer = proposer = (optimizer or self.optimizer) if starts is None else None
            self._pending = self.admit(proposer.propose(self)) if proposer else starts
        return self._pending[: self.evals_left]  # type: ignore[index]

    def tell(self, losses: Floats) -> None:
        """Record the losses of the points from `ask`, and pass them on to the optimizer.

        Parameters
        ----------
        losses : ndarray of shape (n_points,)
            In the order of the points. One that is not finite counts as inf.
        """
        if (points := self._pending) is None:
            raise RuntimeError("Call ask before each tell.")
        points = points if points.flags.writeable else points.copy()  # As loaded from a buffer.
        losses, self._pending = self._record_within_budget(points, losses), None
        if self._proposer:
            self._measure_budget()
            self._proposer.tell(self.state, points, losses)
        else:
            self.begin(points, losses)

    def stage(
        self,
        optimizer: Optimizer,
        initializer: Initializer | None,
        stopping: Stopping,
        problem: Problem | None = None,
        known: Floats | None = None,
    ) -> State:
        """Solve a preliminary run with this run's generator, and count its evaluations here.

        Parameters
        ----------
        optimizer : Optimizer
            The preliminary run's algorithm.
        initializer : Initializer or None
            As in `start`.
        stopping : Stopping
            Its limits. It takes at most half of `evals_left`, and ends when this run must.
        problem : Problem or None, default=None
            What it minimises. None is this run's problem.
        known : ndarray of shape (n_points, n_dims) or None, default=None
            As in `start`.

        Returns
        -------
        State
            The preliminary run's final state.
        """
        if self.stopping.max_evals:
            half = max(self.evals_left // 2, 1)
            stopping = stopping.replace(max_evals=min(stopping.max_evals or half, half))

        def end_with_this_run(state: State) -> None:
            if not self.active or perf_counter() >= self.deadline:
                stage.stop(self.state.stop_reason or "max_time")

        state = State(self.state.rng)
        stage = Run(
            problem or self.problem, optimizer, stopping, state, on_progress=end_with_this_run
        )
        stage.solve(initializer, known)
        # The last evaluation is kept for this run's own problem, or it would have no result.
        if problem is None or self.evals_left > 1:
            self.state.n_evals += state.n_evals
        if problem is None and not (self.active and self.evals_left):  # No later step will.
            self.record_one(state.best_x, state.best_loss, n_evals=0)
        return stage.state

    @property
    def active(self) -> bool:
        """Whether the run goes on."""
        return self.state.stop_reason is None

    @property
    def allowance(self) -> int:
        """The most iterations to do before reporting them, heeding ``goal`` and `evals_left`."""
        if self._callbacks or self._validation:
            return 1
        return min(self._last_iter - self.state.n_iter, self._patience - self.state.n_stalled)

    @property
    def evals_left(self) -> int:
        """How many more points ``max_evals`` allows."""
        return max(self._last_eval - self.state.n_evals, 0)

    @property
    def deadline(self) -> float:
        """When ``max_time`` runs out, by ``time.perf_counter``."""
        return self._stopwatch.zero + self._last_second

    def stop(self, reason: StopReason) -> None:
        """End the run.

        Parameters
        ----------
        reason : str
            The state's ``stop_reason``. An earlier reason stands, unless this one is "error".
        """
        if self.state.stop_reason is None or reason == "error":
            self.state.stop_reason = reason

    def admit(self, points: Floats) -> Floats:
        """Move proposed points inside the problem's bounds, and onto its constraints.

        Parameters
        ----------
        points : ndarray of shape (n_points, n_dims)
            They are left unchanged.

        Returns
        -------
        ndarray of shape (n_points, n_dims)
            The points to score.
        """
        return self.problem.repair(self._as_points(points, self.optimizer))

    def evaluate(self, points: Floats) -> Floats:
        """Score points, and `record` them.

        Parameters
        ----------
        points : ndarray of shape (n_points, n_dims)
            As `admit` gave them.

        Returns
        -------
        ndarray of shape (n_points,)
            The losses, with inf for any that is not finite, and for points beyond ``max_evals``.
        """
        points = self._as_points(points, self.optimizer)
        scored = points[: self.evals_left]
        losses = self.problem.losses(scored) if len(scored) else np.empty(0)
        return self._record_within_budget(points, losses)

    def record(self, points: Floats, losses: Floats, n_evals: int | None = None) -> Floats:
        """Count points that were scored elsewhere, and keep the best.

        Parameters
        ----------
        points : ndarray of shape (n_points, n_dims)
            At least one point.
        losses : ndarray of shape (n_points,)
            Their losses.
        n_evals : int or None, default=None
            The evaluations that it took to find them. None is one for each.

        Returns
        -------
        ndarray of shape (n_points,)
            The losses, with inf for any that is not finite.
        """
        losses = np.where(np.isfinite(losses), losses, np.inf)
        best = losses.argmin()
        self.record_one(points[best], losses[best], len(points) if n_evals is None else n_evals)
        return losses

    def record_one(self, point: Floats, loss: float, n_evals: int = 1) -> None:
        """Count one point that was scored elsewhere, and keep it if it is the best.

        Parameters
        ----------
        point : ndarray of shape (n_dims,)
            It is copied.
        loss : float
            Its loss.
        n_evals : int, default=1
            The evaluations that it took to find it.
        """
        state = self.state
        state.n_evals += n_evals
        loss = float(loss) if -np.inf < loss < np.inf else np.inf
        if loss < state.best_loss or not state.best_x.size:
            state.best_x, state.best_loss = point.copy(), loss
        if self.optimizer.keeps == "best":
            state.x, state.loss = state.best_x, state.best_loss
        else:
            state.x, state.loss = point.copy(), loss

    def end_iteration(self, progress: float | None = None) -> None:
        """Report an iteration: extend the history, check the limits and call the callbacks.

        Parameters
        ----------
        progress : float or None, default=None
            A value for ``tol`` and ``n_iter_no_change`` to follow in place of the loss.
        """
        self.end_iterations([self.state.loss], None if progress is None else [progress])

    def end_iterations(
        self, losses: Sequence[float], progress: Sequence[float] | None = None
    ) -> None:
        """Report up to `allowance` iterations at once. `record` their best point first.

        Parameters
        ----------
        losses : sequence of float
            The run's loss after each iteration.
        progress : sequence of float or None, default=None
            For each iteration, as in `end_iteration`.
        """
        state, seconds = self.state, self._stopwatch.seconds
        state.n_iter += len(losses)
        state.loss_curve += losses
        state.eval_curve += _ramp(self._evals_reported, state.n_evals, len(losses))
        state.time_curve += _ramp(self._time_reported, seconds, len(losses))
        self._evals_reported, self._time_reported = state.n_evals, seconds
        if self._validation:
            progress = [self.optimizer.gauge(self._validate(self._validation), state)]
        tol = self.stopping.tol or 0.0
        for value in progress or (self.optimizer.gauge(loss, state) for loss in losses):
            if value < state.to_beat - tol:
                state.to_beat, state.n_stalled = value, 0
            else:
                state.n_stalled += 1
        self._check_limits()
        if self._on_progress:
            self._on_progress(state)
        for callback in self._callbacks:
            answer = callback(state)
            if isinstance(answer, bool | np.bool_) and answer:
                self.stop("callback")

    def _record_within_budget(self, points: Floats, losses: Floats) -> Floats:
        """Record the losses of the points that ``max_evals`` allows, and give inf to the rest."""
        scored = points[: self.evals_left]
        if len(losses) != len(scored):
            raise ValueError(f"Expected {len(scored)} losses, not {len(losses)}.")
        padded = np.full(len(points), np.inf)
        if len(scored):
            padded[: len(scored)] = self.record(scored, losses)
        return padded

    def _validate(self, validation: Callable[[Floats], float]) -> float:
        state, held_out = self.state, validation(self.state.x)
        if state.validated_x is None or held_out <= min(state.validation_curve):
            state.validated_x, state.validated_loss = state.x, state.loss
        state.validation_curve.append(held_out)
        return held_out

    def _budget_spans(self) -> tuple[tuple[float, float], ...]:
        """Give the end and the length of each limit. With none, take the optimizer's own budget."""
        ends = self._last_iter, self._last_eval, self._last_second
        lengths = self.stopping.max_iter, self.stopping.max_evals, self.stopping.max_time
        if not any(lengths):
            return ((self.state.n_iter + self.state.horizon, self.state.horizon),)
        return tuple((end, length or 0) for end, length in zip(ends, lengths, strict=True))

    def _measure_budget(self) -> None:
        state = self.state
        spent = state.n_iter, state.n_evals, self._stopwatch.seconds
        spans = state.budget_spans or [(state.horizon, state.horizon)]
        share_left = 1.0
        for now, (end, length) in zip(spent, spans, strict=False):
            if length:
                share_left = min(share_left, (end - now) / length)
        state.budget_used = 1 - max(share_left, 0.0)

    def _check_limits(self) -> None:
        self._measure_budget()
        if (self.state.estimate[1] if self.state.estimate else self.state.loss) <= self.goal:
            self.stop("loss_goal")
        elif reason := self.problem.reason_to_stop(self.state):
            self.stop(reason)
        elif self.state.n_stalled >= self._patience:
            self.stop("no_change")
        elif self.state.n_iter >= self._last_iter:
            self.stop("max_iter")
        elif not self.evals_left:
            self.stop("max_evals")
        elif self._stopwatch.seconds >= self._last_second:
            self.stop("max_time")

    def _as_points(self, points: Floats, source: object, n_points: int | None = None) -> Floats:
        points = np.ascontiguousarray(points, np.float64)
        if points.shape != (n_points or len(points) or 1, self.problem.n_dims):
            raise ValueError(
                f"{type(source).__name__} must give points of shape "
                f"({n_points or 'n_points'}, {self.problem.n_dims}), not {points.shape}."
            )
        return points


def _ramp(start: _Number, end: _Number, n_steps: int) -> list[_Number]:
    """Go from just after ``start`` to ``end`` in equal steps, which are rounded for integers."""
    if n_steps == 1:
        return [end]
    values = end - np.arange(n_steps - 1, -1, -1) * ((end - start) / n_steps)
    return (values if isinstance(end, float) else np.rint(values).astype(int)).tolist()  # type: ignore[no-any-return]
