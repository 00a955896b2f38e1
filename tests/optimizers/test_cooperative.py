from copy import deepcopy

import numpy as np
import pytest
from helpers import HEADS, HIDDEN, started
from sklearn.datasets import load_digits, load_wine, make_classification, make_friedman1
from sklearn.model_selection import train_test_split

from swarmlearn import PSOMLPClassifier, PSOMLPRegressor
from swarmlearn.backends import MLPProblem, numpy_unitwise
from swarmlearn.backends.unitwise import LastLayers
from swarmlearn.core import Data
from swarmlearn.models import MLP
from swarmlearn.optimizers import CooperativePSO
from swarmlearn.optimizers.cooperative_pso import sampling


def held_out(model, X, y, n_splits=1):
    splits = (train_test_split(X, y, random_state=seed) for seed in range(n_splits))
    return np.mean(
        [model.set_params(random_state=0).fit(a, c).score(b, d) for a, b, c, d in splits]
    )


def spirals(n_rows, seed):
    rng, y = np.random.default_rng(seed), np.arange(n_rows) % 2
    turn = 5 * np.pi * np.sqrt(rng.uniform(0.01, 1, n_rows))
    z = turn * np.exp(1j * (turn + np.pi * y))
    return np.column_stack([z.real, z.imag]) + rng.normal(0, 0.3, (n_rows, 2)), y


@pytest.mark.parametrize(
    ("options", "least"),
    [({}, 0.97), ({"activation": "step"}, 0.95), ({"hidden_layer_sizes": (64, 32)}, 0.965)],
)
def test_digits(options, least):
    assert held_out(PSOMLPClassifier(**options), *load_digits(return_X_y=True), 3) >= least


@pytest.mark.parametrize("seed", range(10))
def test_xor(seed):
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    assert PSOMLPClassifier(random_state=seed).fit(X, y).predict(X).tolist() == y


def test_two_spirals():
    assert PSOMLPClassifier(random_state=0).fit(*spirals(600, 0)).score(*spirals(1000, 1)) > 0.97


def test_pure_noise_is_not_learnt():
    rng = np.random.default_rng(0)
    model = PSOMLPClassifier(random_state=0).fit(
        rng.normal(size=(400, 3)), rng.integers(2, size=400)
    )
    assert np.abs(model.predict_proba(rng.normal(size=(200, 3))) - 0.5).mean() < 0.06


@pytest.mark.parametrize("activation", HIDDEN)
@pytest.mark.parametrize("sizes", [(), (9,), (12, 7), (10, 9, 8)])
def test_every_activation_and_depth(activation, sizes):
    assert held_out(PSOMLPClassifier(sizes, activation), *load_wine(return_X_y=True)) > 0.88


@pytest.mark.parametrize(
    ("output", "loss"), [h[1:] for h in HEADS if h[0] == "classification" and h[1] != "step"]
)
def test_every_output_and_loss(output, loss):
    model = PSOMLPClassifier(20, output_activation=output, loss=loss)
    assert held_out(model, *load_wine(return_X_y=True)) > 0.9


@pytest.mark.parametrize("n_particles", [1, 2, 3, 7, 13, 50])
def test_any_swarm_size(n_particles):
    model = PSOMLPClassifier(optimizer=CooperativePSO(n_particles=n_particles))
    assert held_out(model, *load_wine(return_X_y=True)) > 0.9


def sweeps(n_sweeps=1, **options):
    """Train 3 tanh units in NumPy. Give the state, each sweep's plan, and the candidates scored.

    The candidates are indexed by sweep and unit together, then move, particle and coordinate.
    """
    plans, swarms = [], []

    def sweep(layers, start, plan):
        plans.append(deepcopy(plan))
        return LastLayers.sweep(layers, start, plan)

    def project(unit, basis, damping, project=numpy_unitwise._Subproblem.project):
        subspace = project(unit, basis, damping)
        swarms.append(moves := [])
        return subspace._replace(score=lambda x: moves.append(x.copy()) or subspace.score(x))

    X = np.random.default_rng(0).normal(size=(80, 12))
    data = Data(X, np.sin(X[:, :2]), np.ones(80), "regression", 80)
    problem = MLPProblem(MLP(hidden_layer_sizes=3, activation="tanh", alpha=0), data)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(numpy_unitwise.NumPyLastLayers, "sweep", sweep, raising=False)
        patch.setattr(numpy_unitwise._Subproblem, "project", project)
        state = started(problem, CooperativePSO(**options), max_iter=n_sweeps).solve()
    return state, plans, np.array(swarms)


def test_the_options_set_the_size_of_each_swarm():
    state, _, candidates = sweeps(n_particles=5, n_moves=3, n_directions=4)
    assert candidates.shape == (3, 1 + 3, 5, 4 + 1)
    assert state.n_evals == 1 + 3 * (1 + 3) * 5 + 1


def test_the_radius_scales_the_start_around_the_present_weights():
    near, far = (sweeps(radius=radius)[2][0, 0] for radius in (0.1, 0.3))
    np.testing.assert_array_equal(near[0], far[0])
    assert np.abs(near[1:] - near[0]).min() > 0
    np.testing.assert_allclose(far - far[0], 3 * (near - near[0]), atol=1e-6)


def test_c2_scales_the_first_move_towards_the_best_particle():
    weak, strong = (np.diff(sweeps(c2=c2)[2][0], axis=0)[0] for c2 in (0.5, 1.5))
    assert np.count_nonzero(weak.any(axis=1)) == CooperativePSO().n_particles - 1
    np.testing.assert_allclose(strong, 3 * weak, atol=1e-6)


