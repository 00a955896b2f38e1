import pickle
import re

import numpy as np
import pytest
import torch
from cases import assert_close, python
from sklearn.datasets import load_iris, make_classification
from swarmlearn_cuda import table
from swarmlearn_cuda.device import download

from swarmlearn import PSOMLPClassifier, PSOMLPRegressor, SwarmRegressor
from swarmlearn.backends import MLPProblem
from swarmlearn.core import Backend, Features, Head, Optimizer
from swarmlearn.models import MLP
from swarmlearn.optimizers import BP, PSO, CooperativePSO

X, y = (part[::3] for part in load_iris(return_X_y=True))
WEIGHTS = np.random.default_rng(0).uniform(0.5, 2, len(X))
QUICK = CooperativePSO(n_moves=2)


class NumPy(Backend):
    def problem(self, model, data, n_threads):
        return MLPProblem(model, data)


class RandomSearch(Optimizer):
    def ask(self, state):
        return state.rng.normal(state.best_x, 0.3, (5, state.best_x.size))


def network(kind=PSOMLPClassifier, **options):
    defaults = {"hidden_layer_sizes": 3, "optimizer": QUICK, "max_iter": 2, "backend": "cuda"}
    defaults |= {"alpha": 0.5, "encoding": "linear"}  # A penalty path takes the interpreter long.
    return kind(n_iter_no_change=None, **{"random_state": 0} | defaults | options)


def assert_follows(*rows, **options):
    """Rounding grows from one iteration to the next, so these fits are short."""
    ours, exact = (network(backend=each, **options).fit(*rows) for each in ("cuda", NumPy()))
    np.testing.assert_allclose(ours.loss_curve_, exact.loss_curve_, rtol=1e-3)
    assert ours.n_evals_ == exact.n_evals_


@pytest.mark.parametrize("kind", [PSOMLPClassifier, PSOMLPRegressor])
@pytest.mark.parametrize(
    "options",
    [
        {"max_iter": 1},
        {"hidden_layer_sizes": ()},
        {"activation": "tanh", "early_stopping": True},
        {"optimizer": PSO(n_particles=7), "max_iter": 6},
        {"optimizer": PSO(n_particles=7), "activation": "step", "scale": False},
        {"optimizer": RandomSearch(), "max_iter": 4},
        {"optimizer": "lbfgs"},
        {"optimizer": BP(batch_size=30, learning_rate=0.1)},
    ],
    ids=str,
)
def test_a_fit_follows_the_float64_definition(kind, options):
    assert_follows(X, y, WEIGHTS, kind=kind, **options)


@pytest.mark.parametrize("kind", [PSOMLPClassifier, PSOMLPRegressor])
def test_a_second_sweep_follows_the_definition_closely_for_most_seeds(kind):
    """In a few runs, rounding decides a near tie the other way, as it does on the CPU."""

    def loss(backend, seed):
        return network(kind, backend=backend).set_params(random_state=seed).fit(X, y, WEIGHTS).loss_

    errors = [abs(loss("cuda", seed) / loss(NumPy(), seed) - 1) for seed in range(3)]
    assert np.median(errors) < 1e-4


@pytest.mark.parametrize("loss", ["quantile", "absolute_error", "poisson"])
def test_the_losses_of_a_regressor(loss):
    seed = 1 if loss == "poisson" else 0  # With 0, its second sweep depends on BLAS's rounding.
    options = {"loss": loss, "quantile": 0.8, "random_state": seed}
    assert_follows(X[:, :3], X[:, 3], kind=PSOMLPRegressor, **options)


def test_several_labels():
    assert_follows(X, np.greater(X, X.mean(axis=0)).astype(int))


def test_the_default_encoding_and_penalty(monkeypatch):
    monkeypatch.setattr("swarmlearn.estimators.penalty_path._MOST_STEPS", 2)
    rows = np.column_stack([np.where(WEIGHTS > 1.8, np.nan, X[:, 2]), np.rint(X[:, 1])])
    options = {"hidden_layer_sizes": 2, "categorical_features": [1], "max_iter": 1}
    options |= {"alpha": "auto", "encoding": "auto"}

    def follows(seed):
        ours, exact = (
            network(backend=each, random_state=seed, **options).fit(rows, y)
            for each in ("cuda", NumPy())
        )
        return (
            abs(ours.loss_ / exact.loss_ - 1) < 1e-4
            and np.allclose(ours.loss_curve_, exact.loss_curve_, rtol=1e-3, atol=0)
            and ours.n_evals_ == exact.n_evals_
        )

    # These are three sweeps, so in some runs a near tie goes the other way.
    assert sum(map(follows, range(5))) >= 3


def test_encoded_rows_are_written_out_on_the_device(monkeypatch):
    pairs, copy = [], table.Table.of

    def watched(data, *rest):
        with monkeypatch.context() as patch:
            patch.delattr(Features, "toarray")
            pairs.append((data, copy(data, *rest)))
        return pairs[-1][1]

    monkeypatch.setattr(table.Table, "of", watched)
    monkeypatch.setattr(table, "_VALUES_IN_A_BLOCK", 90)
    rows = np.column_stack([X + 1e9, np.where(WEIGHTS > 1.8, np.nan, X[:, 2]), np.rint(X[:, 1])])
    options = {"alpha": 1e3, "encoding": "ramps", "categorical_features": [5], "max_iter": 1}
    network(hidden_layer_sizes=1, **options).fit(rows, y)
    data, copied = pairs[-1]
    assert_close(download(copied.inputs), data.X - data.moments[0], 1e-6)


def test_a_deep_network_grows_on_one_copy_of_the_rows(monkeypatch):
    copies, copy = [], table.Table.of
    monkeypatch.setattr(table.Table, "of", lambda *parts: copies.append(1) or copy(*parts))
    assert_follows(X, y, hidden_layer_sizes=(2, 2), optimizer=CooperativePSO(n_moves=1))
    assert len(copies) == 1


