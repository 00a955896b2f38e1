"""The particles' starts: least squares on parts of the rows, of which one may hold no outlier."""

import numpy as np

from swarmlearn.core import Floats
from swarmlearn.initializers.trimmed_pso.criterion import Sample, invert_root
from swarmlearn.numerics.linalg import TINY
from swarmlearn.utils.arrays import Flags

_KEPT = 0.55  # The share of the rows in a part. It leaves room for nearly half to be outliers.
_GROUP_STEPS = 3  # A direction need only move a part off the outliers, and not converge.
_SPARE_ROWS = 2  # In a small subset, beyond one for each term.
_SUBSET_TERMS = 12  # With more terms, a random subset is hardly ever free of outliers.


def seed_fits(sample: Sample, n_seeds: int, rng: np.random.Generator) -> Floats:
    """Fit all rows, those near the centre, those outside a group, and small random subsets."""
    table, shares = sample.table, sample.shares
    distances = np.einsum("ij,ij->j", table[:-1], table[:-1])
    central = _lowest(np.array([distances, table[-1] ** 2, distances + table[-1] ** 2]))
    parts = [np.ones((1, len(shares)), bool), central]
    n_left = max(n_seeds - sum(map(len, parts)), 0)
    n_subsets = n_left // 2 if sample.rank <= _SUBSET_TERMS else 0
    parts.append(_outside_groups(sample, n_left - n_subsets, rng))
    draws = rng.exponential(size=(n_subsets, len(shares))) / shares
    parts.append(_lowest(draws, sample.rank + _SPARE_ROWS))
    return sample.fit(shares * np.vstack(parts)[:n_seeds])[0]


def _outside_groups(sample: Sample, n_parts: int, rng: np.random.Generator) -> Flags:
    """Leave out the rows that lie furthest in a direction, which turns towards a group of them.

    Each direction climbs the skewness of the whitened rows. It starts along one of the most skewed
    columns, or at a random row.
    """
    shares = sample.shares
    # The inputs and the target are whitened together.
    rows = invert_root(sample.fit(shares[None])[1][0]) @ sample.table
    rows -= (rows @ shares)[:, None]
    columns = sample.table - (sample.table @ shares)[:, None]
    squares = columns**2
    skews = (squares * columns) @ shares / ((squares @ shares) ** 1.5 + TINY)
    skewed = np.argsort(-np.abs(skews), kind="stable")[: (n_parts + 2) // 3]
    drawn = shares.cumsum().searchsorted(rng.random(n_parts - len(skewed)) * shares.sum())
    places = np.vstack([np.sign(skews[skewed, None]) * columns[skewed], rows[:, drawn].T @ rows])
    for _ in range(_GROUP_STEPS):
        places = np.maximum(places, 0)
        places /= places.max(axis=1, keepdims=True) + TINY
        places = (shares * places**2) @ rows.T @ rows
    return _lowest(places)


def _lowest(values: Floats, count: int = 0) -> Flags:
    """Mark the lowest values of each row."""
    place = min(count or int(_KEPT * values.shape[1]), values.shape[1] - 1)
    return values <= np.partition(values, place, axis=1)[:, place, None]
