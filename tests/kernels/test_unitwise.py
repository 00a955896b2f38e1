import numpy as np
import pytest
from helpers import HEADS, networks, random_data, seeds
from hypothesis import given, settings
from numba import njit

from swarmlearn.backends import CPU, MLPProblem, compiled_output
from swarmlearn.backends.unitwise import SweepPlan
from swarmlearn.core import PSOParams
from swarmlearn.core.data import EncodedData
from swarmlearn.estimators.encoder import fit_encoding
from swarmlearn.kernels.mlp.tiles import tile
from swarmlearn.kernels.runtime import threads
from swarmlearn.kernels.runtime.pointers import at
from swarmlearn.kernels.unitwise import steps, sweep
from swarmlearn.models import MLP
from swarmlearn.optimizers.cooperative_pso.preconditioner import preconditioner

SMOOTH_HEADS = [head for head in HEADS if head[1] != "step"]


@njit(_nrt=False)
def prepare(rows, weights):
    steps._prepare(rows, at(weights, 0), len(weights))


@njit(_nrt=False)
def run_tasks(tasks, rows, unit):
    threads.open_round(tasks)
    steps.run_tasks(tasks, 0, rows, unit)


def prepared(problem, seed):
    """Give a random network's last layers, its output layer, and the plan of a short sweep."""
    rng = np.random.default_rng(seed)
    layers = problem.last_layers(np.empty(0))
    hidden, output = layers.split(rng.uniform(-1, 1, problem.n_dims) * problem.start_scale)
    examples = rng.normal(size=(5, len(layers.center))), rng.normal(size=(5, len(output)))
    n_directions = min(len(layers.center), 2 + seed % 5)
    params = PSOParams(0.6, 0.6, 1.5, 1.5, seed)
    plan = SweepPlan(
        hidden,
        output,
        1e-3,
        0.3,
        7,
        n_directions,
        1,
        *examples,
        *preconditioner(layers.variances, examples[0], 0.1),
        0.0,
        params,
    )
    return layers, layers.output_layer(hidden, output), plan


def encoded(data):
    """Give the first column ramps and missing values, and make the last a category."""
    X = np.column_stack([data.X, np.floor(3 * np.abs(data.X[:, 0]))])
    X[::7, 0] = np.nan
    encoding = fit_encoding(X, np.arange(X.shape[1]) == X.shape[1] - 1, ramps=True, clips=True)
    features = encoding.encode(X, encoding.first_scaling(X, data.weights))
    return EncodedData(features, data.Y, data.weights, data.task, data.n_observations)


@settings(max_examples=150)
@given(networks(heads=SMOOTH_HEADS, depths=(1, 1), most_rows=2500), seeds)
def test_each_compiled_step_sums_what_numpy_sums(network, seed):
    network = network[0], encoded(network[1]) if seed % 2 else network[1]
    problem, rng = MLPProblem(*network), np.random.default_rng(seed)
    layers, layer, plan = prepared(problem, seed)
    unit = sweep.new_workspace(plan, layers.activation, 1.0).unit
    for array in unit:
        array[:] = rng.uniform(-1, 1, array.shape)
    unit.basis[:, -1] = 0
    unit.coefficients[sweep.DAMPING] = 0.1
    damping, _, old, new, shift = unit.coefficients
    compiled = CPU().problem(*network, 1)
    own = compiled.last_layers(np.empty(0)).table
    unknown = steps.KnownActivations(own.tiles.inputs, np.empty(0, np.int64))
    tiled = steps.new_rows(own.network, own.tiles, own.cells, tile(layer.scores), unknown, unit, 1)
    tiled.step[1] = -1

    def assert_sums(step, *expected):
        tiled.step[0] = step
        with threads.worker_pool(run_tasks, 1, len(tiled.task_sums)) as tasks:
            run_tasks(tasks, tiled, unit)
        expected = np.concatenate([[], *expected], axis=None)
        sums = tiled.task_sums.sum(axis=0)
        # The gradient by the bias comes second, and serves only to centre the cells.
        sums = (np.delete(sums, 1) if step == steps.EXPAND else sums)[: len(expected)]
        # A row whose sum lies on a kink may round to either side of it.
        np.testing.assert_allclose(sums, expected, atol=2e-3 * np.abs(expected).max(initial=1e-3))

    rows = layer.sweep_rows()
    for _ in range(2):  # The second pass sees what the first did to the scores.
        exact = rows.subproblem(unit.weights, unit.direction, old)
        prepare(tiled, unit.weights[None])
        assert_sums(steps.EXPAND, exact.curvature, exact.negative_gradient)
        prepare(tiled, unit.basis)
        *totals, score = exact.project(unit.basis[:, :-1], damping)
        assert_sums(steps.PROJECT, totals)
        assert_sums(steps.SCORE, score(unit.candidates))
        unit.weights[:] = unit.candidates[0, :-1] @ unit.basis
        unit.weights[-1] = unit.candidates[0, -1]
        rows = exact.replace(unit.weights, new, shift)
        assert_sums(steps.REPLACE)


