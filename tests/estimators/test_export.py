import pickle
import warnings
from datetime import time
from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
import pytest
import skops.io
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.neural_network import MLPClassifier, MLPRegressor

from swarmlearn import (
    PSOMLPClassifier,
    PSOMLPRegressor,
    PSOVSLAdalineRegressor,
    SwarmClassifier,
    SwarmRegressor,
)
from swarmlearn.core import ACTIVATIONS
from swarmlearn.estimators.frames.dates import CALENDAR

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

N = 240
rng = np.random.default_rng(0)
Z = rng.normal(size=(N, 5))
HOLES = rng.random((N, 3)) < 0.15
SIGNAL = np.sin(2 * Z[:, 0]) + Z[:, 1] + np.abs(Z[:, 2]) + 2 * HOLES[:, 0] + 0.5 * Z[:, 3]
LABELS = np.column_stack([SIGNAL > 1, Z[:, 0] > 0, Z[:, 2] > 0]).astype(int)
CLASSES = np.array(list("abc"))[np.digitize(SIGNAL, [0.3, 1.6])]
TWO = np.column_stack([SIGNAL, 50 * Z[:, 1]])
COUNTS = rng.poisson(20 * np.exp(SIGNAL / 3))

# Plain, a large offset, a long tail, two values, constant, and one with a wild value.
CLEAN = np.column_stack(
    [Z[:, 0], 1e6 + Z[:, 1], np.exp(2 * Z[:, 2]), Z[:, 3] > 0, np.full(N, 7.0), Z[:, 4]]
)
X = np.column_stack([CLEAN, np.full(N, np.nan)])
X[HOLES[:, 0], 1] = X[HOLES[:, 1], 4] = np.nan
X[0, 5] = 1e12


def unseen(table, far=True):
    """Add rows beyond the training range, and with a wild or missing value in each column."""
    parts = [table, table + 0.3, table[:40] + 5 * Z[:40, :1]]
    for value in [1e12, -1e12, 40, np.nan] if far else []:
        parts.append(np.where(np.eye(table.shape[1]), value, table[1 : 1 + table.shape[1]]))
    return np.vstack(parts)


def regressor(**options):
    return PSOMLPRegressor(8, **{"alpha": 0.05, "max_iter": 4, "random_state": 0} | options)


def classifier(**options):
    return PSOMLPClassifier(8, **{"alpha": 0.05, "max_iter": 4, "random_state": 0} | options)


CASES = {
    "default": (PSOMLPClassifier(), CLASSES),
    "linear": (classifier(encoding="linear"), CLASSES),
    "deep, metric": (
        PSOMLPClassifier((6, 4), "tanh", alpha=0.1, max_iter=3, metric="balanced_accuracy"),
        7 * (SIGNAL > 2),
    ),
    "logistic outputs": (classifier(output_activation="logistic", loss="squared_error"), CLASSES),
    "two labels": (classifier(), LABELS[:, :2]),
    "three labels": (classifier(), LABELS),
    "adaline": (SwarmClassifier("adaline", optimizer="lbfgs"), CLASSES),
    "one target": (regressor(), SIGNAL),
    "one column": (regressor(), SIGNAL[:, None]),
    "two targets": (regressor(), TWO),
    **{
        f"{activation} on ramps": (regressor(activation=activation, encoding="ramps"), SIGNAL)
        for activation in ("tanh", "logistic", "identity")
    },
    "logistic target": (regressor(output_activation="logistic"), (SIGNAL + 4) / 10),
    "quantile": (regressor(loss="quantile", quantile=0.9), SIGNAL),
    "poisson": (regressor(loss="poisson"), COUNTS),
    "poisson, metric": (regressor(loss="poisson", metric="neg_mean_absolute_error"), COUNTS),
    "two counts": (regressor(loss="poisson"), np.column_stack([COUNTS, LABELS[:, 0]])),
    "linear regressor": (SwarmRegressor("adaline"), TWO),
}


@cache
def fitted(case):
    model, y = CASES[case]
    return clone(model).set_params(random_state=0).fit(X, y)


def assert_close(actual, expected, tolerance):
    np.testing.assert_allclose(
        actual, expected, tolerance, tolerance * np.median(np.abs(expected)), strict=True
    )


def assert_same(model, *tables, tolerance=1e-8):
    stored = pickle.dumps(model.to_sklearn())
    assert b"swarmlearn" not in stored
    plain = pickle.loads(stored)
    for table in tables:
        if is_classifier(model):
            np.testing.assert_array_equal(plain.predict(table), model.predict(table), strict=True)
            np.testing.assert_allclose(
                plain.predict_proba(table), model.predict_proba(table), atol=tolerance, strict=True
            )
        else:
            assert_close(plain.predict(table), model.predict(table), tolerance)


