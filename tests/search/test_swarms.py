import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import rosen
from scipy.stats import ortho_group
from search.functions import rastrigin, sphere

from swarmlearn import minimize
from swarmlearn.optimizers import ComprehensivePSO, PrincipalAxesPSO
from swarmlearn.optimizers.parts.local_search import (
    BoundTransform,
    FiniteDifferenceBFGS,
)
from swarmlearn.search.box import BoxEncoding

ROTATION = ortho_group.rvs(8, random_state=0)
WITH_LOCAL_SEARCHES = pytest.mark.parametrize("optimizer", ["auto", "principal_axes_pso"])


def ellipsoid(X):
    return ((X - 1) @ ROTATION) ** 2 @ np.logspace(0, 6, 8)


def lowest(function, n_dims, max_evals, **options):
    options = {"batched": True, "max_evals": max_evals, "random_state": 0} | options
    return minimize(function, [(-5, 5)] * n_dims, **options).fun


def test_principal_axes_alone_solve_a_rotated_ellipsoid_that_stops_the_textbook_swarm():
    assert lowest(ellipsoid, 8, 20_000, optimizer=PrincipalAxesPSO(local_share=0)) < 1e-8
    assert lowest(ellipsoid, 8, 20_000, optimizer="pso") > 1


@WITH_LOCAL_SEARCHES
@pytest.mark.parametrize("scale", [1e-100, 1, 1e100])
def test_the_descent_solves_smooth_functions_early_at_any_scale(scale, optimizer):
    assert lowest(lambda X: scale * ellipsoid(X), 8, 2500, optimizer=optimizer) < 1e-8 * scale
    assert lowest(lambda X: scale * rosen(X.T), 3, 2500, optimizer=optimizer) < 1e-8 * scale


@WITH_LOCAL_SEARCHES
def test_the_descent_finds_a_minimum_that_is_partly_on_walls(optimizer):
    target = np.linspace(-9, 9, 20)
    best = sphere(np.clip(target, -5, 5) - target + 1)
    assert lowest(lambda X: sphere(X - target + 1), 20, 3000, optimizer=optimizer) < best + 1e-8


@WITH_LOCAL_SEARCHES
def test_scans_leave_the_local_minima_of_separate_variables(optimizer):
    assert lowest(lambda X: rastrigin(X - 1.3), 10, 20_000, optimizer=optimizer) < 1e-8
    assert lowest(sphere, 30, 3000, integrality=True, optimizer=optimizer) == 0


def test_restarts_grow_the_swarm_up_to_a_limit():
    sizes = []

    def flat(X):
        sizes.append(len(X))
        return np.zeros(len(X))

    lowest(flat, 2, 3000, optimizer=PrincipalAxesPSO(n_particles=4, growth=2, local_share=0))
    assert list(dict.fromkeys(sizes[:-1])) == [4, 8, 16, 32, 64, 80]


def test_comprehensive_learning_beats_the_textbook_swarm_on_rastrigin():
    assert lowest(rastrigin, 10, 30_000, optimizer="comprehensive_pso") < 1e-3
    assert lowest(rastrigin, 10, 30_000, optimizer="pso") > 1


def test_comprehensive_learning_refuses_a_horizon_without_a_schedule():
    with pytest.raises(ValueError, match="no effect"):
        ComprehensivePSO(horizon=10)


@given(st.floats(-100, 100), st.floats(-1.99, 3.99))
def test_the_bound_transform_is_continuous_stays_inside_and_can_be_undone(anywhere, inside):
    transform = BoundTransform(-2, 4)
    here, near = transform.forward(np.array([anywhere, anywhere + 1e-3]))
    assert -2 <= here <= 4
    assert abs(near - here) <= 1.001e-3
    assert transform.forward(transform.inverse(np.array([inside]))) == pytest.approx(inside)


@given(st.integers(0, 2**32))
def test_the_boxs_kernel_matches_its_definition(seed):
    rng = np.random.default_rng(seed)
    low, whole = rng.integers(-9, 9, 11), rng.random(11) < 0.5
    high, points = low + rng.integers(1, 9, 11), rng.uniform(-1.2, 1.2, (5, 11))
    x = low - whole / 2 + (points + 1) / 2 * (high - low + whole)
    expected = np.clip(np.where(whole, np.round(x), x), low, high)
    np.testing.assert_allclose(
        BoxEncoding.from_bounds(np.c_[low, high], whole).decode(points), expected, atol=1e-12
    )


@WITH_LOCAL_SEARCHES
def test_scans_solve_hundreds_of_integers(optimizer):
    options = {"integrality": True, "batched": True, "max_evals": 25_000, "random_state": 0}
    assert minimize(sphere, [(-5, 5)] * 200, optimizer=optimizer, **options).fun == 0


@pytest.mark.parametrize("height", [1e300, np.inf])
def test_a_descent_ends_when_it_steps_down_a_cliff(height):
    descent = FiniteDifferenceBFGS(
        np.zeros(2), np.eye(2), BoundTransform(-1, 1), loss=height, gradient=np.ones(2) * 1e-3
    )
    descent.in_line_search = True
    descent.tell(descent.ask(None), np.full(6, 1e299))
    assert descent.done
