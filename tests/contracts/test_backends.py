"""Sound backends pass, and each broken one has one fault, which the check must name."""

from copy import copy
from dataclasses import replace

import numpy as np
import pytest

from swarmlearn.backends import CPU, MLPProblem, numpy_unitwise
from swarmlearn.backends.numpy_unitwise import NumPyLastLayers, NumPyOutputLayer
from swarmlearn.core import Backend, FusedPSO, ModelProblem, Scaling
from swarmlearn.models import MLP, Adaline
from swarmlearn.testing import check_backend

Subproblem = numpy_unitwise._Subproblem


class Problem(MLPProblem, FusedPSO):
    pass


class NumPy(Backend):
    def problem(self, model, data, n_threads):
        return Problem(model, data)


class Wrapper:
    """Stands for an object of the unit-wise interface, with one method of one class replaced."""

    def __init__(self, wrapped, kind, name, fault):
        self._wrapped, self._fault = wrapped, (kind, name, fault)

    def __getattr__(self, name):
        found, (kind, broken, fault) = getattr(self._wrapped, name), self._fault
        if not callable(found):
            return found

        def call(*arguments):
            is_broken = isinstance(self._wrapped, kind) and name == broken
            result = fault(self._wrapped, found, *arguments) if is_broken else found(*arguments)
            is_next = type(result).__module__ == numpy_unitwise.__name__
            return Wrapper(result, *self._fault) if is_next else result

        return call


def test_the_cpu_backend_passes():
    check_backend(CPU)
    check_backend("cpu", [Adaline(), Adaline(fit_intercept=False), MLP(hidden_layer_sizes=())])


def test_the_default_loop_of_pso_passes():
    check_backend(NumPy())


def unweighted(self, points):
    plain = copy(self)
    plain.shares = np.full(len(self.shares), 1 / len(self.shares))
    return MLPProblem.data_losses(plain, points)


def always_relu(self, points):
    return MLPProblem(self.model.replace(activation="relu"), self.data).data_losses(points)


def stale(self, frozen):
    return self._last_layers[1] if self._last_layers else MLPProblem.last_layers(self, frozen)


def pso_with(**changes):
    def run_pso(self, swarm, params, max_iter, goal):
        params = params._replace(**{key: changes[key] for key in changes.keys() - {"goal"}})
        return FusedPSO.run_pso(self, swarm, params, max_iter, changes.get("goal", goal))

    return run_pso


@pytest.mark.parametrize(
    ("method", "fault", "rule"),
    [
        ("data_losses", unweighted, "data_losses must match"),
        ("data_losses", always_relu, "data_losses must match.*tanh"),
        ("data_losses", lambda self, points: np.full(len(points), np.nan), "data_losses must"),
        ("data_losses", lambda self, points: np.ones((len(points), 1)), "wrong shape"),
        ("data_losses", lambda self, points: points.fill(0), "read-only"),
        ("losses", MLPProblem.data_losses, " losses must match"),
        ("data_gradient", lambda self, x, batch: MLPProblem.data_gradient(self, x, None), "data_g"),
        ("gradient", lambda self, x, batch=None: self.data_gradient(x, batch), " gradient must"),
        ("run_pso", pso_with(topology=0), "run_pso must match"),
        ("run_pso", pso_with(high=np.inf), "run_pso must match"),
        ("run_pso", pso_with(goal=-np.inf), "run_pso with a goal"),
        ("row_losses", lambda self, x: self.shares * MLPProblem.row_losses(self, x), "row_losses"),
        ("last_layers", stale, "last_layers must match"),
    ],
)
def test_a_broken_problem_is_caught(method, fault, rule, monkeypatch):
    monkeypatch.setattr(Problem, method, fault)
    with pytest.raises(AssertionError, match=f"breaks the backend contract.*{rule}"):
        check_backend(NumPy)


