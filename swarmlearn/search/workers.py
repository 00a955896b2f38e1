"""Every kind of ``workers=`` as a ``map``."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from functools import partial
from numbers import Integral
from traceback import format_exc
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
def open_pool(workers: int | Executor | Map) -> Iterator[Pool]:
    if hasattr(workers, "get_executor"):  # A Dask client. Equal points must not share one answer.
        workers = workers.get_executor(pure=False)
    if isinstance(workers, Executor):
        yield Pool(workers.map, _UNKNOWN_SIZE)
    elif callable(workers):
        yield Pool(workers, _UNKNOWN_SIZE)
    elif not isinstance(workers, Integral) or workers == 0:
        raise ValueError(
            "workers must be a number of processes, -1 for all cores, a concurrent.futures "
            f"executor, a Dask client or a function like map, not {workers!r}."
        )
    elif workers == 1:
        yield SERIAL
    else:
        with Parallel(int(workers)) as parallel:
            yield Pool(partial(_joblib_map, parallel), effective_n_jobs(workers))


def _joblib_map(
    parallel: Parallel, function: Callable[[Any], Any], items: Iterable[Any]
) -> Iterator[Any]:
    """Give the answers up to the first exception, where joblib alone would drop them all."""
    for answer, error in parallel(delayed(_attempt)(function, item) for item in items):
        if error:
            raise error
        yield answer


def _attempt(function: Callable[[Any], Any], item: Any) -> tuple[Any, Exception | None]:
    try:
        return function(item), None
    except Exception as error:
        error.add_note(f"In a worker:\n{format_exc()}")  # A pickle drops the traceback.
        return None, error
