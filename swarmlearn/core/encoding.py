"""How the variables of a table become the features that a model reads."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from swarmlearn.core.features import Features
from swarmlearn.numerics.scaling import Scaling
from swarmlearn.utils.arrays import Floats, Ints
from swarmlearn.utils.memory import row_blocks
from swarmlearn.utils.parallel import map_blocks
from swarmlearn.utils.storage import stored_as

# A feature's scale is its prior weight under the L2 penalty. Levels and flags stay 0 or 1.
_RAMP_HEIGHT = 0.42  # A straight line then costs more in ramps than in the number's own feature.
_FULL_RAMPS = 16  # More ramps than this are lower, so that together they weigh no more.
_TWO_VALUES = 2**0.5  # The range of a number with two values: as far apart as two levels.
_WIDEST = 4.0  # The largest range of any other, so that its rare values do not become huge.
_MOST_ROWS = 20_000  # Enough to centre the features.
MISSING = -2
"""The code of a category that is missing, which is a level like any other."""
KEY_STRIDE = 2.0**32
"""A level's key is its code plus this times the index of its variable among the categorical."""


@stored_as("encoding")
class Encoding(NamedTuple):
    """The map from variables, which may be missing or categorical, to features.

    The features are, in this order: one for each number, a 0/1 flag for each number in ``flagged``,
    the ramps of each number, and a 0/1 feature for each level of each category.
    """

    numeric: Ints
    """The indices of the variables that are numbers. The next fields have a row for each."""
    fill: Floats
    """What a missing value is taken to be."""
    low: Floats
    high: Floats
    """With ``low``, the limits that a value is clipped to."""
    knots: Floats
    values: Floats
    """The piecewise-linear function that gives a number's feature. With no knots it is x itself."""
    n_ramps: Ints
    """Ramp k rises from 0 to 1 between knots k + 1 and k + 2.

    The first ramp goes on falling down to ``low``, and the last goes on rising up to ``high``.
    """
    flagged: Ints
    categorical: Ints
    level_keys: Floats
    """Sorted. Any other level has no feature."""
    quantiles: Floats
    """Evenly spaced quantiles of every variable in the training rows, to judge its importance."""

    @property
    def n_dense(self) -> int:
        return len(self.numeric) + len(self.flagged)

    @property
    def level_variables(self) -> Ints:
        return self.categorical[np.rint(self.level_keys / KEY_STRIDE).astype(np.intp)]

    @property
    def level_codes(self) -> Ints:
        return (self.level_keys - KEY_STRIDE * np.rint(self.level_keys / KEY_STRIDE)).astype(
            np.intp
        )

    @property
    def variables(self) -> Ints:
        """For each feature, the variable that it comes from."""
        ramps = self.numeric.repeat(self.n_ramps)
        return np.concatenate([self.numeric, self.flagged, ramps, self.level_variables])

    def numbers(self, X: Floats) -> Floats:
        """Give the numeric variables, filled in and clipped."""
        numbers = X if len(self.numeric) == X.shape[1] else X[:, self.numeric]
        # Column by column, because NumPy is slow to work along short rows.
        numbers = np.maximum(numbers, self.low, order="F")
        np.minimum(numbers, self.high, out=numbers)
        np.copyto(numbers, self.fill, where=numbers != numbers)
        return numbers

    def first_scaling(self, X: Floats, weights: Floats) -> Scaling:
        """Centre every feature. Standardise the numbers' own, and scale the others by kind."""
        rows = slice(None, None, len(X) // _MOST_ROWS + 1) if self.knots.size else slice(None)
        features, weights = (
            self.encode(X[rows], Scaling.identity(len(self.variables))),
            weights[rows],
        )
        n_numbers, shares = len(self.numeric), weights / weights.sum()
        numbers = Scaling.standard(features.dense[:, :n_numbers], weights)
        center, scale = features.scaling
        center[:n_numbers], scale[:n_numbers] = numbers
        if len(center) > n_numbers:
            center[n_numbers:] = features.moments(shares)[0][n_numbers:]
        if self.knots.size:
            extent = self.values[np.arange(n_numbers), np.maximum(self.n_ramps, 1) + 1]
            least = extent / np.where(self.n_ramps, _WIDEST, _TWO_VALUES)
            scale[:n_numbers] = np.maximum(numbers.scale, least)
            ramps = np.sqrt(np.maximum(self.n_ramps / _FULL_RAMPS, 1)) / _RAMP_HEIGHT
            scale[self.n_dense :][: self.n_ramps.sum()] = ramps.repeat(self.n_ramps)
        return Scaling(center, scale)

    def encode(self, X: Floats, scaling: Scaling, precision: type[Any] = np.float64) -> Features:
        """Compute the features of some rows, with the ramps' fractions in this ``precision``."""
        ramped = np.flatnonzero(self.n_ramps)
        n_variables = len(ramped) + len(self.categorical)
        dense = np.empty((len(X), self.n_dense), order="F")
        cells = np.empty((len(X), n_variables), np.uint32)
        fractions = np.empty(cells.shape, precision)
        n_ramps = self.n_ramps[ramped]
        first_ramps, n_cells = (n_ramps.cumsum() - n_ramps).astype(np.uint32), int(n_ramps.sum())

        def fill(rows: slice) -> None:
            block = X[rows]
            numbers = self.numbers(block)
            if self.knots.size:
                numbers, ramps, parts = self._interpolate(numbers)
                if len(ramped) < len(self.numeric):
                    ramps, parts = ramps[:, ramped], parts[:, ramped]
                cells[rows, : len(ramped)] = ramps + first_ramps
                fractions[rows, : len(ramped)] = parts
            dense[rows, : len(self.numeric)] = numbers
            dense[rows, len(self.numeric) :] = np.isnan(block[:, self.flagged])
            if len(self.categorical):
                levels, fractions[rows, len(ramped) :] = self._find_levels(
                    block[:, self.categorical]
                )
                cells[rows, len(ramped) :] = n_cells + levels

        map_blocks(fill, row_blocks(len(X), 2 * X.shape[1]))
        first_cells = np.append(
            first_ramps.repeat(n_ramps).astype(np.int64), n_cells + np.arange(len(self.level_keys))
        )
        return Features(dense, cells, fractions, first_cells, scaling)

    def _interpolate(self, numbers: Floats) -> tuple[Floats, Ints, Floats]:
        """Give each number's value, its ramp, and its fraction of that ramp."""
        columns = np.ascontiguousarray(numbers.T)
        ramps = (columns > self.knots.T[2:-2, :, None]).view(np.uint8).sum(axis=0, dtype=np.uint8)
        np.minimum(ramps, np.maximum(self.n_ramps - 1, 0).astype(np.uint8)[:, None], out=ramps)
        index = ramps + (self.knots.shape[1] * np.arange(len(columns)) + 1)[:, None]
        knots, values = self.knots.ravel(), self.values.ravel()
        widths = np.diff(knots)
        fractions = columns - knots.take(index)
        fractions /= np.where(widths, widths, 1).take(index)
        numbers = np.diff(values).take(index)
        numbers *= fractions
        numbers += values.take(index)
        return numbers.T, ramps.T, fractions.T

    def _find_levels(self, codes: Floats) -> tuple[Ints, NDArray[np.bool_]]:
        """Give each code's level and True, or else some level of its variable and False."""
        offsets = KEY_STRIDE * np.arange(codes.shape[1])
        keys = np.where(codes == codes, codes, MISSING) + offsets
        lasts = self.level_keys.searchsorted(offsets + KEY_STRIDE / 2) - 1
        levels = np.minimum(self.level_keys.searchsorted(keys), lasts)
        return levels, self.level_keys[levels] == keys
