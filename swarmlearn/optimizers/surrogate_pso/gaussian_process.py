"""Gaussian process regression with a Matérn 5/2 kernel and a length scale for each coordinate.

The equations are those of Rasmussen and Williams, "Gaussian Processes for Machine Learning", 2006.
scikit-learn's regressor has no kernel for categories, and takes longer to fit than a small model.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_factor, cho_solve, cholesky, solve_triangular
from scipy.optimize import minimize

from swarmlearn.core import Floats

# The hyperparameters are logarithms: of each coordinate's inverse squared length, of the signal's
# variance, and of the noise's. A weak normal prior keeps a dozen points from fixing them, and
# expects lengths of half the range and 5% of noise.
_PRIOR_OF_A_LENGTH = 0.0, 2.0
_PRIOR_OF_THE_SIGNAL = 0.0, 1.0
_PRIOR_OF_THE_NOISE = -3.0, 2.0
_LIMITS = -9.0, 6.0  # Within these, the kernel matrix always has a Cholesky factor.
_FIT_ITERATIONS = 12  # Each fit starts from the last, so it has little way to go.


def fit_hyperparameters(
    points: Floats, targets: Floats, categorical: NDArray[np.bool_], start: Floats | None
) -> Floats:
    """Maximise the marginal likelihood of standardised targets, times the prior."""
    priors = [_PRIOR_OF_A_LENGTH] * points.shape[1] + [_PRIOR_OF_THE_SIGNAL, _PRIOR_OF_THE_NOISE]
    mean, deviation = np.transpose(priors)
    identity = np.eye(len(points))

    def loss_and_gradient(logarithms: Floats) -> tuple[float, Floats]:
        *weights, signal, noise = scales = np.exp(logarithms)
        kernel, slope = _matern(_squared_distances(points, points, categorical, weights))
        factor = cho_factor(signal * kernel + noise * identity, check_finite=False)
        inverse = cho_solve(factor, identity, check_finite=False)
        coefficients = inverse @ targets
        by_entry = (inverse - np.outer(coefficients, coefficients)) / 2
        by_distance = signal * by_entry * slope
        gradient = [np.vdot(by_distance, gap) for gap in _gaps(points, points, categorical)]
        gradient += [np.vdot(by_entry, kernel), np.trace(by_entry)]
        z = (logarithms - mean) / deviation
        loss = targets @ coefficients / 2 + np.log(np.diag(factor[0])).sum() + z @ z / 2
        return loss, scales * gradient + z / deviation

    options = {"jac": True, "method": "L-BFGS-B", "options": {"maxiter": _FIT_ITERATIONS}}
    start = mean if start is None else start
    return np.asarray(minimize(loss_and_gradient, start, bounds=[_LIMITS], **options).x)


class Posterior:
    """The process at some candidates, given the targets at the points."""

    def __init__(
        self,
        points: Floats,
        targets: Floats,
        candidates: Floats,
        categorical: NDArray[np.bool_],
        hyperparameters: Floats,
    ) -> None:
        self._candidates = candidates
        self._categorical = categorical
        *self._weights, self._signal, self._noise = np.exp(hyperparameters)
        covariance = self._covariance(points, points) + self._noise * np.eye(len(points))
        factor = cholesky(covariance, lower=True)
        self._explained = solve_triangular(factor, self._covariance(points, candidates), lower=True)
        self.mean: Floats = solve_triangular(factor, targets, lower=True) @ self._explained

    @property
    def deviation(self) -> Floats:
        """The standard deviation of a new observation at each candidate."""
        return np.asarray(np.sqrt(self._signal + self._noise - (self._explained**2).sum(axis=0)))

    def believe(self, index: int) -> None:
        """Act as if a candidate had been observed at its mean, which only lowers the variances."""
        covariance = self._covariance(self._candidates[index, None], self._candidates)[0]
        covariance -= self._explained[:, index] @ self._explained
        self._explained = np.vstack([self._explained, covariance / self.deviation[index]])

    def _covariance(self, first: Floats, second: Floats) -> Floats:
        distances = _squared_distances(first, second, self._categorical, self._weights)
        return np.asarray(self._signal * _matern(distances)[0])


def _gaps(first: Floats, second: Floats, categorical: NDArray[np.bool_]) -> Iterator[Floats]:
    """Give each coordinate's squared differences. Any two categories are 1 apart."""
    for left, right, is_category in zip(first.T, second.T, categorical, strict=True):
        differences = np.subtract.outer(left, right)
        yield np.abs(np.sign(differences)) if is_category else differences**2


def _squared_distances(
    first: Floats, second: Floats, categorical: NDArray[np.bool_], weights: list[float]
) -> Floats:
    return np.asarray(sum(map(np.multiply, weights, _gaps(first, second, categorical))))


def _matern(squared_distances: Floats) -> tuple[Floats, Floats]:
    """Give the kernel, and its derivative by the squared distance."""
    r = np.sqrt(5 * squared_distances)
    decay = np.exp(-r)
    return (1 + r + r**2 / 3) * decay, -5 / 6 * (1 + r) * decay
