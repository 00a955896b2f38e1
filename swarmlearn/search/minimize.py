"""Minimise a function in one call."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from inspect import Parameter, signature
from types import SimpleNamespace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import Bounds, OptimizeResult

from swarmlearn.core import Initializer, Optimizer, Run, State
from swarmlearn.core.progress import progress_bar
from swarmlearn.core.state import Seed
from swarmlearn.search.constraint_ranges import Constraint
from swarmlearn.search.job import set_up
from swarmlearn.search.objective import Objective
from swarmlearn.search.result import full_result, summary
from swarmlearn.search.workers import Map, open_pool


def minimize(
    fun: Callable[..., Any],
    bounds: ArrayLike | Bounds | Mapping[Any, Any],
    *,
    optimizer: str | Optimizer = "auto",
    initializer: str | Initializer = "auto",
    x0: ArrayLike | Mapping[Any, Any] | Sequence[Mapping[Any, Any]] | None = None,
    args: Any = (),
    batched: bool = False,
    integrality: ArrayLike | None = None,
    constraints: Constraint | Sequence[Constraint] | None = (),
    constraint_handling: Literal["repair", "rank"] = "repair",
    equality_tol: float = 1e-8,
    max_iter: int | Literal["auto"] | None = "auto",
    max_evals: int | None = None,
    max_time: float | None = None,
    loss_goal: float | None = None,
    n_iter_no_change: int | None = None,
    tol: float | None = None,
    workers: int | Executor | Map = 1,
    callback: Callable[..., object] | None = None,
    verbose: bool = False,
    random_state: Seed = None,
    resume: OptimizeResult | None = None,
) -> OptimizeResult:
    """Find the lowest value of a function in a box, without derivatives.

    Parameters
    ----------
    fun : callable
        ``fun(x, *args)`` gives a number. A value that is not finite never wins.
    bounds : sequence of (low, high), scipy.optimize.Bounds, or dict
        Finite limits for each variable. Equal limits fix it. A dict is a *named space*, which has
        a ``scipy.stats`` distribution or a list of values for each name. Every point is then a
        dict: in ``fun``, ``x0``, the constraints and the result.
    optimizer : str or Optimizer, default="auto"
        "auto" is "adaptive_pso". "pso" is the textbook swarm. An optimizer's options measure
        distance in a cube from −1 to 1, which stands for the box.
    initializer : str or Initializer, default="auto"
        Proposes the starting points that ``x0`` does not give, in that cube. "auto" is the
        optimizer's ``default_initializer``. A resumed search has no use for it.
    x0 : array-like of shape (n_variables,) or (n_points, n_variables), or dicts, default=None
        Points to start from. They are scored first.
    args : tuple, default=()
        Further arguments for ``fun``.
    batched : bool, default=False
        Whether ``fun`` takes a point in each row, and gives a value for each. In a named space it
        takes a dict of arrays.
    integrality : bool or array-like of bool, default=None
        Which variables take only whole values.
    constraints : LinearConstraint, NonlinearConstraint, Bounds, dict, or a list of them
        As in SciPy. ``fun`` sees only feasible points.
    constraint_handling : {"repair", "rank"}, default="repair"
        "repair" moves points onto the constraints that they break, by their ``jac`` or by finite
        differences. "rank" suits costly inequalities: it calls them once for each point, and only
        ranks an infeasible point behind the feasible ones.
    equality_tol : float, default=1e-8
        How closely equalities must hold, or 1e-15 of their limit if that is more. Inequalities
        hold exactly, or to rounding where they leave no room between them.
    max_iter : int, "auto" or None, default="auto"
        "auto" is the optimizer's own budget, or no limit with ``max_evals`` or ``max_time``.
    max_evals : int or None, default=None
        The number of points to score. One that stays infeasible counts too.
    max_time : float or None, default=None
        A limit in seconds. It is checked after each call of ``fun``, or with workers after each
        iteration.
    loss_goal : float or None, default=None
        Stop once the value is this low.
    n_iter_no_change : int or None, default=None
        Stop after this many iterations that, together, gained no more than ``tol``.
    tol : float or None, default=None
        The absolute gain that ``n_iter_no_change`` counts as progress. None is 0.
    workers : int, concurrent.futures.Executor, Dask client or a function like ``map``, default=1
        A number of joblib's workers, with -1 for all cores. It does not change the result.
    callback : callable or None, default=None
        Gets the result so far after each iteration, with the points just scored as ``population``
        and their values as ``population_energies``. It stops the search by returning True or
        raising ``StopIteration``. If its parameter is named ``xk`` or ``x``, it gets only the best
        point, as in SciPy.
    verbose : bool, default=False
        Whether to show a progress bar.
    random_state : int, Generator, RandomState or None, default=None
        The seed. An int makes the search repeatable, and a generator advances by one draw.
    resume : OptimizeResult or None, default=None
        An earlier result to go on from, with its optimizer and its random numbers. The limits
        count from there.

    Returns
    -------
    scipy.optimize.OptimizeResult
        ``x`` and ``fun`` are the best point scored and its value. Under noise, the default gives
        its best estimate of the minimiser, and the mean of fresh values there. ``success`` says
        that ``x`` is feasible, and ``message`` and ``stop_reason`` say why the search ended.
        ``nit`` and ``nfev`` count the iterations and the points that ``fun`` scored.
        ``loss_curve``, ``eval_curve`` and ``time_curve`` have an entry for each iteration. With
        constraints, ``maxcv`` is the largest violation, and ``constr_nfev`` and ``constr_njev``
        list the calls of each one's function and ``jac``.

    Raises
    ------
    BaseException
        Whatever ``fun`` raises, with the result so far as its attribute ``result``.

    See Also
    --------
    Search : The same search, by ask and tell.

    Examples
    --------
    >>> from scipy.optimize import rosen
    >>> minimize(rosen, [(-5, 5)] * 3, max_evals=5000, random_state=0).x.round(4)
    array([1., 1., 1.])

    >>> from scipy.stats import randint
    >>> space = {"n": randint(1, 9), "unit": ["inch", "cm"]}
    >>> minimize(lambda x: abs(x["n"] - 3) + len(x["unit"]), space, max_evals=200, random_state=0).x
    {'n': 3, 'unit': 'cm'}
    """
    problem, start, stopping, initializer, known = set_up(SimpleNamespace(**locals()))
    optimizer, state = start.optimizer, start.state
    if not callable(fun) or not (callback is None or callable(callback)):
        raise TypeError("fun and callback must be callable.")
    notify = callback and _taking_a_result(callback)

    def report(state: State) -> object:
        if objective.error or not notify:
            return False
        points, losses = objective.latest
        progress = summary(run, objective)
        progress.population = objective.box.as_points(objective.box.decode(points))
        progress.population_energies = objective.as_values(losses)
        try:
            return notify(progress)
        except StopIteration:
            return True

    with (
        open_pool(workers, fun, args) as (pool, function),
        progress_bar(verbose, type(optimizer).__name__, stopping.max_iter, state.n_iter) as show,
    ):
        objective = Objective(problem, function, batched, pool)
        callbacks = [report] if callback else []
        run = Run(objective, optimizer, stopping, state, callbacks=callbacks, on_progress=show)
        objective.attach(run, is_watched=bool(callback or verbose))
        try:
            run.solve(initializer, known)
        except BaseException as error:
            objective.fail(error)
    result = full_result(run, objective)
    if objective.error:
        vars(objective.error)["result"] = result
        if result.fun < np.inf:
            objective.error.add_note(
                f"The best value so far was {result.fun}, at {result.x}. "
                "This exception's attribute 'result' holds it, and can be passed as resume=."
            )
        raise objective.error
    return result


def with_defaults(**arguments: Any) -> SimpleNamespace:
    """Complete some of the arguments of `minimize`, as `set_up` takes them."""
    defaults = {name: each.default for name, each in signature(minimize).parameters.items()}
    return SimpleNamespace(**defaults | arguments)


def _taking_a_result(callback: Callable[..., object]) -> Callable[[OptimizeResult], object]:
    """Adapt SciPy's forms of callback, which it too tells apart by the name of the parameter."""
    try:
        parameters = signature(callback).parameters
    except ValueError:  # Some built-in functions have no signature.
        return callback
    first = next(iter(parameters), None)
    if first == "intermediate_result" and parameters[first].kind is Parameter.KEYWORD_ONLY:
        return lambda result: callback(intermediate_result=result)
    if list(parameters)[1:] == ["convergence"]:  # That of differential_evolution.
        return lambda result: callback(result.x, convergence=np.nan)
    try:
        signature(callback).bind(None)
    except TypeError as error:
        raise TypeError(f"callback must take one argument, the result so far: {error}.") from None
    return (lambda result: callback(result.x)) if first in ("xk", "x") else callback
