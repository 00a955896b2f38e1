import numpy as np
import pytest
from cases import ACTIVATIONS, HEADS, SMOOTH_HEADS, assert_close, points, problems
from swarmlearn_cuda import sweep

NETWORKS = [
    *(((5, 4, 3), activation, HEADS[0]) for activation in ACTIVATIONS),
    *(((5, 4, 3), "tanh", head) for head in SMOOTH_HEADS[1:]),
    ((1, 1, 1), "relu", HEADS[1]),
    ((19, 65, 17), "logistic", HEADS[0]),
    ((3, 7, 6, 5, 2), "relu", HEADS[0]),
]


def output_layers(n_rows, *network):
    """Give the layer under test and its definition, and their weights."""
    pair = problems(n_rows, *network)
    frozen, weights = np.split(points(pair[1], 1)[0], [pair[1].n_frozen])
    device, exact = (problem.last_layers(frozen) for problem in pair)
    assert_close(device.center, exact.center)
    assert device.input_scale == pytest.approx(exact.input_scale, rel=1e-5)
    hidden, output = exact.split(weights)
    layers = [each.output_layer(hidden, output) for each in (device, exact)]
    assert layers[0].loss == pytest.approx(layers[1].loss, rel=1e-5)
    return *layers, hidden, output


def assert_same_answers(answers, device, exact, network=()):
    # The quantile loss's curvature divides by the error, which magnifies the scores' rounding.
    tolerance = 1e-4 if ("auto", "quantile") in network else 1e-5
    for actual, expected in zip(answers(device), answers(exact), strict=True):
        assert_close(actual, expected, tolerance)


@pytest.mark.parametrize("network", [*NETWORKS, ((6, 3), "relu", HEADS[0])], ids=str)
def test_the_output_layer(network):
    device, exact, _, output = output_layers(70, *network)
    rows = np.random.default_rng(0).integers(70, size=100)

    def answers(layer):
        *system, hessian_product = layer.newton_system()
        return layer.errors(), *layer.sample_rows(rows), *system, hessian_product(output)

    assert_same_answers(answers, device, exact, network)


def test_an_output_layer_with_no_active_unit():
    def answers(problem):
        layers = problem.last_layers(np.empty(0))
        layer = layers.output_layer(np.empty((0, 6)), np.array([[0.3], [-0.2], [0.9]]))
        return layer.loss, *layer.newton_system()[:2]

    assert_same_answers(answers, *problems(70, (5, 4, 3)))


def check_steps(n_rows, network, n_directions, n_particles):
    device, exact, hidden, output = output_layers(n_rows, *network)
    width = hidden.shape[1]

    def answers(layer):
        rng = np.random.default_rng(1)
        indices = np.flatnonzero(rng.random(n_rows) < 0.9)
        taken = layer._layers.take(indices, rng.uniform(0.5, 2, len(indices)) / len(indices))
        rows = taken.output_layer(hidden, output).sweep_rows()
        for _ in range(2):  # The second unit sees what the first did to the scores.
            direction = rng.uniform(-1, 1, len(output))
            unit = rows.subproblem(rng.uniform(-1, 1, width), direction, rng.random())
            yield np.append(unit.negative_gradient, unit.curvature)
            *totals, score = unit.project(rng.uniform(-1, 1, (n_directions, width - 1)), 0.3)
            yield np.array(totals)
            yield score(rng.uniform(-1, 1, (n_particles, n_directions + 1)))
            rows = unit.replace(rng.uniform(-1, 1, width), *rng.uniform(-1, 1, 2))

    assert_same_answers(answers, device, exact, network)


@pytest.mark.parametrize("network", NETWORKS, ids=str)
def test_the_steps_of_a_sweep(network):
    check_steps(70, network, n_directions=3, n_particles=5)


def test_steps_with_many_tiles_directions_and_particles(monkeypatch):
    monkeypatch.setattr(sweep, "_MOST_SPANS", 2)
    check_steps(2500, ((11, 2, 2), "relu", HEADS[0]), n_directions=9, n_particles=17)


def test_the_last_layers_follow_the_frozen_weights():
    device, exact = problems(40, (3, 4, 5, 2))
    first, second = points(exact, 2)[:, : exact.n_frozen]
    assert device.last_layers(first) is device.last_layers(first.copy())
    assert_close(device.last_layers(second).center, exact.last_layers(second).center)
