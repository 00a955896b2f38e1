"""Tells the large errors of a linear model's own misfit from outliers, at a robust start.

On a real table the relation is seldom quite linear. Its largest errors can then lie many σ out,
above all where there is little noise, and rejecting their rows would make the predictions worse.
"""

import numpy as np

from swarmlearn.core import Floats, LeastSquares
from swarmlearn.numerics.linalg import TINY, PSDSolver
from swarmlearn.numerics.robust import CURVED, MAD_TO_SIGMA, SAMPLE_ROWS
from swarmlearn.utils.arrays import Flags

_FARTHEST = 1e6  # In thresholds. Errors are cut off here, so that no square overflows.
_ROUNDING = 1e-12  # Keeps a fit finite where its rows do not determine it.
_NORMAL_TAIL = 0.0124  # The share of normal errors beyond 2.5σ.
_THINNING = 0.8  # Of the rows in the next bin, which is twice as wide. An even spread gives 1/2.
_FREE = 2.0  # In σ² for each coefficient: the cost that Akaike's criterion puts down to chance.
_LARGE_GAIN = 2.0  # On the squared error of all the rows. Chance does not give it.
_SMALL = 0.3  # Of the target's robust standard deviation.
_QUIET = 4.0  # A table has little noise if a small error is this many thresholds.
_PREDICTED = 0.92  # Of the squared error. Rows that are only noise leave more than all of it.
_ROUGH = 2.0  # The margin on a quick estimate of that gain, which saves most fits.
_HARMLESS = 2.0  # A factor on the other rows' squared error. A group of outliers costs far more.
_TRADE = (
    4.0  # A larger factor is harmless too, if that gained on all the rows is this many times it.
)
_LONG_TAIL = 0.03  # The share of the rows just beyond the threshold: twice that of normal errors.
_FEW = 0.12  # Of the rows. Pulses and saturations are rare, even when they return as lags.
_TOO_MANY = 0.35  # So many small errors are those of a second regime, such as friction gives.
_CHANCE = 3.0  # In standard deviations of a χ² statistic.
_FAR_INPUTS = 1.5  # Of the mean leverage.


class Misfit:
    """One output's errors on the problem's sample, in units of the threshold φ."""

    def __init__(self, problem: LeastSquares, coef: Floats, output: int, threshold: float) -> None:
        self.problem = problem
        self.output = output
        self.threshold = threshold
        self.shares = problem.sample.shares
        self.n_rows = min(problem.data.n_observations, SAMPLE_ROWS)
        self.errors = self._errors(coef)
        self.sizes = np.abs(self.errors)
        self.kept = self.shares * (self.sizes <= 1)
        # The shares of the rows within φ, 2φ and 4φ, each without those before it.
        self.bins = np.bincount(np.searchsorted([1, 2, 4], self.sizes), self.shares, 4)

    def has_a_tail(self) -> bool:
        """Tell if the errors just beyond the threshold are likely to be the relation's own."""
        within, first, second, _ = self.bins
        thins_out = first - _NORMAL_TAIL * within > _THINNING * second
        return (thins_out and self._far_rows_are_scattered()) or self.is_curved()

    def is_curved(self) -> bool:
        """Test if the errors within the threshold follow the square of the prediction."""
        rows = np.flatnonzero(self.kept)
        errors, shares = self.errors[rows], self.kept[rows] / (self.bins[0] + TINY)
        targets = self.problem.data.Y[self.problem.sample.rows, self.output]
        predictions = targets[rows] - errors * self.threshold
        if len(rows) in (0, len(targets)) or not (extent := np.ptp(predictions)):
            return False
        line = (predictions - shares @ predictions) / extent
        rest = np.array([line**2, errors])  # Less what a straight line explains of them.
        slopes = rest @ (shares * line) / (shares @ line**2)
        rest -= (rest @ shares)[:, None] + slopes[:, None] * line
        (squares, product), (_, error_squares) = (rest * shares) @ rest.T
        explained = product**2 / (squares + _ROUNDING)
        return bool(explained * len(rows) > CURVED**2 * (error_squares - explained))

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

    def _far_rows_are_scattered(self) -> bool:
        """Tell if the rows beyond 2φ have inputs like the others', unlike a group of outliers."""
        rows = np.flatnonzero(self.sizes > 2)
        inputs, shares = self.problem.sample.inputs[rows], self.shares[rows]
        n_inputs, total = inputs.shape[1], shares.sum() + TINY
        offset = self.n_rows * np.sum((shares @ inputs) ** 2) / total
        leverage = shares @ np.einsum("ij,ij->i", inputs, inputs) / total
        is_central = offset <= n_inputs + _CHANCE * (1 + np.sqrt(2 * n_inputs))
        return bool(is_central and leverage <= _FAR_INPUTS * n_inputs)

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
        products = (self.shares * self.errors * is_near) @ self.problem.sample.inputs
        rough_gain = float(_ROUGH * (products @ products) + (shares @ errors) ** 2)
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
        has_no_gap = first > max(_LONG_TAIL, second) or taken_in > _TOO_MANY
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
