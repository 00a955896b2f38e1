"""Stored files open whole, and new ones hold only public classes and plain data."""

import io
import pickle
import subprocess
import sys
from copy import copy, deepcopy
from functools import cache
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from zipfile import ZipFile

import numpy as np
import pytest
from stored import cases
from stored.cases import CASES, TOOLS

from swarmlearn import PSOMLPClassifier, PSOMLPRegressor, PSOVSLAdalineRegressor
from swarmlearn.core import State
from swarmlearn.optimizers import PSO
from swarmlearn.sysid import ARX
from swarmlearn.utils import storage

# One case holds a Ridge, which warns under any scikit-learn but the one that stored it.
pytestmark = pytest.mark.filterwarnings("ignore:Trying to unpickle estimator Ridge from version")

HERE = Path(__file__).parent
ARCHIVES = sorted(HERE.glob("format_*/cases.zip"))
STORED = [
    pytest.param(path, name, id=f"{path.parent.name}/{name}")
    for path in ARCHIVES
    for name in ZipFile(path).namelist()
    if not name.endswith(".npz")
]
LOOSE_FILES = sorted(path for path in HERE.glob("format_1/*") if path.suffix[1:] in TOOLS)
# Streams with the automatic gain, whose method has changed since format 1.
RELEARNED = {"linear", "linear_with_a_metric", "stream", "stream_with_a_trajectory"}
RELEARNED |= {"stream_from_nothing", "young_stream"}
# Format 1's cooperative swarm had other directions and another default penalty.
SEARCHED_ANOTHER_WAY = {"mlp_classifier", "mlp_regressor", "named_columns", "two_targets"}
SEARCHED_ANOTHER_WAY |= {"model_instance", "arx_network"}
# These go on with a fresh fit, by another refinement than format 1's. It must fit no worse, and
# only these values may differ. The lags of the first are nearly collinear, so its weights are free.
FITTED_ANEW = {
    "arx_two_outputs": {"standard_errors_", "coef_", "intercept_"},
    "unfitted_arx": {"standard_errors_"},
}
PUBLIC = ["", ".core", ".optimizers", ".initializers", ".models", ".backends", ".search"]
PUBLIC += [".sysid", ".plot"]


@cache
def made(name):
    return CASES[name]()


def recorded(path, name):
    return dict(np.load(io.BytesIO(ZipFile(path).read(name))))


def assert_same(actual, expected, rtol=0.0, atol=0.0):
    for name, values in expected.items():
        np.testing.assert_allclose(actual[name], values, rtol, atol, err_msg=name)


def assert_goes_on_learning(stored):
    """Stream rows of another plant, whose coefficients the model must then have."""
    rng = np.random.default_rng(0)
    X, truth = rng.normal(size=(600, 2)), np.array([0.5, -0.8])
    y = np.multiply.outer(X @ truth, np.ones(stored.coef_.shape[:-1]))
    stored.partial_fit(X, y + rng.normal(0, 0.01, y.shape))
    np.testing.assert_allclose(stored.coef_ - truth, 0, atol=0.01)


@pytest.mark.parametrize(("path", "file"), STORED)
def test_a_stored_file_opens_whole_and_goes_on(path, file):
    name, tool = file.split(".")
    stored = TOOLS[tool][1](ZipFile(path).read(file))
    assert_same(cases.outputs(stored), recorded(path, f"{name}.npz"), 1e-9, 1e-12)
    if name in RELEARNED and path.parent.name == "format_1":
        assert_goes_on_learning(stored)
        return
    # The release that stored it went on to these results. Float32 kernels round by the CPU.
    expected = recorded(path, f"{name}.continued.npz")
    actual = cases.outputs(cases.go_on(name, stored))
    if name in FITTED_ANEW:
        fits = {"free_run_fit_", "one_step_fit_", "held_out_fit_"}
        assert all((actual[key] > expected[key] - 0.1).all() for key in fits)
        assert_same(actual, {"predictions": expected["predictions"]}, 1e-2, 0.1)
        others = expected.keys() - fits - {"predictions"} - FITTED_ANEW[name]
        assert_same(actual, {key: expected[key] for key in others}, 1e-2, 1e-2)
    elif name not in SEARCHED_ANOTHER_WAY:
        assert_same(actual, expected, 1e-2, 1e-2)
    elif name == "arx_network":
        assert actual["free_run_fit_"] > expected["free_run_fit_"] - 2
    else:
        before = recorded(path, f"{name}.npz")["loss_curve_"]
        assert_same(actual, {"n_iter_": expected["n_iter_"]})
        np.testing.assert_array_equal(actual["loss_curve_"][: len(before)], before)
        truth = cases.Y if name == "two_targets" else cases.y
        if hasattr(stored, "classes_"):
            truth = cases.labels[:, None] == stored.classes_
        ours, theirs = (np.std(each["predictions"] - truth.ravel()) for each in (actual, expected))
        assert ours < 1.1 * theirs


@pytest.mark.parametrize("path", LOOSE_FILES, ids=lambda path: path.name)
def test_a_stored_file_predicts_the_same(path):
    model = TOOLS[path.suffix[1:]][1](path.read_bytes())
    with np.load(path.with_name("outputs.npz")) as expected:
        np.testing.assert_allclose(cases.predictions(model), expected[path.stem], 1e-9, 1e-12)


