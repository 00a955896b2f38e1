import pickle
import tracemalloc

import numpy as np
import pytest
from scipy.optimize import Bounds, LinearConstraint, NonlinearConstraint, linprog
from scipy.sparse import csr_array
from search.functions import BOX, SWARMS, Spy, sphere

from swarmlearn import Search, minimize
from swarmlearn.core import LinearLimits
from swarmlearn.optimizers import PSO, LocalFinish
from swarmlearn.optimizers.parts import projection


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
        {"type": "EQ", "fun": np.sum, "jac": np.ones_like},
        {
            "type": "INEQ",
            "fun": lambda x, k: -k * x.sum(),
            "jac": lambda x, k: [-k] * 3,
            "args": [2],
        },
        NonlinearConstraint(np.sum, 0, 0, jac=lambda x: csr_array(np.ones((1, 3)))),
        NonlinearConstraint(np.sum, 0, 0, jac="3-point"),
        [{"type": "eq", "fun": np.sum}, LinearConstraint([1, 0, 0], -3, 3)],
    ],
)
def test_each_of_scipys_forms_is_met(constraint):
    result = minimize(sphere, BOX, constraints=constraint, max_evals=1200, random_state=0)
    assert result.fun == pytest.approx(3, abs=3e-8)  # Missing an equality by 1e-8 gains 2e-8.
    assert result.success
    assert result.maxcv <= 1e-8


@pytest.mark.parametrize("optimizer", [*SWARMS[:2], "auto"])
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
        (NonlinearConstraint(np.sum, 0, 0, jac=np.diag), r"jac must give shape \(1, 3\)"),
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


@pytest.mark.parametrize("size", [1, 1e7])
@pytest.mark.parametrize("shape", [(2, 3), (7, 8)])
def test_a_balanced_transport_problem_is_feasible_without_an_interior(shape, size):
    rng, (n_from, n_to) = np.random.default_rng(0), shape
    flows, costs = size * rng.integers(1, 9, shape), rng.random(n_from * n_to)
    out, into = np.kron(np.eye(n_from), np.ones(n_to)), np.kron(np.ones(n_from), np.eye(n_to))
    limits = [
        LinearConstraint(out, ub=flows.sum(axis=1)),
        LinearConstraint(into, flows.sum(axis=0)),
    ]
    spy, bounds = Spy(lambda x: costs @ x), [(0, 40 * size)] * len(costs)
    result = minimize(
        spy, bounds, constraints=limits, max_evals=100 + 600 * (n_to < 5), random_state=0
    )
    assert result.nfev > 0.9 * result.checkpoint.state.n_evals
    assert np.abs(np.array(spy.points) @ out.T - flows.sum(axis=1)).max() < 1e-9 * size
    if n_to < 5:
        best = linprog(
            costs, None, None, np.r_[out, into], np.r_[flows.sum(1), flows.sum(0)] / size
        )
        assert result.fun == pytest.approx(size * best.fun, rel=1e-6)
        assert minimize(spy, bounds, constraints=limits, max_iter=1, resume=result).success


def test_curved_inequalities_without_an_interior_are_met_but_a_near_miss_is_not():
    def on_a_sphere(gap):
        sides = [NonlinearConstraint(sphere, 2 + gap, np.inf), NonlinearConstraint(sphere, 0, 2)]
        return minimize(np.sum, BOX, constraints=sides, max_evals=400, random_state=0)

    assert on_a_sphere(0).fun == pytest.approx(3 - 6**0.5)
    assert not on_a_sphere(1e-9).success


def test_linear_constraints_take_linear_memory():
    n_dims = 3000  # One square matrix of this side takes 72 MB.
    limits = [LinearConstraint(np.ones(n_dims), 1, 1), Bounds(0, np.inf)]
    options = {"optimizer": PSO(n_particles=2), "max_evals": 4, "random_state": 0}
    minimize(sphere, BOX, **options)  # Loads the kernels.
    tracemalloc.start()
    result = minimize(sphere, [(0, 1)] * n_dims, constraints=limits, **options)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (result.nfev, result.x.sum()) == (4, pytest.approx(1))
    assert peak < 2e7


