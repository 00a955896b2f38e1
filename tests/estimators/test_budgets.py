import numpy as np
import pytest
from sklearn.datasets import load_iris

from swarmlearn import PSOMLPClassifier, PSOVSLAdalineRegressor
from swarmlearn.core import Optimizer
from swarmlearn.optimizers import PSO

X, y = load_iris(return_X_y=True)
SMALL = {"hidden_layer_sizes": 2, "alpha": 0.1, "random_state": 0}


class LateBloomer(Optimizer):
    """Gains nothing until the last tenth of its schedule."""

    def ask(self, state):
        radius = 0.1 * (state.budget_used > 0.9)
        return state.rng.normal(state.best_x, radius, (1, state.best_x.size))


@pytest.mark.parametrize("optimizer", ["de", "pso", LateBloomer()], ids=repr)
def test_an_optimizer_that_needs_only_losses_spends_max_evals(optimizer):
    n_evals = 1234 if isinstance(optimizer, Optimizer) else 45_678  # Over 1,000 iterations.
    model = PSOMLPClassifier(optimizer=optimizer, max_evals=n_evals, **SMALL).fit(X, y)
    assert (model.n_evals_, model.stop_reason_) == (n_evals, "max_evals")


def test_other_limits_still_hold():
    model = PSOMLPClassifier(optimizer="pso", max_evals=10**9, n_iter_no_change=3, **SMALL)
    assert model.fit(X, y).stop_reason_ == "no_change"
    assert PSOMLPClassifier(max_evals=10**12, **SMALL).fit(X, y).stop_reason_ == "no_change"


def test_the_penalty_is_the_same_for_every_optimizer_and_is_not_counted():
    options = SMALL | {"alpha": "auto", "encoding": "linear", "max_evals": 30}
    fits = [PSOMLPClassifier(optimizer=name, **options).fit(X, y) for name in ("lbfgs", "de")]
    assert fits[0].alpha_ == fits[1].alpha_
    assert 30 <= fits[0].n_evals_ < 50


@pytest.mark.parametrize("initializer", ["pso", "trimmed_pso"])
def test_an_initializer_that_searches_shares_the_budget(initializer):
    model = PSOVSLAdalineRegressor(optimizer="de", initializer=initializer, max_evals=500)
    assert model.fit(X[:, :3], X[:, 3]).n_evals_ == 500
    assert model.n_iter_ > 0
    assert model.set_params(max_evals=1).fit(X[:, :3], X[:, 3]).n_evals_ == 1


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("optimizer", [LateBloomer(), PSO(inertia=(1.0, 0.2), c1=2, c2=2)])
def test_a_schedule_runs_to_its_end(optimizer):
    model = PSOMLPClassifier(optimizer=optimizer, **SMALL).fit(X, y)
    assert model.n_iter_ == model.state_.horizon == 1000
    assert model.loss_ < model.loss_curve_[100]


def test_early_stopping_still_stops_a_plugin_early():
    model = PSOMLPClassifier(optimizer=LateBloomer(), early_stopping=True, **SMALL).fit(X, y)
    assert model.stop_reason_ == "no_change"


@pytest.mark.parametrize("max_evals", [0, 1.5, "auto", np.inf])
def test_a_bad_budget_is_named(max_evals):
    with pytest.raises(ValueError, match="max_evals"):
        PSOMLPClassifier(max_evals=max_evals).fit(X, y)
