import pickle

import numpy as np
import pytest
import skops.io
from scipy import stats
from scipy.optimize import LinearConstraint, rosen
from search.functions import Spy, outcome, rastrigin, sphere

from swarmlearn import Search, minimize
from swarmlearn.core import State
from swarmlearn.optimizers import AdaptivePSO
from swarmlearn.optimizers.adaptive_pso import gaussian_swarm
from swarmlearn.optimizers.adaptive_pso.covariance import rates
from swarmlearn.optimizers.adaptive_pso.differential_swarm import DifferentialSwarm
from swarmlearn.optimizers.adaptive_pso.grouping import Grouping
from swarmlearn.optimizers.adaptive_pso.quadratic_model import fit_quadratic
from swarmlearn.optimizers.adaptive_pso.turn import Turn
from swarmlearn.optimizers.parts.domain import Domain
from swarmlearn.testing import check_optimizer

ROTATION = stats.ortho_group.rvs(8, random_state=0)
SWARMS_ALONE = AdaptivePSO(local_share=0, models=False, grouping=False)


def ellipsoid(X):
    return ((X - 1) @ ROTATION) ** 2 @ np.logspace(0, 6, 8)


def sums(X):
    return (np.cumsum(X - 1, axis=-1) ** 2).sum(axis=-1)


def search(function, n_dims, max_evals, seed=0, **options):
    options |= {"batched": True, "max_evals": max_evals, "random_state": seed}
    return minimize(function, [(-5, 5)] * n_dims, **options)


def median(function, *sizes, truth=None, **options):
    results = [search(function, *sizes, seed, **options) for seed in range(5)]
    return np.median([truth(each.x) if truth else each.fun for each in results])


def cube(n_dims):
    return Domain(np.ones(n_dims), np.zeros(n_dims, int), np.zeros(n_dims, bool), (-1.0, 1.0))


def test_keeps_the_contract():
    check_optimizer("adaptive_pso")


def test_the_size_of_the_swarm_follows_the_budget():
    def first_size(max_evals, **options):
        return len(Search([(0, 1)] * 10, max_evals=max_evals, **options).ask())

    assert [first_size(n) for n in (None, 18, 1000, 20_000)] == [10, 6, 10, 106]
    assert first_size(1000, optimizer=AdaptivePSO(min_particles=64)) == 64
    assert first_size(1000, x0=np.random.default_rng(0).random((50, 10))) == 50


def test_a_gaussian_swarm_learns_the_axes_and_a_quadratic_gives_them_sooner():
    assert median(ellipsoid, 8, 6000, optimizer=SWARMS_ALONE) < 1e-8
    assert median(ellipsoid, 8, 300, optimizer=SWARMS_ALONE) > 100
    assert median(ellipsoid, 8, 300, optimizer=SWARMS_ALONE.replace(models=True)) < 1e-8


def test_a_diagonal_covariance_learns_the_scales_of_many_variables():
    scales = np.logspace(0, 4, 120)
    assert search(lambda X: (X - 1) ** 2 @ scales, 120, 24_000, optimizer=SWARMS_ALONE).fun < 5


def test_a_quadratic_is_fitted_exactly_and_only_to_a_quadratic():
    points = np.random.default_rng(0).normal(size=(60, 8))
    model = fit_quadratic(points, ellipsoid(points))
    np.testing.assert_allclose(model.newton_step, 1, rtol=1e-3)
    np.testing.assert_allclose(model.curvatures / model.curvatures[0], np.logspace(0, 6, 8), 1e-3)
    assert fit_quadratic(points, np.sin(50 * points).sum(axis=1)) is None


def test_cooling_makes_a_swarm_converge_where_there_is_no_trend(monkeypatch):
    def last_spread(seed):
        spy = Spy(lambda X: np.sin(1e9 * X.sum(axis=1)))
        search(spy, 8, 2000, seed, optimizer=SWARMS_ALONE)
        return np.std(spy.points[-10:], axis=0).max()

    assert np.median([last_spread(seed) for seed in range(5)]) < 0.1
    monkeypatch.setattr(gaussian_swarm, "_COOLING", -9)
    assert np.median([last_spread(seed) for seed in range(5)]) > 0.1


def test_steps_that_tie_share_their_weights():
    usual = rates(6, 3, False)
    shared = usual.shared_by_ties(np.array([0, 1, 1, 1, 2, np.inf]))
    expected = np.r_[usual.shape_weights[0], [usual.shape_weights[1:4].mean()] * 3]
    np.testing.assert_allclose(shared.shape_weights, np.r_[expected, usual.shape_weights[4:]])


