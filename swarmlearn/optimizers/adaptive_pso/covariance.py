"""The size and shape of a swarm, learnt from its ranked steps as in CMA-ES.

The rates are those of Hansen, "The CMA evolution strategy: a tutorial", arXiv:1604.00772.
"""

from dataclasses import dataclass
from functools import lru_cache
from math import exp, log, sqrt
from typing import NamedTuple, Self

import numpy as np

from swarmlearn.core import Floats
from swarmlearn.optimizers.adaptive_pso.moves import MAX_DIMS_FOR_AXES
from swarmlearn.utils.storage import stored_as

_SPEED_UP, _HURRIED_SPEED_UP = 1.5, 2.5  # On the tutorial's rates, which suit longer runs.
_MAX_RATE = 0.5  # So that the shape always averages a few iterations.
_MAX_CONDITION = 1e15  # Smaller eigenvalues are rounding error.


class Rates(NamedTuple):
    """The weights of ranked steps, best first, and the rates at which they are learnt."""

    centre_weights: Floats
    shape_weights: Floats
    """Negative for the worse half, whose directions the shape loses."""
    n_effective: float
    size_path: float
    size_damping: float
    shape_path: float
    rank_one: float
    rank_mu: float

    def shared_by_ties(self, sorted_scores: Floats) -> "Rates":
        """Give steps that tie their mean weight, so that a plateau pulls in no direction."""
        if (sorted_scores[1:] > sorted_scores[:-1]).all():
            return self
        firsts = sorted_scores.searchsorted(sorted_scores)
        counts = np.bincount(firsts)[firsts]
        centre, shape = (np.bincount(firsts, each)[firsts] / counts for each in self[:2])
        return self._replace(centre_weights=centre, shape_weights=shape)


@lru_cache(maxsize=64)
def rates(n_steps: int, n_dims: int, is_hurried: bool) -> Rates:
    weights = log((n_steps + 1) / 2) - np.log(np.arange(1, n_steps + 1))
    better = np.maximum(weights, 0)
    worse = np.minimum(weights, 0)
    better /= better.sum()
    n_effective = 1 / float(better @ better)
    size_path = (n_effective + 2) / (n_dims + n_effective + 5)
    damping = 1 + 2 * max(sqrt((n_effective - 1) / (n_dims + 1)) - 1, 0) + size_path
    shape_path = (4 + n_effective / n_dims) / (n_dims + 4 + 2 * n_effective / n_dims)
    speed = _HURRIED_SPEED_UP if is_hurried else _SPEED_UP
    if n_dims > MAX_DIMS_FOR_AXES:  # A diagonal has fewer entries to learn (Ros and Hansen, 2008).
        speed = (n_dims + 2) / 3
    rank_one = min(2 * speed / ((n_dims + 1.3) ** 2 + n_effective), _MAX_RATE / 2)
    rank_mu = 2 * speed * (n_effective - 1.75 + 1 / n_effective) / ((n_dims + 2) ** 2 + n_effective)
    rank_mu = min(rank_mu, _MAX_RATE)
    # The second limit keeps the covariance positive definite.
    total = min(1 + rank_one / rank_mu, (1 - rank_one - rank_mu) / (n_dims * rank_mu))
    signed = better - total * worse / worse.sum()
    return Rates(better, signed, n_effective, size_path, damping, shape_path, rank_one, rank_mu)


