"""Every kind of ``workers=`` as a ``map``."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager, suppress
from copy import copy
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from operator import call
from traceback import format_exception
from typing import Any, NamedTuple

from joblib import Parallel, delayed, effective_n_jobs

Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]

_UNKNOWN_SIZE = 16  # An executor does not say how many workers it has.


class Pool(NamedTuple):
    """A map that keeps the order of its answers, and how many pieces a batch is cut into for it."""

    map: Map
    size: int


# Not the built-in map, which would take a function's StopIteration for the end of the points.
SERIAL = Pool(lambda function, items: [function(item) for item in items], 1)


@contextmanager
def open_pool(
    workers: int | Executor | Map, fun: Callable[..., Any], args: Any
) -> Iterator[tuple[Pool, Any]]:
    """Give the pool, and the function of a point alone in the form that the pool's map takes."""
    function = bind(fun, args)
    if hasattr(workers, "get_executor"):  # A Dask client. Equal points must not share one answer.
        workers = workers.get_executor(pure=False)
    if isinstance(workers, Executor) and hasattr(getattr(workers, "_client", None), "scatter"):
        yield Pool(partial(_dask_map, workers), _UNKNOWN_SIZE), _on_cluster(workers, fun, args)
    elif isinstance(workers, Executor):
        yield Pool(partial(_guarded_map, workers.map), _UNKNOWN_SIZE), function
    elif callable(workers):
        yield Pool(partial(_guarded_map, workers), _UNKNOWN_SIZE), function
    elif not isinstance(workers, Integral) or workers == 0:
        raise ValueError(
            "workers must be a number of processes, -1 for all cores, a concurrent.futures "
            f"executor, a Dask client or a function like map, not {workers!r}."
        )
    elif workers == 1:
        yield SERIAL, function
    else:
        # joblib shares large arrays through a file. Copy-on-write keeps them writable.
        with Parallel(int(workers), mmap_mode="c") as parallel:
            joblib_map = partial(_guarded_map, partial(_joblib_map, parallel))
            yield Pool(joblib_map, effective_n_jobs(workers)), function


def bind(fun: Callable[..., Any], args: Any) -> Callable[[Any], Any]:
    """Make ``fun(x, *args)`` a function of x. As in SciPy, one argument needs no tuple."""
    args = args if isinstance(args, tuple) else (args,)
    return partial(_with_args, fun, args) if args else fun


def _with_args(fun: Callable[..., Any], args: tuple[Any, ...], x: Any) -> Any:
    return fun(x, *args)


def _on_cluster(executor: Any, fun: Callable[..., Any], args: Any) -> Any:
    """Send the function and its arguments once, and have Dask fill in any that are futures.

    Unlike scattered data, a task is made again if the workers that hold it die.
    """
    from dask import config

    # The warning is about sending large arguments again and again.
    with config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
        return executor._client.submit(partial(bind, fun), args, pure=False)


def _dask_map(executor: Executor, function: Any, items: Any) -> Iterator[Any]:
    return executor.map(call, [function] * len(items), items)


def _joblib_map(parallel: Parallel, function: Callable[[Any], Any], items: Iterable[Any]) -> Any:
    return parallel(delayed(function)(item) for item in items)


def _guarded_map(mapper: Map, function: Callable[[Any], Any], items: Any) -> Iterator[Any]:
    """Give the answers up to the first exception, where some maps would drop them all."""
    for answer in mapper(partial(_attempt, function), items):
        if isinstance(answer, _Failure):
            raise answer.error
        yield answer


def _attempt(function: Callable[[Any], Any], item: Any) -> Any:
    try:
        return function(item)
    except Exception as error:
        return _Failure(error)


@dataclass
class _Failure:
    """An exception on its way out of a worker.

    A plain pickle drops its traceback, and fails if its constructor has arguments of its own.
    """

    error: Exception

    def __reduce__(self) -> tuple[Any, ...]:
        error = self.error
        error.add_note(f"In a worker:\n{''.join(format_exception(error))}")
        with suppress(Exception):
            pickle.dumps(error.__reduce__()[1:])
            if str(copy(error)) == str(error):
                return _Failure, (error,)
        attributes = {name: _picklable(value) for name, value in vars(error).items()}
        return _rebuild, (type(error), tuple(map(_picklable, error.args)), attributes)


def _picklable(value: Any) -> Any:
    with suppress(Exception):
        return pickle.loads(pickle.dumps(value))
    return repr(value)


def _rebuild(kind: type[Exception], args: tuple[Any, ...], attributes: dict[str, Any]) -> _Failure:
    error = kind.__new__(kind)
    error.args = args
    vars(error).update(attributes)
    return _Failure(error)
