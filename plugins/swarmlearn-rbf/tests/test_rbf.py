import numpy as np
import pytest
from sklearn.datasets import load_wine, make_circles
from sklearn.model_selection import cross_val_score
from swarmlearn_rbf import RBF

from swarmlearn import PSOMLPClassifier, SwarmClassifier, SwarmRegressor
from swarmlearn.core import Shape
from swarmlearn.testing import check_initializer, check_model


def test_keeps_the_contracts():
    check_model("rbf")
    check_initializer("kmeans", RBF(n_centres=3))


def test_one_bump_by_hand():
    weights = np.array([1, np.log(2), 3, 10])  # Centre, log sharpness, height, intercept.
    scores = RBF(n_centres=1).forward(weights, np.array([[1.0], [2.0]]), Shape(1, 1, "regression"))
    np.testing.assert_allclose(scores[:, 0], [13, 10 + 3 * np.exp(-2)])


@pytest.mark.parametrize("optimizer", ["auto", "pso"])
@pytest.mark.parametrize(
    "data", [load_wine(return_X_y=True), make_circles(noise=0.05, factor=0.5, random_state=0)]
)
def test_classifies(optimizer, data):
    model = SwarmClassifier(model="rbf", initializer="kmeans", optimizer=optimizer, random_state=0)
    model.set_params(model__n_centres=6, max_iter=60, n_iter_no_change=None)
    assert cross_val_score(model, *data, cv=2).mean() > 0.9


def test_fits_fewer_rows_than_centres():
    X, y = np.array([[0.0], [1], [1], [2]]), np.array([0.0, 5, 5, 0])
    model = SwarmRegressor(model="rbf", initializer="kmeans", random_state=0)
    assert model.fit(X, y).score(X, y) > 0.99


def test_kmeans_explains_that_it_needs_centres():
    model = PSOMLPClassifier(optimizer="pso", initializer="kmeans")
    with pytest.raises(ValueError, match="needs model='rbf'"):
        model.fit(*load_wine(return_X_y=True))