@stored_as("step_distribution")
@dataclass(eq=False)
class StepDistribution:
    """Steps are ``size · axes @ (lengths · z)``, for *whitened* steps z of unit variance."""

    size: float
    covariance: Floats
    """A matrix, or its diagonal if ``axes`` is None."""
    axes: Floats | None
    lengths: Floats
    size_path: Floats
    shape_path: Floats
    n_updates: int = 0

    @classmethod
    def along_coordinates(cls, size: float, lengths: Floats) -> Self:
        n_dims = len(lengths)
        paths = np.zeros(n_dims), np.zeros(n_dims)
        if n_dims > MAX_DIMS_FOR_AXES:
            return cls(size, lengths**2, None, lengths, *paths)
        return cls(size, np.diag(lengths**2), np.eye(n_dims), lengths, *paths)

    @property
    def deviations(self) -> Floats:
        """The standard deviation of each coordinate of a step."""
        variances = self.covariance if self.axes is None else self.covariance.diagonal()
        return self.size * np.sqrt(np.abs(variances))

    @property
    def mean_log_length(self) -> float:
        """The logarithm of the geometric mean of the steps' deviations along the axes."""
        return log(self.size) + float(np.log(self.lengths).sum()) / len(self.lengths)

    def steps(self, whitened: Floats) -> Floats:
        return self._rotate(whitened * (self.size * self.lengths))

    def whiten(self, steps: Floats) -> Floats:
        return (steps if self.axes is None else steps @ self.axes) / (self.size * self.lengths)

    def update(self, whitened: Floats, steps: Floats, weights: Rates, path_scale: float) -> None:
        """Learn from an iteration's steps, best first."""
        n_dims = len(self.lengths)
        self.n_updates += 1
        mean_step = path_scale * (weights.centre_weights @ whitened)
        rate = weights.size_path
        self.size_path *= 1 - rate
        self.size_path += sqrt(rate * (2 - rate)) * self._rotate(mean_step)
        expected = sqrt(n_dims) * (1 - 1 / (4 * n_dims) + 1 / (21 * n_dims**2))
        path_ratio = sqrt(self.size_path @ self.size_path) / expected
        self.shape_path *= 1 - weights.shape_path
        # While the size is far too small, long paths say nothing of the shape.
        if path_ratio < (1.4 + 2 / (n_dims + 1)) * sqrt(1 - (1 - rate) ** (2 * self.n_updates)):
            factor = sqrt(weights.shape_path * (2 - weights.shape_path))
            self.shape_path += factor * self._rotate(mean_step * self.lengths)
        self._update_shape(whitened, steps, weights)
        self.size *= exp(min(rate / weights.size_damping * (path_ratio - 1), 1.0))

    def reshape(self, whitened_axes: Floats) -> None:
        """Take these columns, given as whitened steps, as the new axes and their lengths."""
        factor = self.steps(whitened_axes.T) / self.size
        self.covariance = factor.T @ factor
        self.size_path = np.zeros(len(factor))
        self.shape_path = np.zeros(len(factor))
        self._decompose()

    def _rotate(self, along_axes: Floats) -> Floats:
        return along_axes if self.axes is None else along_axes @ self.axes.T

    def _update_shape(self, whitened: Floats, steps: Floats, weights: Rates) -> None:
        n_dims = len(self.lengths)
        signed = weights.shape_weights
        path = self.shape_path
        kept = 1 - weights.rank_one - weights.rank_mu * signed.sum()
        squares = (whitened * whitened).sum(axis=1)
        signed = (
            signed * np.where(signed < 0, n_dims / squares, 1) * (weights.rank_mu / self.size**2)
        )
        if self.axes is None:
            learnt = signed @ steps**2 + weights.rank_one * path**2
        else:
            learnt = (steps.T * signed) @ steps + weights.rank_one * path[:, None] * path
        self.covariance = kept * self.covariance + learnt
        # The eigendecomposition is cubic, so it waits until the shape has changed enough.
        interval = int(1 / (n_dims * (weights.rank_one + weights.rank_mu))) + 1
        if self.axes is None or self.n_updates % interval == 0:
            self._decompose()

    def _decompose(self) -> None:
        variances = self.covariance
        if self.axes is not None:
            variances, self.axes = np.linalg.eigh(self.covariance)
        if variances.min() < (least := np.abs(variances).max() / _MAX_CONDITION):
            variances = np.maximum(np.abs(variances), least)
            self.covariance = (
                variances if self.axes is None else self.axes * variances @ self.axes.T
            )
        self.lengths = np.sqrt(variances)
