import warnings

import numpy as np
import pytest
from sklearn.datasets import load_wine, make_classification, make_friedman1
from sklearn.metrics import (
    balanced_accuracy_score,
    log_loss,
    make_scorer,
    mean_absolute_error,
    mean_pinball_loss,
)

from swarmlearn import PSOMLPClassifier, PSOMLPRegressor
from swarmlearn.estimators.metric.tuning import _SmoothedMetric

X, y = make_classification(6000, 6, weights=[0.8], class_sep=0.5, flip_y=0.1, random_state=0)
labels = np.array(["fine", "fraud"])[y]


def minus_cost(y_true, y_pred):
    return -np.mean(np.where(y_true == y_pred, 0, np.where(y_true == "fraud", 10, 1)))


def trained(metric, y=labels, size=20, **options):
    return PSOMLPClassifier(size, metric=metric, random_state=0, **options).fit(X[:1000], y[:1000])


def test_a_lopsided_cost_falls_on_new_rows():
    plain, tuned = (
        minus_cost(labels[1000:], trained(each).predict(X[1000:])) for each in (None, minus_cost)
    )
    assert tuned / plain < 0.65


def test_predictions_probabilities_and_coefs_agree():
    model = trained(minus_cost)
    assert np.array_equal(model.predict(X), model.classes_[model.predict_proba(X).argmax(axis=1)])
    scores = (
        np.maximum(model.encode(X) @ model.coefs_[0] + model.intercepts_[0], 0) @ model.coefs_[1]
        + model.intercepts_[1]
    )
    assert np.array_equal(model.predict(X) == "fraud", scores[:, 0] > 0)


def test_a_name_a_scorer_and_a_function_agree():
    forms = "balanced_accuracy", make_scorer(balanced_accuracy_score), balanced_accuracy_score
    shifts = {trained(form, y).adjustment_.center[0] for form in forms}
    assert len(shifts) == 1
    assert shifts.pop() > 0.5


def test_several_classes_are_balanced():
    X, y = make_classification(
        6000, 6, n_informative=4, n_classes=3, weights=[0.85, 0.1], class_sep=0.6, random_state=0
    )

    def score(metric, seed):
        model = PSOMLPClassifier(20, metric=metric, random_state=seed).fit(X[:1500], y[:1500])
        return balanced_accuracy_score(y[1500:], model.predict(X[1500:]))

    plain, tuned = (
        np.mean([score(each, seed) for seed in range(6)]) for each in (None, "balanced_accuracy")
    )
    assert tuned > plain + 0.05


def test_a_metric_of_probabilities_cures_overconfidence():
    plain, tuned = (
        log_loss(y[1000:], trained(each, y, 100, alpha=0.01).predict_proba(X[1000:]))
        for each in (None, "neg_log_loss")
    )
    assert tuned < 0.9 * plain


@pytest.mark.parametrize("metric", ["roc_auc", "accuracy"])
def test_a_gain_within_the_noise_is_not_taken(metric):
    assert np.array_equal(trained(metric, y).predict_proba(X), trained(None, y).predict_proba(X))


def test_a_regressor_learns_a_quantile():
    X, y = make_friedman1(3000, 5, noise=2, random_state=0)
    model = PSOMLPRegressor(
        20, metric=lambda y, p: -mean_pinball_loss(y, p, alpha=0.9), random_state=0
    )
    assert np.mean(model.fit(X[:800], y[:800]).predict(X[800:]) > y[800:]) == pytest.approx(
        0.9, abs=0.04
    )


@pytest.mark.parametrize("weights", [None, np.arange(356.0) % 3])
def test_the_metric_sees_the_original_rows_and_only_given_weights(weights):
    X, y = (np.concatenate([each, each]) for each in load_wine(return_X_y=True))
    labels, calls = np.array(list("abc"))[y], []

    def metric(y_true, y_pred, **options):
        calls.append(
            np.array_equal(y_true, labels) and np.array_equal(options.get("sample_weight"), weights)
        )
        return np.mean(y_true == y_pred)

    PSOMLPClassifier(5, metric=metric, random_state=0).fit(X, labels, weights)
    assert len(calls) > 50
    assert all(calls)


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        ("acuracy", "Did you mean 'accuracy'"),
        (mean_absolute_error, "must be higher"),
        (lambda y, p: y == p, "one number"),
        (3, "metric"),
    ],
)
def test_a_bad_metric_is_refused_before_training(metric, message):
    with pytest.raises(ValueError, match=message):
        trained(metric, y, callback=lambda state: pytest.fail("trained"))