def answers(problem, point):
    layers = problem.last_layers(np.empty(0))
    hidden, output = layers.split(point)
    layer = layers.output_layer(hidden, output)
    *system, product = layer.newton_system()
    return layer.loss, layer.errors(), *system, product(output), layer.with_weights(-output).loss


@settings(max_examples=100)
@given(
    networks(heads=SMOOTH_HEADS, activations=["tanh", "relu"], depths=(1, 1), most_rows=1500), seeds
)
def test_the_compiled_output_layer_matches_numpy(network, seed):
    network = network[0], encoded(network[1]) if seed % 2 else network[1]
    exact, compiled = MLPProblem(*network), CPU().problem(*network, 1)
    point = np.random.default_rng(seed).uniform(-1, 1, exact.n_dims) * exact.start_scale
    for actual, expected in zip(answers(compiled, point), answers(exact, point), strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-3 * np.max(np.abs(expected)) + 1e-6)


def test_the_output_layer_matches_across_tables_tasks_calls_and_threads(monkeypatch):
    monkeypatch.setattr(compiled_output, "_WORK_IN_A_CALL", 1e7)
    data = encoded(random_data(np.random.default_rng(0), 20_011, 6, 4, "classification"))
    exact = MLPProblem(MLP(hidden_layer_sizes=71), data)
    point = np.random.default_rng(0).uniform(-1, 1, exact.n_dims) * exact.start_scale
    one, three = (answers(CPU().problem(exact.model, data, n), point) for n in (1, 3))
    for first, second, expected in zip(one, three, answers(exact, point), strict=True):
        np.testing.assert_array_equal(first, second)
        np.testing.assert_allclose(first, expected, atol=1e-5 * np.max(np.abs(expected)))


@pytest.mark.parametrize(("activation", "encode"), [("tanh", False), ("relu", True)])
def test_a_compiled_sweep_ends_where_numpy_ends_on_any_number_of_threads(activation, encode):
    data = random_data(np.random.default_rng(0), 4500, 6, 4, "classification")
    network = MLP(hidden_layer_sizes=5, activation=activation), encoded(data) if encode else data

    def swept(problem):
        layers, layer, plan = prepared(problem, 1)
        hidden, output, n_evals = layers.sweep(layer, plan)
        assert n_evals == 5 * 7 * 2
        assert layers.output_layer(hidden, output).loss < layer.loss
        assert layers.output_layer(plan.hidden, plan.output).loss == layer.loss
        return layers.join(hidden, output)

    one, three = (swept(CPU().problem(*network, n_threads)) for n_threads in (1, 3))
    np.testing.assert_array_equal(one, three)
    np.testing.assert_allclose(one, swept(MLPProblem(*network)), atol=1e-3)
