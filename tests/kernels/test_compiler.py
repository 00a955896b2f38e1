"""The shortcuts in compiling change no result, and a user is told once of the wait."""

import gc
import io
import sys
from typing import NamedTuple

import numpy as np
import pytest
from numba import njit

from swarmlearn.kernels.runtime import compiler, jit


def uncached(function):
    return njit(function, pipeline_class=compiler.KernelCompiler, **jit.OPTIONS)


def digits(start, stop, step):
    number = 0
    for value in range(start, stop, step):
        number = 100 * number + value
    for value in range(start, stop):
        number += value
    for value in range(stop):
        number -= 7 * value
    return number


def test_ranges_count_as_in_python():
    compiled = uncached(digits)
    for bounds in np.ndindex(7, 7, 4):
        arguments = bounds[0] - 3, bounds[1] - 3, (-2, -1, 1, 3)[bounds[2]]
        assert compiled(*arguments) == digits(*arguments)


def poke(table, i, j):
    table[i, j] = table[j, i] + table[i][-1] + len(table) * table.shape[1]
    table[-1][j] += 0.5


@pytest.mark.parametrize("order", "CF")
def test_indexing_wraps_and_casts_as_in_numpy(order):
    compiled = uncached(poke)
    actual, expected = (np.arange(12, dtype=np.float32).reshape(3, 4).copy(order) for _ in "ab")
    for i, j in np.ndindex(6, 6):
        compiled(actual, i - 3, j - 3)
        poke(expected, i - 3, j - 3)
    np.testing.assert_array_equal(actual, expected)


class Inner(NamedTuple):
    first: np.ndarray
    second: np.ndarray


class Outer(NamedTuple):
    step: int
    inner: Inner


@jit.subroutine
def advance(outer):
    outer.inner.first[0] += outer.step
    return outer.inner.second[0]


def test_a_callee_shares_the_arrays_of_a_tuple_even_if_two_are_one():
    values = np.zeros(1)
    twice = uncached(lambda outer: 10 * advance(outer) + advance(outer))
    assert twice(Outer(2, Inner(values, values))) == 24
    assert values == 4


@pytest.mark.parametrize(("is_terminal", "n_notices"), [(True, 1), (False, 0)])
def test_only_a_terminal_is_told_of_compiling_and_only_once(is_terminal, n_notices, monkeypatch):
    stream = io.StringIO()
    stream.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", stream)
    compiler.announced.clear()
    assert [uncached(lambda x: x + 1)(1), uncached(lambda x: x + 2)(1)] == [2, 3]
    assert stream.getvalue().count("swarmlearn is compiling") == n_notices


def test_a_program_without_a_console_compiles_too(monkeypatch):
    monkeypatch.setattr(sys, "stderr", None)
    compiler.announced.clear()
    assert uncached(lambda x: x + 1)(1) == 2


@pytest.mark.parametrize("collects", [True, False])
def test_the_garbage_collector_is_left_as_it_was(collects):
    try:
        gc.enable() if collects else gc.disable()
        uncached(lambda x: x + 1)(1)
        assert gc.isenabled() == collects
    finally:
        gc.enable()