def test_inertia_repeats_its_fraction_of_the_last_move():
    without, moving = (np.diff(sweeps(inertia=each)[2][0], axis=0) for each in (0, 0.4))
    np.testing.assert_allclose(moving[1] - without[1], 0.4 * moving[0], atol=1e-6)


def test_c1_pulls_a_particle_back_to_its_own_best():
    # Only a particle that the first move made worse has a best behind it.
    without, weak, strong = (np.diff(sweeps(c1=c1, c2=4)[2][0], axis=0) for c1 in (0, 1, 2))
    pull = weak[1] - without[1]
    assert np.abs(pull).max() > 0.01
    assert (pull * weak[0] < 1e-6).all()
    np.testing.assert_allclose(strong[1] - without[1], 2 * pull, atol=1e-5)


def test_momentum_repeats_its_fraction_of_the_last_sweeps_change():
    without, moving = (sweeps(2, momentum=each, radius=0.02)[1] for each in (0, 0.5))
    for layer in "hidden", "output":
        first, second = (getattr(plan, layer) for plan in without)
        np.testing.assert_allclose(getattr(moving[1], layer), second + 0.5 * (second - first))


def test_several_targets_of_very_different_scales():
    X, y = make_friedman1(800, 5, random_state=0)
    assert (
        held_out(PSOMLPRegressor(), X, np.column_stack([1e7 * y, 1e-3 * X[:, 0] ** 2 + 100])) > 0.97
    )


def test_the_swarms_gain_on_their_starts():
    X, y = load_digits(return_X_y=True)
    idle, searching = (
        PSOMLPClassifier(8, optimizer=each, max_iter=3, n_iter_no_change=None, random_state=0)
        .fit(X, y)
        .loss_
        for each in (CooperativePSO(n_particles=1), CooperativePSO())
    )
    assert searching < 0.5 * idle


def test_the_budget_follows_progress():
    easy = make_classification(
        3000, 12, n_clusters_per_class=1, class_sep=5, flip_y=0, random_state=0
    )
    hard = make_classification(
        3000, 12, n_informative=10, n_classes=4, n_clusters_per_class=4, random_state=0
    )
    few, many = (PSOMLPClassifier(random_state=0).fit(*each).n_iter_ for each in (easy, hard))
    assert 2 * few < many


def test_a_very_rare_class_does_not_derail_the_first_sweep():
    X, y = make_classification(
        1500, 8, n_informative=6, n_classes=6, weights=[0.003, 0.01, 0.2, 0.2, 0.2], random_state=0
    )
    X[y == 0, 0] += 12
    assert PSOMLPClassifier(random_state=0).fit(X, y).loss_curve_[0] < 1.2


@pytest.mark.parametrize("early_stopping", [False, True])
def test_a_large_table_is_trained_on_samples_that_grow(early_stopping):
    X = np.random.default_rng(0).normal(size=(120_000, 2))
    y, sizes = X[:, 0] * X[:, 1] + np.random.default_rng(1).normal(0, 0.5, len(X)), []
    model = PSOMLPRegressor(
        16, callback=lambda state: sizes.append(state.memory.sample_size), random_state=0
    ).set_params(alpha=0.1, encoding="linear")  # Or the penalty path does the first part.
    model.set_params(early_stopping=early_stopping).fit(X, y)
    assert model.score(X, X[:, 0] * X[:, 1]) > 0.98
    assert sizes[0] == 32_000 < sizes[-1]
    assert sizes == sorted(sizes)


def test_a_large_noisy_fit_ends_below_the_noise_of_one_sample():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400_000, 12))
    model = PSOMLPRegressor(4, "identity", alpha=0, random_state=0)
    model.fit(X, X[:, 0] + rng.normal(size=len(X)))
    # Least squares on n rows is off by 13 / n in the mean square.
    assert np.mean((model.predict(X) - X[:, 0]) ** 2) < 13 / 200_000


@pytest.mark.parametrize(("task", "size"), [("classification", None), ("regression", 3000)])
def test_a_sample_estimates_sums_over_all_rows_without_bias(task, size):
    rng = np.random.default_rng(0)
    Y, errors = np.ones((50_000, 1)), rng.random(50_000) ** 20
    problem = MLPProblem(MLP(), Data(Y, Y, rng.lognormal(size=len(Y)), task, len(Y)))
    samples = [sampling.importance_sample(problem, errors, size, rng) for _ in range(100)]
    for values in errors, np.ones(len(Y)), np.arange(len(Y)):
        estimates = [weights @ values[rows] for rows, weights, _ in samples]
        assert np.mean(estimates) == pytest.approx(problem.shares @ values, rel=0.01)
    assert np.mean([len(each.rows) for each in samples]) <= (size or 15_000)
    assert {each.is_limited for each in samples} == {size is not None}


def test_early_stopping_measures_gains_as_shares_too():
    X, y = make_friedman1(3000, 5, noise=0.1, random_state=0)
    assert held_out(PSOMLPRegressor(early_stopping=True), X, y) > 0.998


def test_a_deep_network_trains_the_first_layer_that_it_is_given():
    X, y = make_friedman1(1000, 10, random_state=0)
    assert held_out(PSOMLPRegressor((20, 20), initializer="random_range"), X, y) > 0.97


def test_a_second_layer_starts_from_what_the_first_has_learnt():
    X, y = load_digits(return_X_y=True)
    model = PSOMLPClassifier((30, 10), max_iter=1, n_iter_no_change=None, random_state=0)
    assert model.fit(X, y).score(X, y) > 0.995
