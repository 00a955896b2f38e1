import pickle

import numpy as np
import pytest
from helpers import Function, random_data, rastrigin, seeds, started
from hypothesis import given
from hypothesis import strategies as st

from swarmlearn.backends import CPU
from swarmlearn.core import Optimizer, Run, Stopping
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
