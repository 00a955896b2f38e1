"""The uncertainty of anything that follows from the coefficients, by the delta method."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from swarmlearn.sysid.model.equations import Equations
from swarmlearn.sysid.model.narx import NARXModel

_Z_95 = 1.96  # 95% of a normal distribution lies within this many standard deviations.
_STEP = 1e-4  # Of a finite difference, in standard errors.
_LARGEST_ERROR = 10.0  # Of a standardised weight. More says no more, and amplifies rounding.
_LARGEST_STEP = 1e-7  # In a weight. It holds for directions that the record hardly determines.

Quantity = Callable[[Equations], NDArray[Any]]


def standard_error(narx: NARXModel, quantity: Quantity) -> NDArray[Any]:
    """Differentiate a real quantity along each principal axis of the covariance, and add up.

    Without a covariance, as after a stream or for a nonlinear model, the result is NaN.
    """
    value = quantity(narx.equations)
    if narx.covariance is None:
        return np.full(value.shape, np.nan)
    variances, axes = np.linalg.eigh(narx.covariance)
    total = np.zeros(value.shape)
    for deviation, axis in zip(np.sqrt(variances.clip(0, _LARGEST_ERROR**2)), axes.T, strict=True):
        if step := min(_STEP * deviation, _LARGEST_STEP):
            weights = narx.equations.weights.copy()
            weights[narx.structure.term_mask] += step * axis
            with np.errstate(all="ignore"):  # The response of an unstable model overflows.
                moved = quantity(narx.equations._replace(weights=weights))
                total += ((moved - value) * (deviation / step)) ** 2
    return np.sqrt(total)


def interval(
    narx: NARXModel, quantity: Quantity, value: NDArray[Any] | None = None
) -> NDArray[Any]:
    """Return the ends of the 95% confidence interval around ``value``, along a last axis."""
    value = quantity(narx.equations) if value is None else value
    with np.errstate(invalid="ignore"):
        ends = np.multiply.outer(standard_error(narx, quantity), [-_Z_95, _Z_95])
        return np.asarray(value[..., None] + ends)