def assert_same_in_onnx(model, table):
    # skl2onnx lags behind new releases of scikit-learn, and then fails to import.
    to_onnx = pytest.importorskip("skl2onnx", exc_type=ImportError).to_onnx
    options = {"zipmap": False} if is_classifier(model) else None
    graph = to_onnx(model.to_sklearn(), table[:1], options=options)
    session = onnxruntime.InferenceSession(
        graph.SerializeToString(), providers=["CPUExecutionProvider"]
    )
    is_frame = isinstance(table, pd.DataFrame)
    inputs = {name: table[[name]].to_numpy() for name in table} if is_frame else {"X": table}
    outputs, expected = session.run(None, inputs), model.predict(table)
    if is_classifier(model):
        assert outputs[0].tolist() == expected.tolist()
        np.testing.assert_allclose(outputs[1], model.predict_proba(table), atol=1e-4)
    else:  # A single target is a column in ONNX.
        assert outputs[0].shape == np.c_[expected].shape
        for actual, target in zip(outputs[0].T, np.c_[expected].T, strict=True):
            assert_close(actual.astype(float), target, 1e-4)  # Each in its own units.


@pytest.mark.parametrize("case", CASES)
def test_the_plain_estimator_predicts_the_same_without_this_library(case):
    assert_same(fitted(case), unseen(X))


@pytest.mark.parametrize("case", CASES)
def test_onnx_predicts_the_same(case):
    # A model that does not clip passes a wild value on, and float32 then keeps no other digits.
    clips = not fitted(case).model_.is_affine
    assert_same_in_onnx(fitted(case), unseen(X, far=clips).astype(np.float32))


@pytest.mark.parametrize("case", CASES)
def test_the_layers_applied_to_the_encoded_rows_give_the_predictions(case):
    model, table = fitted(case), unseen(X)
    signals = model.encode(table)
    assert signals.shape == (len(table), len(set(model.encoded_names_)))
    hidden, head = model.model_.hidden_activation, model.model_.head(model.shape_).activation
    activations = [hidden] * (len(model.coefs_) - 1) + [head]
    for coef, intercept, name in zip(model.coefs_, model.intercepts_, activations, strict=True):
        signals = ACTIVATIONS[name].forward(signals @ coef + intercept)
    if case == "logistic outputs":
        signals /= signals.sum(axis=1, keepdims=True)
    expected = model.predict_proba(table) if is_classifier(model) else np.c_[model.predict(table)]
    np.testing.assert_allclose(signals, expected[:, -signals.shape[1] :], 1e-6, 1e-7)


def test_the_last_step_is_a_network_without_the_empty_units():
    assert type(fitted("one target").to_sklearn()[-1]) is MLPRegressor
    network, used = fitted("default").to_sklearn()[-1], fitted("default").coefs_[1].any(axis=1)
    assert type(network) is MLPClassifier
    assert network.hidden_layer_sizes == (used.sum(),) < (len(used),)


def test_a_constant_model_and_constant_columns():
    assert_same(regressor(alpha=1e9).fit(X, SIGNAL), unseen(X))
    assert_same(regressor().fit(np.ones((N, 2)), SIGNAL), unseen(np.ones((N, 2))))


def test_unscaled_inputs():
    table = np.where(HOLES, np.nan, Z[:, :3])
    model = regressor(scale=False).fit(table, SIGNAL)
    assert_same(model, unseen(table))
    assert_same_in_onnx(model, unseen(table, far=False).astype(np.float32))


@pytest.mark.parametrize("y", [SIGNAL, SIGNAL[:, None], TWO], ids=lambda y: str(y.shape))
def test_the_linear_regressor(y):
    frame = pd.DataFrame(Z).add_prefix("z")
    assert_same(PSOVSLAdalineRegressor(random_state=0).fit(frame, y), frame, frame.convert_dtypes())
    assert_same_in_onnx(PSOVSLAdalineRegressor(random_state=0).fit(Z, y), Z.astype(np.float32))


@pytest.mark.parametrize("name", ["mlp_classifier", "mlp_regressor", "swarm_regressor"])
def test_a_model_from_format_1(name):
    path = Path(__file__).parents[1] / f"stored/format_1/{name}.pickle"
    model = pickle.loads(path.read_bytes())
    table = np.abs(np.random.default_rng(0).normal(size=(30, model.n_features_in_)))
    assert_same(model, table, sparse.csr_array(table))
    assert_same_in_onnx(model, table.astype(np.float32))
    np.testing.assert_array_equal(model.encode(table), table)
    assert model.encoded_names_.tolist() == [f"x{j}" for j in range(table.shape[1])]