def as_squared_error(loss):
    return lambda model, data: (
        model.replace(loss="squared_error") if model.loss == loss else model,
        data,
    )


def one_label(model, data):
    if data.task == "regression" or data.Y.sum(axis=1).max() <= 1:
        return model, data
    return model, replace(data, Y=np.eye(data.Y.shape[1])[data.Y.argmax(axis=1)])


def unscaled(model, data):
    if isinstance(data.inputs, np.ndarray):
        return model, data
    return model, data.rescaled(Scaling.identity(data.shape.n_features))


@pytest.mark.parametrize(
    ("misread", "case"),
    [
        (as_squared_error("quantile"), "loss='quantile'"),
        (as_squared_error("poisson"), "loss='poisson'"),
        (lambda model, data: (model.replace(quantile=0.5), data), "loss='quantile'"),
        (one_label, "several labels"),
        (unscaled, "encoded rows"),
    ],
)
def test_a_backend_that_trains_something_else_is_caught(misread, case, monkeypatch):
    monkeypatch.setattr(
        NumPy, "problem", lambda self, model, data, n: Problem(*misread(model, data))
    )
    with pytest.raises(AssertionError, match=f"data_losses must match.*{case}"):
        check_backend(NumPy)


def test_a_network_without_units_is_caught(monkeypatch):
    monkeypatch.setattr(NumPy, "problem", lambda self, model, data, n: ModelProblem(model, data))
    with pytest.raises(AssertionError, match="must offer Unitwise"):
        check_backend(NumPy)


def weights_in_place(layer, sound, output):
    vars(layer).update(vars(sound(output)))
    return layer


def scores_in_place(unit, sound, *arguments):
    unit._rows.scores[:] = sound(*arguments).scores
    return unit._rows


def idle_sweep(layers, sound, start, plan):
    return plan.hidden, plan.output, 0


def scaled(field):
    """Make one field of a step's result, or what that field returns, a hundredth too large."""

    def fault(_, sound, *arguments):
        value = getattr(result := sound(*arguments), field)
        wrong = (lambda x: 1.01 * value(x)) if callable(value) else 1.01 * value
        return result._replace(**{field: wrong})

    return fault


@pytest.mark.parametrize(
    ("kind", "method", "fault", "rule"),
    [
        (NumPyLastLayers, "output_layer", lambda _, sound, h, o: sound(2 * h, o), "with_weights"),
        (NumPyLastLayers, "sweep", idle_sweep, "sweep"),
        (NumPyOutputLayer, "with_weights", weights_in_place, "output_layer"),
        (NumPyOutputLayer, "errors", lambda _, sound: sound() ** 2, "errors"),
        (NumPyOutputLayer, "sample_rows", lambda _, sound, i: sound(np.sort(i)), "sample_rows"),
        (NumPyOutputLayer, "newton_system", scaled("gram"), "newton_system"),
        (NumPyOutputLayer, "newton_system", scaled("negative_gradient"), "newton_system"),
        (NumPyOutputLayer, "newton_system", scaled("hessian_product"), "hessian_product"),
        (NumPyLastLayers, "take", lambda _, sound, i, w: sound(i, w[::-1]), "take"),
        (Subproblem, "project", lambda _, sound, basis, damping: sound(basis, 0), "project"),
        (Subproblem, "project", scaled("score"), "score"),
        (Subproblem, "replace", lambda _, sound, w, c, shift: sound(w, c, 0), "replace"),
        (Subproblem, "replace", scores_in_place, "replace"),
    ],
)
def test_a_broken_step_is_caught(kind, method, fault, rule, monkeypatch):
    def new_last_layers(self, frozen):
        return Wrapper(MLPProblem.new_last_layers(self, frozen), kind, method, fault)

    monkeypatch.setattr(Problem, "new_last_layers", new_last_layers)
    with pytest.raises(AssertionError, match=f"contract. {rule} must match"):
        check_backend(NumPy)