def test_sweeps_on_a_sample_of_the_rows():
    assert_follows(*make_classification(1100, 6, class_sep=2, random_state=0), hidden_layer_sizes=2)


@pytest.mark.parametrize("optimizer", [QUICK, PSO(n_particles=7)], ids=str)
def test_the_same_seed_gives_the_same_model(optimizer):
    first, second = (network(optimizer=optimizer).fit(X, y) for _ in range(2))
    np.testing.assert_array_equal(first.weights_, second.weights_)


def test_run_pso_is_the_same_as_ask_and_tell():
    class Asked(PSO):
        def ask(self, state):
            return super().ask(state)

    fused, asked = (
        network(optimizer=kind(n_particles=7), max_iter=5).fit(X, y) for kind in (PSO, Asked)
    )
    np.testing.assert_array_equal(fused.weights_, asked.weights_)
    assert fused.loss_curve_ == asked.loss_curve_

    goal = fused.loss_curve_[2]
    stopped = network(optimizer=PSO(n_particles=7), max_iter=5, loss_goal=goal).fit(X, y)
    assert (stopped.stop_reason_, stopped.loss_) == ("loss_goal", goal)


def test_a_fitted_model_predicts_without_pytorch(tmp_path):
    model = network().fit(X, y)
    (path := tmp_path / "model.pickle").write_bytes(pickle.dumps((model, X)))
    script = (
        "import pickle, sys; sys.modules.update(torch=None, triton=None, swarmlearn_cuda=None);"
        "del sys.modules['torch'];"  # SciPy looks inside whatever is listed under this name.
        "model, X = pickle.load(open(sys.argv[1], 'rb'));"
        "print(model.predict(X).tolist(), 'torch' in sys.modules)"
    )
    assert python("-c", script, path) == f"{model.predict(X).tolist()} False\n"


def test_listing_the_plugin_imports_neither_pytorch_nor_triton():
    script = (
        "import sys; from swarmlearn import registry;"
        "print('cuda' in [each.name for each in registry.entries('backend')],"
        "{'torch', 'triton'} & set(sys.modules))"
    )
    assert python("-c", script) == "True set()\n"


@pytest.mark.parametrize(
    ("capability", "message"), [(None, "needs an NVIDIA GPU"), ((7, 5), "8.0 .* T4 lacks")]
)
def test_no_suitable_gpu_is_an_error(capability, message, monkeypatch):
    monkeypatch.delenv("TRITON_INTERPRET", raising=False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: bool(capability))
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: capability)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "T4")
    with pytest.raises(RuntimeError, match=message):
        network().fit(X, y)


def test_rocm_is_an_error(monkeypatch):
    monkeypatch.delenv("TRITON_INTERPRET", raising=False)
    monkeypatch.setattr(torch.version, "hip", "7.0")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: (9, 4))
    with pytest.raises(RuntimeError, match=r"needs an NVIDIA GPU.*ROCm"):
        network().fit(X, y)


def test_a_loss_without_kernels_is_an_error(monkeypatch):
    monkeypatch.setattr(MLP, "head", lambda model, shape: Head("identity", "huber"))
    with pytest.raises(ValueError, match="no kernels for loss='huber'"):
        network(PSOMLPRegressor).fit(X, y)


def test_other_models_are_an_error():
    class Altered(MLP):
        def forward(self, weights, X, shape):
            return 2 * super().forward(weights, X, shape)

    for model in ("adaline", Altered()):
        with pytest.raises(ValueError, match="kernels for MLP only"):
            SwarmRegressor(model=model, backend="cuda").fit(X, y)


@pytest.mark.parametrize(
    ("allocator", "optimizer", "purpose"),
    [
        ("table.upload", "pso", r"rows of \d+ features"),
        ("fused.empty", "pso", "scoring the particles"),
        ("layered.moments", "lbfgs", "the gradient"),
        ("products.empty", "cooperative_pso", "activations on every row"),
        ("sweep.empty", "cooperative_pso", "the rows of a sweep"),
    ],
)
def test_too_little_device_memory_is_an_error(allocator, optimizer, purpose, monkeypatch):
    def refuse(*arguments, **options):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")

    monkeypatch.setattr(f"swarmlearn_cuda.{allocator}", refuse)
    model = network(optimizer=optimizer)
    with pytest.raises(MemoryError, match=f"too little free memory for .*{purpose}.*2.00 GiB"):
        model.fit(X, y)
    assert not hasattr(model, "weights_")


@pytest.mark.parametrize(
    ("error", "raised"),
    [
        (torch.AcceleratorError("CUDA error: out of memory"), MemoryError),
        (RuntimeError("Triton Error [CUDA]: out of memory"), MemoryError),
        (RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED"), MemoryError),
        (RuntimeError("CUDA error: an illegal memory access was encountered"), RuntimeError),
    ],
    ids=str,
)
@pytest.mark.parametrize("place", ["choose_device", "staging", "download"])
def test_running_out_beyond_the_allocator_is_the_same_error(error, raised, place, monkeypatch):
    def refuse(*arguments, **options):
        raise error

    monkeypatch.setattr(f"swarmlearn_cuda.problem.{place}", refuse)
    with pytest.raises(raised, match=re.escape(str(error))):
        network(optimizer=PSO(n_particles=2)).fit(X, y)


def test_the_default_dtype_does_not_matter():
    expected = network().fit(X, y).weights_
    torch.set_default_dtype(torch.float64)
    try:
        np.testing.assert_array_equal(network().fit(X, y).weights_, expected)
    finally:
        torch.set_default_dtype(torch.float32)
