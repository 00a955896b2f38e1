"""Statistics that outliers do not move."""

from typing import NamedTuple

import numpy as np

from swarmlearn.numerics.scaling import Scaling
from swarmlearn.utils.arrays import Floats, Ints

MAD_TO_SIGMA = 1.4826
"""The standard deviation of a normal distribution, over its median absolute deviation."""
HALF = 0.5 - 1e-12
"""The median's place, moved so that rounding cannot choose between the two middle rows."""
CURVED = 4.0
"""The t-statistic that shows a curved relation. Chance gives it once in 16,000 tests."""
MOST_FITTED = 0.8
"""With more coefficients for each row, too few errors are left to tell an outlier by."""
SAMPLE_ROWS = 2**13
"""Enough rows to judge errors by. More would not change a median."""

_CENTER_ROWS = 256  # Enough to find the middle of a column.
_DRAGGED = 1e4  # A deviation this many times the spread of a column's middle is from wild values.
_MOST_SHRUNK = 1e30  # Scaling leaves that middle large enough to be squared.
_HEAVY_ROW = 0.25  # Equal rows arrive merged, so one row with this share stands for the idle ones.
_SURELY_GOOD = 0.62  # This share of the rows holds no outlier, and so gives a usual distance.
_AT_REST = 0.05  # Of the usual squared distance. Nearer rows say little about the slopes.
_UNEXPLAINED = 0.85  # A fit that leaves this much of the median deviation explains nothing.


def weighted_median(values: Floats, shares: Floats, level: float = HALF) -> float:
    """Return the median, or another quantile, of values whose shares add up to 1."""
    order = values.argsort()
    return float(values[order[shares[order].cumsum().searchsorted(level)]])


def mad_scale(errors: Floats) -> float:
    """Estimate the standard deviation of errors around zero, from their median size."""
    return MAD_TO_SIGMA * float(np.median(np.abs(errors)))


def central_range(table: Floats, tail: float) -> Floats:
    """Return each column's lower quantile, median and upper quantile, leaving out two tails."""
    values = np.sort(table, axis=0)
    n_outside = int(tail * len(values))
    return values[[n_outside, len(values) // 2, -1 - n_outside]]


def column_medians(table: Floats, n_rows: int) -> Floats:
    """Return each column's median among about ``n_rows`` evenly spaced rows."""
    values = np.sort(table[:: len(table) // n_rows + 1], axis=0)  # Faster than np.median.
    return np.asarray(values[(len(values) - 1) // 2] / 2 + values[len(values) // 2] / 2)


def irls_weights(errors: Floats, threshold: Floats | float) -> Floats:
    """Return the reweighted least squares weights: 1 within the threshold φ, and φ²/e² beyond."""
    sizes = np.abs(errors)
    ratios = np.divide(threshold, sizes, out=np.ones_like(sizes), where=sizes > threshold)
    return np.asarray(np.square(ratios, out=ratios))


def without_drag(scaling: Scaling, table: Floats) -> Scaling:
    """Mend a standard scaling where wild values would cost the others their digits."""
    low, middle, high = central_range(table[:: len(table) // _CENTER_ROWS + 1], tail=0.4)
    spread = np.minimum(high - middle, middle - low)
    is_dragged = (spread > 0) & (scaling.scale / _DRAGGED > spread)
    excess = np.where(is_dragged, np.minimum(scaling.scale / _MOST_SHRUNK, spread), 0)
    scale = np.where(is_dragged, excess * _MOST_SHRUNK, scaling.scale)
    return Scaling(np.where(is_dragged, middle, scaling.center), scale)


def systematic_sample(weights: Floats, size: int = SAMPLE_ROWS) -> tuple[Ints | slice, Floats]:
    """Choose up to ``size`` rows by their weights, and give the share that each stands for."""
    if len(weights) <= size:
        return slice(None), weights / weights.sum()
    totals = np.cumsum(weights)
    marks = (np.arange(size) + 0.5) / size * totals[-1]
    rows, counts = np.unique(np.searchsorted(totals, marks), return_counts=True)
    return rows, counts / size


class Activity:
    """Shares of the rows that leave out the idle ones, which any slopes would fit.

    A row is idle if its inputs are near their resting point, or its target is at the median. A
    majority that lies close together may be an idle plant, or the good rows beside some wild ones.
    It is taken for idle only if the fit explains nothing of its targets.

    Parameters
    ----------
    inputs, targets, shares : ndarray
        Standardised inputs, a column for each target, and shares that add up to 1.

    Attributes
    ----------
    spreads : list of float
        Each target's median absolute deviation.
    """

    def __init__(self, inputs: Floats, targets: Floats, shares: Floats) -> None:
        rest = column_medians(inputs, _CENTER_ROWS)
        offsets = inputs - (inputs[shares.argmax()] if shares.max() > _HEAVY_ROW else rest)
        distances = np.einsum("ij,ij->i", offsets, offsets)
        usual = _AT_REST * weighted_median(distances, shares, _SURELY_GOOD)
        self._excited = [
            _reweighted(shares, np.minimum(distances, cap)) for cap in (usual, shares @ distances)
        ]
        deviations = [np.abs(y - weighted_median(y, shares)) for y in targets.T]
        self._moves = [each > 0 for each in deviations]
        self.spreads = [weighted_median(each, shares) for each in deviations]

    def shares(self, output: int, median_error: float = -1.0) -> Floats:
        """Give an output's shares, for a fit whose errors have this median size."""
        most_are_idle = self.explains_nothing(output, median_error)
        return _reweighted(self._excited[most_are_idle], self._moves[output])

    def explains_nothing(self, output: int, median_error: float) -> bool:
        """Tell if a fit's median error is about as large as the target's median deviation."""
        return bool(median_error >= _UNEXPLAINED * self.spreads[output])


class RowSample(NamedTuple):
    """The rows by which a fit is judged, their shares, standardised inputs and `Activity`."""

    rows: Ints | slice
    shares: Floats
    inputs: Floats
    activity: Activity


def _reweighted(shares: Floats, factors: Floats) -> Floats:
    """Multiply shares and make them add up to 1 again, unless that would leave none."""
    products = shares * factors
    return products / total if (total := products.sum()) else shares
