"""Initializers, and the forms in which SciPy takes bounds and callbacks."""

import numpy as np
import pytest
from scipy.optimize import Bounds, rosen
from search.functions import BOX

from swarmlearn import Search, minimize
from swarmlearn.initializers import RandomRange
from swarmlearn.optimizers import PSO


class FromTheCentre(PSO):
    default_initializer = "zeros"


def test_the_optimizers_default_initializer_is_used_unless_another_is_given():
    assert set(Search([(2, 4)], optimizer=FromTheCentre()).ask().flat) == {3}
    assert minimize(abs, [(2, 4)], optimizer=FromTheCentre(), max_evals=40).fun == 3
    upper_half = RandomRange(interval=(0, 1))
    starts = Search([(2, 4)], optimizer=FromTheCentre(), initializer=upper_half, x0=[2]).ask()
    assert starts[0] == 2
    assert starts[1:].min() > 3


def test_an_initializer_that_scores_points_keeps_to_the_budget():
    values = []
    result = minimize(
        lambda x: values.append(rosen(x)) or values[-1], BOX, initializer="pso", max_evals=500
    )
    assert (result.nfev, len(values), result.fun) == (500, 500, min(values))
    with pytest.raises(ValueError, match="scores points itself"):
        Search(BOX, initializer="pso")


def test_an_exception_ends_an_initializers_search_and_keeps_its_best():
    values = []

    def fragile(x):
        values.append(rosen(x))
        if len(values) >= 100:
            raise OSError("the simulator crashed")
        return values[-1]

    with pytest.raises(OSError, match="crashed") as caught:
        minimize(fragile, BOX, initializer="pso")
    assert len(values) == 100
    assert caught.value.result.fun == min(values[:-1])


def test_bounds_of_two_numbers_hold_for_every_variable_of_x0():
    options = {"max_iter": 2, "random_state": 0}
    first = minimize(rosen, Bounds(-5, 5), x0=np.zeros(4), **options)
    assert first.fun == minimize(rosen, [(-5, 5)] * 4, x0=np.zeros(4), **options).fun
    assert minimize(rosen, Bounds(-5, 5), resume=first, max_iter=1).x.shape == (4,)
    assert Search(Bounds(0, 1), x0=np.zeros((2, 3))).ask().shape[1] == 3


def test_scipys_forms_of_callback():
    seen = []
    callbacks = [
        lambda xk: seen.append(xk),
        lambda x, *args: seen.append(x),
        lambda intermediate_result: seen.append(intermediate_result.x),
        lambda *, intermediate_result: seen.append(intermediate_result.x),
        lambda xk, convergence: seen.append(xk),
    ]
    for callback in callbacks:
        result = minimize(rosen, BOX, callback=callback, max_iter=1, random_state=0)
    np.testing.assert_array_equal(seen, [result.x] * len(callbacks))
    assert minimize(rosen, BOX, callback=lambda xk: True).stop_reason == "callback"
    with pytest.raises(TypeError, match="callback must take one argument"):
        minimize(rosen, BOX, callback=lambda: None)