def test_every_container_of_numbers():
    table = np.column_stack([np.where(Z > 0, Z, 0), rng.integers(4, size=N)])
    model = regressor(categorical_features=[5]).fit(table, SIGNAL + table[:, 5] % 2)
    formats = sparse.csr_array, sparse.csc_matrix, sparse.csr_matrix, sparse.lil_array
    dense = table.tolist(), table.astype(np.float32), table.astype(int), pd.DataFrame(table)
    assert_same(model, unseen(table), *dense, *(each(table) for each in formats))
    assert_same_in_onnx(model, np.rint(unseen(table)).astype(np.float32))
    assert model.encode(sparse.csr_array(table)).tolist() == model.encode(table).tolist()


def choice(values, column, holes=None):
    cells = np.array(values, object)[np.argsort(np.argsort(Z[:, column])) * len(values) // N]
    return cells if holes is None else np.where(HOLES[:, holes], None, cells)


FRAME = pd.DataFrame(
    {
        "home": choice(["own", "rent", "None"], 1, holes=0),
        "income": np.where(HOLES[:, 1], np.nan, np.rint(1500 + 300 * Z[:, 0])),
        "job": choice([" clerk", "cook ", "cook", "  "], 2),
        "zip": choice(["01", "02", "10"], 3),
        "rooms": pd.Categorical(choice([1, 2, 5], 0, holes=2)),
        "grade": pd.Categorical(choice(["low", "high"], 3)),
        "member": Z[:, 2] > 0,
        "insured": pd.array(choice([True, False], 1, holes=2), "boolean"),
        "children": pd.array(choice([0, 1, 2, 3], 2, holes=0), "Int64"),
        "id": [f"row {row}" for row in range(N)],
    }
)


def to_polars(frame):
    cells = frame.astype(object).where(frame.notna(), None)
    durations = {name: frame[name].to_numpy() for name in frame.select_dtypes("timedelta")}
    return pl.DataFrame({name: cells[name].tolist() for name in frame} | durations)


@cache
def on_frame(encoding="auto"):
    return regressor(encoding=encoding).fit(FRAME, SIGNAL)


@pytest.mark.parametrize("encoding", ["ramps", "linear"])
def test_frames(encoding):
    assert_same(
        on_frame(encoding),
        FRAME,
        FRAME[:1],
        FRAME.convert_dtypes(),
        FRAME.astype({"home": object, "job": "category", "rooms": float, "grade": str}),
        FRAME.assign(home="castle", rooms=9, zip=FRAME["zip"].astype(int)),
        FRAME.assign(**dict.fromkeys(FRAME, np.nan)),
        FRAME.assign(**dict.fromkeys(FRAME)),
        to_polars(FRAME),
        to_polars(FRAME).cast({"home": pl.Categorical, "grade": pl.Enum(["high", "low"])}),
        to_polars(FRAME.assign(home=None, income=None, rooms=None)),
    )


def test_a_model_of_polars_frames_and_of_arrays_of_strings():
    assert_same(classifier().fit(to_polars(FRAME), CLASSES), to_polars(FRAME), FRAME)
    words = FRAME[["job", "zip", "grade"]].to_numpy(str)
    assert_same(classifier().fit(words, CLASSES), words, words.astype(object), words.tolist())


def test_a_frame_with_strings_in_onnx():
    table = FRAME.astype(dict.fromkeys(["income", "rooms", "insured"], np.float32))
    table = table.assign(
        home=table["home"].fillna(""),
        grade=table["grade"].astype(str),
        children=table["children"].fillna(9).astype(np.int64),
    )
    table.loc[1, ["job", "rooms"]] = "pilot", 4
    assert_same_in_onnx(on_frame(), table)
    assert_same_in_onnx(classifier().fit(table[["home"]], CLASSES), table[["home"]])


def test_intervals_as_categories():
    frame = pd.DataFrame({"band": pd.cut(Z[:, 1], [-1, 0, 1, 9]), "z": Z[:, 0]})
    assert_same(regressor().fit(frame, SIGNAL), frame)


@pytest.mark.parametrize("columns", [[0], [0, 3], [1, 3], [3, 0]], ids=str)
def test_few_columns_in_onnx(columns):
    table = X[:, columns].astype(np.float32)
    assert_same_in_onnx(regressor().fit(table, SIGNAL), table)


def test_many_levels_stay_sparse():
    frame = pd.DataFrame({"shop": [f"shop {row // 2}" for row in range(3 * N)], "z": range(3 * N)})
    model = regressor().fit(frame, np.repeat(SIGNAL, 3))
    assert_same(model, frame)
    assert sparse.issparse(model.to_sklearn()[0].transform(frame))


@pytest.mark.parametrize("output", ["pandas", "polars"])
def test_the_global_output_setting_does_not_matter(output):
    with config_context(transform_output=output):
        assert_same(on_frame(), FRAME)
        assert_same(fitted("poisson"), X)
        assert_same(regressor().fit(DATED, SIGNAL), DATED)


def test_skops_stores_the_pipeline():
    frame = FRAME[["income", "zip", "rooms"]]
    for model, table in (fitted("default"), X), (regressor().fit(frame, SIGNAL), frame):
        stored = skops.io.dumps(model.to_sklearn())
        plain = skops.io.loads(stored, trusted=skops.io.get_untrusted_types(data=stored))
        assert plain.predict(table).tolist() == model.to_sklearn().predict(table).tolist()


MOMENTS = pd.Series(pd.Timestamp("1969-06-01") + pd.to_timedelta(np.rint(9000 * Z[:, 1]), "h"))
DATED = pd.DataFrame(
    {
        "joined": MOMENTS.mask(HOLES[:, 0]),
        "z": Z[:, 0],
        "utc": MOMENTS[::-1].dt.tz_localize("UTC").mask(HOLES[:, 1]).array,
        "text": MOMENTS.dt.strftime("%Y/%m/%d").mask(HOLES[:, 2]),
        "wait": pd.to_timedelta(np.rint(1e4 * Z[:, 2]), "s").where(~HOLES[:, 1]),
    }
)


def test_dates_and_durations():
    model = regressor().fit(DATED, SIGNAL)
    assert {f"joined:{part}" for part in CALENDAR} < set(model.encoded_names_)
    later = DATED.assign(joined=DATED["joined"] + pd.Timedelta(days=900, seconds=1.5))
    dates = to_polars(DATED).with_columns(pl.col("joined").dt.date())
    assert_same(model, DATED, later, DATED.assign(joined=np.nan), to_polars(DATED), dates)


@pytest.mark.parametrize(
    ("cells", "advice"),
    [
        (MOMENTS.dt.tz_localize("UTC").dt.tz_convert("Europe/Paris"), "tz_localize"),
        (choice([time(8), time(9, 30)], 0), "to hours"),
        (pd.Categorical(MOMENTS.dt.floor("1000D")), "to strings"),
        (pd.Categorical(choice([2**60, 2**60 + 1], 0)), "to strings"),
    ],
)
def test_a_column_that_scikit_learn_cannot_read_is_refused(cells, advice):
    model = regressor().fit(pd.DataFrame({"z": Z[:, 0], "odd": cells}), SIGNAL)
    with pytest.raises(ValueError, match=f"column 'odd'.*{advice}"):
        model.to_sklearn()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"activation": "step"}, "no step activation"),
        ({"output_activation": "tanh"}, "no classifier with 3 tanh outputs"),
    ],
)
def test_a_model_that_scikit_learn_lacks_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        classifier(**options).fit(X, CLASSES).to_sklearn()


