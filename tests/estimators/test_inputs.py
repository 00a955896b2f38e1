"""Ordinary input gives the result of clean input, and bad input names its cause."""

from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.datasets import load_iris, load_wine
from sklearn.exceptions import NotFittedError

from swarmlearn import PSOMLPClassifier, PSOMLPRegressor

X, y = load_iris(return_X_y=True)
X = np.round(10 * X)  # Whole numbers, which every container holds exactly.


def fitted(X=X, y=y, sample_weight=None, kind=PSOMLPClassifier, **options):
    return kind(8, random_state=0, **options).fit(X, y, sample_weight)


def read_only(table):
    table = table.copy()
    table.flags.writeable = False
    return table


CONTAINERS = {
    "list": np.ndarray.tolist,
    "object": lambda table: table.astype(object),
    "integer": lambda table: table.astype(np.int16),
    "float32": lambda table: table.astype(np.float32),
    "big-endian": lambda table: table.astype(">f8"),
    "Fortran": np.asfortranarray,
    "strided": lambda table: np.repeat(table, 2, axis=1)[:, ::2],
    "read-only": read_only,
    "pandas": pd.DataFrame,
    "nullable": lambda table: pd.DataFrame(table).astype({0: "Int64", 1: "Float64"}),
    "polars": pl.DataFrame,
    "sparse matrix": sparse.coo_matrix,
    "sparse array": sparse.csc_array,
}


@pytest.mark.parametrize("kind", [PSOMLPClassifier, PSOMLPRegressor])
@pytest.mark.parametrize("convert", CONTAINERS.values(), ids=CONTAINERS)
def test_every_container_gives_the_same_model(convert, kind):
    clean, table = fitted(kind=kind), convert(X.copy())
    model = fitted(table, y.tolist(), kind=kind)
    assert np.array_equal(model.weights_, clean.weights_)
    np.testing.assert_allclose(model.predict(table), clean.predict(X), rtol=1e-12, atol=1e-12)
    assert np.array_equal(table.toarray() if sparse.issparse(table) else np.asarray(table), X)


@pytest.mark.parametrize(
    "convert",
    [
        lambda two: np.where(two, 7, 3),
        lambda two: np.where(two, "yes", "no"),
        lambda two: two,
        lambda two: pd.Series(
            np.where(two, "b", "a"), dtype=pd.CategoricalDtype(["b", "unused", "a"])
        ),
        lambda two: pd.Series(np.where(two, "b", "a"), dtype="string"),
        lambda two: pd.Series(two, dtype="boolean"),
        lambda two: pl.Series(np.where(two, "b", "a")),
    ],
)
def test_labels_come_back_as_they_were(convert):
    labels = convert(y == 0)
    model = fitted().fit(X, labels)
    assert model.predict(X).tolist() == list(labels)
    assert model.predict_proba(X).shape == (150, 2)


def test_reordered_or_renamed_columns_are_refused():
    frame = pd.DataFrame(X, columns=list("abcd"))
    model = fitted(frame)
    for other in frame[list("bacd")], frame.rename(columns={"a": "z"}):
        with pytest.raises(ValueError, match="feature names"):
            model.predict(other)
    assert not hasattr(model.fit(X, y), "feature_names_in_")


@pytest.mark.parametrize("optimizer", ["cooperative_pso", "pso", "lbfgs"])
def test_awkward_scales_cost_no_accuracy(optimizer):
    clean, y = load_wine(return_X_y=True)
    awkward = np.column_stack([clean, np.full(len(y), 0.1), clean[:, 5]])
    awkward[:, [0, 6, 9, 10]] *= [1e9, 1e-9, 1e200, 1e-200]
    awkward[:, 12] += 1.7e9
    scores = [
        fitted(X[::2], y[::2], optimizer=optimizer).score(X[1::2], y[1::2])
        for X in (clean, awkward)
    ]
    assert scores[1] >= scores[0] - 0.035


@pytest.mark.parametrize("kind", [PSOMLPClassifier, PSOMLPRegressor])
@pytest.mark.parametrize(
    ("name", "value"), [("X", np.inf), *product(["y", "sample_weight"], [np.nan, np.inf])]
)
def test_values_that_are_not_finite_are_refused_by_name(name, value, kind):
    inputs = {"X": X.copy(), "y": 1.0 * y, "sample_weight": np.ones(150)}
    inputs[name][3] = value
    with pytest.raises(ValueError, match=f"Input {name} contains (NaN|infinity)"):
        fitted(**inputs, kind=kind)


@pytest.mark.parametrize(
    "bad", [np.full((1, 4), np.inf), np.ones((1, 3)), np.ones(4), np.ones((0, 4))]
)
def test_the_short_path_refuses_what_validation_refuses(bad):
    model, messages = fitted(), []
    for table in bad, bad.astype(np.float32):
        with pytest.raises(ValueError, match=r"infinity|features|2D|0 sample") as error:
            model.predict(table)
        messages.append(str(error.value)[:20])
    assert messages[0] == messages[1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hidden_layer_sizes": (4, 0)}, "hidden_layer_sizes"),
        ({"activation": "sigmoid"}, "'logistic'"),
        ({"alpha": -1}, "alpha"),
        ({"max_iter": 0}, "max_iter"),
        ({"max_iter": None, "n_iter_no_change": None}, "never end"),
        ({"validation_fraction": 1}, "validation_fraction"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"callback": 3}, "callback"),
        ({"optimizer": "cooperative"}, "Did you mean 'cooperative_pso'"),
        ({"optimizer": "lbfgs", "activation": "step"}, "needs a gradient"),
        ({"loss": "log_loss", "output_activation": "tanh"}, "log_loss"),
        ({"class_weight": "even"}, "class_weight"),
        ({"class_weight": {"0": 2}}, "class_weight names"),
        ({"class_weight": {0: -1}}, "not negative"),
    ],
)
def test_bad_settings_name_their_cause_and_leave_nothing_fitted(options, message):
    model = PSOMLPClassifier(**options)
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)
    assert not [name for name in vars(model) if name.endswith("_")]
    with pytest.raises(NotFittedError):
        model.predict(X)


@pytest.mark.parametrize(
    "options",
    [
        {"optimizer": "pso", "optimizer__n_particles": 10**9},
        {"optimizer__n_particles": 10**9},
        {"hidden_layer_sizes": (10**6, 10**6)},
        {"hidden_layer_sizes": 10**9},
    ],
)
def test_a_request_that_cannot_fit_says_how_much_it_needs(options):
    with pytest.raises(MemoryError, match=r"would need about [\d,.]+ GB"):
        PSOMLPClassifier().set_params(**options).fit(X, y)


def test_a_continuous_target_is_refused_at_once():
    many = np.arange(1_000_000)
    with pytest.raises(MemoryError, match="1,000,000 classes"):
        PSOMLPClassifier().fit(many[:, None], many)
    with pytest.raises(ValueError, match="continuous"):
        PSOMLPClassifier().fit(many[:, None], many + 0.5)


def test_a_table_of_nothing_but_ids_is_refused():
    ids = np.arange(33.0)[:, None]
    with pytest.raises(ValueError, match="no category occurs in two different rows"):
        PSOMLPRegressor(categorical_features=[0]).fit(ids, np.sin(ids[:, 0]))


def test_the_layout_of_several_targets_changes_nothing():
    X, Y = np.random.default_rng(0).normal(size=(2, 257, 3))
    fits = [PSOMLPRegressor(8, alpha=0.01, random_state=0).fit(X, Y.copy(order)) for order in "CF"]
    np.testing.assert_array_equal(fits[0].predict(X), fits[1].predict(X))
