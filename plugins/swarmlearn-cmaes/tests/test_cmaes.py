import pickle

import numpy as np
import pytest
from scipy.optimize import rosen
from swarmlearn_cmaes import CMAES

from swarmlearn import minimize
from swarmlearn.testing import check_optimizer


@pytest.mark.parametrize("optimizer", ["cmaes", CMAES(max_full_dims=0)], ids=["full", "diagonal"])
def test_keeps_the_contract(optimizer):
    check_optimizer(optimizer)


def test_follows_a_curved_valley():
    result = minimize(rosen, [(-5, 5)] * 3, optimizer="cmaes", max_evals=3000, random_state=0)
    np.testing.assert_allclose(result.x, 1, atol=1e-4)


def test_a_file_names_the_state_as_the_first_release_did():
    result = minimize(rosen, [(-5, 5)] * 2, optimizer="cmaes", max_iter=1)
    assert b"swarmlearn_cmaes\nEvolution\n" in pickle.dumps(result, protocol=2)


def test_restarts_with_a_population_that_doubles_up_to_a_limit():
    sizes = set()

    def flat(points):
        sizes.add(len(points))
        return np.zeros(len(points))

    minimize(flat, [(0, 1)] * 2, optimizer="cmaes", batched=True, max_iter=200, random_state=0)
    assert sizes == {1, 6, 12, 24, 48, 96, 192}


def test_an_optimum_on_several_bounds():
    centre = np.repeat([2.0, 0.3], 5)
    options = {"optimizer": "cmaes", "batched": True, "max_evals": 3000, "random_state": 0}
    result = minimize(lambda X: ((X - centre) ** 2).sum(axis=1), [(-1, 1)] * 10, **options)
    assert result.fun == pytest.approx(5, abs=1e-6)


def test_the_units_of_the_function_change_nothing():
    options = {"optimizer": "cmaes", "max_evals": 1000, "random_state": 0}
    plain, tiny = (
        minimize(lambda x, unit: unit * rosen(x), [(-5, 5)] * 2, args=unit, **options)
        for unit in (1.0, 2.0**-70)
    )
    np.testing.assert_array_equal(plain.x, tiny.x)


def test_a_large_diagonal_population_keeps_its_variances_positive():
    def check(result):
        assert result.checkpoint.state.memory.strategy._C.min() > 0

    optimizer = CMAES(population_size=400, max_full_dims=0)
    minimize(rosen, [(-5, 5)] * 5, optimizer=optimizer, callback=check, max_iter=20, random_state=0)
