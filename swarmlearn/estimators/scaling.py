"""Standardising columns."""

from typing import NamedTuple, Self

import numpy as np

from swarmlearn.core import Floats, Layer

_ROUNDING = 16 * np.finfo(np.float64).eps


class Scaling(NamedTuple):
    """The map ``(table − center) / spread``, without ``StandardScaler``'s cost for each call."""

    center: Floats
    spread: Floats

    @classmethod
    def identity(cls, n_columns: int) -> Self:
        return cls(np.zeros(n_columns), np.ones(n_columns))

    @classmethod
    def standard(cls, table: Floats, weights: Floats) -> Self:
        """Find the weighted mean and deviation. A constant column is scaled by its own size."""
        shares = weights / weights.sum()
        offsets = table - table[0]  # Exact for a constant column, and for one with a large offset.
        reach = np.maximum(offsets.max(axis=0), -offsets.min(axis=0))
        size = np.abs(table[0])
        constant = reach <= _ROUNDING * size
        reach[constant] = np.where(size, size, 1)[constant]
        offsets /= reach  # So that squares neither overflow nor vanish.
        mean = np.einsum("i,ij->j", shares, offsets)
        offsets -= mean
        deviation = np.sqrt(np.einsum("i,ij,ij->j", shares, offsets, offsets))
        return cls(table[0] + reach * mean, reach * np.where(constant, 1, deviation))

    def uncentered(self) -> Self:
        """Keep zero at zero, for a model without an intercept."""
        return type(self)(np.zeros_like(self.center), np.hypot(self.center, self.spread))

    def apply(self, table: Floats) -> Floats:
        scaled = table - self.center
        scaled /= self.spread
        return scaled

    def undo(self, scaled: Floats) -> Floats:
        return scaled * self.spread + self.center

    def before(self, layer: Layer) -> Layer:
        """Turn a layer that takes scaled inputs into one that takes raw inputs."""
        coef = layer.coef / self.spread[:, None]
        return Layer(coef, layer.intercept - self.center @ coef)

    def after(self, layer: Layer) -> Layer:
        """Turn a layer that gives scaled outputs into one that gives raw outputs."""
        return Layer(layer.coef * self.spread, self.undo(layer.intercept))
