import pickle
from pathlib import Path
from time import perf_counter

import numpy as np
import pytest
from helpers import Function, random_data, rastrigin, seeds, started
from hypothesis import given
from hypothesis import strategies as st

from swarmlearn.backends import CPU
from swarmlearn.core import Optimizer, Run, State, Stopping
from swarmlearn.initializers import RandomRange
from swarmlearn.models import MLP
from swarmlearn.optimizers import BP, PSO, AdaptiveBP, CooperativePSO

OPTIMIZERS = [
    PSO(n_particles=9, inertia=(0.9, 0.4), horizon=12, topology="random"),
    CooperativePSO(n_particles=5, n_moves=2),
    BP(momentum=0.5, batch_size=16),
    AdaptiveBP(),
]


def network_problem():
    data = random_data(np.random.default_rng(0), 70, 4, 3, "classification")
    return CPU().problem(MLP(hidden_layer_sizes=5, alpha=0.01), data, 1)


class Standing(Optimizer):
    def ask(self, state):
        return state.best_x[None]


def scripted(losses):
    script = iter(losses)
    return Function(lambda points: np.array([next(script)]), 1)


@given(st.sampled_from(OPTIMIZERS), seeds, st.integers(1, 11))
def test_resumed_and_chunked_runs_equal_unbroken_ones(optimizer, seed, pause):
    whole = started(network_problem(), optimizer, seed, max_iter=12).solve()
    singly = started(network_problem(), optimizer, seed, [lambda state: None], max_iter=12).solve()
    first = pickle.loads(
        pickle.dumps(started(network_problem(), optimizer, seed, max_iter=pause).solve())
    )
    resumed = Run(network_problem(), optimizer, Stopping(max_iter=12 - pause), first).solve()
    for state in singly, resumed:
        assert state.loss_curve == whole.loss_curve
        assert state.n_evals == whole.n_evals
        assert np.array_equal(state.x, whole.x)


@pytest.mark.parametrize(
    ("limits", "reason"),
    [({"n_iter_no_change": 7, "tol": 0.01}, "no_change"), ({"loss_goal": 1.02}, "loss_goal")],
)
def test_a_compiled_loop_stops_at_the_same_iteration_as_a_watched_one(limits, reason):
    fused, watched = (
        started(network_problem(), PSO(), 0, callbacks, max_iter=999, **limits).solve()
        for callbacks in ([], [lambda state: None])
    )
    assert fused.stop_reason == watched.stop_reason == reason
    assert fused.loss_curve == watched.loss_curve
    assert fused.eval_curve == watched.eval_curve == [40 * (i + 2) for i in range(fused.n_iter)]


def test_patience_outlasts_a_short_plateau():
    losses = [5] + [5] * 5 + [1] * 99
    state = started(scripted(losses), Standing(), max_iter=99, n_iter_no_change=10).solve()
    assert (state.loss, state.n_iter, state.stop_reason) == (1, 16, "no_change")


def test_a_callback_stops_the_run_only_by_returning_true():
    callbacks = [lambda state: state.loss, lambda state: state.n_iter == 4]
    state = started(Function(rastrigin, 2), PSO(), 0, callbacks, max_iter=99).solve()
    assert (state.n_iter, state.stop_reason) == (4, "callback")


def test_nan_never_wins_and_nan_everywhere_is_an_error():
    half = Function(lambda points: np.where(points[:, 0] < 0, np.nan, rastrigin(points + 1)), 2)
    assert started(half, PSO(), max_iter=30).solve().x[0] >= 0
    with pytest.raises(ValueError, match="NaN"):
        started(Function(lambda points: np.nan * points[:, 0], 2), PSO(), max_iter=3).solve()


def test_points_of_the_wrong_shape_name_their_optimizer():
    class Flat(Optimizer):
        def ask(self, state):
            return state.best_x

    with pytest.raises(ValueError, match=r"Flat must give points of shape \(n_points, 2\)"):
        started(Function(rastrigin, 2), Flat(), max_iter=1).solve()


