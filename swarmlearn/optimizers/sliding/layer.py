"""The error surface of the batch form: how wide its boundary layer is, and what it does to rows."""

from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from swarmlearn.core import Data, Floats

WIDTH = 2.5
"""The narrowest automatic layer, in deviations of the error."""

Width = float | Literal["auto"] | None

_MAD = 1.4826  # The deviation of a normal distribution, over its median absolute deviation.
_HALF = 0.5 - 1e-12  # So that rounding cannot choose between the two middle rows.
_MOST_ROWS = 2**13  # More would not change a median.
_QUIETER = 1.2  # The active rows set the level only if their errors are this much larger.
_HARMLESS = 1.35  # Least squares is kept unless its weights would vary this much more.
_OCTAVES = 20
_FARTHEST = 2.0**_OCTAVES  # In levels. It keeps squares finite, and the last octave empty.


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
        Scaled columns, against which the errors may show a pattern.
    activity : ndarray of shape (n_rows,)
        The shares, reduced for rows near the point where the inputs rest.
    n_rows : float
        How many observations the rows are worth.
    fitted : float
        The share of the rows that a fit can match exactly, whose errors say nothing of the noise.
    centered : bool
        Whether an error common to all rows is for the intercept to remove, and so is not noise.
    """

    shares: Floats
    inputs: Floats
    activity: Floats
    n_rows: float
    fitted: float
    centered: bool

    @classmethod
    def of(
        cls, shares: Floats, inputs: Floats, n_observations: float, n_fitted: int, centered: bool
    ) -> Self:
        # Equal rows arrive merged, so the idle ones may be a single heavy row.
        rest = np.median(inputs[:: len(inputs) // 256 + 1], axis=0)
        offsets = inputs - (inputs[shares.argmax()] if shares.max() > 0.25 else rest)
        distances = np.einsum("ij,ij->i", offsets, offsets)
        activity = shares * np.minimum(distances, shares @ distances)
        activity = activity / activity.sum() if activity.any() else shares
        fitted = n_fitted / n_observations
        return cls(shares, inputs, activity, min(n_observations, _MOST_ROWS), fitted, centered)

    def for_targets(self, targets: Floats) -> Self:
        """Count rows at the median target as idle. If most are, a flat fit has no error on them."""
        activity = self.activity * (targets != self._median(targets))
        return self._replace(activity=activity / activity.sum()) if activity.any() else self

    def measure(self, errors: Floats, width: Width, floor: float) -> tuple[float, float]:
        """Give the level σ of the errors, at least ``floor``, and the layer's half-width φ."""
        if self.centered:
            errors = errors - self._median(errors)
        sizes = np.abs(errors)
        if self.fitted > 0.5:
            return max(float(sizes.max()), floor), np.inf
        order = sizes.argsort()
        sizes = sizes[order]
        # Idle rows may be quieter than the active ones, which must not pass for outliers.
        active = self._deviation(sizes, self.activity[order]) / _QUIETER
        level = max(self._deviation(sizes, self.shares[order]), active, floor)
        if width != "auto":
            return level, level * (width or np.inf)
        reach = _FARTHEST * level
        errors = np.clip(errors, -reach, reach) / level
        return level, level * self._width(errors)

    def _median(self, values: Floats) -> float:
        order = values.argsort()
        return float(values[order[self.shares[order].cumsum().searchsorted(_HALF)]])

    def _deviation(self, sizes: Floats, shares: Floats) -> float:
        """Scale the median of sorted sizes, and then again without those far beyond it."""
        totals, kept = shares.cumsum(), 1.0
        for _ in range(2):
            median = sizes[totals.searchsorted(min(kept + self.fitted, 1.99 * kept) * _HALF)]
            kept = totals[sizes.searchsorted(3 * _MAD * median, "right") - 1]
        return _MAD * float(median)

    def _width(self, errors: Floats) -> float:
        """Widen the layer until the rows outside it are outliers, and not the tail of the rest."""
        # Wide enough for every row measured, but not for a wild one among those that were not.
        everything = 4 * max(float(np.abs(errors).max()), WIDTH)
        if self._is_harmless(errors, WIDTH):
            return everything
        n_octaves = self._tail(errors)
        for octave in range(n_octaves):
            if self._is_harmless(errors, WIDTH * 2 ** (octave + 1)):
                return everything
        return float(WIDTH * 2**n_octaves)

    def _is_harmless(self, errors: Floats, width: float) -> bool:
        """Compare the variances of the weights from least squares and from a layer."""
        squares = errors**2
        weights = width**2 / np.maximum(squares, width**2)
        slope = self.shares @ np.where(weights < 1, -weights, 1)
        layered = self.shares @ (squares * weights**2)
        return bool(self.shares @ squares * slope**2 <= _HARMLESS * layered)

    def _tail(self, errors: Floats) -> int:
        """Count the octaves of error, beyond the narrowest layer, that hold a tail of the rest.

        The rows of a tail thin out with distance, and agree on how the fit should move: they lie
        on one side, or on a side that depends on the inputs. Rows that cancel each other are no
        loss to the mean, and rows that grow more numerous are another population.
        """
        outside = np.flatnonzero(np.abs(errors) > WIDTH)
        errors, inputs = errors[outside], self.inputs[outside]
        octaves, places = np.divmod(np.log2(np.abs(errors) / WIDTH), 1)
        counts = (octaves == np.arange(_OCTAVES)[:, None]) * (self.shares[outside] * self.n_rows)
        votes, chances = counts * np.sign(errors), counts @ inputs**2
        totals, leans, slopes = counts.sum(axis=1), votes.sum(axis=1), counts @ (places - 0.5)
        # Each test is at two or three standard deviations of what chance would give.
        patterns = ((votes @ inputs) ** 2 - chances).sum(axis=1)
        agree = (leans**2 > 4 * totals) | (patterns > 3 * np.sqrt(2 * (chances**2).sum(axis=1)))
        pulls = agree * np.maximum(leans**2 - totals, patterns)
        thickens = slopes > 2 * np.sqrt(totals / 12)
        for octave in range(_OCTAVES):
            # The last few rows of a tail are too few for a test, but they all lie on its side.
            goes_on = octave and abs(leans[octave:].sum()) > 0.9 * totals[octave:].sum()
            thins = (
                totals[octave] and not thickens[octave] and pulls[octave] == pulls[octave:].max()
            )
            if not (thins and (pulls[octave] or goes_on)):
                break
        return octave
