"""``minimize``."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import Bounds, OptimizeResult

from swarmlearn.core import Optimizer, State
from swarmlearn.core.progress import progress_bar
from swarmlearn.core.state import Seed
from swarmlearn.search.constraints import Constraint
from swarmlearn.search.job import Job
from swarmlearn.search.objective import Objective
from swarmlearn.search.workers import Map, open_pool


def minimize(
    fun: Callable[..., Any],
    bounds: ArrayLike | Bounds,
    *,
    optimizer: str | Optimizer = "auto",
    x0: ArrayLike | None = None,
    args: Any = (),
    batched: bool = False,
    integrality: ArrayLike | None = None,
    constraints: Constraint | Sequence[Constraint] | None = (),
    equality_tol: float = 1e-8,
    max_iter: int | Literal["auto"] | None = "auto",
    max_evals: int | None = None,
    max_time: float | None = None,
    loss_goal: float | None = None,
    n_iter_no_change: int | None = None,
    tol: float | None = None,
    workers: int | Executor | Map = 1,
    callback: Callable[[OptimizeResult], object] | None = None,
    verbose: bool = False,
    random_state: Seed = None,
    resume: OptimizeResult | None = None,
) -> OptimizeResult:
    """Find the lowest value of a function in a box, without derivatives.

    Parameters
    ----------
    fun : callable
        ``fun(x, *args)`` gives a number. A value that is not finite never wins.
    bounds : sequence of (low, high), or scipy.optimize.Bounds
        Finite limits for each variable. Equal limits fix it.
    optimizer : str or Optimizer, default="auto"
        "auto" is "principal_axes_pso". "pso" is the textbook swarm. An optimizer's options measure
        distance in a cube from −1 to 1, which stands for the box.
    x0 : array-like of shape (n_variables,) or (n_points, n_variables), default=None
        Points to start from. They are scored first.
    args : tuple, default=()
    batched : bool, default=False
        Whether ``fun`` takes a point in each row, and gives a value for each.
    integrality : bool or array-like of bool, default=None
        Which variables take only whole values.
    constraints : LinearConstraint, NonlinearConstraint, Bounds, dict, or a list of them
        As in SciPy. Points are moved onto constraints that they break, by finite differences.
        ``fun`` sees only feasible points.
    equality_tol : float, default=1e-8
        How closely equalities must hold, or 1e-15 of their limit if that is more. Inequalities
        hold exactly.
    max_iter : int, "auto" or None, default="auto"
        "auto" is the optimizer's own budget, or no limit with ``max_evals`` or ``max_time``.
    max_evals : int or None, default=None
        The number of points to score. One that stays infeasible counts too.
    max_time : float or None, default=None
        Seconds. It is checked after each call of ``fun``, or with workers after each iteration.
    loss_goal : float or None, default=None
        Stop once the value is this low.
    n_iter_no_change : int or None, default=None
        Stop after this many iterations that, together, gained no more than ``tol``.
    tol : float or None, default=None
    workers : int, concurrent.futures.Executor, Dask client or a function like ``map``, default=1
        A number of joblib's workers, with -1 for all cores. It does not change the result.
    callback : callable or None, default=None
        Gets the result so far after each iteration, with the points just scored as ``population``
        and their values as ``population_energies``. It stops the search by returning True or
        raising ``StopIteration``.
    verbose : bool, default=False
        Whether to show a progress bar.
    random_state : int, Generator, RandomState or None, default=None
    resume : OptimizeResult or None, default=None
        An earlier result to go on from, with its optimizer and its random numbers. The limits
        count from there.

    Returns
    -------
    scipy.optimize.OptimizeResult
        ``x`` and ``fun`` are the best point scored and its value. ``success`` says that it is
        feasible, and ``message`` and ``stop_reason`` say why the search ended. ``nit`` and ``nfev``
        count the iterations and the points that ``fun`` scored. ``loss_curve``, ``eval_curve`` and
        ``time_curve`` have an entry for each iteration. With constraints, ``maxcv`` is the largest
        violation.

    Raises
    ------
    BaseException
        Whatever ``fun`` raises, with the result so far as its attribute ``result``.

    Examples
    --------
    >>> from scipy.optimize import rosen
    >>> minimize(rosen, [(-5, 5)] * 3, max_evals=5000, random_state=0).x.round(4)
    array([1., 1., 1.])
    """
    if not callable(fun) or not (callback is None or callable(callback)):
        raise TypeError("fun and callback must be callable.")
    job = Job(
        bounds,
        optimizer=optimizer,
        x0=x0,
        integrality=integrality,
        constraints=constraints,
        equality_tol=equality_tol,
        max_iter=max_iter,
        max_evals=max_evals,
        max_time=max_time,
        loss_goal=loss_goal,
        n_iter_no_change=n_iter_no_change,
        tol=tol,
        random_state=random_state,
        resume=resume,
    )
    if not (callback or job.stopping.model_dump(exclude={"tol"}, exclude_none=True)):
        raise ValueError("With max_iter=None and no other limit, the search would never end.")
    label, state = type(job.checkpoint.optimizer).__name__, job.checkpoint.state
    with (
        open_pool(workers) as pool,
        progress_bar(verbose, label, job.stopping.max_iter, state.n_iter) as show,
    ):
        args = args if isinstance(args, tuple) else (args,)
        objective = Objective(job, fun, args, batched, pool, watched=bool(callback or verbose))
        callbacks = [partial(_report, callback, job, objective)] if callback else []
        run = job.new_run(objective, callbacks=callbacks, on_progress=show)
        objective.deadline = run.deadline
        try:
            if (points := job.starting_points(run)) is not None:
                run.begin(points, run.evaluate(points))
            run.solve()
        except BaseException as error:
            objective.fail(error)
    result = job.result()
    if objective.error:
        vars(objective.error)["result"] = result
        if result.fun < np.inf:
            objective.error.add_note(
                f"The best value so far was {result.fun}, at {result.x}. "
                "This exception's attribute 'result' holds it, and can be passed as resume=."
            )
        raise objective.error
    return result


def _report(
    callback: Callable[[OptimizeResult], object], job: Job, objective: Objective, state: State
) -> object:
    if objective.error:
        return False
    result = job.snapshot()
    result.population = objective.box.decode(objective.latest.points)
    result.population_energies = job.as_values(objective.latest.losses)
    try:
        return callback(result)
    except StopIteration:
        return True
