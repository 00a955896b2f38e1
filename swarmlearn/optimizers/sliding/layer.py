"""The error surface of the batch form: how wide its boundary layer is, and what it does to rows."""

from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from swarmlearn.core import Data, Floats

WIDTH = 2.5
"""The narrowest automatic layer, in deviations of the error."""

_MAD = 1.4826  # The deviation of a normal distribution, over its median absolute deviation.
_MOST_ROWS = 2**13  # More would not change a median.
_HARMLESS = 1.2  # Least squares is kept unless its weights would vary this much more.
_SIGNIFICANT = 2.0  # In standard deviations.


def switch(errors: Floats, layer: Floats | float) -> Floats:
    """Give ω: 1 inside the layer, and φ²/e² outside."""
    sizes = np.abs(errors)
    ratios = np.divide(layer, sizes, out=np.ones_like(sizes), where=sizes > layer)
    return np.asarray(np.square(ratios, out=ratios))


def robust_losses(errors: Floats, layer: Floats | float) -> Floats:
    """Give e²/2 inside the layer, and φ²·(1/2 + ln(|e|/φ)) outside."""
    sizes = np.abs(errors)
    clipped = np.minimum(sizes, layer)
    ratios = np.divide(sizes, layer, out=np.ones_like(sizes), where=sizes > layer)
    return np.asarray(clipped**2 * (0.5 + np.log(ratios)))


def spread_rows(data: Data) -> tuple[NDArray[np.intp] | slice, Floats]:
    """Choose enough rows to judge the errors by, and give the share that each stands for."""
    if len(data.weights) <= _MOST_ROWS:
        return slice(None), data.weights / data.weights.sum()
    totals = np.cumsum(data.weights)
    marks = (np.arange(_MOST_ROWS) + 0.5) / _MOST_ROWS * totals[-1]
    rows, counts = np.unique(np.searchsorted(totals, marks), return_counts=True)
    return rows, counts / _MOST_ROWS


class Gauge(NamedTuple):
    """Measures the errors of some rows.

    Attributes
    ----------
    shares : ndarray of shape (n_rows,)
        What each row stands for. They add up to 1.
    inputs : ndarray of shape (n_rows, n_columns)
        Uncorrelated columns, against which errors may show a pattern.
    activity : ndarray of shape (n_rows,)
        The shares, reduced for rows near the point where the inputs rest.
    n_observations : float
    fitted : float
        The share of the rows that a fit can match exactly, whose errors say nothing of the noise.
    centered : bool
        Whether an error common to all rows is for the intercept to remove, and so is not noise.
    """

    shares: Floats
    inputs: Floats
    activity: Floats
    n_observations: float
    fitted: float
    centered: bool

    @classmethod
    def of(
        cls, shares: Floats, inputs: Floats, n_observations: float, n_fitted: int, centered: bool
    ) -> Self:
        rest = inputs[np.abs(inputs - np.median(inputs, axis=0)).sum(axis=1).argmin()]
        heavy = shares.argmax()  # Equal rows arrive merged, so the idle ones may be just one.
        distances = ((inputs - (inputs[heavy] if shares[heavy] > 0.25 else rest)) ** 2).sum(axis=1)
        activity = shares * np.minimum(distances, shares @ distances)
        activity = activity / activity.sum() if activity.any() else shares
        fitted = n_fitted / n_observations
        return cls(shares, inputs, activity, min(n_observations, _MOST_ROWS), fitted, centered)

    def measure(
        self, errors: Floats, width: float | Literal["auto"] | None, floor: float
    ) -> tuple[float, float]:
        """Give the level σ of the errors, at least ``floor``, and the layer's half-width φ."""
        if self.centered:
            order = errors.argsort()
            middle = np.searchsorted(self.shares[order].cumsum(), 0.5 - 1e-12)
            errors = errors - errors[order[middle]]
        sizes = np.abs(errors)
        if self.fitted > 0.5:
            return max(float(sizes.max()), floor), np.inf
        level = max(self._deviation(sizes), floor)
        if width is None:
            return level, np.inf
        return level, level * (self._width(errors / level) if width == "auto" else width)

    def _deviation(self, sizes: Floats) -> float:
        """Take the median over all rows, or over the active ones if their errors are larger."""
        order = sizes.argsort()
        half = (1 + self.fitted) / 2 - 1e-12
        ranks = [
            np.searchsorted(each[order].cumsum(), half) for each in (self.shares, self.activity)
        ]
        return _MAD * float(sizes[order[max(ranks)]])

    def _width(self, errors: Floats) -> float:
        """Widen the layer until the rows outside it are outliers, and not the tail of the rest."""
        errors = np.clip(errors, -1e100, 1e100)
        squares, width = errors**2, WIDTH
        pull, significant = self._pull(errors, width)
        while True:
            weights = switch(errors, width)
            slope = self.shares @ np.where(weights < 1, -weights, 1)
            if self.shares @ squares * slope**2 <= _HARMLESS * (
                self.shares @ (squares * weights**2)
            ):
                return np.inf
            if not significant:
                return width
            further, significant = self._pull(errors, 2 * width)
            if further > pull:  # A tail thins out. What thickens is another population.
                return width
            width, pull = 2 * width, further

    def _pull(self, errors: Floats, width: float) -> tuple[float, bool]:
        """Measure how much the rows from one to two widths out agree on moving the fit."""
        sizes = np.abs(errors)
        band = np.flatnonzero((sizes > width) & (sizes <= 2 * width))
        shares, inputs = self.shares[band], self.inputs[band]
        votes = shares * np.sign(errors[band])
        pulls = np.append(votes @ inputs, votes.sum()) ** 2
        chance = np.append(shares @ inputs**2, shares.sum()) / self.n_observations
        excess = float((pulls - chance)[:-1].sum())
        lopsided = pulls[-1] > _SIGNIFICANT**2 * chance[-1]
        patterned = excess > _SIGNIFICANT * np.sqrt(2 * chance[:-1] @ chance[:-1])
        return max(excess, pulls[-1] - chance[-1]), bool(lopsided or patterned)
