import numpy as np
import pytest
from scipy import stats
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

from swarmlearn import PSOMLPClassifier, Search, minimize
from swarmlearn.optimizers import SurrogatePSO
from swarmlearn.optimizers.surrogate_pso.gaussian_process import Posterior, fit_hyperparameters
from swarmlearn.testing import check_optimizer

NUMBERS = np.zeros(2, bool)


def test_keeps_the_contract():
    check_optimizer(SurrogatePSO())
    with pytest.raises(ValueError, match="cannot train"):
        PSOMLPClassifier(2, alpha=1, optimizer=SurrogatePSO()).fit([[0], [1]], [0, 1])


def test_the_posterior_is_scikit_learns_also_after_believing_a_candidate():
    points, candidates = np.random.default_rng(0).uniform(-1, 1, (2, 9, 2))
    targets = points[:, 0] ** 2
    posterior = Posterior(points, targets, candidates, NUMBERS, np.log([4, 0.25, 2, 0.1]))
    posterior.believe(3)
    kernel = ConstantKernel(2) * Matern([0.5, 2], nu=2.5) + WhiteKernel(0.1)
    reference = GaussianProcessRegressor(kernel, optimizer=None)
    reference.fit([*points, candidates[3]], [*targets, posterior.mean[3]])
    expected = reference.predict(candidates, return_std=True)
    np.testing.assert_allclose([posterior.mean, posterior.deviation], expected, atol=1e-8)


def test_the_fit_finds_the_noise_and_the_coordinate_that_matters():
    rng = np.random.default_rng(0)
    points = rng.uniform(-1, 1, (80, 2))
    targets = np.sin(4 * points[:, 0]) + rng.normal(0, 0.1, 80)
    matters, idle, _, noise = np.exp(fit_hyperparameters(points, targets, NUMBERS, None))
    assert matters > 20 * idle
    assert np.sqrt(noise) == pytest.approx(0.1, rel=0.3)


def test_categories_have_no_order():
    candidates = np.array([[-0.5], [1.0]])
    posterior = Posterior(-np.ones((1, 1)), np.ones(1), candidates, np.ones(1, bool), np.zeros(3))
    assert posterior.mean[0] == posterior.mean[1]


def test_the_model_pays_for_itself_in_sixty_evaluations():
    space = {"a": stats.uniform(), "b": stats.uniform(), "n": range(20), "kind": list("uvwxyz")}

    def loss(x):
        return (x["a"] - 0.3) ** 2 + (x["b"] - x["n"] / 20) ** 2 + (x["kind"] != "x") / 4

    def median(optimizer):
        options = {"optimizer": optimizer, "max_evals": 60}
        return np.median([minimize(loss, space, random_state=s, **options).fun for s in range(7)])

    assert median(SurrogatePSO()) < median(SurrogatePSO(n_moves=1)) / 2


def test_a_small_budget_is_not_all_spent_on_the_start():
    sizes = [
        len(Search([(0, 1)], optimizer=SurrogatePSO(), max_evals=n).ask()) for n in (9, 18, 99)
    ]
    assert sizes == [4, 6, 12]


def test_the_model_keeps_a_bounded_number_of_points():
    result = minimize(abs, [(-1, 1)], optimizer=SurrogatePSO(n_particles=60), max_iter=1)
    assert len(result.checkpoint.state.memory.points) == 150
