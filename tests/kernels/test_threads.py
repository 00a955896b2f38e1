import threading
from threading import Event

import numpy as np
import pytest
from numba import njit

from swarmlearn.kernels.runtime import threads
from swarmlearn.utils import parallel

claim = njit(lambda tasks, thread, wait: threads.claim(tasks, thread, wait), nogil=True)
finish = njit(lambda tasks: threads.finish(tasks, 1))
open_round = njit(lambda tasks: threads.open_round(tasks))
await_round = njit(lambda tasks: threads.await_round(tasks), nogil=True)
task_range = njit(lambda tasks, task, n_items: threads.task_range(tasks, task, n_items))
PATIENCE = 60  # Seconds. Only a broken test waits so long.


@njit(nogil=True)
def count_visits(tasks, thread, visits, finished, totals):
    """Visit each item in each round, and note how many visits the round's last thread sees."""
    while True:
        task = threads.claim(tasks, thread, True)
        if task < 0:
            return
        start, stop = threads.task_range(tasks, task, len(visits))
        for item in range(start, stop):
            visits[item] += 1
        if threads.finish(tasks, 1):
            for count in visits:
                totals[finished[0]] += count
            finished[0] += 1
            if finished[0] == len(totals):
                threads.close(tasks)
            else:
                threads.open_round(tasks)


def counted(work, n_threads, n_tasks, n_rounds):
    visits, totals = np.zeros(101, np.int64), np.zeros(n_rounds, np.int64)
    threads.run(work, n_threads, n_tasks, visits, np.zeros(1, np.int64), totals)
    assert visits.tolist() == [n_rounds] * 101
    return totals


@pytest.mark.parametrize(("n_threads", "n_tasks"), [(1, 1), (1, 7), (2, 2), (3, 7), (5, 2)])
def test_each_round_does_every_task_once_before_the_next_begins(n_threads, n_tasks):
    totals = counted(count_visits, n_threads, n_tasks, n_rounds=3000)
    np.testing.assert_array_equal(totals, 101 * np.arange(1, 3001))


def test_a_call_does_not_wait_for_a_worker_that_has_not_started():
    may_start, done, claimed = Event(), Event(), []

    def work(tasks, thread, *arguments):
        if thread == 0:
            return count_visits(tasks, thread, *arguments)
        may_start.wait(PATIENCE)
        claimed.append(claim(tasks, thread, True))
        return done.set()

    counted(work, n_threads=2, n_tasks=4, n_rounds=2)
    assert not claimed
    may_start.set()
    assert done.wait(PATIENCE)
    assert claimed == [-1]


def test_tasks_are_numbered_from_zero_in_each_round_and_the_last_to_finish_is_told():
    with threads.worker_pool(count_visits, 1, 3) as tasks:
        assert claim(tasks, 0, False) == -1
        for _ in range(2):
            open_round(tasks)
            assert [claim(tasks, 0, False) for _ in range(4)] == [0, 1, 2, -1]
            assert [finish(tasks) for _ in range(3)] == [False, False, True]


def test_a_thread_takes_its_own_tasks_first_and_then_the_others():
    with threads.worker_pool(lambda *_: None, 3, 7) as tasks:
        for _ in range(2):
            open_round(tasks)
            assert [claim(tasks, 1, False) for _ in range(8)] == [2, 3, 4, 5, 6, 0, 1, -1]


def test_awaiting_a_round_waits_for_a_task_that_another_thread_holds():
    holding, results = Event(), []

    def work(tasks, thread):
        claim(tasks, thread, True)
        holding.set()
        Event().wait(0.05)
        results.append("done")
        finish(tasks)

    with threads.worker_pool(work, 1, 1) as tasks:
        await_round(tasks)  # Compiles it, so that the wait below is real.
    with threads.worker_pool(work, 2, 2) as tasks:
        open_round(tasks)
        assert holding.wait(PATIENCE)
        assert claim(tasks, 0, False) == 0
        finish(tasks)
        await_round(tasks)
        assert results == ["done"]


def test_an_exception_releases_the_waiting_workers():
    released = Event()

    def work(tasks, thread):
        if claim(tasks, thread, True) == -1:
            released.set()

    with pytest.raises(KeyboardInterrupt), threads.worker_pool(work, 2, 2):
        raise KeyboardInterrupt
    assert released.wait(PATIENCE)


@pytest.mark.parametrize("n_items", [0, 3, 7, 100])
def test_the_ranges_cover_the_items_evenly(n_items):
    with threads.worker_pool(count_visits, 1, 7) as tasks:
        ranges = [range(*task_range(tasks, task, n_items)) for task in range(7)]
    assert [item for each in ranges for item in each] == list(range(n_items))
    assert np.ptp([len(each) for each in ranges]) <= 1


def test_greenlets_get_no_work(monkeypatch):
    """gevent replaces ``get_ident``, and a greenlet that waits for a task blocks all others."""
    get_ident = threading.get_ident
    monkeypatch.setattr(threading, "get_ident", lambda: get_ident())
    monkeypatch.setattr(parallel, "_pool", lambda _: pytest.fail("It started a worker."))
    assert counted(count_visits, 2, 4, n_rounds=2).tolist() == [101, 202]
