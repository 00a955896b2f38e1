"""Wild inputs, which hold a fit so close to their rows that the error surface misses them."""

import numpy as np
from numpy.typing import NDArray

from swarmlearn.core import Floats
from swarmlearn.optimizers.sliding.layer import Gauge, switch

_WILD = 2.5  # From a column's median, in ranges of its middle 80%.
_ROWS_FOR_A_RANGE = 256
_STEPS = 8
_MOST_WILD = 1 / 3  # A larger share of the rows is the nature of the table.
_CLEAR_GAIN = 2  # Skewed columns have such values too, but leaving those out gains less.


def wild_rows(X: Floats) -> NDArray[np.bool]:
    """Flag the rows that have a value far outside its column's usual range."""
    values = np.sort(X[:: len(X) // _ROWS_FOR_A_RANGE + 1], axis=0)
    low, middle, high = values[[len(values) // 10, len(values) // 2, -1 - len(values) // 10]]
    reach = np.where(high > low, _WILD * (high - low), np.inf)
    return np.asarray(((middle - reach > X) | (middle + reach < X)).any(axis=1))


def fit_without(
    wild: NDArray[np.bool], inputs: Floats, targets: Floats, gauge: Gauge, floor: float
) -> Floats | None:
    """Give weights that ignore the wild rows, if the other rows are then fitted clearly better."""
    if gauge.shares @ wild > _MOST_WILD:
        return None
    (_, misled), (weights, level) = (
        _fit_closest(inputs, targets, shares, gauge, floor)
        for shares in (gauge.shares, gauge.shares * ~wild)
    )
    return weights if _CLEAR_GAIN * level < misled else None


def _fit_closest(
    inputs: Floats, targets: Floats, shares: Floats, gauge: Gauge, floor: float
) -> tuple[Floats, float]:
    """Reweight least squares with a layer of one level, and give the weights and that level."""
    pulls = shares
    for _ in range(_STEPS):
        weighted = inputs.T * pulls
        weights = np.asarray(np.linalg.lstsq(weighted @ inputs, weighted @ targets)[0], np.float64)
        errors = targets - inputs @ weights
        level, layer = gauge.measure(errors, 1.0, floor)
        pulls = shares * switch(errors, layer)
    return weights, level