def test_a_missing_capability_is_explained_before_any_work():
    problem = Function(rastrigin, 2)
    with pytest.raises(ValueError, match="BP needs a gradient"):
        started(problem, BP(), max_iter=1)
    assert not problem.seen


def test_asking_and_telling_equals_solving():
    def new_run():
        state = State(np.random.default_rng(0))
        return Run(Function(rastrigin, 2), PSO(), Stopping(max_evals=333), state)

    run = new_run()
    with pytest.raises(RuntimeError, match="Call ask"):
        run.tell(np.zeros(40))
    run.tell(rastrigin(run.ask(starts=run.starting_points(RandomRange()))))
    while run.active:
        assert np.array_equal(run.ask(), run.ask())
        with pytest.raises(ValueError, match="losses, not 99"):
            run.tell(np.zeros(99))
        run = pickle.loads(pickle.dumps(run))
        run.tell(rastrigin(run.ask()))
        run.end_iteration()
    solved = new_run().solve(RandomRange())
    assert (run.state.loss_curve, run.state.n_evals) == (solved.loss_curve, 333)
    assert not run.problem.seen


def test_an_optimizer_may_take_another_ones_steps_even_past_the_budget():
    class Twice(Optimizer):
        def step(self, run):
            Standing().step(run)
            Standing().step(run)

    state = started(network_problem(), Twice(), max_evals=6).solve()
    assert (state.n_iter, state.n_evals) == (3, 6)


def test_a_run_without_an_end_is_refused_before_any_evaluation():
    run = Run(Function(rastrigin, 2), PSO(), Stopping(), State(np.random.default_rng(0)))
    with pytest.raises(ValueError, match="never end"):
        run.solve(RandomRange())
    assert not run.problem.seen


def test_a_run_that_was_pickled_in_format_1_goes_on():
    path = Path(__file__).parents[1] / "stored/format_1/runs/started.pickle"
    run = pickle.loads(path.read_bytes())
    assert 990 < run.deadline - perf_counter() <= 1000
    unbroken = started(Function(rastrigin, 2), PSO(n_particles=5), max_iter=9).solve()
    np.testing.assert_allclose(run.solve().loss_curve, unbroken.loss_curve)


class Shrinking(Optimizer):
    """Ten points for each variable at first, and one at the end. It notes the shares it sees."""

    def n_starts_for(self, problem, stopping):
        return 10 * problem.n_dims

    def begin(self, run, points, losses):
        run.state.memory = len(points), []

    def ask(self, state):
        size, shares = state.memory
        shares.append(state.budget_used)
        return state.rng.random((1 + round((size - 1) * (1 - state.budget_used)), len(state.x)))


@pytest.mark.parametrize(
    "limits",
    [
        {"max_iter": 200},
        {"max_evals": 3000},
        {"max_time": 3000},
        {"max_iter": 200, "max_evals": 10**6},
    ],
)
def test_the_budget_used_rises_to_one_as_a_population_shrinks(limits, monkeypatch):
    now = 0

    def slow(points):
        nonlocal now
        now += len(points)
        return rastrigin(points)

    monkeypatch.setattr("swarmlearn.core.run.perf_counter", lambda: now)
    state = started(Function(slow, 3), Shrinking(), **limits).solve()
    size, shares = state.memory
    spent = (
        np.arange(200) / 200 if "max_iter" in limits else np.r_[30, state.eval_curve[:-1]] / 3000
    )
    np.testing.assert_allclose(shares, spent, atol=1e-4)
    assert (size, state.budget_used) == (30, 1)


def test_the_budget_used_ignores_earlier_work_and_pauses():
    state = State(np.random.default_rng(0), n_iter=500, n_evals=9000)
    problem, halfway = Function(rastrigin, 2), [lambda state: state.n_iter == 505]
    Run(problem, Shrinking(), Stopping(max_iter=10), state, callbacks=halfway).solve(RandomRange())
    Run(problem, Shrinking(), Stopping(max_iter=7), state).solve()
    np.testing.assert_allclose(state.memory[1], np.minimum(np.arange(12) / 10, 1))