def test_a_differential_swarm_shrinks_and_solves_a_rotated_ellipsoid():
    rng, domain = np.random.default_rng(0), cube(8)
    points = domain.sample_uniform(80, rng)
    swarm, sizes = DifferentialSwarm.start(domain, points, ellipsoid(5 * points), 10), []
    while not swarm.has_ended:
        turn = Turn(rng, sum(sizes) / 15_000, 1, 0.0, False, True)
        sizes.append(len(points := swarm.ask(turn)))
        swarm.tell(turn, points, ellipsoid(5 * points))
    assert swarm.best_loss[0] < 1e-6
    assert sizes == sorted(sizes, reverse=True)
    assert sizes[-1] < 40


@pytest.mark.parametrize("differential", [True, False])
def test_a_large_budget_goes_to_a_differential_swarm_after_the_first(differential):
    kinds = []

    def note(result):
        kinds.append(getattr(result.checkpoint.state.memory.plan.stage, "kind", "gaussian"))

    search(rastrigin, 2, 8000, optimizer=AdaptivePSO(differential=differential), callback=note)
    assert list(dict.fromkeys(kinds)) == ["gaussian", "differential"][: 1 + differential]


@pytest.mark.parametrize(
    ("function", "groups"),
    [
        (sums, [[0, 1, 2, 3, 4, 5, 6]]),
        (rastrigin, [[j] for j in range(7)]),
        (lambda X: 1e6 * sums(X[:, 1::2]) + rosen(X[:, 2::2].T), [[0], [1, 3, 5], [2, 4, 6]]),
        (lambda X: np.abs(X).max(axis=1) + sphere(X), []),
        (lambda X: np.zeros(len(X)), []),
        (
            lambda X: np.where(X[:, 0] > 0.1, np.inf, sphere(X)) + np.where(X[:, 0] < 0, np.inf, 0),
            [],
        ),
    ],
)
def test_groups_are_found_only_where_effects_add_up(function, groups):
    rng, base = np.random.default_rng(0), np.linspace(0, 0.9, 7)
    state = State(rng, best_x=base, best_loss=function(base[None])[0])
    grouping = Grouping.start(cube(7), state, 100)
    while not grouping.has_ended:
        points = grouping.ask()
        grouping.tell(points, function(points), rng)
    assert [group.tolist() for group in grouping.groups] == groups


def test_searching_the_groups_apart_finds_what_searching_them_together_does_not():
    def blocks(X):
        return sum(ellipsoid(X[:, first::6]) for first in range(6))

    optimizer = AdaptivePSO(local_share=0)
    assert search(blocks, 48, 5000, optimizer=optimizer).fun < 1e-3
    assert search(blocks, 48, 5000, optimizer=optimizer.replace(grouping=False)).fun > 100


def test_a_group_converges_although_local_searches_improve_the_others():
    def cusps(X):
        return np.sqrt(sums(X[:, :3])) ** 0.5 + sums(X[:, 3:6]) + np.sqrt(sums(X[:, 6:])) ** 0.5

    first_group = []

    def note(result):
        subspace = result.checkpoint.state.memory.plan.subspace
        if subspace.coordinates[0] == 3:
            first_group.append(sums(5 * subspace.best_x[:3]))
        return bool(first_group)

    search(cusps, 9, 9000, callback=note)
    assert first_group[0] < 1e-20


def test_single_variables_are_searched_by_halving_intervals():
    options = {"optimizer": AdaptivePSO(local_share=0)}
    assert median(lambda X: rastrigin(3 * X - 1.3), 6, 4000, **options) < 1e-4


def test_a_single_variable_is_finished_by_a_parabola():
    assert median(sphere, 6, 500, optimizer=AdaptivePSO(local_share=0, models=False)) < 1e-20


def test_an_exact_quadratic_is_trusted_far_from_its_points():
    points = np.random.default_rng(0).normal(size=(60, 8))
    model = fit_quadratic(points, sphere(points - 99))
    np.testing.assert_allclose(model.newton_step, 100, rtol=1e-4)


def test_under_noise_the_centre_is_returned_with_a_fair_value():
    rng = np.random.default_rng(0)
    spy = Spy(lambda X: sums(X) + 0.01 * rng.normal(size=len(X)))
    result = search(spy, 10, 5000)
    assert sums(result.x) < 0.003
    assert min(spy.values) < -0.025 < result.fun < 0.025
    assert (result.x == np.array(spy.points)).all(axis=1).sum() > 1
    assert result.checkpoint.state.memory.local.n_evals < 100


