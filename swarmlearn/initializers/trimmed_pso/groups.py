"""Finds a group of outliers that the best fit has tilted to pass through.

A tight group costs one coefficient to fit, and its small errors then lower the S-estimator's scale
by more than the tilt raises it. Some other seed leaves the group out, and a gap in its errors shows
that. If it is clearly better on the remaining rows, the group does not belong with them.
"""

import numpy as np

from swarmlearn.core import Floats
from swarmlearn.initializers.trimmed_pso.criterion import Sample
from swarmlearn.utils.arrays import Flags

_GAP = 1.4, 2.4  # In scales of the S-estimator. With 30% outliers, from about 3.5σ to 6σ.
_IN_THE_GAP = 0.15  # The most rows in the gap, as a share of those in the group.
_LEAST_GROUP = 0.03  # A smaller share of the rows cannot win the criterion by being fitted.
_LEAST_BULK = 0.6  # Two halves are two regimes, and neither is the other's outlier.
_CLEAR_GAIN = 1.1  # The least factor on the other rows' scale that shows that the group is wrong.
_WILD = 30.0  # In median deviations of a column. For normal values it is 20σ.
_TIGHT = 0.4  # Of the other rows' variance. A level of a designed experiment varies as they do.
_STEPS = 3  # Of IRLS on the other rows, which hold no outliers.


def without_group(
    sample: Sample, coef: Floats, scale: float, fits: Floats, scales: Floats
) -> tuple[Sample, Floats, float]:
    """Give the sample, the fit and its scale, without a group if one of ``fits`` reveals it."""
    sizes = np.abs(sample.errors(fits)) / scales[:, None]
    is_fitted: Flags = np.abs(sample.errors(coef)) < scale
    is_inside, is_apart = sizes <= _GAP[0], sizes > _GAP[1]
    inside, apart = is_inside @ sample.shares, is_apart @ sample.shares
    group = is_apart @ (sample.shares * is_fitted)
    has_gap = (group > _LEAST_GROUP) & (1 - inside - apart < _IN_THE_GAP * group)
    if (found := np.flatnonzero(has_gap & (inside > _LEAST_BULK))).size:
        first = found[scales[found].argmin()]
        bulk = sample.without(is_apart[first])
        inputs = sample.table[:-1].compress(is_apart[first] & is_fitted, axis=1)
        if len(bulk.shares) > 2 * bulk.rank and _is_suspect(inputs, bulk.table[:-1]):
            (other,), (other_scale,), _ = bulk.refine(fits[first, None], _STEPS)
            chance = _CLEAR_GAIN + 2 * bulk.rank / len(bulk.shares)
            if bulk.refine(coef[None], 0)[1][0] > chance * other_scale:
                return bulk, other, other_scale
    return sample, coef, scale


def _is_suspect(group: Floats, others: Floats) -> bool:
    """Tell if a group's inputs are wild or nearly equal. Any other may be a real effect."""
    is_wild = np.mean((np.abs(group) > _WILD).any(axis=0)) > 1 / 2
    variances, usual = group.var(axis=1), others.var(axis=1)
    return bool(is_wild or variances.sum() < _TIGHT * usual.sum())
