import logging
import pickle
import random
import tracemalloc
from fractions import Fraction
from itertools import count

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import Bounds, OptimizeResult
from search.functions import BOUNDARIES, BOX, SWARMS, TOPOLOGIES, Spy, outcome, rastrigin, sphere

from swarmlearn import minimize
from swarmlearn.core import Optimizer
from swarmlearn.optimizers import PSO, AdaptivePSO, ComprehensivePSO, PrincipalAxesPSO

EVERY_SWARM = [*SWARMS[1:], *(PSO(topology=topology) for topology in TOPOLOGIES)]


@pytest.mark.parametrize("optimizer", EVERY_SWARM, ids=repr)
def test_the_result_is_the_lowest_value_ever_seen_also_after_resuming(optimizer):
    spy, result = Spy(), None
    for _ in range(2):
        result = minimize(spy, BOX, optimizer=optimizer, max_iter=15, random_state=0, resume=result)
        assert rastrigin(result.x) == result.fun == min(spy.values) == result.loss_curve[-1]
        assert result.nfev == len(spy.values)
    assert isinstance(result, OptimizeResult)
    assert (result.nit, result.success, result.stop_reason) == (30, True, "max_iter")


@pytest.mark.parametrize("optimizer", SWARMS)
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_a_value_that_is_not_finite_never_wins(optimizer, bad):
    options = {"optimizer": optimizer, "max_iter": 80, "random_state": 0}
    result = minimize(lambda x: bad if x[0] < 0 else sphere(x + 2), BOX, **options)
    assert result.x[0] >= 0
    assert 1 <= result.fun < 1.5
    with pytest.raises(ValueError, match="NaN or infinite at all"):
        minimize(lambda x: bad, BOX, **options)


@pytest.mark.parametrize("boundary", BOUNDARIES)
@pytest.mark.parametrize(("inertia", "pull"), [(1.2, 1.5), (0.7, 20)], ids=["unstable", "fast"])
def test_the_objective_sees_only_points_in_the_box(boundary, inertia, pull):
    spy, swarm = Spy(), PSO(n_particles=3, inertia=inertia, c1=pull, c2=pull, boundary=boundary)
    minimize(spy, BOX, optimizer=swarm, batched=True, max_iter=10_000, random_state=0)
    assert np.abs(spy.points).max() <= 5


@pytest.mark.parametrize("optimizer", ["auto", *(PSO(boundary=each) for each in BOUNDARIES)])
def test_walls_do_not_hold_a_swarm_short_of_an_optimum_near_them(optimizer):
    options = {"optimizer": optimizer, "batched": True, "random_state": 0}
    result = minimize(sphere, [(-1, 1.001)] * 200, max_iter=1500, **options)
    assert result.fun < 0.95 * result.loss_curve[200] or result.fun < 1e-10


def test_an_optimizer_that_ignores_walls_is_kept_inside():
    class Wild(Optimizer):
        def ask(self, state):
            return state.rng.normal(state.best_x, 10, (5, 3))

    spy = Spy()
    minimize(spy, BOX, optimizer=Wild(), max_iter=20, random_state=0)
    assert np.abs(spy.points).max() == 5


@pytest.mark.parametrize("n_dims", [3, 40], ids=["oblong", "square"])
@pytest.mark.parametrize("options", [{}, {"axis": 0}, {"axis": 1, "keepdims": True}], ids=str)
def test_a_batch_of_the_wrong_shape_is_refused(n_dims, options):
    with pytest.raises(ValueError, match=r"one value for each point, in shape \(\d+,\)"):
        minimize(lambda X: X.sum(**options), [(0, 1)] * n_dims, batched=True)


@pytest.mark.parametrize(
    ("answer", "message"),
    [(np.ones(3), r"shape \(\), not \(3,\)"), (None, "real"), ("1", "real"), (1j, "real")],
)
def test_an_answer_that_is_not_one_real_number_is_refused(answer, message):
    with pytest.raises((TypeError, ValueError), match=message):
        minimize(lambda x: answer, BOX)


