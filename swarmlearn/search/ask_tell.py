"""A search that hands its points out, for objectives that cannot be a function call."""

from collections.abc import Mapping
from copy import deepcopy
from inspect import Signature, signature
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import Bounds, OptimizeResult

from swarmlearn.core import Optimizer, Run
from swarmlearn.search.job import set_up
from swarmlearn.search.minimize import minimize, with_defaults
from swarmlearn.search.objective import NormalizedProblem, batch_values
from swarmlearn.search.result import full_result
from swarmlearn.utils.storage import Stored
from swarmlearn.utils.validation import overrides, suggest

_ONLY_IN_MINIMIZE = {"fun", "args", "batched", "workers", "callback", "verbose"}
_PARAMETERS = [
    p for p in signature(minimize).parameters.values() if p.name not in _ONLY_IN_MINIMIZE
]


class Search(Stored):
    """Ask for points, score them in any way, and tell the values. It can be pickled at any time.

    With the same arguments, it visits the same points as `~swarmlearn.minimize`, which describes
    each in full.

    Parameters
    ----------
    bounds : sequence of (low, high), scipy.optimize.Bounds, or dict
        Finite limits for each variable, or a distribution or a list for each name.
    optimizer : str or Optimizer, default="auto"
        The algorithm. It must work by ``ask`` and ``tell``.
    initializer : str or Initializer, default="auto"
        Proposes the starting points. It must not score any itself.
    x0 : array-like of shape (n_variables,) or (n_points, n_variables), or dicts, default=None
        Points to start from.
    integrality : bool or array-like of bool, default=None
        Which variables take only whole values.
    constraints : LinearConstraint, NonlinearConstraint, Bounds, dict, or a list of them
        As in SciPy. Their functions are pickled with the search.
    constraint_handling : {"repair", "rank"}, default="repair"
        Whether infeasible points are moved onto the constraints, or only ranked.
    equality_tol : float, default=1e-8
        How closely equalities must hold.
    max_iter : int, "auto" or None, default="auto"
        The number of iterations. With None and no other limit, the search stays active.
    max_evals : int or None, default=None
        The number of points to score.
    max_time : float or None, default=None
        A limit in seconds, checked at each `tell`. Time spent as a pickle does not count.
    loss_goal : float or None, default=None
        Stop once the value is this low.
    n_iter_no_change : int or None, default=None
        Stop after this many iterations that, together, gained no more than ``tol``.
    tol : float or None, default=None
        The absolute gain that counts as progress. None is 0.
    random_state : int, Generator, RandomState or None, default=None
        The seed.
    resume : OptimizeResult or None, default=None
        An earlier result to go on from.

    Examples
    --------
    >>> search = Search([(-5, 5), (-5, 5)], max_evals=2000, random_state=0)
    >>> while search.active:
    ...     points = search.ask()
    ...     search.tell(((points - [1, 2]) ** 2).sum(axis=1))
    >>> search.result.x.round(2)
    array([1., 2.])
    """

    __signature__ = Signature(_PARAMETERS)

    def __init__(self, bounds: ArrayLike | Bounds | Mapping[Any, Any], **options: Any) -> None:
        names = {each.name for each in _PARAMETERS}
        if unknown := sorted(options.keys() - names):
            raise TypeError(f"Search has no option {unknown[0]!r}. {suggest(unknown[0], names)}")
        given = with_defaults(bounds=bounds, **options)
        problem, start, stopping, initializer, known = set_up(given)
        self._run = run = Run(problem, start.optimizer, stopping, start.state)
        if not overrides(run.optimizer, Optimizer, "ask"):
            raise ValueError(f"{run.optimizer!r} does not work by ask and tell. Use minimize.")
        problem.keep_to(run.deadline)
        if not run.state.x.size:
            run.ask(starts=run.starting_points(initializer, known))
            if run.state.n_evals:
                raise ValueError(f"{initializer!r} scores points itself. Use minimize.")
        self._was_asked = False
        self._advance()

    def __setstate__(self, state: Any) -> None:
        """Copy the arrays that a search writes to, since a loader may leave them read-only."""
        super().__setstate__(state)
        self._run.state = deepcopy(self._run.state)
        self._losses = np.array(getattr(self, "_losses", ()))

    @property
    def active(self) -> bool:
        """Whether the search wants more points scored."""
        return self._run.active

    @property
    def result(self) -> OptimizeResult:
        """The best point so far, as `~swarmlearn.minimize` returns it."""
        result = full_result(self._run, self._problem)
        result.checkpoint = deepcopy(result.checkpoint)
        return result

    def ask(self) -> Any:
        """Give points to score. Until `tell`, it gives the same ones again.

        Returns
        -------
        ndarray of shape (n_points, n_variables), or list of dict
            Feasible points, as dicts in a named space. Their number varies from call to call.

        Raises
        ------
        RuntimeError
            If the search has ended.
        """
        if not self.active:
            raise RuntimeError(
                f"The search has ended: {self.result.message} "
                "To go on, start a new one with resume=search.result."
            )
        self._was_asked = True
        box = self._problem.box
        return box.as_points(box.decode(self._run.ask()[self._losses == 0]))

    def tell(self, values: ArrayLike) -> None:
        """Take the values of the points last asked for.

        Parameters
        ----------
        values : array-like of shape (n_points,)
            In the order of the points. Give NaN for one that failed.
        """
        if not self._was_asked:
            raise RuntimeError("Call ask before each tell.")
        (feasible,) = (self._losses == 0).nonzero()
        self._losses[feasible] = batch_values(values, len(feasible))
        self._problem.n_calls += len(feasible)
        self._was_asked = False
        self._report_losses()
        self._advance()
        if not self.active:
            self._run.solve()  # There is nothing left to iterate, but it checks the outcome.

    @property
    def _problem(self) -> NormalizedProblem:
        return NormalizedProblem.require(self._run.problem)

    def _advance(self) -> None:
        """Go on to the next points that need the objective, past any that are all infeasible."""
        self._problem.keep_to(self._run.deadline)
        while self._run.active:
            self._losses = self._problem.losses(self._run.ask())
            if not self._losses.all():
                return
            self._report_losses()

    def _report_losses(self) -> None:
        run = self._run
        has_begun, n_evals = run.state.x.size, run.state.n_evals + len(self._losses)
        run.tell(self._losses)
        if run.state.n_evals != n_evals:
            raise ValueError(f"{run.optimizer!r} scores points itself. Use minimize.")
        if has_begun:
            run.end_iteration()
