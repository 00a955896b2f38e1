import numpy as np
import pytest
from scipy.optimize import rosen

from swarmlearn import Search, minimize
from swarmlearn.core import Optimizer
from swarmlearn.optimizers import LBFGS, PSO, LocalFinish, Restarts
from swarmlearn.optimizers.parts.local_search import (
    BoundTransform,
    FiniteDifferenceBFGS,
    rounding_step,
)
from swarmlearn.testing import check_optimizer

SMALL = PSO(n_particles=6)


@pytest.mark.parametrize(
    "optimizer",
    [Restarts(optimizer=SMALL, patience=2), LocalFinish(optimizer=Restarts(optimizer=SMALL))],
    ids=repr,
)
def test_a_wrapped_optimizer_keeps_the_contract(optimizer):
    check_optimizer(optimizer)


def test_a_wrapper_starts_as_its_optimizer_does():
    class Centred(PSO):
        default_initializer = "zeros"

    optimizer = LocalFinish(optimizer=Restarts(optimizer=Centred(n_particles=3)))
    assert Search([(0, 2)], optimizer=optimizer).ask().tolist() == [[1]] * 3


def test_only_ask_and_tell_can_be_wrapped():
    with pytest.raises(ValueError, match="ask and tell"):
        Restarts(optimizer=LBFGS())


def test_restarts_grow_the_population_up_to_a_limit():
    sizes = []
    optimizer = Restarts(optimizer=PSO(n_particles=4), patience=3)
    options = {"optimizer": optimizer, "batched": True, "max_iter": 40}
    minimize(lambda X: sizes.append(len(X)) or np.zeros(len(X)), [(0, 1)] * 2, **options)
    assert list(dict.fromkeys(sizes)) == [4, 8, 16, 32, 64, 80]


def test_each_population_has_its_own_best_and_the_rest_of_the_budget():
    seen = []

    class Brief(Optimizer):
        def ask(self, state):
            seen.append((state.budget_used, state.evals_left, state.best_loss))
            return state.rng.random((1, 1))

        def tell(self, state, points, losses):
            state.stop_reason = "converged" if state.n_evals == 5 else None

    values = iter(range(10))
    optimizer = Restarts(optimizer=Brief(), growth=1)
    minimize(lambda x: next(values), [(0, 1)], optimizer=optimizer, max_evals=10)
    first = [(n / 10, 10 - n, 0) for n in range(1, 5)]
    np.testing.assert_allclose(seen, first + [(n / 5, 5 - n, 5) for n in range(1, 5)])


def test_a_local_finish_solves_what_the_swarm_alone_does_not():
    options = {"bounds": [(-2, 2)] * 4, "max_evals": 6000, "random_state": 0}
    assert minimize(rosen, optimizer=LocalFinish(optimizer=PSO()), **options).fun < 1e-10
    assert minimize(rosen, optimizer=PSO(), **options).fun > 1e-5


@pytest.mark.parametrize("limits", [{"max_evals": 4000}, {"max_iter": 150}])
def test_local_searches_keep_to_their_share_even_when_noise_feeds_them(limits):
    rng = np.random.default_rng(0)
    options = {"optimizer": LocalFinish(optimizer=SMALL, share=0.2), "random_state": 0} | limits
    result = minimize(lambda x: x @ x + 0.01 * rng.normal(), [(-5, 5)] * 10, **options)
    n_local = result.checkpoint.state.memory.schedule.n_evals
    assert 0.1 * result.nfev < n_local <= 0.2 * result.nfev + 32  # A scan's batch.


def test_a_wrapped_schedule_ends_before_the_last_descent():
    shares = []

    class Watching(PSO):
        def ask(self, state):
            shares.append((state.n_evals, state.budget_used, state.evals_left))
            return super().ask(state)

    optimizer = LocalFinish(optimizer=Watching(n_particles=10))
    minimize(rosen, [(-2, 2)] * 4, optimizer=optimizer, max_evals=1000, random_state=0)
    n_evals, used, left = np.transpose(shares)
    np.testing.assert_allclose(used, np.minimum(n_evals / 875, 1))
    np.testing.assert_array_equal(left, np.maximum(875 - n_evals, 0))


@pytest.mark.parametrize(
    ("rounded", "step"),
    [
        (lambda v: v, 0),
        (lambda v: 79.48 + 1e-11 * v, 0),
        (lambda v: v.round(3), 1e-3),
        (lambda v: np.array([float(f"{1e6 * each:.6g}") for each in v]), 10),
        (lambda v: v.astype(np.float32).astype(float), 2**-23),
    ],
)
def test_rounding_is_recognised(rounded, step):
    assert rounding_step(rounded(np.random.default_rng(0).uniform(1, 2, 9))) == pytest.approx(step)


def test_a_descent_steps_over_rounding():
    descent = FiniteDifferenceBFGS(np.zeros(4), np.eye(4) / 500, BoundTransform())
    while not descent.done:
        points = descent.ask(None)
        descent.tell(points, rosen(points.T).round(5))
    assert rosen(descent.x) < 1e-3
