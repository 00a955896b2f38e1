import numpy as np
import pytest
from scipy.optimize import Bounds, LinearConstraint, NonlinearConstraint, linprog
from scipy.sparse import csr_array
from search.functions import BOX, SWARMS, Spy, sphere

from swarmlearn import minimize


@pytest.mark.parametrize(
    "constraint",
    [
        LinearConstraint([1, 1, 1], ub=0),
        LinearConstraint(csr_array([[1e9, 1e9, 1e9]]), ub=0),
        LinearConstraint([[1, 1, 1], [1, -1, 0]], 0, 0),
        NonlinearConstraint(np.sum, 0, 0),
        NonlinearConstraint(lambda x: 1e-9 * x.sum(), -np.inf, 0),
        Bounds(-np.inf, 0),
        {"type": "ineq", "fun": lambda x, most: most - x.sum(), "args": (0,)},
        [{"type": "eq", "fun": np.sum}, LinearConstraint([1, 0, 0], -3, 3)],
    ],
)
def test_each_of_scipys_forms_is_met(constraint):
    result = minimize(sphere, BOX, constraints=constraint, max_evals=1200, random_state=0)
    assert result.fun == pytest.approx(3, abs=3e-8)  # Missing an equality by 1e-8 gains 2e-8.
    assert result.success
    assert result.maxcv <= 1e-8


@pytest.mark.parametrize("optimizer", SWARMS[:2])
def test_hock_and_schittkowskis_problem_71_sees_only_feasible_points(optimizer):
    spy = Spy(lambda x: x[0] * x[3] * x[:3].sum() + x[2])
    limits = [
        NonlinearConstraint(np.prod, 25, np.inf),
        NonlinearConstraint(lambda x: x @ x, 40, 40),
    ]
    options = {"optimizer": optimizer, "max_evals": 2500, "random_state": 0}
    result = minimize(spy, [(1, 5)] * 4, constraints=limits, **options)
    assert result.fun == pytest.approx(17.0140173, abs=1e-4)
    assert result.nfev == len(spy.points)
    assert np.prod(spy.points, axis=1).min() >= 25
    assert np.abs(np.square(spy.points).sum(axis=1) - 40).max() <= 1.001e-8


def test_a_knapsack():
    worth, weight = np.array([10, 13, 18, 31, 7, 15]), np.array([11, 15, 20, 35, 10, 33])
    options = {"integrality": True, "constraints": LinearConstraint(weight, ub=47)}
    result = minimize(lambda x: -worth @ x, [(0, 1)] * 6, max_iter=50, random_state=0, **options)
    assert result.fun == -41


def test_real_variables_make_up_for_integers_in_an_equality():
    options = {"integrality": [1, 1, 0], "constraints": LinearConstraint([1, 1, 1], 5.7, 5.7)}
    result = minimize(sphere, BOX, max_iter=30, random_state=0, **options)
    np.testing.assert_allclose(result.x, [2, 2, 1.7])


def test_equality_tol_is_how_far_an_equality_may_miss():
    options = {"constraints": LinearConstraint([1, 1, 1], 0, 0), "equality_tol": 0.3}
    result = minimize(sphere, BOX, max_iter=100, random_state=0, **options)
    assert 0.25 < result.maxcv <= 0.3


def test_with_no_feasible_point_the_nearest_is_returned_as_a_failure():
    spy = Spy()
    result = minimize(spy, BOX, constraints=LinearConstraint([1, 1, 1], lb=16), max_evals=200)
    assert (result.success, result.fun, result.x.tolist()) == (False, np.inf, [5, 5, 5])
    assert result.maxcv == 1
    assert "No point was feasible" in result.message
    assert not spy.points


def test_a_constraint_that_is_nan_is_broken():
    limit = NonlinearConstraint(lambda x: np.nan if x[0] > 0 else 0, -1, 1)
    assert -0.1 < minimize(sphere, BOX, constraints=limit, max_iter=60, random_state=0).x[0] <= 0


@pytest.mark.parametrize(
    ("constraint", "message"),
    [
        (np.sum, "must be SciPy's"),
        ({"type": "less", "fun": np.sum}, "'eq' or 'ineq'"),
        (LinearConstraint([1, 1], 0, 1), "2 columns, not 3"),
        (NonlinearConstraint(np.sum, 1, 0), "no greater"),
        (NonlinearConstraint(np.abs, [0, 0], [1, 1]), "3 values, but has 2 limits"),
    ],
)
def test_bad_constraints_are_refused(constraint, message):
    with pytest.raises((TypeError, ValueError), match=message):
        minimize(sphere, BOX, constraints=constraint)


def test_inequalities_that_leave_no_room_between_them_are_met():
    sides = [LinearConstraint([1.1, 1, 1], lb=1), LinearConstraint([1.1, 1, 1], ub=1)]
    result = minimize(sphere, BOX, constraints=sides, max_evals=600, random_state=0)
    assert result.fun == pytest.approx(2.1**2 / 3.21, rel=0.1)


@pytest.mark.parametrize("size", [1, 1e12])
def test_equalities_too_large_for_the_tolerance_are_met_to_rounding(size):
    matrix = np.random.default_rng(0).random((4, 8))
    totals = matrix @ np.full(8, size / 2)
    options = {"constraints": LinearConstraint(matrix, totals, totals), "random_state": 0}
    result = minimize(lambda x: sphere(2 * x / size), [(0, size)] * 8, max_evals=600, **options)
    assert result.nfev > 550
    assert result.maxcv <= max(1e-8, 1e-15 * totals.max())


@pytest.mark.parametrize("seed", range(2))
def test_more_inequalities_than_variables_lead_to_the_best_vertex(seed):
    rng = np.random.default_rng(seed)
    matrix, costs = rng.random((15, 8)), -rng.random(8)
    most = 0.3 * matrix.sum(axis=1)
    options = {"constraints": LinearConstraint(matrix, ub=most), "random_state": seed}
    result = minimize(lambda x: x @ costs, [(0, 1)] * 8, max_evals=4000, **options)
    assert result.fun == pytest.approx(linprog(costs, matrix, most, bounds=(0, 1)).fun, abs=0.01)
    assert result.nfev == 4000
