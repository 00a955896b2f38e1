import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy.stats import loguniform, poisson, randint, uniform
from sklearn.base import BaseEstimator, clone
from sklearn.datasets import load_diabetes, load_iris
from sklearn.decomposition import PCA
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    RandomizedSearchCV,
    cross_val_score,
)
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

from swarmlearn import SwarmSearchCV
from swarmlearn.optimizers import PSO

X, y = load_iris(return_X_y=True)
ALPHA = {"alpha": loguniform(1e-3, 1e3)}
CUBE = {name: uniform() for name in "abc"}
FEW = {"cv": 2, "random_state": 0}


class Bowl(BaseEstimator):
    """Its score is a known function of its parameters, and it fails if ``a`` is too low."""

    def __init__(self, a=0.5, b=0.5, c=0.5, fails_below=-np.inf):
        self.a = a
        self.b = b
        self.c = c
        self.fails_below = fails_below

    def fit(self, X, y=None):
        if self.a < self.fails_below:
            raise OSError("the bowl broke")
        return self

    def score(self, X, y=None):
        return -1 - (self.a - 0.8) ** 2 - (self.b - 0.3) ** 2 - (self.c - 0.6) ** 2


def by_params(results):
    return sorted(zip(map(str, results["params"]), results["mean_test_score"], strict=True))


def test_it_beats_the_upper_quartile_of_random_search():
    def best_scores(kind, seeds):
        one_fold = [(np.arange(5), np.arange(5))]
        searches = (kind(Bowl(), CUBE, n_iter=60, cv=one_fold, random_state=s) for s in seeds)
        return [search.fit(X).best_score_ for search in searches]

    random = best_scores(RandomizedSearchCV, range(12))
    assert np.median(best_scores(SwarmSearchCV, range(5))) > np.quantile(random, 0.75)


def test_the_results_are_those_of_a_grid_of_the_same_candidates():
    options = {"scoring": ["accuracy", "f1_macro"], "refit": "f1_macro", "return_train_score": True}
    frame = pd.DataFrame(X, columns=list("abcd"))
    ours = SwarmSearchCV(RidgeClassifier(), ALPHA, n_iter=14, **options, **FEW).fit(frame, y)
    grid = [{"alpha": [each["alpha"]]} for each in ours.cv_results_["params"]]
    theirs = GridSearchCV(RidgeClassifier(), grid, cv=2, **options).fit(frame, y)
    tables = (pd.DataFrame(each.cv_results_).filter(regex="^(?!.*time)") for each in (ours, theirs))
    pd.testing.assert_frame_equal(*tables)
    assert ours.cv_results_.keys() == theirs.cv_results_.keys()
    assert (len(grid), ours.best_params_) == (14, theirs.best_params_)
    loaded = pickle.loads(pickle.dumps(ours))
    np.testing.assert_array_equal(loaded.predict(frame), theirs.predict(frame))


@pytest.mark.parametrize(
    ("refit", "followed"), [("low", "low"), (False, "high"), (lambda results: 3, "high")]
)
@pytest.mark.parametrize("is_one_callable", [False, True])
def test_the_search_follows_the_metric_of_refit_or_else_the_first(refit, followed, is_one_callable):
    metrics = {"high": lambda bowl, *_: bowl.a, "low": lambda bowl, *_: -bowl.a}
    scoring = metrics
    if is_one_callable:
        scoring = lambda bowl, *_: {name: each(bowl) for name, each in metrics.items()}  # noqa: E731
    search = SwarmSearchCV(Bowl(), CUBE, n_iter=20, scoring=scoring, refit=refit, **FEW).fit(X)
    assert (np.median(search.cv_results_["param_a"].data[12:]) > 0.5) == (followed == "high")
    assert not callable(refit) or search.best_index_ == 3


@pytest.mark.parametrize("one_shot", [False, True])
def test_every_candidate_gets_the_same_folds(one_shot):
    cv = KFold(3, shuffle=True)
    search = SwarmSearchCV(
        Bowl(), CUBE, n_iter=17, cv=cv.split(X) if one_shot else cv, scoring=lambda _, X: X.sum()
    )
    results = search.fit(X).cv_results_
    pickle.dumps(search.cv)
    assert [len(set(results[f"split{fold}_test_score"])) for fold in range(3)] == [1, 1, 1]


@pytest.mark.parametrize("routing", [False, True])
def test_groups_and_weights_reach_the_splitter_and_the_estimator(routing):
    X, y = load_diabetes(return_X_y=True)
    groups, weights = np.arange(len(X)) % 7, np.linspace(0.1, 2, len(X))
    with sklearn.config_context(enable_metadata_routing=routing):
        ridge = Ridge()
        if routing:
            ridge.set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        ours = SwarmSearchCV(ridge, ALPHA, n_iter=9, cv=GroupKFold(3))
        ours.fit(X, y, groups=groups, sample_weight=weights)
        last = GridSearchCV(ridge, {"alpha": ours.cv_results_["param_alpha"].data[-1:]}, cv=ours.cv)
        last.fit(X, y, groups=groups, sample_weight=weights)
    assert ours.cv_results_["mean_test_score"][-1] == last.best_score_


def fit_with_failures(search):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        search.fit(X)
    failures = [str(each.message) for each in caught if each.category is FitFailedWarning]
    assert failures
    assert all("the bowl broke" in message for message in failures)
    assert len(caught) - len(failures) <= 4  # One for each metric, on train and test rows.
    return search.cv_results_