@pytest.mark.parametrize("batched", [False, True])
def test_a_value_with_its_gradient_is_refused_as_a_tuple(batched):
    with pytest.raises(ValueError, match=r"tuple of 2 items.*no gradient"):
        minimize(lambda x: (sphere(x), 2 * x), BOX, batched=batched)
    options = {"optimizer": "pso", "batched": True, "max_iter": 1}
    assert minimize(lambda X: tuple(sphere(X)), BOX, **options).nfev == 80


@pytest.mark.parametrize("optimizer", SWARMS)
def test_a_bad_answer_late_in_a_search_loses_no_earlier_iteration(optimizer):
    spy = Spy()
    with pytest.raises(TypeError, match="not None") as caught:
        minimize(lambda x: spy(x) if len(spy.values) < 999 else None, BOX, optimizer=optimizer)
    result = caught.value.result
    assert result.nfev > 950
    assert result.fun == min(spy.values[: result.nfev])


@pytest.mark.parametrize("convert", [int, np.float32, Fraction, np.atleast_1d, lambda v: [v]])
def test_any_real_number_will_do(convert):
    options = {"integrality": True, "max_iter": 10, "random_state": 0}
    result = minimize(lambda x: convert(sphere(x)), BOX, **options)
    assert outcome(result) == outcome(minimize(sphere, BOX, **options))


@pytest.mark.parametrize("optimizer", SWARMS)
@pytest.mark.parametrize("batched", [False, True])
def test_an_objective_may_keep_or_overwrite_its_argument(optimizer, batched):
    kept = []

    def vandal(x):
        value = rastrigin(x)
        x[...] = np.nan
        kept.append(x)
        return value

    options = {"optimizer": optimizer, "max_iter": 20, "random_state": 0}
    result = minimize(vandal, BOX, batched=batched, **options)
    assert outcome(result) == outcome(minimize(rastrigin, BOX, **options))
    assert all(np.isnan(x).all() for x in kept)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bounds": [(0, 1, 2)]}, "pair for each variable"),
        ({"bounds": [(0, 1), (0,)]}, "pair for each variable"),
        ({"bounds": []}, "pair for each variable"),
        ({"bounds": [(0, 1), (2, 1)]}, "variable 1 must be finite, with low no greater"),
        ({"bounds": [(0, None)]}, "must be finite"),
        ({"bounds": Bounds([0], [np.inf])}, "must be finite"),
        ({"bounds": [(0.2, 0.8)], "integrality": True}, "hold no integer"),
        ({"integrality": [True, False]}, "all 3 variables"),
        ({"integrality": [0, 1, 2]}, "True or False"),
        ({"x0": [0, 0]}, r"x0 must have shape \(3,\)"),
        ({"x0": [0, 9, 0]}, "outside the bounds in variable 1"),
        ({"x0": np.zeros((41, 3)), "optimizer": "pso"}, "starts from 40"),
        ({"tol": 0.1}, "no effect"),
        ({"max_iter": None}, "never end"),
        ({"max_evals": 0}, "max_evals"),
        ({"equality_tol": -1}, "equality_tol"),
        ({"constraint_handling": "penalty"}, "'repair' or 'rank'"),
        ({"workers": 0}, "workers must be"),
        ({"optimizer": "psoo"}, "Did you mean 'pso'"),
        ({"optimizer": "bp"}, "needs a gradient"),
        ({"optimizer": PSO(bounds=(0, 1))}, "own bounds"),
        ({"maxiter": 5}, "maxiter"),
        ({"callback": 1}, "callable"),
        ({"resume": {}}, "result of minimize"),
    ],
)
def test_bad_arguments_are_refused_before_any_evaluation(options, message):
    spy = Spy()
    with pytest.raises((TypeError, ValueError), match=message):
        minimize(spy, **{"bounds": BOX} | options)
    assert not spy.points


def test_a_swarm_too_large_for_memory_is_refused():
    with pytest.raises(MemoryError, match="GB"):
        minimize(sphere, BOX, optimizer=PSO(n_particles=10**12))


