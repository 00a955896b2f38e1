"""The problem of a linear model with a squared error, which needs the rows only once."""

from functools import cached_property
from typing import Self

import numpy as np

from swarmlearn.core.data import Data
from swarmlearn.core.model import Model
from swarmlearn.core.model_problem import ModelProblem
from swarmlearn.core.problem import Problem
from swarmlearn.numerics.linalg import FAINT, column_factors, principal_axes, weighted_gram
from swarmlearn.numerics.robust import Activity, RowSample, systematic_sample
from swarmlearn.utils.arrays import Flags, Floats, Ints, select_rows
from swarmlearn.utils.memory import require_memory

_SURELY_FAINT = 1e-11  # No measurement has this many digits.
_FEW_VALUES = 16  # Rounding leaves a constant with no more distinct values than this,
_ROWS_TO_COUNT = 256  # among this many rows.
_COPY_COST = 4  # Of a row, over that of multiplying it by a vector.
_SIGNIFICANT = 4.5  # In standard errors. Chance gives this once in 150,000 fits.


class LeastSquares(ModelProblem):
    """Linear least squares, which scores a point at a cost that ignores the number of rows.

    ``LeastSquares.of(problem)`` views any backend's problem as this one, if its model is linear.
    Below, z is a row of inputs with a last 1 if there is an intercept, and has ``n_terms`` values.
    A point holds the ``n_terms`` coefficients of each output in turn.

    Time and memory follow the smaller of the numbers of rows and features. A column that may be
    constant or repeated but for rounding counts as such, unless it clearly explains a target.

    Parameters
    ----------
    model : Model
        A model whose ``is_linear`` is true.
    data : Data
        The training rows.

    Attributes
    ----------
    is_wide, has_faint_parts : bool
        Whether there are more features than rows, and whether any column needed that test.
    whitening : ndarray of shape (n_terms, rank)
        The Gram matrix of ``z @ whitening`` is the identity. So ``whitening @ v`` turns
        coefficients v for whitened inputs into coefficients for z.
    sqrt_gram : ndarray of shape (n_terms, rank)
        The reverse map: ``coef @ sqrt_gram`` is the coefficients for whitened inputs.
    """

    requirement = "a linear model with a squared error"

    def __init__(self, model: Model, data: Data) -> None:
        super().__init__(model, data)
        n_rows, n_features = data.X.shape
        self.is_wide = n_features > n_rows
        require_memory(8 * n_features * min(n_rows, n_features), f"{n_features:,} features")
        self._mean = mean = self.shares @ data.X if model.has_offsets else np.zeros(n_features)
        if self.is_wide:  # The rows' products have the same eigenvalues, in a smaller matrix.
            rows = (data.X - mean) * np.sqrt(self.shares)[:, None]
            self._variances = np.einsum("ij,ij->j", rows, rows)
        else:
            self._covariance = weighted_gram(data.X, self.shares, mean)
            self._variances = self._covariance.diagonal()
        deviations = np.sqrt(self._variances)
        sizes = np.maximum(np.abs(mean - data.origin), np.abs(mean))
        factors = column_factors(deviations, sizes)
        is_suspect = _may_be_constant(data.X, deviations, sizes) & (factors > 0)
        self.has_faint_parts = False
        if self.is_wide:  # No rows are left over to test a column by.
            factors[is_suspect] = 0
            scaled = rows * factors
            variances, axes = principal_axes(scaled @ scaled.T)
            self._set_whitening(factors[:, None] * (scaled.T @ axes) / variances, rows.T @ axes)
        else:
            is_faint = self._whiten(factors)
            self.has_faint_parts = bool(is_suspect.any() or is_faint.any())
            if is_suspect.any():
                factors[is_suspect] *= self._matters(self.whitening[:n_features][is_suspect])
                is_faint = self._whiten(factors)
            if is_faint.any():
                kept = ~is_faint
                kept[is_faint] = self._matters(np.eye(self.whitening.shape[1])[: len(kept)][~kept])
                self._set_whitening(self.whitening[:n_features, : len(kept)][:, kept])

    def _whiten(self, factors: Floats) -> Flags:
        """Whiten the scaled columns, and tell which axes may be only the rounding of a repeat."""
        variances, axes = principal_axes(self._covariance * factors * factors[:, None])
        self._set_whitening(factors[:, None] * axes / np.sqrt(variances))
        return variances < FAINT**2

    def _set_whitening(self, whitening: Floats, root: Floats | None = None) -> None:
        root = self._covariance @ whitening if root is None else root
        if self.model.has_offsets:
            whitening = _bordered(whitening, -self._mean @ whitening, 0.0)
            root = _bordered(root, 0.0, self._mean)
        self.whitening, self.sqrt_gram = whitening, root
        for name in "whitened_solution", "_minimum":
            vars(self).pop(name, None)

    def _matters(self, contrasts: Floats) -> Flags:
        """Tell which combinations of the whitened coefficients pass a t-test, for any output."""
        coefs = self.whitened_solution @ self.whitening.T
        squares = np.array([self.shares @ self.errors(w, k) ** 2 for k, w in enumerate(coefs)])
        spare_rows = max(self.data.n_observations - self.whitening.shape[1], 0)
        effects = (contrasts @ self.whitened_solution.T) ** 2 * spare_rows
        chance = np.outer((contrasts**2).sum(axis=1), squares)
        return np.asarray((effects > _SIGNIFICANT**2 * chance).any(axis=1))

    @cached_property
    def gram(self) -> Floats:
        """The weighted mean of z·zᵀ, of shape (n_terms, n_terms)."""
        mean = self._mean
        if self.is_wide:
            require_memory(8 * len(mean) ** 2, f"The covariance of {len(mean):,} features")
            self._covariance = weighted_gram(self.data.X, self.shares, mean)
        gram = self._covariance + np.outer(mean, mean)
        return _bordered(gram, mean, mean) if self.model.has_offsets else gram

    @cached_property
    def sample(self) -> RowSample:
        """Enough rows to judge a fit's errors by, with their inputs whitened and centred."""
        rows, shares = systematic_sample(self.data.weights)
        inputs = self.whitened(rows)[:, : self.whitening.shape[1] - self.model.has_offsets]
        return RowSample(rows, shares, inputs, Activity(inputs, self.data.Y[rows], shares))

    @property
    def mean_squares(self) -> Floats:
        """The diagonal of `gram`, without the cost of the rest."""
        return np.append(self._variances + self._mean**2, [1.0] * self.model.has_offsets)

    @classmethod
    def of(cls, problem: Problem) -> Self | None:
        rows = ModelProblem.of(problem)
        if not (rows and rows.model.is_linear(rows.data.task)):
            return None
        return rows if isinstance(rows, cls) else cls(rows.model, rows.data)

    def whitened(self, rows: Ints | slice) -> Floats:
        """Whiten some of the inputs.

        Parameters
        ----------
        rows : ndarray of int, or slice
            Which rows.

        Returns
        -------
        ndarray of shape (n_rows, rank)
            ``z @ whitening`` for each.
        """
        inputs: Floats = select_rows(self.data.X, rows) @ self.whitening[: self.shape.n_features]
        if self.model.has_offsets:
            inputs += self.whitening[-1]
        return inputs

    def errors(self, coef: Floats, output: int, rows: Ints | slice = slice(None)) -> Floats:
        """Subtract one output's predictions from its targets.

        Parameters
        ----------
        coef : ndarray of shape (n_terms,)
            The output's coefficients.
        output : int
            Which output.
        rows : ndarray of int, or slice, default=all
            Which rows.

        Returns
        -------
        ndarray of shape (n_rows,)
            The residuals.
        """
        X, slopes = self.data.X, coef[: self.shape.n_features]
        is_most = not isinstance(rows, slice) and len(rows) * _COPY_COST > len(X)
        products = (X @ slopes)[rows] if is_most else X[rows] @ slopes
        errors: Floats = self.data.Y[rows, output] - products
        if self.model.has_offsets:
            errors -= coef[-1]
        return errors

    def rmatvec(self, values: Floats) -> Floats:
        """Multiply by the transpose of the whitened inputs.

        Parameters
        ----------
        values : ndarray of shape (n_rows,)
            One for each row.

        Returns
        -------
        ndarray of shape (rank,)
            The sum of the whitened rows, each times its value.
        """
        sums = values @ self.data.X @ self.whitening[: self.shape.n_features]
        return sums + values.sum() * self.whitening[-1] if self.model.has_offsets else sums

    @cached_property
    def whitened_solution(self) -> Floats:
        """Each output's least-squares coefficients for whitened inputs, without the penalty."""
        return np.array([self.rmatvec(self.shares * column) for column in self.data.Y.T])

    @cached_property
    def _minimum(self) -> tuple[Floats, float]:
        coef = self.whitened_solution @ self.whitening.T
        return coef, float(super().data_losses(coef.reshape(1, -1))[0])

    def data_losses(self, points: Floats) -> Floats:
        coef, least = self._minimum
        offsets = (points.reshape(-1, *coef.shape) - coef) @ self.sqrt_gram
        return np.asarray(least + np.einsum("ijk,ijk->i", offsets, offsets) / (2 * len(coef)))


def _may_be_constant(X: Floats, deviations: Floats, sizes: Floats) -> Flags:
    """Mark the columns that vary little beside their size, as timestamps do, but in few values."""
    is_faint = deviations < FAINT * sizes
    if is_faint.any():
        columns = X[:, is_faint]
        ranges = np.ptp(columns, axis=0) / sizes[is_faint]  # A row of little weight counts too.
        sample = np.sort(columns[:: len(X) // _ROWS_TO_COUNT + 1], axis=0)
        n_steps = np.count_nonzero(np.diff(sample, axis=0), axis=0)
        has_few = n_steps < min(_FEW_VALUES, len(sample) / 2)
        is_faint[is_faint] = ranges < np.where(has_few, FAINT, _SURELY_FAINT)
    return is_faint


def _bordered(matrix: Floats, row: Floats | float, column: Floats | float) -> Floats:
    """Add a last row and column, which meet in a 1."""
    bordered = np.ones(np.add(matrix.shape, 1))
    bordered[:-1, :-1], bordered[-1, :-1], bordered[:-1, -1] = matrix, row, column
    return bordered
