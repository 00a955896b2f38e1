"""Tells the large errors of a linear model's own misfit from outliers.

On a real table the relation is seldom quite linear. Its largest errors can then lie many σ out,
above all where there is little noise, and rejecting their rows would make the predictions worse.
"""

import numpy as np

from swarmlearn.core import Floats, LeastSquares
from swarmlearn.numerics.linalg import TINY, PSDSolver
from swarmlearn.numerics.robust import CURVED, MAD_TO_SIGMA, SAMPLE_ROWS
from swarmlearn.utils.arrays import Flags

_FARTHEST = 1e6  # In thresholds. Errors are cut off here, so that no square overflows.
_NO_THRESHOLD = 1e300 / _FARTHEST  # Stands in for an infinite one, which no error exceeds.
_ROUNDING = 1e-12  # Keeps a fit finite where its rows do not determine it.
_CURVE_VALUES = 2**13  # The inputs that are searched for a curve. More would cost as much as a fit.
_FREE = 2.0  # In σ² for each coefficient: the cost that Akaike's criterion puts down to chance.
_LARGE_GAIN = 2.0  # On the squared error of all the rows. Chance does not give it.
_SMALL = 0.3  # Of the target's robust standard deviation.
_QUIET = 4.0  # A table has little noise if a small error is this many thresholds.
_PREDICTED = 0.98  # Of the squared error. Rows that are only noise leave more than all of it.
_ROUGH = 2.0  # The margin on a quick estimate of that gain, which saves most fits.
_CHANCE = 1.3  # The margin on the part of that estimate that chance explains.
_HARMLESS = 2.0  # A factor on the other rows' squared error. A group of outliers costs far more.
_TRADE = 4.0  # A larger factor is harmless too, if all the rows gain this many times as much.
_LONG_TAIL = 0.03  # The share of the rows just beyond the threshold: twice that of normal errors.
_THINNING = 0.65  # Of the rows in the next bin, which is twice as wide. An even spread gives 1/2.
_FEW = 0.12  # Of the rows. Pulses and saturations are rare, even when they return as lags.
_TOO_MANY = 0.35  # So many small errors are those of a second regime, such as friction gives.


class Misfit:
    """One output's errors on the problem's sample, in units of the threshold φ."""

    def __init__(self, problem: LeastSquares, coef: Floats, output: int, threshold: float) -> None:
        self.problem = problem
        self.output = output
        self.threshold = min(threshold, _NO_THRESHOLD)
        self.shares = problem.sample.shares
        self.n_rows = min(problem.data.n_observations, SAMPLE_ROWS)
        self.errors = self._errors(coef)
        self.sizes = np.abs(self.errors)
        self.kept = self.shares * (self.sizes <= 1)
        # The shares of the rows within φ, 2φ and 4φ, each without those before it.
        self.bins = np.bincount(np.searchsorted([1, 2, 4], self.sizes), self.shares, 4)

    def is_curved(self) -> bool:
        """Test if the errors within φ follow the square of an input or of the prediction."""
        data, kept = self.problem.data, np.flatnonzero(self.kept)
        if len(kept) in (0, len(self.kept)):
            return False
        kept = kept[:: len(kept) * data.shape.n_features // _CURVE_VALUES + 1]
        rows = np.arange(len(data.X))[self.problem.sample.rows][kept]
        errors, shares = self.errors[kept], self.kept[kept] / self.kept[kept].sum()
        lines = np.vstack([data.X[rows].T, data.Y[rows, self.output] - errors * self.threshold])
        lines -= (lines @ shares)[:, None]
        lines /= np.abs(lines).max(axis=1, keepdims=True) + TINY
        squares = lines**2
        variances = squares @ shares
        slopes = (squares * lines) @ shares / (variances + TINY)
        squares -= variances[:, None] + slopes[:, None] * lines  # What a line does not explain.
        explained = np.max((squares @ (shares * errors)) ** 2 / (squares**2 @ shares + _ROUNDING))
        return bool(explained * len(kept) > CURVED**2 * (shares @ errors**2 - explained))

    def least_threshold(self) -> float:
        """Give a higher threshold that takes in the rows of the misfit, or else 0."""
        if self.sizes.max() <= 1:
            return 0.0
        if self._are_good_leverage_points():
            return np.inf
        small = _SMALL * MAD_TO_SIGMA * self.problem.sample.activity.spreads[self.output]
        is_quiet = small > _QUIET * self.threshold
        return small if is_quiet and self._are_predictable(small / self.threshold) else 0.0

    def _errors(self, coef: Floats) -> Floats:
        errors = self.problem.errors(coef, self.output, self.problem.sample.rows)
        limit = _FARTHEST * self.threshold
        return np.clip(errors, -limit, limit) / self.threshold

    def _are_good_leverage_points(self) -> bool:
        """Tell if least squares fits the rejected rows, at no clear cost to the others."""
        problem = self.problem
        ours = self.errors**2
        plain = self._errors(problem.whitening @ problem.whitened_solution[self.output]) ** 2
        allowed = 1 + _FREE * problem.whitening.shape[1] / problem.data.n_observations
        is_free = self.kept @ plain < allowed * (self.kept @ ours)
        return bool(is_free and _LARGE_GAIN * self.shares @ plain < self.shares @ ours)

    def _are_predictable(self, reach: float) -> bool:
        """Tell if fitting the rows within ``reach`` lowers their leave-one-out error (PRESS).

        So does fitting a group of outliers. But that harms the other rows, and leaves a gap.
        """
        is_near = self.sizes <= reach
        shares, errors, kept = self.shares[is_near], self.errors[is_near], self.kept[is_near]
        before = float(shares @ errors**2)
        kept_before = float(kept @ errors**2)
        # The inputs are white, so their products with the errors tell about what a fit would gain.
        pulls = self.shares * self.errors * is_near
        products = pulls @ self.problem.sample.inputs
        excess = products @ products - _CHANCE * len(products) * (pulls @ pulls)
        rough_gain = float(_ROUGH * excess + pulls.sum() ** 2)
        if min(rough_gain, before - kept_before) <= (1 - _PREDICTED) * before:
            return False
        left, left_out = self._refit(is_near)
        gain = before / (float(shares @ left**2) + TINY)
        _, first, second, _ = self.bins
        taken_in = shares.sum() - self.bins[0]
        is_few = 1 - shares.sum() < taken_in < _FEW  # And not the nearest of many outliers.
        is_harmless = is_few and kept @ left**2 < max(_HARMLESS, gain / _TRADE) * kept_before
        if is_harmless and gain > _LARGE_GAIN:  # PRESS cannot judge rows alone in a direction.
            return True
        has_no_gap = first > max(_LONG_TAIL, _THINNING * second) or taken_in > _TOO_MANY
        return bool((is_harmless or has_no_gap) and shares @ left_out**2 < _PREDICTED * before)

    def _refit(self, rows: Flags) -> tuple[Floats, Floats]:
        """Give some rows' errors after least squares on them, and the same with each left out."""
        shares, errors = self.shares[rows], self.errors[rows]
        inputs = self.problem.sample.inputs[rows]
        if self.problem.model.has_offsets:
            inputs = np.column_stack([inputs, np.ones(len(inputs))])
        weighted = inputs.T * shares
        inverse = PSDSolver(weighted @ inputs, _ROUNDING, _ROUNDING).solve(np.eye(len(weighted)))
        solved = inputs @ inverse
        left = errors - solved @ (weighted @ errors)
        leverages = np.minimum(shares, 1 / self.n_rows) * np.einsum("ij,ij->i", solved, inputs)
        return left, left / np.maximum(1 - leverages, _ROUNDING)
