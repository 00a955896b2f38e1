"""The process's worker threads, and NumPy work on blocks of rows that is shared among them."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent import futures
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from functools import cache
from inspect import isbuiltin
from typing import Any, TypeVar

from swarmlearn.utils.blas import one_blas_thread

_Block = TypeVar("_Block")
_Result = TypeVar("_Result")

_N_THREADS = ContextVar("n_threads", default=1)
_BLOCKS_FOR_A_THREAD = 2  # Waking one takes about as long as a block's work.


@contextmanager
def using_threads(n_threads: int) -> Iterator[None]:
    """Let `map_blocks` use this many threads."""
    token = _N_THREADS.set(n_threads)
    try:
        yield
    finally:
        _N_THREADS.reset(token)


def map_blocks(function: Callable[[_Block], _Result], blocks: Iterable[_Block]) -> list[_Result]:
    """Apply a function that spends its time in NumPy to each block, and list the results in order.

    No thread waits for another to start, so a busy pool slows the work but cannot deadlock it.
    """
    blocks = list(blocks)
    n_threads = min(_N_THREADS.get(), len(blocks) // _BLOCKS_FOR_A_THREAD)
    if n_threads <= 1:
        return list(map(function, blocks))
    results: list[Any] = [None] * len(blocks)
    left = list(enumerate(blocks))[::-1]

    def work() -> None:
        with using_threads(1):
            while True:
                try:
                    index, block = left.pop()
                except IndexError:
                    return
                results[index] = function(block)

    # The context holds NumPy's error settings. Some builds of BLAS have a limit for each thread.
    workers = start_workers(
        (copy_context().run, one_blas_thread(work)) for _ in range(1, n_threads)
    )
    try:
        work()
    finally:
        left.clear()
    for worker in workers:
        if not worker.cancel():
            worker.result()
    return results


def start_workers(calls: Iterable[tuple[Any, ...]]) -> list[futures.Future[Any]]:
    """Begin each ``(function, *args)`` on another thread. The caller must be able to do without."""
    started = []
    # Under gevent, threads are greenlets, of which one that waits would stop all.
    if isbuiltin(threading.get_ident):
        with suppress(RuntimeError):  # Python starts no work once the main thread has ended.
            for call in calls:
                started.append(_pool(os.getpid()).submit(*call))
    return started


@cache
def _pool(_process: int) -> futures.Executor:
    """One pool for each process, because threads do not survive a fork."""
    return futures.ThreadPoolExecutor(os.cpu_count(), "swarmlearn")
