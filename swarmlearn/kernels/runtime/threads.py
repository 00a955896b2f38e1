"""Threads that share rounds of tasks inside one compiled call.

Every thread runs the same kernel, on one array of task counters::

    while True:
        task = claim(tasks, thread, True)
        if task < 0:
            return
        ...
        if finish(tasks, 1):  # This thread did the round's last task, and is now alone.
            ...
            open_round(tasks) or close(tasks)

Each thread has a queue with the same tasks in every round, so their data stays in its cache. When
that is empty, it takes tasks from the other queues.

No thread waits for another to start, so a busy machine slows the work but cannot deadlock it. A
worker may therefore start after the call has returned, and **a kernel must write nothing before it
has claimed a task**. A task's result does not depend on who claims it, so no model depends on the
number of threads.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from swarmlearn.kernels.runtime.jit import inline
from swarmlearn.kernels.runtime.pointers import array_field
from swarmlearn.utils.arrays import Float32Array, Ints, aligned_empty
from swarmlearn.utils.parallel import start_workers

# Two lines of 64-bit values, since CPUs fetch them in pairs. Threads that write to one pair slow
# each other down.
CACHE_LINE = 16
# Of 32-bit values. A CPU prefetches several strides past the end of a buffer, and so takes lines
# from the thread that has the next one. A gap of a page still cost a third of the speed.
_LEAST_GAP = 8192

# The tasks in a round and the number of queues, which never change.
_SIZE, _N_QUEUES = range(2)
# The rounds opened, and the tasks finished in them. Then a line for each queue.
_ROUNDS, _FINISHED, _QUEUES = range(CACHE_LINE, 4 * CACHE_LINE, CACHE_LINE)
# In a queue's line: its tasks that were claimed in all rounds, its first task and its length.
_CLAIMED, _FIRST, _LENGTH = range(3)
_CLOSED = -(2**62)  # Added to the rounds, it leaves them negative.
_SPINS_BEFORE_YIELDING = 2000  # Some microseconds, within which the next round usually opens.
_WORK_TO_WAKE_A_THREAD = 1e7  # Multiply-adds. Waking one takes about as long.
_YIELD = "SwitchToThread" if os.name == "nt" else "sched_yield"


def scratch(n_threads: int, n_values: int) -> Float32Array:
    """Allocate a row of working memory for each thread, far from the next."""
    gap = _LEAST_GAP * (n_values // _LEAST_GAP + 2) - n_values % _LEAST_GAP
    return aligned_empty(n_threads, n_values + gap * (n_threads > 1))


def even_tasks(most: float) -> int:
    """Give the largest power of two up to ``most``, which most numbers of threads share evenly."""
    return 1 << max(int(most).bit_length() - 1, 0)


def count_for(work: float, n_threads: int) -> int:
    """Give the threads that are worth waking for this many multiply-adds."""
    return min(n_threads, int(work / _WORK_TO_WAKE_A_THREAD) + 1)


def run(work: Callable[..., None], n_threads: int, n_tasks: int, *args: Any) -> None:
    """Call ``work(tasks, thread, *args)`` on each thread, with rounds of ``n_tasks`` tasks."""
    if n_threads == 1 or n_tasks == 1:  # A small call should cost as little as it can.
        work(_counters(1, n_tasks, 1).copy(), 0, *args)
        return
    with worker_pool(work, n_threads, n_tasks, *args) as tasks:
        tasks[_ROUNDS] = 1
        work(tasks, 0, *args)


@contextmanager
def worker_pool(
    work: Callable[..., None], n_threads: int, n_tasks: int, *args: Any
) -> Iterator[Ints]:
    """Keep other threads at ``work`` while this one opens rounds on the counters that it gets."""
    n_queues = min(n_threads, n_tasks)
    tasks = _counters(n_queues, n_tasks, 0).copy()
    try:
        start_workers((work, tasks, thread, *args) for thread in range(1, n_queues))
        yield tasks
    finally:
        tasks[_ROUNDS] = _CLOSED


@lru_cache
def _counters(n_queues: int, n_tasks: int, n_rounds: int) -> Ints:
    """Give the counters as they are at first, to be copied."""
    tasks = np.zeros(_QUEUES + n_queues * CACHE_LINE, np.int64)
    tasks[[_SIZE, _N_QUEUES, _ROUNDS]] = n_tasks, n_queues, n_rounds
    edges = np.arange(n_queues + 1) * n_tasks // n_queues
    tasks[_QUEUES + _FIRST :: CACHE_LINE] = edges[:-1]
    tasks[_QUEUES + _LENGTH :: CACHE_LINE] = np.diff(edges)
    return tasks


def _atomic(emit: Callable[..., Any]) -> Any:
    """Make ``operation(tasks, counter, value)`` from code that gets the counter's address."""

    def operation(_: Any, tasks: Any, counter: Any, value: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            data = array_field(context, builder, tasks, args[0], "data")
            return emit(builder, builder.gep(data, [args[1]]), args[2])

        return types.int64(tasks, types.int64, types.int64), lower

    return intrinsic(operation)


def _emit_take(builder: Any, address: Any, ticket: Any) -> Any:
    swap = builder.cmpxchg(
        address, ticket, builder.add(ticket, ticket.type(1)), "acq_rel", "acquire"
    )
    return builder.zext(builder.extract_value(swap, 1), ticket.type)


def _emit_read(builder: Any, address: Any, should_yield: Any) -> Any:
    with builder.if_then(cgutils.is_true(builder, should_yield)):
        kind = ir.FunctionType(ir.IntType(32), [])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, _YIELD), [])
    return builder.load_atomic(address, "acquire", 8)


