import tracemalloc

import numpy as np
import pytest
from helpers import networks, random_data, seeds, started
from hypothesis import given, settings

from swarmlearn.backends import CPU
from swarmlearn.core import Data, FusedPSO, ModelProblem
from swarmlearn.kernels.mlp import gradient
from swarmlearn.kernels.runtime import threads
from swarmlearn.models import MLP
from swarmlearn.optimizers import PSO


@settings(max_examples=200)
@given(networks(), seeds)
def test_losses_match_the_numpy_model(network, seed):
    reference, compiled = ModelProblem(*network), CPU().problem(*network, n_threads=2)
    points = (
        np.random.default_rng(seed).uniform(-2, 2, (3, reference.n_dims)) * reference.start_scale
    )
    np.testing.assert_allclose(
        compiled.losses(points), reference.losses(points), rtol=1e-5, atol=1e-6
    )


@settings(max_examples=200)
@given(networks(["relu", "logistic", "tanh", "identity"], most_rows=700), seeds)
def test_gradients_match_the_numpy_model(network, seed):
    reference, compiled = ModelProblem(*network), CPU().problem(*network, n_threads=2)
    rng, n_rows = np.random.default_rng(seed), len(reference.shares)
    point = rng.uniform(-1, 1, reference.n_dims) * reference.start_scale
    for batch in None, rng.permutation(n_rows)[: n_rows // 3 + 1]:
        (loss, slopes), expected = (
            compiled.gradient(point, batch),
            reference.gradient(point, batch),
        )
        np.testing.assert_allclose(loss, expected[0], rtol=1e-5, atol=1e-6)
        np.testing.assert_allclose(slopes, expected[1], rtol=1e-4, atol=1e-5)
    np.testing.assert_allclose(
        compiled.losses(point[None]), reference.losses(point[None]), rtol=1e-5, atol=1e-6
    )


def test_gradients_match_across_tasks_and_threads():
    rng = np.random.default_rng(0)
    network = (
        MLP(hidden_layer_sizes=200, activation="tanh"),
        random_data(rng, 5003, 60, 3, "classification"),
    )
    one, three = (CPU().problem(*network, n_threads=n) for n in (1, 3))
    point = rng.uniform(-1, 1, one.n_dims) * one.start_scale
    np.testing.assert_allclose(
        one.gradient(point)[1], ModelProblem(*network).gradient(point)[1], atol=1e-6
    )
    assert np.array_equal(one.gradient(point)[1], three.gradient(point)[1])


def test_losses_match_across_chunks_and_groups_of_points():
    rng = np.random.default_rng(0)
    network = MLP(hidden_layer_sizes=200), random_data(rng, 5003, 60, 3, "classification")
    compiled = CPU().problem(*network, n_threads=1)
    points = rng.uniform(-1, 1, (43, compiled.n_dims)) * compiled.start_scale
    assert not FusedPSO.of(compiled)
    losses = compiled.losses(points)
    np.testing.assert_allclose(losses[-4:], ModelProblem(*network).losses(points[-4:]), rtol=1e-6)
    assert np.array_equal(losses, CPU().problem(*network, n_threads=3).losses(points))


@given(networks(activations=["tanh"], depths=(1, 1)), seeds)
def test_the_fused_loop_follows_ask_and_tell(network, seed):
    optimizer = PSO(n_particles=7, inertia=(0.9, 0.4), topology="random", bounds=(-2, 2))
    fused, plain = (CPU().problem(*network, n_threads=1) for _ in range(2))
    plain.lacks |= {FusedPSO}
    states = [started(problem, optimizer, seed, max_iter=8).solve() for problem in (fused, plain)]
    np.testing.assert_allclose(states[0].loss_curve, states[1].loss_curve, rtol=1e-6)
    assert states[0].n_evals == states[1].n_evals == 7 * 9


def test_sorting_the_rows_changes_no_result():
    data = random_data(np.random.default_rng(0), 3000, 5, 3, "classification")
    sorting, unsorted = (CPU().problem(MLP(hidden_layer_sizes=30), data, 2) for _ in range(2))
    unsorted._next_sort = 10**9
    first, second = (started(each, PSO(), max_iter=60).solve() for each in (sorting, unsorted))
    assert sorting._sorted_tiles
    assert not unsorted._sorted_tiles
    assert first.loss_curve == second.loss_curve
    assert np.array_equal(first.memory[0].best_loss, second.memory[0].best_loss)


def test_sorted_rows_expose_a_bad_particle_sooner():
    X = np.random.default_rng(0).normal(size=(3000, 5))
    data = Data(X, 1.0 * (X[:, :1] + X[:, 1:2] ** 2 > 1), np.ones(3000), "classification", 3000)
    problem = CPU().problem(MLP(hidden_layer_sizes=30, alpha=0), data, 1)
    swarm, _ = started(problem, PSO(), max_iter=60).solve().memory

    def rows_until_the_cutoff(tiles):
        X, Y, weight = (each.transpose(0, 2, 1).reshape(-1, each.shape[1]) for each in tiles)
        scores = (problem.model.forward(point, X, data.shape) for point in swarm.position)
        sums = [np.cumsum(weight[:, 0] * problem.head.row_losses(each, Y)) for each in scores]
        return np.sum(sums <= swarm.best_loss[:, None])

    assert rows_until_the_cutoff(problem._sorted_tiles) < 0.7 * rows_until_the_cutoff(problem.tiles)


def test_a_worker_that_starts_after_the_gradient_is_done_writes_nothing():
    data = random_data(np.random.default_rng(0), 50, 3, 2, "regression")
    problem = CPU().problem(MLP(hidden_layer_sizes=(4, 3)), data, 2)
    work, point = problem._workspace, np.ones(problem.n_dims)
    sums = np.zeros((2, problem.n_dims + 1))
    arguments = work, point, np.arange(50), sums, True
    for array in work[2:]:
        array.fill(0)
    with threads.worker_pool(gradient.add_gradients, 1, 2) as closed:
        pass
    gradient.add_gradients(closed, 1, *arguments)
    assert not any(array.any() for array in (sums, *work[2:]))
    threads.run(gradient.add_gradients, 1, 2, *arguments)
    assert work.weights.any()


class Renamed(MLP):
    default_optimizer = "pso"


class Doubled(MLP):
    def forward(self, weights, X, shape):
        return 2 * super().forward(weights, X, shape)


class Frozen(MLP):
    def linearize(self, weights, X, shape):
        return self.forward(weights, X, shape), lambda delta: np.zeros_like(weights)


@pytest.mark.parametrize(("kind", "compiled"), [(Renamed, True), (Doubled, False), (Frozen, False)])
def test_a_subclass_gets_the_kernels_unless_it_computes_something_else(kind, compiled):
    network = kind(), random_data(np.random.default_rng(0), 50, 3, 2, "regression")
    problem, exact = CPU().problem(*network, n_threads=1), ModelProblem(*network)
    point = np.random.default_rng(0).normal(0, 0.3, exact.n_dims)
    assert bool(FusedPSO.of(problem)) == compiled
    np.testing.assert_allclose(problem.losses(point[None]), exact.losses(point[None]), rtol=1e-5)
    np.testing.assert_allclose(problem.gradient(point)[1], exact.gradient(point)[1], atol=1e-5)


def test_huge_weights_never_score_better_than_they_should():
    data = random_data(np.random.default_rng(0), 50, 3, 3, "classification")
    problem = CPU().problem(MLP(hidden_layer_sizes=(5, 5), alpha=0), data, 1)
    points = (
        np.random.default_rng(1).normal(size=(50, problem.n_dims))
        * np.geomspace(1e3, 1e300, 50)[:, None]
    )
    assert not (problem.losses(points) < 0.5).any()


@pytest.mark.parametrize(("n_particles", "max_iter"), [(10, 1000), (200, 3)])
def test_memory_grows_neither_with_iterations_nor_with_particles_times_rows(n_particles, max_iter):
    data = random_data(np.random.default_rng(0), 4000, 5, 3, "classification")
    problem = CPU().problem(MLP(hidden_layer_sizes=8, alpha=0), data, 1)
    started(problem, PSO(), max_iter=1).solve()
    tracemalloc.start()
    started(problem, PSO(n_particles=n_particles), max_iter=max_iter).solve()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5e6  # Either growth would pass 3 MB.
