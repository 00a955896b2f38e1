"""The shortest step that keeps to linear limits and to a box."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds, minimize, nnls
from scipy.sparse import issparse

from swarmlearn.core import Floats, LinearLimits
from swarmlearn.utils.blas import one_blas_thread

_CONTRADICTION = 1e-10  # The residual at which a step is 1e5 times as long as the largest gap.
_LARGEST_MULTIPLIER = 1e4  # In units of the largest gap. Only a contradiction needs more.
MAX_DENSE_DIMS = 50  # Beyond this, a column for each face of the box costs more than it saves.
_DUAL_OPTIONS = {"maxiter": 200, "ftol": 0.0, "gtol": 1e-9}  # A second step refines the first.


class Step(NamedTuple):
    """A step, and each limit's Lagrange multiplier, which is negative at an upper limit."""

    step: Floats
    multipliers: Floats


def shortest_step(limits: LinearLimits, lowest: Floats, highest: Floats) -> Floats | None:
    """Give the shortest step within ``limits`` and a box, or None if they contradict each other."""
    if len(lowest) > MAX_DENSE_DIMS:
        return _by_dual_ascent(limits, lowest, highest)
    solution = least_distance(with_box(limits, lowest, highest))
    return None if solution is None else solution.step


def with_box(limits: LinearLimits, lowest: Floats, highest: Floats) -> LinearLimits:
    """Add a row for each coordinate of the step to the limits, in a dense matrix."""
    normals = limits.normals.toarray() if issparse(limits.normals) else limits.normals
    return LinearLimits(
        np.concatenate([normals, np.eye(len(lowest))]),
        np.concatenate([limits.least, lowest]),
        np.concatenate([limits.most, highest]),
    )


def least_distance(limits: LinearLimits) -> Step | None:
    """Solve Lawson and Hanson's least-distance program, by non-negative least squares.

    Give None if the limits, whose normals are dense, contradict each other.
    """
    n_limits, n_dims = limits.normals.shape
    needs = np.concatenate([limits.least, -limits.most])
    if (scale := needs.max()) <= 0:
        return Step(np.zeros(n_dims), np.zeros(n_limits))
    within_reach = needs > -scale / np.sqrt(_CONTRADICTION)
    sides = np.concatenate([limits.normals, -limits.normals])[within_reach]
    system = np.vstack([sides.T, needs[within_reach] / scale])
    target = np.append(np.zeros(n_dims), 1.0)
    weights = np.zeros(2 * n_limits)
    try:
        weights[within_reach] = nnls(system, target)[0]
    except (np.linalg.LinAlgError, RuntimeError, ValueError):  # Its ways to say that it failed.
        return None
    residual = target - system @ weights[within_reach]
    if not residual[-1] > _CONTRADICTION:
        return None
    factor = scale / residual[-1]
    return Step(-factor * residual[:-1], factor * (weights[:n_limits] - weights[n_limits:]))


@one_blas_thread  # Or L-BFGS-B waits for threads at every step, for long on a busy machine.
def _by_dual_ascent(limits: LinearLimits, lowest: Floats, highest: Floats) -> Floats | None:
    """Maximise the Lagrange dual by L-BFGS-B. The box only clips, so memory is linear."""
    n_limits = len(limits.least)
    transposed = limits.normals.T
    needs = np.concatenate([limits.least, -limits.most])
    if (scale := needs.max(initial=0)) <= 0:
        return np.zeros(len(lowest))
    is_finite = np.isfinite(needs)
    needs = np.where(is_finite, needs / scale, 0.0)
    lowest = lowest / scale
    highest = highest / scale

    def step_at(weights: Floats) -> Floats:
        return np.asarray(transposed @ (weights[:n_limits] - weights[n_limits:])).clip(
            lowest, highest
        )

    def negative_dual(weights: Floats) -> tuple[float, Floats]:
        step = step_at(weights)
        reached = limits.normals @ step
        slack = np.concatenate([reached, -reached]) - needs
        return weights @ slack - step @ step / 2, slack

    allowed = Bounds(0.0, _LARGEST_MULTIPLIER * is_finite)
    start = np.maximum(needs, 0.0)
    weights = minimize(
        negative_dual, start, jac=True, method="L-BFGS-B", bounds=allowed, options=_DUAL_OPTIONS
    ).x
    return None if weights.max() >= _LARGEST_MULTIPLIER else scale * step_at(weights)
