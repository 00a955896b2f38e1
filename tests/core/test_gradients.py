import numpy as np
from helpers import HEADS, networks, seeds
from hypothesis import given, settings
from sklearn.datasets import load_iris
from sklearn.metrics import log_loss

from swarmlearn.core import Data, ModelProblem
from swarmlearn.models import MLP


@settings(max_examples=100)
@given(
    networks(
        ["relu", "logistic", "tanh", "identity"], [h for h in HEADS if h[1] != "step"], most_rows=40
    ),
    seeds,
)
def test_gradients_match_finite_differences(network, seed):
    problem = ModelProblem(*network)
    x, direction = (
        np.random.default_rng(seed).uniform(-1, 1, (2, problem.n_dims)) * problem.start_scale
    )
    loss, gradient = problem.gradient(x)
    here, ahead, behind = problem.losses(x + np.outer([0, 1e-7, -1e-7], direction))
    np.testing.assert_allclose(loss, here, rtol=1e-12)
    np.testing.assert_allclose(gradient @ direction, (ahead - behind) / 2e-7, rtol=1e-4, atol=1e-6)


@given(networks(["tanh"], HEADS[:1], most_rows=40), seeds)
def test_even_batches_average_to_the_full_gradient(network, seed):
    problem = ModelProblem(network[0].replace(alpha=0.3), network[1])
    x = np.random.default_rng(seed).uniform(-1, 1, problem.n_dims)
    each = [problem.gradient(x, np.array([row]))[1] for row in range(len(problem.shares))]
    np.testing.assert_allclose(np.mean(each, axis=0), problem.gradient(x)[1], atol=1e-10)


def test_alpha_and_the_loss_mean_what_they_do_in_scikit_learn():
    X, y = load_iris(return_X_y=True)
    model = MLP(hidden_layer_sizes=4, alpha=3)
    problem = ModelProblem(model, Data(X, np.eye(3)[y], np.ones(150), "classification", 150))
    x = np.random.default_rng(0).uniform(-0.3, 0.3, problem.n_dims)
    squares = sum((layer.coef**2).sum() for layer in model.layers(x, problem.shape))
    expected = (
        log_loss(y, problem.head.outputs(model.forward(x, X, problem.shape))) + 3 * squares / 300
    )
    np.testing.assert_allclose(problem.losses(x[None]), expected)
