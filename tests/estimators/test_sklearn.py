"""scikit-learn's checks, and life inside its meta-estimators."""

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_wine, make_friedman1
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    BaggingRegressor,
    StackingClassifier,
)
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.inspection import permutation_importance
from sklearn.model_selection import GridSearchCV, HalvingGridSearchCV, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import parametrize_with_checks

from swarmlearn import PSOMLPClassifier, PSOMLPRegressor, SwarmClassifier, SwarmRegressor
from swarmlearn.initializers import PSOInit
from swarmlearn.models import MLP
from swarmlearn.optimizers import PSO

X, y = load_wine(return_X_y=True)


@parametrize_with_checks(
    [
        PSOMLPClassifier(),
        PSOMLPRegressor(),
        PSOMLPClassifier(8, optimizer="pso", max_iter=200, n_iter_no_change=None),
        SwarmClassifier(),
        SwarmRegressor(),
    ]
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_no_estimator_excuses_its_scores():
    assert not get_tags(PSOMLPClassifier()).classifier_tags.poor_score
    assert not get_tags(PSOMLPRegressor()).regressor_tags.poor_score


def test_nested_parameters_work_on_names_and_on_auto():
    model = SwarmClassifier().set_params(
        optimizer__c1=2, model__activation="tanh", initializer__interval=(0, 1), optimizer="pso"
    )
    assert (model.optimizer, model.model) == (PSO(c1=2), MLP(activation="tanh"))
    assert clone(model).get_params()["initializer__interval"] == (0, 1)
    assert PSOMLPClassifier(initializer="pso").set_params(
        initializer__swarm__c1=2
    ).initializer == PSOInit().replace(swarm__c1=2)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"optimizer__c3": 1}, "Did you mean|choices"),
        ({"max_itr": 1}, "'max_iter'"),
        ({"alpha__x": 1}, "not a component"),
    ],
)
def test_a_refused_change_changes_nothing(params, message):
    model = PSOMLPClassifier()
    with pytest.raises(ValueError, match=message):
        model.set_params(optimizer="pso", **params)
    assert model.optimizer == "cooperative_pso"


def test_a_parallel_grid_over_optimizers_and_their_options():
    grid = [
        {"optimizer": ["pso"], "optimizer__n_particles": np.array([20, 40])},
        {"optimizer": ["adaptive_bp", "lbfgs"], "initializer": ["random_range", "pso"]},
    ]
    search = GridSearchCV(
        PSOMLPClassifier(8, random_state=0), grid, n_jobs=2, cv=2, error_score="raise"
    )
    assert search.fit(X, y).cv_results_["mean_test_score"].min() > 0.85


@pytest.mark.parametrize(
    "wrap",
    [
        CalibratedClassifierCV,
        lambda model: BaggingClassifier(model, 3, random_state=0),
        lambda model: AdaBoostClassifier(model, n_estimators=3, random_state=0),
        lambda model: StackingClassifier([("swarm", model)], cv=3),
        lambda model: HalvingGridSearchCV(model, {"alpha": [0.1, 1, "auto"]}, cv=2, random_state=0),
    ],
)
def test_meta_estimators(wrap):
    assert wrap(PSOMLPClassifier(random_state=0)).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9


def test_permutation_importance_finds_the_inputs_that_matter():
    X, y = make_friedman1(400, 8, random_state=0)
    model = BaggingRegressor(PSOMLPRegressor(), 2, random_state=0).fit(X, y)
    importances = permutation_importance(model, X, y, random_state=0).importances_mean
    assert importances[:5].min() > importances[5:].max()


def test_sparse_columns_from_a_column_transformer():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"town": rng.integers(30, size=600).astype(str), "size": rng.normal(size=600)}
    )
    labels = (frame["town"].astype(int) % 2 == 0) ^ (frame["size"] > 0)
    columns = make_column_transformer(
        (OneHotEncoder(), ["town"]), remainder="passthrough", sparse_threshold=1
    )
    pipeline = make_pipeline(columns, PSOMLPClassifier(random_state=0)).fit(
        frame[:500], labels[:500]
    )
    assert pipeline.score(frame[500:], labels[500:]) > 0.8


def test_metadata_routing_delivers_sample_weights():
    with config_context(enable_metadata_routing=True):
        model = PSOMLPClassifier(random_state=0).set_fit_request(sample_weight=True)
        model.set_score_request(sample_weight=False)
        weights = {"sample_weight": 1.0 * (y != 1)}
        results = cross_validate(model, X, y, params=weights, cv=2, return_estimator=True)
    assert all(set(each.predict(X)) == {0, 2} for each in results["estimator"])