def test_the_names_say_what_the_features_are():
    model = on_frame()
    features = pd.DataFrame(model.encode(FRAME), columns=model.encoded_names_)
    assert features["home=own"].tolist() == (FRAME["home"] == "own").tolist()
    assert features["rooms=5"].tolist() == (FRAME["rooms"] == 5).tolist()
    for name in "home", "income":
        assert features[f"{name} missing"].tolist() == FRAME[name].isna().tolist()
    known = FRAME["income"].notna()
    assert features["income"][known].corr(FRAME["income"][known]) > 0.99
    ramps = features.filter(regex=r"^income \d+ to \d+$")
    assert ramps.shape[1] > 5
    for name, values in ramps.items():
        low, high = map(float, name.split()[1::2])
        expected = ((FRAME["income"] - low) / (high - low)).clip(0, 1)
        np.testing.assert_allclose(values[known], expected[known], atol=1e-12)


def test_the_names_of_ramps_have_dates_and_enough_digits():
    names = pd.Series(regressor().fit(DATED, SIGNAL).encoded_names_)
    assert names.str.fullmatch(r"joined 19\d\d-\d\d-\d\d to 19\d\d-\d\d-\d\d").sum() > 5
    names = pd.Series(fitted("default").encoded_names_)
    assert names.str.fullmatch(r"x1 999999\.\d+ to 999999\.\d+").any()


@pytest.mark.parametrize("case", CASES)
def test_exporting_warns_of_nothing(case):
    model = fitted(case)
    with warnings.catch_warnings(action="error"):
        model.to_sklearn()
