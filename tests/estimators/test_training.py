"""Weights, early stopping, warm starts and the conventions that every optimizer keeps."""

import warnings

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_iris, load_wine, make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss, recall_score
from sklearn.model_selection import train_test_split

from swarmlearn import PSOMLPClassifier, PSOMLPRegressor, SwarmClassifier, registry
from swarmlearn.core import Model, Optimizer
from swarmlearn.models import Adaline
from swarmlearn.optimizers import BP

X, y = load_wine(return_X_y=True)
OPTIMIZERS = ["cooperative_pso", "pso", "bp", "adaptive_bp", "lbfgs"]


def network(**options):
    return PSOMLPClassifier(**{"hidden_layer_sizes": 8, "random_state": 0} | options)


@pytest.mark.parametrize("load", [load_iris, load_wine, load_breast_cancer])
@pytest.mark.parametrize("optimizer", [each.full_name for each in registry.entries("optimizer")])
def test_changing_only_the_optimizer_trains_well(optimizer, load):
    X, y = load(return_X_y=True)
    X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)
    model = PSOMLPClassifier(optimizer=optimizer, random_state=0).fit(X_train, y_train)
    assert model.score(X_test, y_test) >= 0.9


@pytest.mark.parametrize("early_stopping", [False, True])
@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_the_loss_is_that_of_the_returned_weights(optimizer, early_stopping):
    model = network(optimizer=optimizer, alpha=0.5, scale=True, early_stopping=early_stopping).fit(
        X, y
    )
    assert len(model.loss_curve_) == model.n_iter_
    assert np.all(np.diff(model.loss_curve_) <= 0)
    if early_stopping:
        best = max(np.flatnonzero(np.equal(model.validation_scores_, model.best_validation_score_)))
        assert model.loss_ == model.loss_curve_[best]
    else:
        squares = sum(
            (layer.coef**2).sum() for layer in model.model_.layers(model.weights_, model.shape_)
        )
        expected = log_loss(y, model.predict_proba(X)) + 0.5 * squares / (2 * len(X))
        assert model.loss_ == model.loss_curve_[-1] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("encoding", ["linear", "ramps"])
def test_coefs_are_in_the_units_of_the_data(encoding):
    model = PSOMLPRegressor(8, encoding=encoding, random_state=0).fit(X[:, :-1], X[:, -1])
    assert np.array_equal(model.encode(X[:, :-1]), X[:, :-1]) == (encoding == "linear")
    hidden = np.maximum(model.encode(X[:, :-1]) @ model.coefs_[0] + model.intercepts_[0], 0)
    np.testing.assert_allclose(
        (hidden @ model.coefs_[1] + model.intercepts_[1])[:, 0], model.predict(X[:, :-1])
    )


@pytest.mark.parametrize(
    "options",
    [{}, {"early_stopping": True}, {"class_weight": "balanced"}, {"optimizer": BP(batch_size=20)}],
)
def test_weights_equal_repeated_rows_in_any_order(options):
    rng = np.random.default_rng(0)
    counts = rng.integers(4, size=len(X))
    rows = rng.permutation(np.repeat(np.arange(len(X)), counts))
    weighted, repeated = (
        network(**options).fit(X, y, counts),
        network(**options).fit(X[rows], y[rows]),
    )
    assert np.array_equal(weighted.weights_, repeated.weights_)


@pytest.mark.parametrize("weight", [1e-6, 1 / 178, 1000])
def test_the_scale_of_the_weights_does_not_change_the_default_penalty(weight):
    assert network().fit(X, y, np.full(len(X), weight)).loss_ == pytest.approx(
        network().fit(X, y).loss_, rel=0.02
    )


def test_class_weights_raise_a_rare_class():
    X, y = make_classification(3000, 6, weights=[0.95], class_sep=0.3, random_state=0)
    plain, balanced = (
        recall_score(y[1::2], network(class_weight=each).fit(X[::2], y[::2]).predict(X[1::2]))
        for each in (None, "balanced")
    )
    assert balanced > plain + 0.2


@pytest.mark.parametrize("class_weight", [None, "balanced", {"rare": 5}])
@pytest.mark.parametrize(
    "extra", [{"early_stopping": True, "validation_fraction": 0.6}, {"metric": "f1_macro"}]
)
def test_string_labels_with_a_class_of_two_rows(extra, class_weight):
    labels = np.array(["a", "b", "c"], dtype="U4")[y]
    labels[:2] = "rare"
    model = network(class_weight=class_weight, **extra).fit(X, labels)
    assert model.predict_proba(X).shape == (178, 4)
    assert model.score(X, labels) > 0.85


