import io
import pickle
from copy import deepcopy
from pathlib import Path

import joblib
import numpy as np
import pytest
import skops.io
from stored import cases

from swarmlearn import PSOMLPClassifier, PSOMLPRegressor, PSOVSLAdalineRegressor
from swarmlearn.estimators import storage
from swarmlearn.sysid import ARX

FILES = sorted(path for path in Path(__file__).parent.glob("format_*/*") if path.suffix != ".npz")


def joblib_dumps(model):
    joblib.dump(model, buffer := io.BytesIO())
    return buffer.getvalue()


def skops_loads(data):
    types = skops.io.get_untrusted_types(data=data)
    assert all(name.startswith(("swarmlearn.", "numpy.")) for name in types)
    return skops.io.loads(data, trusted=types)


FORMATS = {
    "pickle": (pickle.dumps, pickle.loads),
    "joblib": (joblib_dumps, lambda data: joblib.load(io.BytesIO(data))),
    "skops": (skops.io.dumps, skops_loads),
}


@pytest.fixture(scope="module")
def models():
    return cases.fitted()


@pytest.mark.parametrize(("dumps", "loads"), FORMATS.values(), ids=FORMATS)
def test_a_round_trip_predicts_and_goes_on_training_the_same(dumps, loads, models):
    for model in map(deepcopy, models.values()):
        loaded = loads(dumps(model))
        assert vars(loaded).keys() == vars(model).keys()
        assert np.array_equal(cases.outputs(loaded), cases.outputs(model))
        assert np.array_equal(cases.outputs(cases.go_on(loaded)), cases.outputs(cases.go_on(model)))


@pytest.mark.parametrize(("dumps", "loads"), FORMATS.values(), ids=FORMATS)
def test_a_newer_format_is_refused(dumps, loads, models, monkeypatch):
    with monkeypatch.context() as future:
        future.setattr(storage, "FORMAT_VERSION", 99)
        stored = [dumps(model) for model in models.values()]
    for data in stored:
        with pytest.raises(ValueError, match=r"format 99.*Upgrade swarmlearn"):
            loads(data)


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_stored_file_opens_whole(path):
    model = FORMATS[path.suffix[1:]][1](path.read_bytes())
    with np.load(path.with_name("outputs.npz")) as expected:
        np.testing.assert_allclose(cases.outputs(model), expected[path.stem], rtol=1e-9, atol=1e-12)
    before = pickle.dumps(model)
    assert pickle.dumps(cases.go_on(model)) != before
    assert np.isfinite(cases.outputs(model)).all()


def test_every_kind_of_estimator_has_a_stored_file(models):
    assert {path.stem for path in FILES} == models.keys()


@pytest.mark.parametrize(
    "model", [PSOMLPClassifier(5), PSOMLPRegressor(5), PSOVSLAdalineRegressor(), ARX(1, 1, 0)]
)
def test_no_training_rows_are_stored(model):
    X = np.random.default_rng(0).normal(size=(20_000, 2))
    y = X[:, 0] + X[:, 1] + np.random.default_rng(1).normal(0, 0.1, len(X))
    assert len(pickle.dumps(model.fit(X, y > 0 if hasattr(model, "predict_proba") else y))) < len(X)
