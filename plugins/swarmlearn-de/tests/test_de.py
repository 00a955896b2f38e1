import numpy as np
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from swarmlearn_de import DifferentialEvolution

from swarmlearn import PSOMLPClassifier, registry
from swarmlearn.core import State
from swarmlearn.testing import check_optimizer


def test_is_listed_with_its_origin_and_options():
    (entry,) = [entry for entry in registry.entries("optimizer") if entry.name == "de"]
    assert entry.origin == "swarmlearn-de"
    assert entry.options == {"n_members": 40, "mutation": 0.6, "crossover": 0.9}


def test_a_member_keeps_only_a_trial_that_is_no_worse():
    state = State(np.random.default_rng(0), memory=(np.zeros((3, 1)), np.ones(3)))
    DifferentialEvolution(n_members=3).tell(state, np.full((3, 1), 5.0), np.array([0.5, 1, 2]))
    assert state.memory[0].ravel().tolist() == [5, 5, 0]
    assert state.memory[1].tolist() == [0.5, 1, 1]


def test_keeps_the_contract():
    check_optimizer("de")


def test_works_by_name_in_a_parallel_grid_search():
    model = PSOMLPClassifier(6, max_iter=100, n_iter_no_change=None, random_state=0)
    grid = {"optimizer": ["de"], "optimizer__n_members": np.array([20, 30])}
    search = GridSearchCV(model, grid, n_jobs=2, cv=3, error_score="raise")
    search.fit(*load_iris(return_X_y=True))
    assert search.cv_results_["mean_test_score"].min() > 0.85
    assert search.best_estimator_.optimizer_.n_members in (20, 30)
