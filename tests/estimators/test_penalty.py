"""The default penalty on tables that could mislead it."""

from itertools import product

import numpy as np
import pytest

from swarmlearn import PSOMLPClassifier, PSOMLPRegressor

rng = np.random.default_rng(0)
X = rng.normal(size=(1300, 6))
y = X[:, 0] * X[:, 1] + X[:, 2] + 0.8 * rng.normal(size=1300)


def held_out(*training):
    return PSOMLPRegressor(random_state=0).fit(*training).score(X[300:], y[300:])


@pytest.mark.parametrize("most", [10, 3000])
def test_whole_weights_are_not_taken_for_more_evidence(most):
    assert held_out(X[:300], y[:300], np.random.default_rng(1).integers(1, most, 300)) > 0.65


def test_rounded_copies_do_not_hide_the_noise():
    assert held_out(np.vstack([X[:300], X[:300].round(3)]), np.tile(y[:300], 2)) > 0.65


def test_cells_with_both_labels_do_not_hide_the_noise():
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(6000, 10))
    y = X[:, :3].sum(axis=1) + rng.normal(size=6000) > 1.5
    best = np.mean((X[2000:, :3].sum(axis=1) > 1.5) == y[2000:])
    assert (
        PSOMLPClassifier(random_state=0).fit(X[:2000], y[:2000]).score(X[2000:], y[2000:])
        > best - 0.025
    )


def test_counts_of_discrete_rows_are_evidence():
    cells, labels, counts = [[0], [0], [1], [1]], [0, 1, 0, 1], [901, 100, 200, 800]
    model = PSOMLPClassifier(random_state=0).fit(cells, labels, counts)
    np.testing.assert_allclose(model.predict_proba([[0], [1]])[:, 1], [0.1, 0.8], atol=0.02)


@pytest.mark.parametrize("labels", list(product([0, 1], repeat=4))[1:-1])
def test_every_truth_table_is_learnt(labels):
    cells = list(product([0, 1], repeat=2))
    assert tuple(PSOMLPClassifier(random_state=0).fit(cells, labels).predict(cells)) == labels
