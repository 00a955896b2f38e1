import numpy as np
import pytest
from cases import ACTIVATIONS, HEADS, SMOOTH_HEADS, assert_close, points, problems
from swarmlearn_cuda import fused, layered, products
from swarmlearn_cuda.fused import layout_for

# One network for each way of scoring.
GROUPED, CHAINED, LAYERED = (5, 11, 3), (5, 7, 19, 3), (5, 67, 4, 3)
ROUTES = [GROUPED, CHAINED, LAYERED]


def check(n_rows, sizes, n_points, *network, **options):
    device, exact = problems(n_rows, sizes, *network, **options)
    swarm = points(exact, n_points)
    np.testing.assert_allclose(device.data_losses(swarm), exact.data_losses(swarm), rtol=1e-5)


def test_the_networks_take_the_three_routes():
    assert [layout and layout.group for layout in map(layout_for, ROUTES)] == [8, 1, None]


@pytest.mark.parametrize("sizes", ROUTES, ids=str)
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_activations(sizes, activation):
    check(61, sizes, 2, activation)


@pytest.mark.parametrize("sizes", ROUTES, ids=str)
@pytest.mark.parametrize("head", HEADS, ids="-".join)
def test_heads(sizes, head):
    check(61, sizes, 2, "relu", head)


@pytest.mark.parametrize(
    ("n_rows", "sizes", "n_points"),
    [
        (1, (1, 1, 1), 1),
        (64, (8, 8, 2), 8),
        (65, (9, 9, 5), 9),
        (129, (33, 17, 10), 3),
        (30, (101, 3, 16), 17),
        (70, (4, 5, 17), 2),
        (70, (40, 1), 3),
        (70, (17, 13, 11, 7, 2), 2),
        (20, (3, 64, 64, 32), 2),
        (67, (35, 70), 2),
        (67, (3, 9, 81), 2),
    ],
    ids=str,
)
def test_ragged_shapes(n_rows, sizes, n_points):
    check(n_rows, sizes, n_points, "logistic")


@pytest.mark.parametrize("sizes", ROUTES, ids=str)
def test_work_that_is_cut_into_blocks(sizes, monkeypatch):
    monkeypatch.setattr(fused, "_MOST_SPANS", 2)
    monkeypatch.setattr(layered, "_VALUES_IN_A_BLOCK", 8 * 74 * 50)
    monkeypatch.setattr("swarmlearn_cuda.problem._GROUPS_IN_A_LAUNCH", 1)
    monkeypatch.setattr("swarmlearn_cuda.table._VALUES_IN_A_BLOCK", 200)
    check(131, sizes, 9, "relu")


@pytest.mark.parametrize("sizes", ROUTES, ids=str)
def test_an_offset_in_the_inputs_costs_no_digits(sizes):
    device, exact = problems(50, sizes, offset=1e6)
    swarm = points(exact, 2)
    for point in swarm:
        first = exact.model.matrices(point, exact.shape)[0]
        first[:, -1] -= 1e6 * first[:, :-1].sum(axis=1)
    np.testing.assert_allclose(device.data_losses(swarm), exact.data_losses(swarm), rtol=1e-5)


@pytest.mark.parametrize("alpha", [0, 3.0, "auto"])
def test_the_penalty_is_added_and_the_points_are_left_alone(alpha):
    device, exact = problems(50, GROUPED, alpha=alpha)
    swarm = np.asfortranarray(points(exact, 3))
    swarm.flags.writeable = False
    np.testing.assert_allclose(device.losses(swarm), exact.losses(swarm), rtol=1e-5)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # The interpreter computes in NumPy.
@pytest.mark.parametrize("sizes", ROUTES, ids=str)
def test_a_wild_particle_does_not_touch_its_neighbours(sizes):
    device, exact = problems(50, sizes, "relu")
    swarm = points(exact, 5)
    swarm[1, 0], swarm[2] = np.nan, 1e300
    swarm[3] *= 1e4
    losses = device.losses(swarm)
    assert not np.isfinite(losses[1:3]).any()
    np.testing.assert_allclose(losses[[0, 3, 4]], exact.losses(swarm[[0, 3, 4]]), rtol=1e-5)


@pytest.mark.parametrize(
    ("sizes", "activation", "head"),
    [
        *(((5, 11, 3), "tanh", head) for head in SMOOTH_HEADS),
        ((5, 3), "relu", HEADS[0]),
        ((3, 1, 1), "identity", HEADS[1]),
        ((65, 64, 7, 2), "relu", HEADS[0]),
        ((4, 6, 5, 2), "logistic", HEADS[3]),
    ],
    ids=str,
)
def test_gradient(sizes, activation, head):
    device, exact = problems(45, sizes, activation, head)
    (point,) = points(exact, 1)
    for batch in (None, np.array([7, 3, 44, 3])):
        loss, gradient = device.gradient(point, batch)
        exact_loss, exact_gradient = exact.gradient(point, batch)
        assert loss == pytest.approx(exact_loss, rel=1e-5)
        assert_close(gradient, exact_gradient)


def test_a_gradient_that_is_cut_into_blocks(monkeypatch):
    monkeypatch.setattr(layered, "_VALUES_IN_A_BLOCK", 14 * 100)
    monkeypatch.setattr(products, "_MOMENT_PROGRAMS", 2)
    device, exact = problems(170, GROUPED)
    (point,) = points(exact, 1)
    assert_close(device.gradient(point)[1], exact.gradient(point)[1])
