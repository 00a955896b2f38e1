"""Training rows in the user's units: merging equal ones, and holding some out."""

from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from swarmlearn import kernels
from swarmlearn.core import Data, FittedModel, Floats, Model, Shape
from swarmlearn.utils.arrays import Ints, select_rows
from swarmlearn.utils.memory import row_blocks

ClassWeight = Floats | Literal["balanced"] | None
"""A factor for each class, by index."""

_MOST_LEVELS = 31  # Of a discrete input.
_ROWS_FOR_LEVELS = 256  # Enough to show that an input has more.


class Dataset(NamedTuple):
    """``y`` has a column for each target, or one column of class indices."""

    X: Floats
    y: Floats
    weights: Floats
    n_classes: int = 0
    """0 for regression and for several labels."""
    multilabel: bool = False
    """Whether ``y`` has a 0/1 column for each label."""
    is_categorical: NDArray[np.bool_] | None = None
    """For each column of X, whether it holds codes. None if X is finite and needs no encoding."""
    observations_per_row: float = 1.0
    """On average. It is more where merged rows are independent observations."""

    @property
    def groups(self) -> Floats:
        """Each row's class, or zeros: what a split must keep in proportion."""
        return self.y[:, 0] if self.n_classes else np.zeros(len(self.X))

    def shape(self, model: Model) -> Shape:
        if self.n_classes:
            return Shape(self.X.shape[1], model.outputs_for(self.n_classes), "classification")
        return Shape(
            self.X.shape[1], self.y.shape[1], "classification" if self.multilabel else "regression"
        )

    def targets(self, shape: Shape) -> Floats:
        """Give the values that a model's outputs should take, in the user's units."""
        if not self.n_classes:
            return self.y
        classes = np.arange(self.n_classes - shape.n_outputs, self.n_classes)
        return np.equal(self.y, classes, order="F").astype(np.float64)

    def scaled(self, fitted: FittedModel) -> Data:
        """Encode and scale these rows for a model."""
        targets = self.targets(fitted.shape)
        return fitted.data(self.X, targets, self.weights, self.observations_per_row * len(targets))

    def class_weighted(self, factors: ClassWeight) -> Self:
        """Multiply each row's weight by its class's factor."""
        if factors is None:
            return self
        classes = self.groups.astype(np.intp)
        if isinstance(factors, str):  # scikit-learn's helper ignores sample weights before 1.7.
            totals = np.bincount(classes, self.weights)
            factors = totals.sum() / np.count_nonzero(totals) / np.where(totals, totals, 1)
        weights = self.weights * factors[classes]
        if not weights.any():
            raise ValueError("class_weight is zero for every row.")
        return self._replace(weights=weights).drop_zero_weight()

    def take(self, chosen: NDArray[Any], order: Literal["K", "F"] = "K") -> Self:
        """Select rows by their indices or by a mask. "F" makes each column of X contiguous."""
        X, y = select_rows(self.X, chosen, order), np.ascontiguousarray(self.y[chosen])
        return self._replace(X=X, y=y, weights=self.weights[chosen])

    def drop_zero_weight(self) -> Self:
        """Drop the rows of no weight."""
        return self if self.weights.all() else self.take(self.weights > 0)

    def merged(self) -> Self:
        """Merge equal rows, adding their weights, and sort them by a hash.

        A swarm amplifies rounding. Only identical inputs make a weight act exactly as repeats do,
        and make row order not matter. X gets contiguous columns, on which NumPy is quicker.
        """
        hashes = self.hashes()
        order = np.argsort(hashes)
        alike = np.flatnonzero(np.diff(hashes[order]) == 0)
        if not alike.size:
            return self.take(order, "F")
        order = np.lexsort((self.weights, hashes))  # Sums then round the same in any row order.
        is_first = np.ones(len(order), np.bool_)
        for block in (alike[each] for each in row_blocks(alike.size, self.X.shape[1])):
            this, following = order[block], order[block + 1]
            # NaN counts as equal to itself.
            same = [np.isclose(table[this], table[following], 0, 0, True) for table in self[:2]]
            is_first[block + 1] = ~np.hstack(same).all(axis=1)
        firsts = np.flatnonzero(is_first)
        weights = np.add.reduceat(self.weights[order], firsts)
        return self.take(order[firsts], "F")._replace(weights=weights)

    def held_out(self, fraction: float, seed: int) -> NDArray[np.bool_]:
        """Mark a ``fraction`` of each group, but never a group's last row."""
        groups = self.groups
        order = np.lexsort((np.random.default_rng(seed).random(len(groups)), groups))
        may_leave = order[1:][np.diff(groups[order]) == 0]
        if not may_leave.size:
            raise ValueError(
                f"early_stopping cannot spare any of {len(groups)} distinct sample(s)."
            )
        n_held = min(max(round(fraction * len(groups)), 1), may_leave.size)
        held = np.zeros(len(groups), np.bool_)
        places = (np.arange(n_held) + 0.5) * may_leave.size / n_held
        held[may_leave[places.astype(np.intp)]] = True
        return held

    def folds(self, n_folds: int) -> NDArray[np.intp]:
        """Deal each group's rows out to folds, equal rows to the same one, whatever their order."""
        hashes = self.hashes()
        order = np.lexsort((hashes, self.groups))
        folds = np.empty(len(order), np.intp)
        folds[order] = np.cumsum(np.diff(hashes[order], prepend=0) != 0) % n_folds
        return folds

    def n_observations(self) -> float:
        """Return the effective sample size, which ignores the scale of the weights.

        Where every input is discrete, equal rows arise by chance, so whole weights are counts,
        apart from a common factor. Otherwise a repeat or a weight adds no new evidence.
        """
        weights = self.weights
        whole = 1 < weights.max() <= 2**53 and (weights == np.rint(weights)).all()
        if whole and count_levels(self.X[:_ROWS_FOR_LEVELS]).max() <= _MOST_LEVELS:
            return float(weights.sum() / np.gcd.reduce(weights.astype(np.int64)))
        return float(len(weights))

    def hashes(self) -> NDArray[np.int64]:
        return kernels.hashing.row_hashes(self.X, self.y)


def count_levels(X: Floats) -> Ints:
    """Count the distinct values in each column."""
    return np.asarray(1 + np.count_nonzero(np.diff(np.sort(X, axis=0), axis=0), axis=0))
