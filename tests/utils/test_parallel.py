import threading

import numpy as np
import pytest

from swarmlearn.numerics.scaling import column_statistics
from swarmlearn.utils.arrays import select_rows
from swarmlearn.utils.parallel import map_blocks, using_threads

PATIENCE = 60  # Seconds. Only a broken test waits so long.


def on_both_threads(function):
    """Map over blocks, of which the first two must be on different threads."""
    barrier = threading.Barrier(2, timeout=PATIENCE)

    def meeting(block):
        if block < 2:
            barrier.wait()
        return function(block)

    with using_threads(2):
        return map_blocks(meeting, range(9))


def test_results_come_in_order_and_blocks_may_map_in_turn():
    assert on_both_threads(lambda n: sum(map_blocks(abs, [-n] * 8))) == list(range(0, 72, 8))


def test_workers_have_the_callers_error_settings():
    with np.errstate(over="ignore"):
        assert on_both_threads(lambda _: np.geterr()["over"]) == ["ignore"] * 9


def test_a_workers_error_reaches_the_caller():
    caller = threading.current_thread()
    with pytest.raises(ZeroDivisionError):
        on_both_threads(lambda _: 1 / (threading.current_thread() is caller))


def test_without_a_setting_the_caller_does_everything():
    assert set(map_blocks(lambda _: threading.get_ident(), range(99))) == {threading.get_ident()}


@pytest.mark.parametrize("layout", [np.ascontiguousarray, np.asfortranarray, lambda X: X[:, ::2]])
def test_work_on_blocks_equals_work_on_the_whole_table(layout):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150_001, 6)) * [1, 1, 1e-200, 1, 1e200, 1] + [1e9, 0, 0, 0, 0, 0]
    X[:70_000, 2] = 0
    X, rows, shares = layout(X), rng.integers(len(X), size=200_000), rng.dirichlet(np.ones(len(X)))
    with using_threads(3):
        np.testing.assert_array_equal(select_rows(X, rows), X[rows])
        statistics = column_statistics(X, shares)
    np.testing.assert_array_equal(statistics, column_statistics(X, shares))
    units = np.abs(X - X[0]).max(axis=0)
    scaled = (X - X[0]) / units
    mean = shares @ scaled
    expected = X[0] + units * mean, units * np.sqrt(shares @ (scaled - mean) ** 2), units
    np.testing.assert_allclose(statistics, expected, rtol=1e-9)