@pytest.mark.parametrize("optimizer", SWARMS)
def test_fixed_integer_and_real_variables_mix(optimizer):
    spy, bounds = Spy(lambda x: sphere(x - 0.7)), Bounds([0.1, -3.5, -3], [0.1, 3.5, 3])
    options = {"optimizer": optimizer, "max_iter": 300, "random_state": 0}
    result = minimize(spy, bounds, integrality=[0, 1, 0], batched=True, **options)
    assert result.x.tolist() == [0.1, 2, pytest.approx(1.7, abs=1e-4)]
    assert {point[0] for point in spy.points} == {0.1}
    assert {point[1] for point in spy.points} == set(range(-3, 4))


def test_a_box_of_one_point_takes_one_evaluation():
    result = minimize(sphere, [(3, 3), (0.5, 1.5)], integrality=[False, True])
    assert (result.x.tolist(), result.fun, result.nfev) == ([3, 1], 4, 1)


@pytest.mark.parametrize("optimizer", ["pso", "auto"])
def test_patience_outlasts_a_short_plateau(optimizer):
    calls = count()
    options = {"optimizer": optimizer, "batched": True, "n_iter_no_change": 10}
    result = minimize(lambda X: np.full(len(X), float(next(calls) <= 5)), BOX, **options)
    assert (result.fun, result.nit, result.stop_reason) == (0, 16, "no_change")
    assert "n_iter_no_change" in result.message


@pytest.mark.parametrize("optimizer", SWARMS)
def test_a_goal_ends_the_search_as_soon_as_it_is_met(optimizer):
    result = minimize(sphere, BOX, optimizer=optimizer, loss_goal=1e-3, random_state=0)
    assert result.loss_curve[-1] <= 1e-3 < result.loss_curve[-2]
    assert result.stop_reason == "loss_goal"


@pytest.mark.parametrize("topology", TOPOLOGIES)
@pytest.mark.parametrize("n_particles", [1, 2, 3, 7, 13])
def test_small_swarms_work(n_particles, topology):
    spy, swarm = Spy(sphere), PSO(n_particles=n_particles, topology=topology)
    result = minimize(spy, BOX, optimizer=swarm, max_iter=50, random_state=0)
    assert result.fun < min(spy.values[:n_particles])
    assert result.nfev == 51 * n_particles


@given(st.lists(st.floats(-4.9, 7.3), min_size=3, max_size=3), st.sampled_from(SWARMS))
def test_an_optimum_given_as_the_start_is_returned_exactly(x0, optimizer):
    options = {"optimizer": optimizer, "x0": x0, "args": (x0,), "max_iter": 3, "random_state": 0}
    result = minimize(lambda x, best: abs(x - best).sum(), [(-4.9, 7.3)] * 3, **options)
    assert (result.x.tolist(), result.fun) == (x0, 0)


@given(st.integers(1, 400), st.sampled_from(SWARMS), st.booleans())
def test_the_evaluation_budget_is_exact(max_evals, optimizer, batched):
    spy = Spy()
    result = minimize(spy, BOX, optimizer=optimizer, batched=batched, max_evals=max_evals)
    assert (len(spy.values), result.nfev, result.stop_reason) == (max_evals, max_evals, "max_evals")
    assert result.fun == min(spy.values)


def test_a_budget_in_evaluations_lifts_the_default_on_iterations():
    options = {"optimizer": PSO(n_particles=2), "batched": True}
    assert minimize(sphere, BOX, **options).nit == 1000
    assert minimize(sphere, BOX, max_evals=3002, **options).nit == 1500


@pytest.mark.parametrize("optimizer", SWARMS)
def test_time_runs_out_between_one_call_and_the_next(optimizer, monkeypatch):
    spy = Spy()
    for module in "core.run", "search.objective":  # Each call takes a second.
        monkeypatch.setattr(f"swarmlearn.{module}.perf_counter", lambda: len(spy.values))
    result = minimize(spy, BOX, optimizer=optimizer, max_time=52.5)
    assert (len(spy.values), result.nfev, result.stop_reason) == (53, 53, "max_time")
    assert result.fun == min(spy.values)


