"""The backends' contract."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, cast

import numpy as np

from swarmlearn import core
from swarmlearn.backends import MLPProblem
from swarmlearn.backends.unitwise import LastLayers, Unitwise
from swarmlearn.core import (
    Backend,
    Data,
    Differentiable,
    Floats,
    Model,
    ModelProblem,
    Stopping,
    Task,
)
from swarmlearn.estimators.encoder import fit_encoding
from swarmlearn.initializers import RandomRange
from swarmlearn.models import MLP
from swarmlearn.optimizers import PSO, CooperativePSO
from swarmlearn.testing.contract import checking, require, sample_data
from swarmlearn.utils.arrays import kernel_input as read_only

_TOLERANCE = 1e-4  # Of a result's largest entry: float32 rounding, after a few iterations.

# Hidden layers, their activation, the output activation and the loss. Each choice occurs.
_NETWORKS = (
    ((3,), "relu", "auto", "auto"),
    ((), "identity", "logistic", "log_loss"),
    ((2, 3), "tanh", "softmax", "squared_error"),
    ((2,), "step", "logistic", "squared_error"),
    ((2,), "logistic", "tanh", "auto"),
    ((2,), "identity", "relu", "auto"),
    ((2,), "tanh", "step", "auto"),
    ((2,), "tanh", "auto", "quantile"),
    ((2,), "logistic", "auto", "poisson"),
)
_QUANTILE = 0.8  # The median would hide a backend that ignores the level.
_REGRESSION_LOSSES = ("absolute_error", "quantile", "poisson")

_Results = Iterator[tuple[Any, ...]]  # The name of a method, and the arrays that it gave.


def check_backend(backend: str | Backend | type[Backend], models: Iterable[Model] = ()) -> None:
    """Raise ``AssertionError``, naming the rule, if a backend breaks its contract.

    On weighted rows that are not centred, its problems must offer what the NumPy definitions offer
    and give the same results, to 1e-4 of each result's largest entry. That covers the losses, the
    gradients, whole runs of PSO, every step of `swarmlearn.backends.unitwise` and a whole sweep.
    The steps are called out of their usual order, and their arguments are read-only. The rows
    have classes, several labels, real targets or counts, and some are encoded as ramps and levels.

    Parameters
    ----------
    backend : str, Backend or its class
        The backend to check.
    models : iterable of Model, optional
        The models to try. The default is small networks, with every activation and loss.

    Examples
    --------
    >>> check_backend("cpu")
    """
    options = "hidden_layer_sizes", "activation", "output_activation", "loss"
    networks = [
        MLP(quantile=_QUANTILE).replace(**dict(zip(options, each, strict=True)))
        for each in _NETWORKS
    ]
    with checking("backend", backend) as checked:
        for index, model in enumerate(list(models) or networks):
            for name, data in _tables(model, with_encoded=index == 0):
                _check_problem(checked, model, data, name)


def _tables(model: Model, with_encoded: bool) -> Iterator[tuple[str, Data]]:
    """Name and make each kind of rows that a model can be trained on."""
    tasks: list[Task] = [] if model.loss in _REGRESSION_LOSSES else ["classification"]
    if model.output_activation == "auto" and model.loss != "log_loss":
        tasks.append("regression")
    for task in tasks:
        data = sample_data(model, 5, 2, task)
        Y = np.rint(np.exp(2 * data.Y)) / 2 if model.loss == "poisson" else data.Y
        weights = _random(len(Y)) + 1.5
        data = replace(data, X=read_only(data.X + 1), Y=read_only(Y), weights=weights)
        yield task, data
        if model.head(data.shape)[:2] == ("logistic", "log_loss"):
            labels = read_only((data.X[:, :3] > 1).astype(np.float64))
            yield "classification with several labels", replace(data, Y=labels)
        if with_encoded and task == tasks[0]:
            yield f"{task} on encoded rows", _encoded(model, data)


def _encoded(model: Model, data: Data) -> Data:
    """Encode a number with missing values and a category, with a scale of each feature's own."""
    X = np.column_stack([np.where(data.X[:, 1] > 2, np.nan, data.X[:, 0]), data.X[:, 2] // 2 % 3])
    encoding = fit_encoding(X, np.array([False, True]), ramps=True, clips=True)
    n_features = len(encoding.variables)
    fitted = core.FittedModel.untrained(model, data.shape._replace(n_features=n_features), True)
    scaling = core.Scaling(_random(n_features) / 2, _random(n_features)[::-1] + 2)
    return fitted._replace(encoding=encoding, x_scaling=scaling).data(X, data.Y, data.weights)


def _check_problem(backend: Backend, model: Model, data: Data, task: str) -> None:
    problem = backend.problem(model, data, 2)
    exact = MLPProblem(cast("MLP", model), data) if model.is_mlp else ModelProblem(model, data)
    for capability in ModelProblem, Differentiable, Unitwise:
        is_offered = capability.of(problem) or not capability.of(exact)
        require(is_offered, f"Its problem for {model!r} must offer {capability.__name__}.")
    for (name, *wanted), (_, *found) in zip(_results(exact), _results(problem), strict=False):
        rule = f"{name} must match its NumPy definition, and does not for {model!r} in {task}."
        for actual, expected in zip(found, wanted, strict=True):
            require(np.shape(actual) == np.shape(expected), f"{name} gives the wrong shape.")
            # A curve of losses is empty if a run's first points reach its goal.
            limit = _TOLERANCE * np.abs(expected).max(initial=0)
            require(np.abs(actual - expected).max(initial=0) <= limit, rule)


def _results(problem: ModelProblem) -> _Results:
    """Name and compute everything that a backend may replace."""
    points = _random(5, problem.n_dims)
    for some in points, points[:1]:
        yield "data_losses", problem.data_losses(some)
        yield "losses", problem.losses(some)
    yield "row_losses", problem.row_losses(points[0])
    for batch in (None, np.array([7, 3, 44, 3])) if problem.model.differentiable else ():
        yield "data_gradient", *problem.data_gradient(points[0], batch)
        yield "gradient", *problem.gradient(points[0], batch)
    swarm = PSO(n_particles=7, inertia=(0.9, 0.4), topology="ring", bounds=(-1, 1))
    yield "run_pso", *_solve(problem, swarm, Stopping(max_iter=4))
    goal = _solve(ModelProblem(problem.model, problem.data), swarm, Stopping(max_iter=2))[1][-1]
    stopping = Stopping(max_iter=4, loss_goal=goal * (1 + _TOLERANCE))
    yield "run_pso with a goal", *_solve(problem, swarm, stopping)
    if network := Unitwise.of(problem):
        frozen, weights = np.split(points[0], [network.n_frozen])
        network.last_layers(-frozen)
        yield from _steps(network.last_layers(frozen), weights)
        cooperative = CooperativePSO(n_particles=3, n_moves=1)
        # Only the loss, because rounding decides between step units that split the rows alike.
        yield "sweep", _solve(problem, cooperative, Stopping(max_iter=1))[1]


def _steps(layers: LastLayers, weights: Floats) -> _Results:
    """Take each step. Other calls come between an object and its use, and must not change it."""
    yield "last_layers", layers.center, layers.input_scale
    hidden, output = map(read_only, layers.split(weights))
    layer = layers.output_layer(hidden, output)
    yield "output_layer without units", layers.output_layer(hidden[:0], output[:, -1:]).loss
    system = layer.newton_system()
    yield "with_weights", layer.with_weights(-output).loss
    yield "output_layer", layer.loss
    yield "errors", layer.errors()
    yield "sample_rows", *layer.sample_rows(np.array([7, 3, 44, 3]))
    yield "newton_system", system.negative_gradient, system.gram
    yield "hessian_product", system.hessian_product(output)
    taken = layers.take(np.arange(5, 55), read_only((_random(50) + 1.5) / 75))
    layer = taken.output_layer(hidden, output)
    yield "take", layer.loss, layer.sample_rows(np.array([7, 3]))[0], layer.newton_system().gram
    yield "take", layers.output_layer(hidden, output).loss, taken.center
    rows = layer.sweep_rows()
    direction = read_only(output[:, 0] / np.linalg.norm(output[:, 0]))
    unit, other = (rows.subproblem(each, direction, 0.7) for each in (hidden[0], -hidden[0]))
    yield "subproblem", unit.negative_gradient, unit.curvature, other.negative_gradient
    subspace = unit.project(_random(3, len(layers.center)), 0.1)
    yield "project", np.array(unit.project(_random(2, len(layers.center)), 0.2)[:2])
    yield "score", *subspace.score(_random(5, 4)).T
    for each in unit.replace(hidden[-1], -0.4, 0.3), rows:
        yield "replace", each.subproblem(hidden[0], direction, 0.0).negative_gradient


def _solve(problem: ModelProblem, optimizer: core.Optimizer, stopping: Stopping) -> Any:
    run = core.Run(problem, optimizer, stopping, core.State(np.random.default_rng(0)))
    return run.solve(RandomRange()).x, np.array(run.state.loss_curve)


def _random(*shape: int) -> Floats:
    return read_only(np.random.default_rng(0).uniform(-1, 1, shape))