_add = _atomic(lambda builder, address, value: builder.atomic_rmw("add", address, value, "acq_rel"))
_take = _atomic(_emit_take)
_read = _atomic(_emit_read)


@inline
def claim(tasks: Ints, thread: int, wait: bool) -> int:
    """Take a task and return its number in the round, or -1 if there is none to ``wait`` for."""
    spins = exhausted = 0
    while True:
        rounds = _read(tasks, _ROUNDS, spins > _SPINS_BEFORE_YIELDING)
        if rounds < 0 or (rounds == exhausted and not wait):
            return -1
        queue, n_left = thread, tasks[_N_QUEUES] if rounds > exhausted else 0
        while n_left:
            line = _QUEUES + queue * CACHE_LINE
            ticket, length = _read(tasks, line + _CLAIMED, 0), tasks[line + _LENGTH]
            if ticket >= rounds * length:
                queue, n_left = queue + 1 if queue + 1 < tasks[_N_QUEUES] else 0, n_left - 1
            elif _take(tasks, line + _CLAIMED, ticket):
                return tasks[line + _FIRST] + ticket - (rounds - 1) * length  # type: ignore[no-any-return]
        spins, exhausted = spins + 1, rounds


@inline
def task_range(tasks: Ints, task: int, n_items: int) -> tuple[int, int]:
    """Return the start and stop of a task's even share of the items."""
    return task * n_items // tasks[_SIZE], (task + 1) * n_items // tasks[_SIZE]


@inline
def finish(tasks: Ints, n_done: int) -> bool:
    """Report some tasks done, and return whether that ended the round."""
    posted = _read(tasks, _ROUNDS, 0) * tasks[_SIZE]
    return _add(tasks, _FINISHED, n_done) + n_done == posted  # type: ignore[no-any-return]


@inline
def open_round(tasks: Ints) -> None:
    """Post another round of tasks, once the last is finished."""
    _add(tasks, _ROUNDS, 1)


@inline
def await_round(tasks: Ints) -> None:
    """Wait for the tasks that other threads have claimed."""
    spins, posted = 0, _read(tasks, _ROUNDS, 0) * tasks[_SIZE]
    while _read(tasks, _FINISHED, spins > _SPINS_BEFORE_YIELDING) < posted:
        spins += 1


@inline
def close(tasks: Ints) -> None:
    """End the last round, so that every `claim` gives -1."""
    _add(tasks, _ROUNDS, _CLOSED)
