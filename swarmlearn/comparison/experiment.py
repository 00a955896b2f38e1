"""Run every optimizer on every problem with every seed."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import product
from time import perf_counter
from typing import Annotated, Any

from joblib import Parallel, delayed
from pydantic import Field, PositiveInt

from swarmlearn import registry
from swarmlearn.comparison.fits import FitProblem
from swarmlearn.comparison.functions import FunctionProblem, Outside
from swarmlearn.comparison.result import Comparison, Trial
from swarmlearn.core import Component, Optimizer
from swarmlearn.core.state import Seed, spawn_rng
from swarmlearn.utils.validation import is_auto

Contender = str | Optimizer | Outside


class _Settings(Component, title="compare"):
    n_runs: PositiveInt
    significance: Annotated[float, Field(gt=0, lt=1)]


def compare(
    optimizers: Iterable[Contender] | Mapping[str, Contender],
    problems: Iterable[Any] | Mapping[str, Any],
    *,
    max_evals: int | Sequence[int] | Mapping[str, int] | None = None,
    n_runs: int = 15,
    significance: float = 0.05,
    n_jobs: int | None = None,
    verbose: bool = False,
    random_state: Seed = None,
) -> Comparison:
    """Run optimizers on problems at equal evaluations, and test which differences are real.

    Parameters
    ----------
    optimizers : list, or dict from names to optimizers
        Each is a registered name, an `~swarmlearn.core.Optimizer`, or a plain callable
        ``optimizer(fun, bounds, max_evals, seed)`` that runs another library. Its ``fun`` takes a
        point or an array with a point in each row, keeps the best value, and ends the run when the
        budget is spent. Its ``bounds`` has shape (n_variables, 2).
    problems : list, or dict from names to problems
        Each is ``(fun, bounds)``, a dict of the arguments of `~swarmlearn.minimize`, or
        ``(estimator, X, y)``, whose result is the training loss. The dict may also hold
        ``"optimum"``, which is taken off every value, and ``"truth"``, a function that scores the
        point that a run returns, for a ``fun`` with noise. Values that meet its ``"loss_goal"``
        count as equal.
    max_evals : int, list of int, dict from names to int, or None, default=None
        The budget of one run, for all problems or for each. A problem's dict may set its own.
    n_runs : int, default=15
        The number of seeds. With fewer than four, no difference can be significant.
    significance : float, default=0.05
        The false discovery rate of the tests.
    n_jobs : int or None, default=None
        The number of joblib's workers that share the runs, with -1 for all cores. It does not
        change the results.
    verbose : bool, default=False
        Whether to report progress.
    random_state : int, Generator, RandomState or None, default=None
        It gives the runs' seeds.

    Returns
    -------
    swarmlearn.comparison.Comparison
        The results, their medians, ranks and p-values. Print it for a table, and pass it to
        `swarmlearn.plot.convergence` for curves.

    Raises
    ------
    BaseException
        Whatever a run raises. Its attribute ``comparison`` holds the seeds that were complete, or
        None.

    Examples
    --------
    >>> from scipy.optimize import rosen
    >>> problems = {"Rosenbrock": (rosen, [(-5, 5)] * 3)}
    >>> result = compare(["auto", "pso"], problems, max_evals=1500, n_runs=5, random_state=0)
    >>> result.ranks
    array([[1., 2.]])
    """
    settings = _Settings(n_runs=n_runs, significance=significance)
    contenders = _named("optimizers", optimizers, _is_one_optimizer, _optimizer_name)
    for each in contenders.values():
        if not is_auto(each) and (isinstance(each, type) or not callable(each)):
            registry.resolve("optimizer", each)
    given = _named("problems", problems, _is_one_problem, _problem_name)
    tasks: dict[str, FunctionProblem | FitProblem] = {}
    for name, budget in zip(given, _budgets(max_evals, list(given)), strict=True):
        with _noting(f"In the problem {name!r}."):
            tasks[name] = _read_problem(given[name], budget)
            for each in contenders.values():
                tasks[name].check(each)
    # Some libraries read a seed of 0 as "none", and some take no more than 32 bits.
    seeds = spawn_rng(random_state).integers(1, 2**31, settings.n_runs).tolist()
    trials: list[Trial] = []

    def completed() -> Comparison:
        n_pairs = len(tasks) * len(contenders)
        n_seeds = len(trials) // n_pairs
        runs = (trials[pair : n_seeds * n_pairs : n_pairs] for pair in range(n_pairs))
        table = [[next(runs) for _ in contenders] for _ in tasks]
        budgets = [task.max_evals for task in tasks.values()]
        names = list(contenders), list(tasks)
        return Comparison(*names, table, budgets, seeds[:n_seeds], settings.significance)

    # Seed by seed, so that a fault shows early, and an interruption leaves a whole table.
    jobs = product(seeds, tasks.items(), contenders.items())
    parallel = Parallel(n_jobs, return_as="generator", verbose=5 * verbose, mmap_mode="c")
    try:
        trials.extend(parallel(delayed(_trial)(*job) for job in jobs))
    except BaseException as error:
        has_a_seed = len(trials) >= len(tasks) * len(contenders)
        vars(error)["comparison"] = completed() if has_a_seed else None
        raise
    return completed()


def _trial(
    seed: int, task: tuple[str, FunctionProblem | FitProblem], contender: tuple[str, Contender]
) -> Trial:
    start = perf_counter()
    with _noting(f"In the run of {contender[0]!r} on {task[0]!r} with the seed {seed}."):
        trial = task[1].run(contender[1], seed)
    return replace(trial, seconds=perf_counter() - start)


@contextmanager
def _noting(place: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        error.add_note(place)
        raise


def _read_problem(problem: Any, max_evals: int | None) -> FunctionProblem | FitProblem:
    if isinstance(problem, Mapping):
        max_evals = problem.get("max_evals", max_evals)
    if max_evals is None:
        raise ValueError("compare needs max_evals, the budget of one run.")
    match problem:
        case Mapping():
            return FunctionProblem.read({**problem, "max_evals": max_evals})
        case (fun, bounds):
            return FunctionProblem.read({"fun": fun, "bounds": bounds, "max_evals": max_evals})
        case (estimator, X, y):
            return FitProblem.read(estimator, X, y, max_evals)
    raise TypeError(
        "A problem must be (fun, bounds), a dict of minimize's arguments, or (estimator, X, y), "
        f"not {problem!r}."
    )


def _budgets(max_evals: Any, names: list[str]) -> list[int | None]:
    if isinstance(max_evals, Mapping):
        by_name = {str(name): budget for name, budget in max_evals.items()}
        if unknown := sorted(by_name.keys() - set(names)):
            raise ValueError(f"max_evals names {unknown[0]!r}, which is not one of {names}.")
        return [by_name.get(name) for name in names]
    budgets = list(max_evals) if isinstance(max_evals, Iterable) else [max_evals] * len(names)
    if len(budgets) != len(names):
        raise ValueError(f"max_evals has {len(budgets)} budgets for {len(names)} problems.")
    return budgets


def _named(
    kind: str, things: Any, is_one: Callable[[Any], bool], name_of: Callable[[Any], str]
) -> dict[str, Any]:
    """Take a dict as it is, and name one thing or each of a list. Equal names get numbers."""
    things = [things] if is_one(things) else things
    values = list(things.values() if isinstance(things, Mapping) else things)
    names = list(map(str, things) if isinstance(things, Mapping) else map(name_of, values))
    if not values:
        raise ValueError(f"There are no {kind} to compare.")
    numbered = (
        name if names.count(name) == 1 else f"{name} #{names[: index + 1].count(name)}"
        for index, name in enumerate(names)
    )
    return dict(zip(numbered, values, strict=True))


def _is_one_optimizer(thing: Any) -> bool:
    return isinstance(thing, str | Optimizer) or callable(thing)


def _optimizer_name(optimizer: Any) -> str:
    if isinstance(optimizer, str | Optimizer):
        return optimizer if isinstance(optimizer, str) else repr(optimizer)
    return _name(optimizer)


def _is_one_problem(thing: Any) -> bool:
    return callable(subject := _subject(thing)) or hasattr(subject, "fit")


def _problem_name(problem: Any) -> str:
    return _name(_subject(problem))


def _subject(problem: Any) -> Any:
    """Give a problem's function or estimator."""
    if isinstance(problem, Mapping):
        return problem.get("fun")
    return problem[0] if isinstance(problem, tuple) and problem else problem


def _name(thing: Any) -> str:
    thing = getattr(thing, "func", thing)  # A functools.partial.
    return str(getattr(thing, "__name__", type(thing).__name__))
