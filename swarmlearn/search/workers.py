"""Every kind of ``workers=`` as a ``map``."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from numbers import Integral
from typing import Any, NamedTuple

from joblib import Parallel, delayed, effective_n_jobs

Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]

_UNKNOWN_SIZE = 16  # An executor does not say how many workers it has.


class Pool(NamedTuple):
    """A map that keeps the order of its answers, and how many pieces a batch is cut into for it."""

    map: Map
    size: int


@contextmanager
def open_pool(workers: int | Executor | Map) -> Iterator[Pool]:
    if isinstance(workers, Executor):
        yield Pool(workers.map, _UNKNOWN_SIZE)
    elif callable(workers):
        yield Pool(workers, _UNKNOWN_SIZE)
    elif not isinstance(workers, Integral) or workers == 0:
        raise ValueError(
            "workers must be a number of processes, -1 for all cores, a concurrent.futures "
            f"executor or a function like map, not {workers!r}. "
            "For a Dask client, pass client.get_executor(pure=False)."
        )
    elif workers == 1:
        yield Pool(map, 1)
    else:
        with Parallel(int(workers)) as parallel:
            yield Pool(
                lambda function, items: parallel(map(delayed(function), items)),
                effective_n_jobs(workers),
            )
