import numpy as np
import pytest
from scipy.optimize import rosen

from swarmlearn import minimize
from swarmlearn.core import Optimizer
from swarmlearn.optimizers import LBFGS, PSO, LocalFinish, Restarts
from swarmlearn.testing import check_optimizer

SMALL = PSO(n_particles=6)


@pytest.mark.parametrize(
    "optimizer",
    [Restarts(optimizer=SMALL, patience=2), LocalFinish(optimizer=Restarts(optimizer=SMALL))],
    ids=repr,
)
def test_a_wrapped_optimizer_keeps_the_contract(optimizer):
    check_optimizer(optimizer)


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