def test_predictions_outside_the_metrics_domain_lose_no_fit():
    X = np.random.default_rng(0).normal(size=(300, 2))
    y = np.exp(2 * X[:, 0])
    with pytest.warns(UserWarning, match="fit log y"):
        model = PSOMLPRegressor(metric="neg_mean_gamma_deviance", random_state=0).fit(X, y)
    assert np.array_equal(model.predict(X), PSOMLPRegressor(random_state=0).fit(X, y).predict(X))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_scorer_may_need_a_decision_function(n_classes):
    labels = y + y * (X[:, 0] > 0) if n_classes == 3 else y

    def balanced(y_true, decision):
        assert decision.shape == ((1000, 3) if n_classes == 3 else (1000,))
        predicted = decision.argmax(axis=1) if n_classes == 3 else 1 * (decision > 0)
        return balanced_accuracy_score(y_true, predicted)

    plain, tuned = (
        balanced_accuracy_score(labels[1000:], trained(each, labels).predict(X[1000:]))
        for each in (None, make_scorer(balanced, response_method="decision_function"))
    )
    assert tuned > plain + 0.03


def minus_pinball(y_true, y_pred, sample_weight=None):
    return -mean_pinball_loss(y_true, y_pred, alpha=0.8, sample_weight=sample_weight)


@pytest.mark.parametrize(
    ("model", "y", "method"),
    [
        (PSOMLPRegressor(5, metric=minus_pinball), np.exp(X[:, 0]), "predict"),
        (
            PSOMLPClassifier(5, metric="balanced_accuracy"),
            y + y * (X[:, 0] > 0),
            "predict_proba",
        ),
    ],
)
def test_a_weight_equals_repeats_in_any_order(model, y, method):
    rng = np.random.default_rng(0)
    weights = rng.integers(0, 4, 600)
    rows = rng.permutation(np.repeat(np.arange(600), weights))
    weighted = getattr(model.set_params(random_state=0).fit(X[:600], y[:600], weights), method)(X)
    assert model.adjustment_.center.any()
    np.testing.assert_allclose(getattr(model.fit(X[rows], y[rows]), method)(X), weighted)


def test_repeats_of_discrete_rows_count_as_evidence():
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(6000, 3)).astype(float)
    y = X.sum(axis=1) + rng.integers(-2, 3, len(X))
    model = PSOMLPRegressor(
        5, metric=lambda y, p: -mean_pinball_loss(y, p, alpha=0.65), random_state=0
    )
    assert np.mean(model.fit(X, y).predict(X) - y) > 0.4


def test_a_metric_runs_under_the_users_own_warning_filters():
    before, seen = list(warnings.filters), []

    def metric(y_true, y_pred):
        seen.append(warnings.filters == before)
        return minus_cost(y_true, y_pred)

    trained(metric, size=3)
    assert len(seen) > 50
    assert all(seen)


@pytest.mark.parametrize("metric", ["precision", "precision_macro"])
def test_a_search_through_classes_that_are_never_predicted_is_silent(metric):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        trained(metric, y, 3)
    assert not caught


def test_many_rare_classes_are_balanced_by_one_shift():
    shares = 0.55 ** np.arange(8) + 0.02
    options = {"n_informative": 8, "n_classes": 8, "n_clusters_per_class": 1, "random_state": 2}
    X, y = make_classification(5000, 12, weights=list(shares / shares.sum()), **options)
    plain, tuned = (
        balanced_accuracy_score(
            y[500:],
            PSOMLPClassifier(20, metric=each, random_state=0)
            .fit(X[:500], y[:500])
            .predict(X[500:]),
        )
        for each in (None, "balanced_accuracy")
    )
    assert tuned > plain + 0.02


def test_the_search_keeps_back_from_a_cliff():
    def metric(scores):
        return scores[0, 0] if scores[0, 0] < 1 else -10

    shift, rng = np.array([[[1.0], [0.0]]]), np.random.default_rng(0)
    change = _SmoothedMetric(metric, np.zeros((1, 1)), shift, 0.2, rng).best_change()
    assert 0.6 < change.center[0] < 0.8


def test_a_change_that_costs_accuracy_needs_less_evidence(monkeypatch):
    thresholds = []
    monkeypatch.setattr(
        "swarmlearn.estimators.metric.tuning._is_significant",
        lambda metric, before, after, z, rng: thresholds.append(z),
    )
    trained(minus_cost, size=5)
    trained("accuracy", size=5, class_weight="balanced")  # So that a shift can raise accuracy.
    assert thresholds[0] < 1.5 < thresholds[1]


def test_a_regressor_is_scaled_where_the_metric_is_relative():
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 5, (1500, 1))
    y = X[:, 0] * rng.uniform(0.2, 1.8, len(X))
    model = PSOMLPRegressor(3, metric=minus_pinball, random_state=0).fit(X, y)
    assert np.diff(model.predict([[1.5], [4.5]]))[0] / 3 == pytest.approx(1.48, abs=0.2)