@pytest.mark.parametrize("tool", TOOLS)
@pytest.mark.parametrize("name", CASES)
def test_a_round_trip_changes_nothing(name, tool):
    dumps, loads = TOOLS[tool]
    original = CASES[name]() if tool == "pickle" else deepcopy(made(name))
    loaded = loads(dumps(original))
    assert_same(cases.outputs(loaded), cases.outputs(original))
    assert_same(*(cases.outputs(cases.go_on(name, each)) for each in (loaded, original)))


@pytest.mark.parametrize("name", CASES)
def test_a_new_file_holds_only_public_classes(name):
    packages = [import_module(f"swarmlearn{package}") for package in PUBLIC]
    public = [getattr(package, each) for package in packages for each in package.__all__]

    class Checker(pickle.Unpickler):
        def find_class(self, module, name):
            found = super().find_class(module, name)
            assert not module.startswith("swarmlearn") or any(found is each for each in public)
            return found

    migrated = pickle.loads(ZipFile(ARCHIVES[0]).read(f"{name}.pickle"))
    for stored in made(name), migrated:
        Checker(io.BytesIO(pickle.dumps(stored))).load()


@pytest.mark.parametrize("tool", TOOLS)
@pytest.mark.parametrize("name", ["mlp_classifier", "stream", "arx", "result", "search", "state"])
def test_a_newer_format_is_refused(name, tool, monkeypatch):
    dumps, loads = TOOLS[tool]
    stored = made(name)
    with monkeypatch.context() as future:
        future.setattr(storage, "FORMAT_VERSION", 99)
        data = dumps(stored)
    with pytest.raises(ValueError, match=r"format 99.*Upgrade swarmlearn"):
        loads(data)


def test_the_first_release_can_find_a_checkpoint_and_so_read_its_format():
    data = pickle.dumps(made("result"), protocol=2)
    assert data.index(b"swarmlearn") == data.index(b"swarmlearn.search.job\nCheckpoint")


def test_a_subclass_may_share_its_name_with_another_stored_class():
    class Search(PSOVSLAdalineRegressor):
        pass

    class Reader(pickle.Unpickler):
        def find_class(self, module, name):
            return Search if name == "PSOVSLAdalineRegressor" else super().find_class(module, name)

    loaded = Reader(io.BytesIO(ZipFile(ARCHIVES[0]).read("stream.pickle"))).load()
    assert type(loaded) is Search
    assert_same(cases.outputs(loaded), recorded(ARCHIVES[0], "stream.npz"), 1e-9, 1e-12)


def test_an_old_state_inside_a_plugins_memory_is_converted():
    class Reader(pickle.Unpickler):
        def find_class(self, module, name):
            class Wrapping(State):
                def __setstate__(self, state):
                    own = SimpleNamespace(parts=[{"inner": (state["memory"], 1)}])
                    own.itself = own
                    super().__setstate__(state | {"memory": own})

            return Wrapping if name == "State" else super().find_class(module, name)

    loaded = Reader(io.BytesIO(ZipFile(ARCHIVES[0]).read("result.pickle"))).load()
    inner, _ = loaded.checkpoint.state.memory.parts[0]["inner"]
    assert type(inner) is type(made("principal_axes_pso").state_.memory)


@pytest.mark.parametrize(
    "path", ["optimizers.sliding.trajectory Trajectory", "sysid.diagnostics Comparison"]
)
def test_a_file_may_begin_with_a_class_whose_module_is_gone(path):
    module, name = path.split()
    data = f"cswarmlearn.{module}\n{name}\n.".encode()
    code = f"import pickle; assert pickle.loads({data}).__name__ == {name!r}"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_shallow_copy_shares_the_fit_and_learns_apart():
    original = made("stream")
    before, shallow = cases.outputs(original), copy(original)
    assert all(value is vars(shallow)[name] for name, value in vars(original).items())
    assert (cases.go_on("stream", shallow).coef_ != original.coef_).all()
    assert_same(cases.outputs(original), before)


def test_an_option_that_was_added_later_takes_its_default():
    state = PSO(c1=2).__getstate__()
    del state["__dict__"]["topology"]
    (loaded := PSO.__new__(PSO)).__setstate__(state)
    assert loaded == PSO(c1=2)


def test_predicting_from_a_file_does_not_import_numba(tmp_path):
    old = [ZipFile(ARCHIVES[0]).read(f"{name}.pickle") for name in ("pso", "stream")]
    new = [pickle.dumps(made(name)) for name in ("pso", "stream", "mlp_regressor")]
    (tmp_path / "models").write_bytes(pickle.dumps(old + new))
    code = """
import pickle, sys
for data in pickle.load(open("models", "rb")):
    pickle.loads(data).predict([[0.0, 1.0]])
assert "numba" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


@pytest.mark.parametrize(
    "model", [PSOMLPClassifier(5), PSOMLPRegressor(5), PSOVSLAdalineRegressor(), ARX(1, 1, 0)]
)
def test_no_training_rows_are_stored(model):
    X = np.random.default_rng(0).normal(size=(20_000, 2))
    y = X[:, 0] + X[:, 1] + np.random.default_rng(1).normal(0, 0.1, len(X))
    assert len(pickle.dumps(model.fit(X, y > 0 if hasattr(model, "predict_proba") else y))) < len(X)
