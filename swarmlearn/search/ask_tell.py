"""A search that hands its points out, for objectives that cannot be a function call."""

from copy import deepcopy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import Bounds, OptimizeResult

from swarmlearn.core import Floats, Optimizer
from swarmlearn.search.job import Job
from swarmlearn.search.values import batch_values


class Search:
    """Ask for points, score them in any way, and tell the values. It can be pickled at any time.

    With the same arguments, it visits the same points as `minimize`.

    Parameters
    ----------
    bounds : sequence of (low, high), or scipy.optimize.Bounds
    **options
        Those of `minimize`, except ``args``, ``batched``, ``workers``, ``callback`` and
        ``verbose``. Time spent as a pickle does not count towards ``max_time``.

    Examples
    --------
    >>> search = Search([(-5, 5), (-5, 5)], max_evals=2000, random_state=0)
    >>> while search.active:
    ...     points = search.ask()
    ...     search.tell(((points - [1, 2]) ** 2).sum(axis=1))
    >>> search.result.x.round(2)
    array([1., 2.])
    """

    def __init__(self, bounds: ArrayLike | Bounds, **options: Any) -> None:
        self._job = Job(bounds, **options)
        self._run = run = self._job.new_run(self._job.space)
        if type(run.optimizer).ask is Optimizer.ask:
            raise ValueError(f"{run.optimizer!r} does not work by ask and tell. Use minimize.")
        starts = self._job.starting_points(run)
        self._has_begun, self._asked = starts is None, False
        self._prepare(starts)

    @property
    def active(self) -> bool:
        """Whether the search wants more points scored."""
        return self._run.active

    @property
    def result(self) -> OptimizeResult:
        """The best point so far, as `minimize` returns it."""
        return deepcopy(self._job.result())

    def ask(self) -> Floats:
        """Give points to score, one in each row. Until `tell`, it gives the same ones again."""
        if not self.active:
            raise RuntimeError(
                f"The search has ended: {self._job.snapshot().message} "
                "To go on, start a new one with resume=search.result."
            )
        self._asked = True
        return self._job.space.box.decode(self._batch.points[self._batch.rows])

    def tell(self, values: ArrayLike) -> None:
        """Take a value for each point last asked for, in order. Give NaN for one that failed."""
        if not self._asked:
            raise RuntimeError("Call ask before each tell.")
        _, losses, rows = self._batch
        losses[rows] = batch_values(values, len(rows))
        self._job.checkpoint.n_calls += len(rows)
        self._asked = False
        self._end_iteration()
        self._prepare(None)
        if not self.active:
            self._run.solve()  # There is nothing left to iterate, but it checks the outcome.

    def _prepare(self, points: Floats | None) -> None:
        """Go on to the next points that need the objective, past any that are all infeasible."""
        run = self._run
        while run.active:
            self._points = run.admit(run.optimizer.ask(run.state)) if points is None else points
            self._batch, points = self._job.space.batch(self._points[: run.evals_left]), None
            if len(self._batch.rows):
                return
            self._end_iteration()

    def _end_iteration(self) -> None:
        run, losses = self._run, np.full(len(self._points), np.inf)
        losses[: len(self._batch.points)] = run.record(self._batch.points, self._batch.losses)
        if self._has_begun:
            run.optimizer.tell(run.state, self._points, losses)
            run.end_iteration()
        else:
            run.begin(self._points, losses)
            self._has_begun = True