@pytest.mark.parametrize("error_score", [np.nan, -9])
@pytest.mark.parametrize("scoring", [None, lambda bowl, X: {"score": bowl.score(X), "a": bowl.a}])
def test_batches_that_fail_whole_keep_their_rows(error_score, scoring):
    search = SwarmSearchCV(Bowl(fails_below=0.8), CUBE, scoring=scoring, refit="score", **FEW)
    search.set_params(n_iter=40, error_score=error_score, return_train_score=True)
    results = fit_with_failures(search.set_params(optimizer__n_particles=1))
    expected = [
        Bowl(**each).score(X) if each["a"] >= 0.8 else error_score for each in results["params"]
    ]
    assert len(expected) == 40
    np.testing.assert_array_equal(results["mean_test_score"], expected)
    np.testing.assert_array_equal(results["mean_train_score"], expected)
    assert search.best_score_ == np.nanmax(expected)


def test_a_high_error_score_does_not_attract_the_search():
    searches = (
        SwarmSearchCV(Bowl(fails_below=0.5), CUBE, n_iter=20, error_score=score, refit=False, **FEW)
        for score in (np.nan, 0)
    )
    first, second = (fit_with_failures(search)["params"] for search in searches)
    assert first == second


def test_failures_that_end_the_search():
    search = SwarmSearchCV(Bowl(fails_below=2), CUBE, n_iter=15, **FEW)
    with pytest.raises(ValueError, match=r"(?s)All the 30 fits failed.*the bowl broke"):
        search.fit(X)
    with pytest.raises(OSError, match="the bowl broke"):
        search.set_params(error_score="raise").fit(X)
    with pytest.raises(ValueError, match="Invalid parameter 'd'"):
        SwarmSearchCV(Bowl(), {"d": uniform()}).fit(X)


@pytest.mark.parametrize(
    "grid",
    [{}, {"a": [1, 2, 3], "b": (0.1, 0.2)}, [{"a": [1]}, {}, {"b": np.arange(3.0), "c": range(2)}]],
)
def test_a_small_grid_is_tried_in_full_and_once(grid):
    ours = SwarmSearchCV(Bowl(), grid, **FEW).fit(X).cv_results_
    assert by_params(ours) == by_params(GridSearchCV(Bowl(), grid, cv=2).fit(X).cv_results_)


@pytest.mark.parametrize("optimizer", ["auto", "adaptive_pso", PSO(n_particles=3), "de"])
@pytest.mark.parametrize(
    ("space", "n_distinct"),
    [({"a": randint(0, 7), "b": [1, 2, 3]}, 20), ({"a": [1, 2] * 20}, 2), ({"a": poisson(30)}, 20)],
)
def test_no_candidate_is_tried_twice_and_the_budget_is_spent(optimizer, space, n_distinct):
    search = SwarmSearchCV(Bowl(), space, n_iter=20, optimizer=optimizer, **FEW).fit(X)
    tried = list(map(str, search.cv_results_["params"]))
    assert len(tried) == len(set(tried)) == n_distinct


def test_a_list_of_dicts_with_estimators_as_values():
    svc, ridge = SVC(), RidgeClassifier()
    reducers = ["passthrough", PCA(2)]
    space = [
        {"reduce": reducers, "model": [ridge], "model__alpha": loguniform(1e-2, 1e2)},
        {"reduce": reducers, "model": [svc], "model__C": loguniform(1, 100)},
    ]
    pipeline = Pipeline([("reduce", "passthrough"), ("model", ridge)])
    search = SwarmSearchCV(pipeline, space, n_iter=20, **FEW).fit(X, y)
    assert {frozenset(each) for each in search.cv_results_["params"]} == set(map(frozenset, space))
    assert search.best_params_["model"] is svc
    assert (svc.C, hasattr(svc, "classes_")) == (1, False)


def test_workers_change_nothing_and_seeds_do():
    search = SwarmSearchCV(RidgeClassifier(), ALPHA, n_iter=9, **FEW)
    serial, parallel, other = (
        by_params(clone(search).set_params(**options).fit(X, y).cv_results_)
        for options in ({}, {"n_jobs": 2}, {"random_state": np.random.default_rng(1)})
    )
    assert serial == parallel != other


def test_nested_in_a_cross_validation_and_in_another_search():
    inner = SwarmSearchCV(SVC(), {"C": loguniform(0.1, 10)}, n_iter=5, **FEW)
    assert cross_val_score(inner, X, y, cv=2).min() > 0.85
    space = {"estimator__kernel": ["sigmoid", "rbf"], "optimizer__n_particles": [2]}
    assert SwarmSearchCV(inner, space, cv=2).fit(X, y).best_params_["estimator__kernel"] == "rbf"


def test_scikit_learns_callbacks_see_every_fit():
    callbacks = pytest.importorskip("sklearn.callback")
    monitor = callbacks.ScoringMonitor(scoring="accuracy")
    tasks = []
    monitor.on_fit_task_end = lambda estimator, context: tasks.append(context.task_name)
    SwarmSearchCV(RidgeClassifier(), ALPHA, n_iter=9, **FEW).set_callbacks(monitor).fit(X, y)
    assert tasks.count("candidate-split-evaluation") == 18


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"param_distributions": []}, "a dict or a list of dicts"),
        ({"param_distributions": {"a": 0.5}}, "'a' must be a scipy.stats distribution or a list"),
        ({"n_iter": 0}, "'n_iter' parameter"),
        ({"optimizer": "lbfgs"}, "needs a gradient"),
        ({"initializer": "zero"}, "Did you mean 'zeros'"),
    ],
)
def test_bad_parameters_are_named(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        SwarmSearchCV(Bowl(), CUBE).set_params(**options).fit(X)


@pytest.mark.parametrize(("estimator", "n_iter"), [(Ridge(), 5), (RidgeClassifier(), 2)], ids=repr)
@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks(estimator, n_iter):
    check_estimator(SwarmSearchCV(estimator, ALPHA, n_iter=n_iter, error_score="raise", **FEW))
