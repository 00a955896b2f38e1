"""A quadratic fitted to a swarm's latest points, which gives it a Newton step and its axes."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from swarmlearn.core import INFEASIBLE, Floats
from swarmlearn.utils.blas import one_blas_thread
from swarmlearn.utils.storage import stored_as

MAX_DIMS = 40  # A fit takes time as the sixth power of the variables.
_OVERSAMPLING = 1.25  # Points for each coefficient. The surplus measures the model's error,
_FEWEST_SURPLUS = 6  # and fewer than this would often pass a bad model by chance.
_MAX_ERROR = 0.25  # As a share of the standard deviation of the losses.
_RIDGE = 1e-13  # Just above the rounding error of the normal equations.
_CURVATURE_ERROR = 0.3  # The error of a curvature, as a share of the error of a loss.
_MAX_CONDITION = 1e8  # Of one change of shape. The normal equations resolve no more.
_NOTABLE_CONDITION = 4.0  # A model that changes the shape by less has taught it little.
_LONGEST_STEP = 3.0  # In the swarm's own steps, for a model that only just passes.
_MIN_ERROR = 1e-10  # Smaller errors are those of the normal equations.
_LONGEST_WAIT = 16  # In windows. After each fit that teaches nothing, the wait doubles up to this.


class Quadratic(NamedTuple):
    """A convex quadratic of whitened steps, with a gradient and a curvature along each axis."""

    axes: Floats
    slopes: Floats
    curvatures: Floats
    reach: float
    """How far it can be trusted, in the swarm's own steps."""

    @property
    def newton_step(self) -> Floats:
        step = -self.slopes / self.curvatures
        longest = self.reach * np.sqrt(len(step))
        return np.asarray(self.axes @ step * (longest / max(np.linalg.norm(step), longest)))

    @property
    def level_axes(self) -> Floats:
        """The axes of the level sets, as columns. The longest has length 1."""
        return np.asarray(self.axes * np.sqrt(self.curvatures.min() / self.curvatures))

    @property
    def is_round(self) -> bool:
        return bool(self.curvatures.max() < _NOTABLE_CONDITION * self.curvatures.min())

    def change(self, step: Floats) -> float:
        along = step @ self.axes
        return float(along @ (self.slopes + self.curvatures * along / 2))


@stored_as("model_window")
@dataclass(eq=False)
class ModelWindow:
    """Collects the points for the next fit."""

    points: list[Floats] = field(default_factory=list)
    losses: list[Floats] = field(default_factory=list)
    n_points: int = 0
    """It is negative during a wait."""
    wait: int = 0

    def add(self, points: Floats, losses: Floats) -> tuple[Floats, Floats] | None:
        """Take in some points, and give all of the window's once it is full."""
        if self.n_points < 0:
            self.n_points = min(self.n_points + len(points), 0)
            return None
        n_needed = _window_size(points.shape[1])
        usable = (losses < INFEASIBLE).nonzero()[0][: 2 * n_needed]
        self.points.append(points[usable])
        self.losses.append(losses[usable])
        self.n_points += len(usable)
        if self.n_points < n_needed:
            return None
        window = np.concatenate(self.points), np.concatenate(self.losses)
        self.points = []
        self.losses = []
        self.n_points = 0
        return window

    def pause(self, n_dims: int, was_useful: bool) -> None:
        """Fit less often while the models are of no use, since each fit takes time."""
        self.n_points = 0 if was_useful else -self.wait * _window_size(n_dims)
        self.wait = 0 if was_useful else min(2 * self.wait + 1, _LONGEST_WAIT)


@one_blas_thread
def fit_quadratic(points: Floats, losses: Floats) -> Quadratic | None:
    """Fit by least squares, with less weight far from 0. Give None unless the fit is good.

    Curvatures that are within the model's error are raised to it.
    """
    n_points, n_dims = points.shape
    rows, columns = np.triu_indices(n_dims)
    weights = 1 / (1 + np.mean(points**2, axis=1))
    variables = np.ascontiguousarray(points.T)
    weighted = variables * weights
    terms = np.concatenate([weights[None], weighted, weighted[rows] * variables[columns]])
    targets = losses / 2 - losses.min() / 2
    if not (largest := targets.max()) > 0:
        return None
    targets = targets / largest * weights
    gram = terms @ terms.T
    gram.flat[:: len(gram) + 1] *= 1 + _RIDGE
    try:
        factor = cho_factor(gram.T, overwrite_a=True, check_finite=False)
    except np.linalg.LinAlgError:  # The points lie on a bound or a constraint.
        return None
    coefficients = cho_solve(factor, terms @ targets, check_finite=False)
    error = np.linalg.norm(targets - coefficients @ terms) / np.sqrt(n_points - len(terms))
    if not error < _MAX_ERROR * targets.std():
        return None
    hessian = np.zeros((n_dims, n_dims))
    hessian[rows, columns] = coefficients[n_dims + 1 :]
    curvatures, axes = np.linalg.eigh(hessian + hessian.T)
    floor = max(-curvatures[0], _CURVATURE_ERROR * error, curvatures[-1] / _MAX_CONDITION)
    if not floor > 0:
        return None
    # The error of a quadratic grows as the cube of the distance.
    reach = _LONGEST_STEP * np.cbrt(_MAX_ERROR / max(error / targets.std(), _MIN_ERROR))
    slopes = coefficients[1 : n_dims + 1] @ axes
    return Quadratic(axes, slopes, np.maximum(curvatures, floor), float(reach))


def _window_size(n_dims: int) -> int:
    n_coefficients = (n_dims + 1) * (n_dims + 2) // 2
    return max(int(_OVERSAMPLING * n_coefficients), n_coefficients + _FEWEST_SURPLUS)
