"""The M-estimator of the batch solvers: its loss, the scale of the errors and the threshold."""

import numpy as np

from swarmlearn.core import Floats
from swarmlearn.numerics.robust import (
    HALF,
    MAD_TO_SIGMA,
    MOST_FITTED,
    SAMPLE_ROWS,
    RowSample,
    weighted_median,
)
from swarmlearn.optimizers.vsl.state import Width

MIN_WIDTH = 2.5  # The lowest automatic threshold, in σ. It passes 99% of normal errors.
_QUIETER = 1.2  # The active rows set the scale only if their errors are this much larger.
_TRIM = 3  # In σ. Errors beyond it are left out of the second estimate of the scale.
_NEARLY_ALL = 0.995  # Of the rows kept. Rounding must not carry the median past the last of them.
_MAX_INEFFICIENCY = 1.35  # Least squares is kept unless its weights would vary this much more.
_HEADROOM = 4  # Over the sample's largest error. Rows outside the sample pass, but no outlier.
_N_BINS = 20  # Each is twice as far out as the last. Errors are clipped inside the last.
_ONE_SIDED = 0.9  # The last rows of a tail are too few for a test, but they lie on its side.


def robust_losses(errors: Floats, threshold: Floats | float) -> Floats:
    """Give e²/2 within the threshold φ, and φ²·(1/2 + ln(|e|/φ)) beyond it."""
    sizes = np.abs(errors)
    ratios = np.divide(sizes, threshold, out=np.ones_like(sizes), where=sizes > threshold)
    return np.asarray(np.minimum(sizes, threshold) ** 2 * (0.5 + np.log(ratios)))


class RobustScale:
    """Estimates the standard deviation of the errors on a sample, and chooses the threshold.

    Parameters
    ----------
    sample : RowSample
        The rows whose errors are measured.
    n_rows : float
        The effective number of rows in the whole data.
    rank : int
        How many rows a fit can match exactly. Their errors say nothing of the noise.
    centered : bool
        Whether an error common to all rows is for the intercept to remove, and so is not noise.
    """

    def __init__(self, sample: RowSample, n_rows: float, rank: int, centered: bool) -> None:
        _, self.shares, self.inputs, self.activity = sample
        self.counts = self.shares * min(n_rows, SAMPLE_ROWS)
        self.fitted_share = rank / n_rows
        self.centered = centered

    def measure(
        self, errors: Floats, output: int, width: Width, floor: float
    ) -> tuple[float, float]:
        """Give the scale σ of an output's errors, at least ``floor``, and the threshold φ."""
        if self.centered:
            errors = errors - weighted_median(errors, self.shares)
        sizes = np.abs(errors)
        if self.fitted_share > MOST_FITTED:
            return max(float(sizes.max()), floor), np.inf
        order = sizes.argsort()
        sizes = sizes[order]
        # Idle rows may be quieter than the active ones, which must not pass for outliers.
        shares = self.shares[order]
        active = self.activity.shares(output, sizes[shares.cumsum().searchsorted(HALF)])[order]
        scales = self._trimmed_mad(sizes, shares), self._trimmed_mad(sizes, active) / _QUIETER
        scale = max(*scales, floor)
        if width != "auto":
            return scale, scale * (width or np.inf)
        farthest = 2.0**_N_BINS * scale
        return scale, scale * self._auto_width(np.clip(errors, -farthest, farthest) / scale)

    def _trimmed_mad(self, sizes: Floats, shares: Floats) -> float:
        """Estimate σ from the median of sorted sizes, and then again without those far beyond."""
        totals = shares.cumsum()
        kept = 1.0
        for _ in range(2):
            # The median of the rows that are not fitted exactly, and short of the last row kept.
            share = min(kept + self.fitted_share, 2 * _NEARLY_ALL * kept) * HALF
            median = sizes[totals.searchsorted(share)]
            kept = totals[sizes.searchsorted(_TRIM * MAD_TO_SIGMA * median, "right") - 1]
        return MAD_TO_SIGMA * float(median)

    def _auto_width(self, errors: Floats) -> float:
        """Double the threshold until the rows beyond it are outliers, and not a long tail."""
        if not self._ols_is_efficient(errors, MIN_WIDTH):
            widths = MIN_WIDTH * 2.0 ** np.arange(self._count_tail_bins(errors) + 1)
            if not any(self._ols_is_efficient(errors, width) for width in widths[1:]):
                return float(widths[-1])
        return _HEADROOM * max(float(np.abs(errors).max()), MIN_WIDTH)

    def _ols_is_efficient(self, errors: Floats, width: float) -> bool:
        """Compare the asymptotic variances of least squares and of the M-estimator."""
        squares = errors**2
        weights = width**2 / np.maximum(squares, width**2)
        slope = self.shares @ np.where(weights < 1, -weights, 1)
        robust = self.shares @ (squares * weights**2)
        return bool(self.shares @ squares * slope**2 <= _MAX_INEFFICIENCY * robust)

    def _count_tail_bins(self, errors: Floats) -> int:
        """Count the log₂ bins of error, beyond the lowest threshold, that hold a tail of the rest.

        The rows of a tail thin out with distance, and agree on how the fit should move: they lie
        on one side, or on a side that depends on the inputs. Rows that cancel each other are no
        loss to the mean, and rows that grow more numerous are another population.
        """
        beyond = np.flatnonzero(np.abs(errors) > MIN_WIDTH)
        errors, inputs = errors[beyond], self.inputs[beyond]
        bins, places = np.divmod(np.log2(np.abs(errors) / MIN_WIDTH), 1)
        counts = (bins == np.arange(_N_BINS)[:, None]) * self.counts[beyond]
        signed = counts * np.sign(errors)
        totals, imbalance = counts.sum(axis=1), signed.sum(axis=1)
        # Each test is at two or three standard deviations of what chance would give.
        chance = counts @ inputs**2
        pattern = ((signed @ inputs) ** 2 - chance).sum(axis=1)
        agree = (imbalance**2 > 4 * totals) | (pattern > 3 * np.sqrt(2 * (chance**2).sum(axis=1)))
        bias = agree * np.maximum(imbalance**2 - totals, pattern)
        density_rises = counts @ (places - 0.5) > 2 * np.sqrt(totals / 12)
        for k in range(_N_BINS):
            goes_on = k and abs(imbalance[k:].sum()) > _ONE_SIDED * totals[k:].sum()
            thins = totals[k] and not density_rises[k] and bias[k] == bias[k:].max()
            if not (thins and (bias[k] or goes_on)):
                break
        return k
