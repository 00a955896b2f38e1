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
        np.maximum(X @ model.coefs_[0] + model.intercepts_[0], 0) @ model.coefs_[1]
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
    plain, tuned = (
        balanced_accuracy_score(
            y[1500:],
            PSOMLPClassifier(20, metric=each, random_state=0)
            .fit(X[:1500], y[:1500])
            .predict(X[1500:]),
        )
        for each in (None, "balanced_accuracy")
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