def test_early_stopping_curbs_overfitting():
    X, y = make_classification(1200, 20, flip_y=0.3, random_state=0)
    late, early = (
        network(hidden_layer_sizes=50, alpha=0.01, optimizer="lbfgs", early_stopping=each).fit(
            X[:400], y[:400]
        )
        for each in (False, True)
    )
    assert early.n_iter_ < late.n_iter_
    assert log_loss(y[400:], early.predict_proba(X[400:])) < 0.5 * log_loss(
        y[400:], late.predict_proba(X[400:])
    )


@pytest.mark.parametrize("early_stopping", [False, True])
@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_warm_fits_add_up(optimizer, early_stopping):
    options = {"optimizer": optimizer, "n_iter_no_change": None, "early_stopping": early_stopping}
    warm = network(max_iter=3, warm_start=True, **options)
    assert [warm.fit(X, y).n_iter_ for _ in range(2)] == [3, 6]
    if optimizer != "lbfgs":  # Its curvature estimate is SciPy's own, and starts anew.
        assert np.array_equal(warm.weights_, network(max_iter=6, **options).fit(X, y).weights_)


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_a_warm_start_on_new_data_keeps_the_scaling_and_scores_again(optimizer):
    model = network(optimizer=optimizer, warm_start=True).fit(X, y)
    center = model._training.fitted.x_scaling.center
    assert model.fit(X[::2], y[::2]).state_.first_loss < 0.5
    assert model.fit(X[::2], 2 - y[::2]).score(X, 2 - y) > 0.85
    assert model._training.fitted.x_scaling.center is center


def test_a_warm_start_may_change_the_optimizer_but_not_the_network_or_the_classes():
    model = network(optimizer="pso", warm_start=True).fit(X, y)
    swarms_loss, alpha = model.loss_, model.alpha_
    assert model.set_params(optimizer="lbfgs").fit(X, y).loss_ < swarms_loss
    assert model.state_.first_loss == pytest.approx(swarms_loss, rel=1e-5)
    assert model.alpha_ == alpha
    with pytest.raises(ValueError, match=r"cannot add the classes \[3\]"):
        model.fit(X, y + 1)
    with pytest.raises(ValueError, match="cannot turn the weights"):
        model.set_params(hidden_layer_sizes=9).fit(X, y)


def test_an_interrupted_fit_leaves_the_last_model():
    def interrupt(state):
        raise KeyboardInterrupt

    model = network(warm_start=True).fit(X, y)
    before, n_iter = model.predict_proba(X), model.n_iter_
    for warm in True, False:
        with pytest.raises(KeyboardInterrupt):
            model.set_params(callback=interrupt, warm_start=warm).fit(X, y == 0)
        assert np.array_equal(model.predict_proba(X), before)
        assert len(model.loss_curve_) == model.state_.n_iter == n_iter


def test_the_loss_goal_ends_a_fit():
    model = network(optimizer="pso", loss_goal=0.3).fit(X, y)
    assert model.stop_reason_ == "loss_goal"
    assert model.loss_curve_[-2] > 0.3 >= model.loss_


@pytest.mark.parametrize(
    ("optimizer", "max_iter"), [("cooperative_pso", 1), ("pso", 10), ("lbfgs", 3)]
)
def test_a_fit_that_is_cut_short_warns(optimizer, max_iter):
    with pytest.warns(ConvergenceWarning, match="Raise max_iter") as caught:
        network(optimizer=optimizer, max_iter=max_iter, alpha=0.5, encoding="linear").fit(X, y)
    assert caught[0].filename == __file__


def test_a_fit_is_silent_unless_verbose(capsys):
    with warnings.catch_warnings(action="error"):
        network().fit(X, y)
    assert capsys.readouterr() == ("", "")
    model = network(verbose=True).fit(X, y)
    assert f"best loss {model.loss_:.4g}" in capsys.readouterr().err


def test_components_written_in_a_few_lines_work():
    class RandomSearch(Optimizer):
        n_points: int = 30
        radius: float = 0.1

        def ask(self, state):
            return state.rng.normal(state.best_x, self.radius, (self.n_points, state.best_x.size))

    class Prototypes(Model):
        def n_weights(self, shape):
            return shape.n_features * shape.n_outputs

        def forward(self, weights, X, shape):
            return -np.square(X[:, None] - weights.reshape(shape.n_outputs, -1)).sum(axis=2)

    assert SwarmClassifier(Prototypes(), random_state=0).fit(X, y).score(X, y) > 0.9
    assert PSOMLPClassifier(optimizer=RandomSearch(), random_state=0).fit(X, y).score(X, y) > 0.9


def test_a_model_without_an_intercept_gets_none_from_the_scaling():
    model = SwarmClassifier(Adaline(fit_intercept=False), optimizer="lbfgs", random_state=0).fit(
        X, y
    )
    assert not model.intercepts_[0].any()