def test_a_swarm_grows_under_noise_but_not_before(monkeypatch):
    rng = np.random.default_rng(0)

    def noisy(X):
        sizes.append(len(X))
        return sums(X) + 0.01 * rng.normal(size=len(X))

    sizes = []
    grown = median(noisy, 6, 4000, truth=sums)
    assert sizes[10] < 15 < 100 < max(sizes)
    monkeypatch.setattr(gaussian_swarm, "_GROWTH", 1)
    assert grown < median(noisy, 6, 4000, truth=sums) / 2


def test_a_longer_search_under_noise_keeps_gaining():
    rng = np.random.default_rng(0)
    assert median(lambda X: sums(X) + rng.normal(size=len(X)), 4, 30_000, truth=sums) < 0.008


def test_noise_does_not_raise_the_cost_of_a_search_without_limits():
    rng = np.random.default_rng(0)
    result = search(lambda X: sums(X) + 0.01 * rng.normal(size=len(X)), 4, None)
    assert result.nfev < 45 * result.nit
    assert sums(result.x) < 0.003


def test_noise_is_noticed_on_integers():
    rng = np.random.default_rng(0)
    for seed in range(5):
        noisy = Spy(lambda X: ((X - 1) ** 2).sum(axis=1) + rng.normal(size=len(X)))
        result = search(noisy, 8, 3000, seed, integrality=True)
        assert result.x.tolist() == [1] * 8
        assert result.fun > min(noisy.values)


def test_proportional_noise_does_not_stop_convergence():
    rng = np.random.default_rng(0)
    assert median(lambda X: sums(X) * rng.normal(1, 0.1, len(X)), 6, 2000, truth=sums) < 1e-12


def test_under_noise_a_good_start_is_kept_until_the_swarm_does_as_well():
    rng = np.random.default_rng(0)
    result = search(lambda X: sums(X) + rng.normal(size=len(X)), 30, 400, x0=np.ones(30))
    assert result.x.tolist() == [1] * 30


def test_a_lucky_value_does_not_meet_a_goal():
    rng = np.random.default_rng(0)
    result = search(lambda X: sums(X) + rng.normal(size=len(X)), 4, 3000, loss_goal=-2.8)
    assert result.loss_curve[-1] < -2.8
    assert result.stop_reason == "max_evals"


def test_rounding_that_depends_on_the_batch_is_not_noise():
    result = search(lambda X: ellipsoid(X) * (1 + 1e-15 * len(X)), 8, 3000)
    assert not result.checkpoint.state.memory.plan.is_noisy


def test_the_middle_of_a_rounded_minimum_is_returned():
    results = [search(lambda X: sums(X).round(3), 6, 2000, seed) for seed in range(7)]
    returned = np.median([sums(each.x) for each in results])
    first_found = np.median([sums(5 * each.checkpoint.state.best_x) for each in results])
    assert returned < first_found / 2
    assert [each.fun for each in results] == [0] * 7


@pytest.mark.parametrize("max_evals", [None, 150, 10_000])
@pytest.mark.parametrize("shape", [(2,), (2, 2), (5, 5, 5), (2,) * 7, (130,), (3, 40)], ids=str)
def test_a_small_space_is_scored_once_and_the_search_ends(shape, max_evals):
    table = np.random.default_rng(0).random(shape)
    table.flat[1] = np.nan
    spy, bounds = Spy(lambda x: table[tuple(x.astype(int))]), [(0, n - 1) for n in shape]
    options = {"integrality": True, "optimizer": AdaptivePSO(models=False), "random_state": 0}
    result = minimize(spy, bounds, max_evals=max_evals, **options)
    assert (result.fun, result.nfev) == (np.nanmin(table), table.size)
    assert (result.stop_reason, result.success) == ("exhausted", True)
    assert minimize(spy, bounds, resume=result, **options).nfev == table.size


def test_a_batch_that_was_cut_short_leaves_its_points_to_score_later():
    spy, result = Spy(), None
    while not result or result.stop_reason == "max_evals":
        options = {"integrality": True, "optimizer": AdaptivePSO(models=False), "resume": result}
        result = minimize(spy, [(0, 5)] * 2, max_evals=5, random_state=0, **options)
    assert len(np.unique(spy.points, axis=0)) == len(spy.points) == 36