@pytest.mark.parametrize("seed", range(5))
def test_both_ways_to_project_agree(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    normals, room = rng.normal(size=(4, 9)), (-rng.random(9), rng.random(9))
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    reached = normals @ rng.uniform(*room)
    limits = LinearLimits(
        normals, reached - [0, 0, 0.1, np.inf], reached + np.array([0, 1, 0.1, 0])
    )
    impossible = limits._replace(least=limits.least + 9, most=limits.most + 9)
    dense = projection.shortest_step(limits, *room)
    assert projection.shortest_step(impossible, *room) is None
    monkeypatch.setattr(projection, "MAX_DENSE_DIMS", 0)
    np.testing.assert_allclose(projection.shortest_step(limits, *room), dense, atol=1e-6)
    assert projection.shortest_step(impossible, *room) is None


def test_a_jac_replaces_the_differences_and_every_call_is_counted():
    def search(jac):
        spy, bounds = Spy(sphere), [(-5, 9), (2, 2), (-4, 4), *BOX]
        limits = [NonlinearConstraint(spy, 9, 9, jac=jac), LinearConstraint(np.ones(6), ub=99)]
        options = {"constraints": limits, "integrality": np.arange(6) == 2, "random_state": 0}
        first = minimize(np.sum, bounds, max_evals=200, **options)
        result = minimize(np.sum, bounds, max_evals=400, resume=first, **options)
        # Each result measures its x once more, and so does resuming.
        assert result.constr_nfev == [len(spy.points) - 3, 0]
        return result

    slopes = Spy(lambda x: 2 * (x - 1))
    given, differenced = search(slopes), search("2-point")
    assert given.constr_njev == [len(slopes.points), 0]
    assert given.constr_nfev[0] < differenced.constr_nfev[0] / 3
    assert given.fun == pytest.approx(6 - 2 * 7**0.5, abs=1e-3)


def test_a_stored_search_keeps_a_jac_that_can_be_stored():
    search = Search(BOX, constraints=NonlinearConstraint(np.sum, 0, 0, jac=np.ones_like))
    loaded = pickle.loads(pickle.dumps(search))
    loaded.tell(sphere(loaded.ask()))
    assert loaded.result.constr_njev > search.result.constr_njev


def test_ranking_calls_a_constraint_once_for_each_point():
    spy = Spy(lambda x: x @ x)
    options = {"constraints": NonlinearConstraint(spy, 0, 1), "constraint_handling": "rank"}
    result = minimize(sphere, BOX, max_evals=3000, random_state=0, **options)
    assert result.constr_nfev == [3000] == [len(spy.points) - 1]
    assert result.fun == pytest.approx((3**0.5 - 1) ** 2, abs=1e-4)
    assert result.x @ result.x <= 1


@pytest.mark.parametrize("handling", ["repair", "rank"])
@pytest.mark.parametrize("optimizer", ["auto", "pso"])
def test_an_impossible_constraint_is_given_up(optimizer, handling):
    options = {"optimizer": optimizer, "constraint_handling": handling, "random_state": 0}
    limit = NonlinearConstraint(np.sum, 5, 6)
    result = minimize(sphere, [(-1, 1)] * 2, constraints=limit, max_evals=10**9, **options)
    assert (result.stop_reason, result.success) == ("infeasible", False)
    assert result.maxcv == pytest.approx(3, rel=0.02)
    assert result.constr_nfev[0] < 30_000


@pytest.mark.parametrize("handling", ["repair", "rank"])
def test_max_time_covers_the_constraints(handling, monkeypatch):
    spy = Spy(np.sum)
    for module in "core.run", "search.constraints", "search.constraint_ranges":
        monkeypatch.setattr(f"swarmlearn.{module}.perf_counter", lambda: len(spy.points))
    options = {"constraints": NonlinearConstraint(spy, 20, 21), "constraint_handling": handling}
    assert minimize(sphere, BOX, max_time=20.5, **options).stop_reason == "max_time"
    assert len(spy.points) <= 24


def test_resuming_refuses_a_constraint_that_the_result_breaks():
    first = minimize(sphere, BOX, max_iter=30, random_state=0)
    with pytest.raises(ValueError, match="breaks these constraints"):
        minimize(sphere, BOX, resume=first, constraints=LinearConstraint([1, 0, 0], 2, 5))


@pytest.mark.parametrize(
    ("optimizer", "is_solved"),
    [("auto", True), (LocalFinish(optimizer=PSO(), share=0.5), True), ("pso", False)],
    ids=str,
)
def test_sqp_finishes_hock_and_schittkowskis_problem_100(optimizer, is_solved):
    def loss(x):
        a, b, c, d, e, f, g = x
        first = (a - 10) ** 2 + 5 * (b - 12) ** 2 + c**4 + 3 * (d - 11) ** 2 + 10 * e**6
        return first + 7 * f**2 + g**4 - 4 * f * g - 10 * f - 8 * g

    def excess(x):
        a, b, c, d, e, f, g = x
        return [
            2 * a**2 + 3 * b**4 + c + 4 * d**2 + 5 * e - 127,
            7 * a + 3 * b + 10 * c**2 + d - e - 282,
            23 * a + b**2 + 6 * f**2 - 8 * g - 196,
            4 * a**2 + b**2 - 3 * a * b + 2 * c**2 + 5 * f - 11 * g,
        ]

    options = {"optimizer": optimizer, "constraints": NonlinearConstraint(excess, -np.inf, 0)}
    result = minimize(loss, [(-10, 10)] * 7, max_evals=1200, random_state=0, **options)
    assert (result.fun < 680.6300574 + 1e-5) == is_solved
