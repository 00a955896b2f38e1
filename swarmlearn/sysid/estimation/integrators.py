"""Put a pole on the unit circle, where the record cannot tell it from an integrator's."""

import numpy as np

from swarmlearn.sysid.model.equations import BARELY_STABLE, SETTLING_TIME, Equations
from swarmlearn.sysid.model.structure import Structure
from swarmlearn.utils.arrays import Floats

_SIGNIFICANT = 2.5  # Standard errors. An integrator's own estimate lies farther once in a hundred.
_NEWTON_STEPS = 4  # One is exact for a single output, whose A(1) is linear in the weights.


def has_slow_pole(equations: Equations, n_samples: int) -> bool:
    """Tell if a pole lies so near 1 that a record of this length does not show it settle."""
    return bool((abs(equations.poles() - 1) * n_samples < SETTLING_TIME).any())


def with_integrator(
    structure: Structure, equations: Equations, covariance: Floats, n_samples: int
) -> Equations:
    """Return the likeliest equations with a pole at 1, if they are likely enough, or stable ones.

    The smallest error in such a pole would otherwise grow without limit in a long free run.
    """
    if not has_slow_pole(equations, n_samples):
        return equations.stabilized()
    miss, slopes = _miss(structure, equations.weights)
    is_significant = miss**2 > _SIGNIFICANT**2 * (slopes @ covariance @ slopes)
    if is_significant and equations.spectral_radius() < 1:
        return equations
    moved = with_pole_at_one(structure, equations, covariance)
    return moved if moved.spectral_radius() < 1 else equations.stabilized()


def with_pole_at_one(structure: Structure, equations: Equations, covariance: Floats) -> Equations:
    """Move the weights as little as their covariance measures it, until A(1) is singular."""
    weights = equations.weights.copy()
    for _ in range(_NEWTON_STEPS):
        miss, slopes = _miss(structure, weights)
        direction = covariance @ slopes
        weights[structure.term_mask] += direction * miss / (slopes @ direction)
    return equations._replace(weights=weights)


def _miss(structure: Structure, weights: Floats) -> tuple[float, Floats]:
    """Return the least singular value of A at an integrator's pole, and how each term lowers it."""
    n_outputs = len(weights)
    powers = BARELY_STABLE ** -np.arange(weights.shape[2])
    left, sizes, right = np.linalg.svd(np.eye(n_outputs) - weights[:, :n_outputs] @ powers)
    slopes = np.zeros_like(weights)
    slopes[:, :n_outputs] = np.outer(left[:, -1], right[-1])[..., None] * powers
    return float(sizes[-1]), slopes[structure.term_mask]