def test_a_mixed_space_has_no_repeats_but_the_checks_for_noise():
    spy = Spy(lambda X: sums(X + 0.3))
    result = search(spy, 6, 4000, integrality=np.arange(6) < 4)
    assert len(np.unique(spy.points, axis=0)) >= 4000 - 10
    assert result.fun < 0.5


def test_bits_are_climbed_without_repeats_and_across_plateaus():
    def ring(bits):
        return (bits != np.roll(bits, 1, axis=1)).sum(axis=1)

    def leading_zeros(bits):
        return 30 - (1 - bits).cumprod(axis=1).sum(axis=1)

    for function in ring, leading_zeros:
        options = {"integrality": True, "batched": True, "max_evals": 1500, "loss_goal": 0}
        spies = [Spy(function) for _ in range(5)]
        for seed, spy in enumerate(spies):
            minimize(spy, [(0, 1)] * 30, random_state=seed, **options)
            assert len(np.unique(spy.points, axis=0)) == len(spy.points)
        assert np.median([min(spy.values) for spy in spies]) == 0


@pytest.mark.parametrize("n_numbers", [0, 3])
def test_categories_are_searched_without_an_order(n_numbers):
    costs = np.random.default_rng(0).random((8, 10))
    space = {j: list("abcdefghij") for j in range(8)}
    space |= {f"x{j}": stats.uniform() for j in range(n_numbers)}

    def loss(x):
        numbers = sum((x[f"x{j}"] - 0.3) ** 2 for j in range(n_numbers))
        return numbers + sum(costs[j, "abcdefghij".index(x[j])] for j in range(8))

    result = minimize(loss, space, max_evals=1500, random_state=0)
    assert result.fun == pytest.approx(costs.min(axis=1).sum())


def test_sixty_evaluations_beat_random_search_in_batches_that_workers_can_share():
    rng, sizes = np.random.default_rng(0), []
    whole = np.arange(4) % 2
    draws = np.where(whole, rng.integers(-5, 6, (200, 60, 4)), rng.uniform(-5, 5, (200, 60, 4)))
    random = sphere(draws).min(axis=1)
    found = median(lambda X: sizes.append(len(X)) or sphere(X), 4, 60, integrality=whole)
    assert found < np.quantile(random, 0.25) / 2
    assert min(sizes) == 4


def test_a_budget_that_is_raised_on_resuming_is_used_well():
    first = search(ellipsoid, 8, 30)
    assert search(ellipsoid, 8, 2000, resume=first).fun < 1e-8


@pytest.mark.parametrize(
    "options",
    [
        {"max_evals": 30},
        {"max_evals": 1500},
        {"max_evals": 13_000, "optimizer": AdaptivePSO(grouping=False)},
        {"max_evals": 400, "integrality": True},
        {"max_evals": 600, "constraints": LinearConstraint([1, 1, 1, 1], 1, 1)},
    ],
)
def test_every_part_of_its_memory_is_stored_as_plain_data(options):
    def function(X):
        return rastrigin(X[:, :2]) + sums(X[:, 2:])

    asked, kinds = Search([(-5, 5)] * 4, random_state=0, **options), set()
    while asked.active:
        asked.tell(function(asked.ask()))
        memory = asked._run.state.memory
        kind = memory.turn, type(memory.local.search), type(getattr(memory.plan.stage, "swarm", 0))
        if kind not in kinds:
            kinds.add(kind)
            data = pickle.dumps(asked)
            assert b"adaptive_pso." not in data
            assert b"parts." not in data
            asked = pickle.loads(data)
            if len(kinds) == 2:
                data = skops.io.dumps(asked)
                asked = skops.io.loads(data, trusted=skops.io.get_untrusted_types(data=data))
    options = options | {"batched": True, "random_state": 0}
    assert outcome(asked.result) == outcome(minimize(function, [(-5, 5)] * 4, **options))


@pytest.mark.parametrize(
    "function",
    [
        lambda X: np.ones(len(X)),
        lambda X: 1e290 * sums(X),
        lambda X: 1e-300 * sums(X),
        lambda X: -1e300 / (1 + sums(X)),
        lambda X: np.where(X.sum(axis=1) > 1, 1.7e308, sums(X)),
        lambda X: np.where(X[:, 0] < 0.9, np.nan, sphere(X)),
    ],
)
@pytest.mark.parametrize(("n_dims", "max_evals"), [(1, 300), (2, 6500), (5, 600)])
def test_extreme_values_raise_no_warning(function, n_dims, max_evals):
    result = search(function, n_dims, max_evals)
    assert result.nfev == max_evals
    assert result.fun == function(result.x[None])[0]