@pytest.mark.parametrize("optimizer", [*EVERY_SWARM, PSO(inertia=(0.9, 0.4), horizon=50)], ids=repr)
def test_resuming_from_a_pickle_changes_nothing(optimizer):
    whole = minimize(rastrigin, BOX, optimizer=optimizer, max_iter=50, random_state=0)
    part = minimize(lambda x: rastrigin(x), BOX, optimizer=optimizer, max_iter=20, random_state=0)
    for earlier in pickle.loads(pickle.dumps(part)), part, part:
        assert outcome(minimize(rastrigin, BOX, max_iter=30, resume=earlier)) == outcome(whole)


@pytest.mark.parametrize(
    "change",
    [{"bounds": [(-5, 6)] * 3}, {"integrality": True}, {"optimizer": "pso"}, {"x0": [0] * 3}],
)
def test_resuming_refuses_to_change_the_search(change):
    earlier = minimize(sphere, BOX, max_iter=1)
    with pytest.raises(ValueError, match="resume"):
        minimize(sphere, **{"bounds": BOX, "resume": earlier} | change)


@pytest.mark.parametrize(
    ("optimizer", "changes"),
    [
        (PSO(), {"n_particles": 9, "inertia": 0.5, "c1": 1, "c2": 1, "max_velocity": 0.1}),
        (PSO(inertia=(0.9, 0.4)), {"horizon": 9, "boundary": "wrap", "topology": "ring"}),
        (PrincipalAxesPSO(), {"n_particles": 9, "inertia": 0.5, "c1": 1, "c2": 1}),
        (PrincipalAxesPSO(n_particles=6), {"growth": 3, "local_share": 0}),
        (AdaptivePSO(), {"min_particles": 9, "local_share": 0, "models": False}),
        (ComprehensivePSO(), {"n_particles": 9, "inertia": 0.5, "c": 1, "refresh": 2}),
        (ComprehensivePSO(inertia=(0.9, 0.4)), {"horizon": 9, "max_velocity": 0.1}),
    ],
)
def test_every_option_changes_the_search(optimizer, changes):
    def visited(optimizer):
        spy = Spy()
        minimize(spy, BOX[:2], optimizer=optimizer, batched=True, max_iter=300, random_state=0)
        return spy.values

    usual = visited(optimizer)
    for name, value in changes.items():
        assert visited(optimizer.replace(**{name: value})) != usual, name


@pytest.mark.parametrize("seed", [int, np.random.default_rng, np.random.RandomState])
def test_a_search_is_private_and_silent(seed, tmp_path, monkeypatch, capfd):
    def globals_():
        generators = random.getstate(), np.random.get_state()  # noqa: NPY002
        return pickle.dumps(generators), list(logging.root.handlers), logging.root.level

    monkeypatch.chdir(tmp_path)
    first = minimize(rastrigin, BOX, max_iter=20, random_state=seed(0))
    np.random.random(), random.random()  # noqa: NPY002
    before = globals_()
    assert outcome(minimize(rastrigin, BOX, max_iter=20, random_state=seed(0))) == outcome(first)
    assert globals_() == before
    assert not list(tmp_path.iterdir())
    assert capfd.readouterr() == ("", "")


def test_verbose_shows_a_bar(capfd):
    minimize(sphere, BOX, max_iter=7, verbose=True)
    assert "7/7" in capfd.readouterr().err


@pytest.mark.parametrize("optimizer", ["pso", PrincipalAxesPSO(n_particles=8, growth=1)])
def test_memory_does_not_grow_with_the_iterations(optimizer):
    def peak(max_iter):
        tracemalloc.start()
        minimize(sphere, BOX * 334, optimizer=optimizer, batched=True, max_iter=max_iter)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    minimize(sphere, BOX, optimizer=optimizer, max_iter=1)  # Loads the kernels.
    assert peak(2000) < peak(20) + 500_000


