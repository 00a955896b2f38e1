"""The first rows of a stream that starts from nothing, when no outlier can yet be recognised."""

from typing import NamedTuple, Self

import numpy as np

from swarmlearn.core import Floats

_GLITCH = 100  # How many times the range of the other values a lone value must add.


class Opening(NamedTuple):
    """Watches the first rows for a lone wild value, which would set the scales for a long time.

    Attributes
    ----------
    rows_left : int
    extremes : ndarray of shape (up to 4, n_features + n_outputs)
        Each column's two lowest and two highest values.
    """

    rows_left: int
    extremes: Floats

    @classmethod
    def of(cls, n_columns: int) -> Self:
        return cls(4 * n_columns + 8, np.empty((0, n_columns)))

    def after(self, table: Floats) -> Self:
        values = np.sort(np.vstack([self.extremes, table]), axis=0)
        extremes = np.delete(values, np.s_[2:-2], axis=0)
        return type(self)(self.rows_left - len(table), extremes)

    @property
    def had_glitch(self) -> bool:
        lowest, low, high, highest = self.extremes / _GLITCH
        return bool(((low < high) & ((highest - lowest) / _GLITCH > high - low)).any())
