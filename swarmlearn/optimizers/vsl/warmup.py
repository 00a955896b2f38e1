"""Watches over the first rows of a stream that starts from nothing, which set its units."""

from typing import NamedTuple, Self

import numpy as np

from swarmlearn.core import Floats, Scaling
from swarmlearn.utils.arrays import Flags
from swarmlearn.utils.storage import stored_as

_OUTLIER_RANGE_RATIO = 100  # An outlier multiplies the range of the other values by more than this.
_N_EXTREMES = 4  # At each end of a column: one more than the outliers that can be told there.
_CHECKED_ROWS = 1024  # Values that have lasted for a third as long are no longer the first ones.
_LOST = 1e-12  # A value this much smaller than its unit keeps few digits once it is centred.
_FADING = 1e-10, 1e-4  # A signal that dies away passes through this range, in the same units.
_ENOUGH = 16  # Lost values, beyond two for each of the others. Rounding to zero gives no more.


@stored_as("vsl_warmup")
class Warmup(NamedTuple):
    """Watches the first rows of a stream that starts from nothing, when no threshold is known.

    An outlier among them would set the scales for a long time, so the stream then starts again.

    Attributes
    ----------
    rows_left : int
    extremes : ndarray of shape (up to 8, n_variables + n_outputs)
        Each column's four lowest and four highest values.
    """

    rows_left: int
    extremes: Floats

    @classmethod
    def start(cls, n_weights: int, n_columns: int) -> Self:
        """Watch a few rows for each weight, and never fewer than the extremes that are kept."""
        return cls(_N_EXTREMES * (n_weights + 2), np.empty((0, n_columns)))

    def after(self, table: Floats) -> Self:
        """Count some more rows."""
        values = np.sort(np.vstack([self.extremes, table]), axis=0)
        extremes = np.delete(values, np.s_[_N_EXTREMES:-_N_EXTREMES], axis=0)
        return type(self)(self.rows_left - len(table), extremes)

    @property
    def has_few_values(self) -> Flags:
        """Tell for each column if its extremes repeat, as the rounding of a constant does."""
        return np.asarray((self.extremes[1:] != self.extremes[:-1]).sum(axis=0) < _N_EXTREMES)

    @property
    def saw_outlier(self) -> bool:
        extremes = self.extremes / _OUTLIER_RANGE_RATIO  # So that no range overflows.
        whole, *trimmed = extremes[::-1][:_N_EXTREMES] - extremes[:_N_EXTREMES]
        return any(((rest > 0) & (whole / _OUTLIER_RANGE_RATIO > rest)).any() for rest in trimmed)


@stored_as("vsl_unit_check")
class UnitCheck(NamedTuple):
    """Watches the rows after the warm-up, in case it had so many wild values that none stood out.

    Most of a column's values are then lost beside its centre or scale, and the stream starts again.

    Attributes
    ----------
    rows_left : int
    units : ndarray of shape (n_features + n_outputs,)
        The larger of each column's centre and scale.
    balance : ndarray of shape (n_features + n_outputs,)
        The lost values so far, less two for each of the others that is not zero.
    """

    rows_left: int
    units: Floats
    balance: Floats

    @classmethod
    def start(cls, *scalings: Scaling) -> Self:
        units = np.hstack([np.maximum(np.abs(each.center), each.scale) for each in scalings])
        return cls(_CHECKED_ROWS, units, np.zeros(len(units)))

    def after(self, table: Floats) -> Self:
        """Count some more rows, up to the one that shows the units to be wrong."""
        if self.saw_outlier:
            return self
        sizes = np.abs(table)
        votes = np.where(sizes < _LOST * self.units, 1.0, -2.0) * (sizes > 0)
        votes[(sizes > _FADING[0] * self.units) & (sizes < _FADING[1] * self.units)] = -np.inf
        balances = np.cumsum(np.vstack([self.balance, votes]), axis=0)
        is_wrong = (balances >= _ENOUGH).any(axis=1)
        n_rows = int(is_wrong.argmax()) or len(table)
        return type(self)(self.rows_left - n_rows, self.units, balances[n_rows].copy())

    @property
    def saw_outlier(self) -> bool:
        return bool((self.balance >= _ENOUGH).any())