@pytest.mark.parametrize("optimizer", SWARMS)
def test_the_offset_and_the_size_and_place_of_the_box_do_not_matter(optimizer):
    options = {"optimizer": optimizer, "max_iter": 30, "random_state": 0}
    plain = minimize(rastrigin, BOX, **options)
    size, place = np.array([1e-6, 1, 1e9]), np.array([0, 1e3, -1e10])
    bounds = place[:, None] + size[:, None] * BOX
    moved = minimize(lambda x: rastrigin((x - place) / size) - 1e4, bounds, **options)
    np.testing.assert_allclose((moved.x - place) / size, plain.x, atol=1e-5)


@pytest.mark.parametrize("optimizer", SWARMS)
def test_a_callback_sees_each_iteration_and_changes_nothing(optimizer):
    seen, options = [], {"optimizer": optimizer, "max_iter": 12, "random_state": 0}
    result = minimize(rastrigin, BOX, callback=seen.append, **options)
    assert outcome(result) == outcome(minimize(rastrigin, BOX, **options))
    assert [each.fun for each in seen] == result.loss_curve.tolist()
    for each in seen:
        np.testing.assert_array_equal(rastrigin(each.population), each.population_energies)


def test_a_callback_stops_the_search_in_either_of_two_ways():
    def raising(result):
        if result.nit == 3:
            raise StopIteration

    for callback in raising, lambda result: result.nit == 3:
        result = minimize(sphere, BOX, callback=callback, max_iter=None)
        assert (result.nit, result.stop_reason) == (3, "callback")


@pytest.mark.parametrize("optimizer", SWARMS)
@pytest.mark.parametrize("kind", [ZeroDivisionError, KeyboardInterrupt, StopIteration])
@pytest.mark.parametrize("n_good", [5, 333])
def test_an_exception_arrives_with_the_best_point_and_can_be_resumed(optimizer, kind, n_good):
    spy = Spy(sphere)

    def fragile(x):
        if len(spy.values) == n_good:
            raise kind("mine")
        return spy(x)

    with pytest.raises(kind, match="mine") as caught:
        minimize(fragile, BOX, optimizer=optimizer, random_state=0)
    result = caught.value.result
    assert sphere(result.x) == result.fun == min(spy.values)
    assert (result.nfev, result.success, result.stop_reason) == (n_good, False, "error")
    assert minimize(sphere, BOX, resume=result, max_iter=200).fun < 1e-4


@pytest.mark.parametrize("batched", [False, True])
def test_a_masked_value_never_wins(batched):
    def masked(x):
        return np.ma.masked_where(x[..., 0] < 2, sphere(x))[()]

    result = minimize(masked, BOX, batched=batched, max_evals=1500, random_state=0)
    assert result.x[0] >= 2
    assert result.fun == pytest.approx(1, abs=0.1)


def test_arrays_of_lows_and_highs_are_not_taken_for_pairs_in_silence():
    with pytest.warns(UserWarning, match=r"Bounds\(low, high\)") as caught:
        minimize(sphere, (np.array([-5, 0]), np.array([5, 10])), max_evals=1)
    assert caught[0].filename == __file__
    with pytest.raises(ValueError, match=r"Bounds\(low, high\)"):
        minimize(sphere, (np.zeros(3), np.ones(3)))
    minimize(sphere, (np.array([-5, 5]), np.array([0, 3])), max_evals=1)


@pytest.mark.parametrize("batched", [False, True])
def test_an_objective_may_fill_one_array_again_and_again(batched):
    buffer = np.zeros(100)

    def filling(x):
        answer = buffer[: len(x) if batched else 1]
        answer[:] = rastrigin(x)
        return answer

    options = {
        "optimizer": PSO(n_particles=3),
        "batched": batched,
        "max_iter": 9,
        "random_state": 0,
    }
    assert outcome(minimize(filling, BOX, **options)) == outcome(
        minimize(rastrigin, BOX, **options)
    )
