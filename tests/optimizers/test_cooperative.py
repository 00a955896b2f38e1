import numpy as np
import pytest
from helpers import HEADS, HIDDEN
from sklearn.datasets import load_digits, load_wine, make_classification, make_friedman1
from sklearn.model_selection import train_test_split

from swarmlearn import PSOMLPClassifier, PSOMLPRegressor
from swarmlearn.core import Data
from swarmlearn.core.noise import noise_share
from swarmlearn.optimizers import CooperativePSO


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


@pytest.mark.parametrize("share", [0.0, 0.3, 1.0])
def test_the_noise_estimate_finds_a_known_share(share):
    X, noise = np.random.default_rng(0).normal(size=(2, 3000, 1))
    Y = np.sqrt(1 - share) * X + np.sqrt(share) * noise
    assert noise_share(Data(X, Y, np.ones(3000), "regression", 3000)) == pytest.approx(
        share, abs=0.1 if share else 0.01
    )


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


@pytest.mark.parametrize("option", CooperativePSO.model_fields)
def test_every_option_changes_the_model(option):
    changed = {option: type(default := getattr(CooperativePSO(), option))(default * 1.5)}
    first, second = (
        PSOMLPClassifier(5, optimizer=CooperativePSO(**each), random_state=0).fit(
            *load_wine(return_X_y=True)
        )
        for each in ({}, changed)
    )
    assert first.loss_ != second.loss_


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
def test_a_large_table_is_thinned_at_first_and_whole_at_last(early_stopping):
    X = np.random.default_rng(0).normal(size=(120_000, 2))
    y, strides = X[:, 0] * X[:, 1] > 0, []
    model = PSOMLPClassifier(
        8, callback=lambda state: strides.append(state.memory.stride), random_state=0
    )
    assert model.set_params(early_stopping=early_stopping).fit(X, y).score(X, y) > 0.99
    assert (strides[0], strides[-2]) == (4, 1)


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
