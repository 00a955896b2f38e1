"""Encoded rows, held in a form whose size does not grow with the number of ramps and levels."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from swarmlearn.numerics.scaling import Scaling, column_statistics
from swarmlearn.utils.arrays import Floats, Ints, select_rows
from swarmlearn.utils.memory import require_memory, row_blocks
from swarmlearn.utils.parallel import map_blocks

_FEW_VALUES = 2**13  # Fewer are quicker to write out than to look up.


@dataclass(frozen=True, eq=False)
class Features:
    """A matrix whose first columns are ``dense``, and whose others are *cells*.

    A cell is a ramp of a number or a level of a category. A row lies in one cell of each such
    variable, where its feature is the row's fraction. It is 1 in the earlier ramps of the same
    number, and 0 in the variable's other cells. The matrix is these features after ``scaling``.

    Parameters
    ----------
    dense : ndarray of shape (n_rows, n_dense)
        The first columns.
    cells, fractions : ndarray of shape (n_rows, n_variables)
        The cell that each row lies in, counted from the first cell of all, and its feature there.
    first_cells : ndarray of shape (n_cells,)
        For each ramp, the first ramp of its number. For a level, the level itself.
    scaling : Scaling
        Of all the columns.
    """

    dense: Floats
    cells: NDArray[np.uint32]
    fractions: NDArray[np.floating[Any]]
    first_cells: Ints
    scaling: Scaling

    @classmethod
    def of_dense(cls, table: Floats) -> Self:
        """Hold a matrix that has no cells.

        Parameters
        ----------
        table : ndarray of shape (n_rows, n_dense)
            The matrix, which is not copied.

        Returns
        -------
        Features
            With a scaling that changes nothing.
        """
        no_cells = np.empty((len(table), 0), np.uint32), np.empty((len(table), 0), np.float32)
        return cls(table, *no_cells, np.empty(0, np.int64), Scaling.identity(table.shape[1]))

    def centered(self, center: Floats) -> Self:
        """Subtract a row from every row, by changing only the scaling.

        Parameters
        ----------
        center : ndarray of shape (n_dense + n_cells,)
            The row.

        Returns
        -------
        Features
            The difference.
        """
        scaling = self.scaling._replace(center=self.scaling.inverse_transform(center))
        return replace(self, scaling=scaling)

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of features."""
        return len(self.dense), len(self.scaling.center)

    def __len__(self) -> int:
        return len(self.dense)

    def __getitem__(self, rows: NDArray[Any] | slice) -> Self:
        dense, cells = select_rows(self.dense, rows), select_rows(self.cells, rows)
        fractions = select_rows(self.fractions, rows)
        return type(self)(dense, cells, fractions, self.first_cells, self.scaling)

    def __matmul__(self, coef: Floats) -> Floats:
        """Multiply by a matrix, with two look-ups for each row and variable."""
        if len(self) * self.shape[1] < _FEW_VALUES or not coef.size:
            return self.toarray() @ coef
        raw = np.divide(coef, self.scaling.scale[:, None], order="C")
        n_dense, n_cells = self.dense.shape[1], len(self.first_cells)
        # Each cell's rise, and then the sum of its variable's earlier rises.
        table = np.zeros((2 * n_cells, coef.shape[1]))
        table[:n_cells], bases = raw[n_dense:], table[n_cells:]
        np.cumsum(raw[n_dense:-1], axis=0, out=bases[1:])
        bases -= bases[self.first_cells]
        indices = np.concatenate([self.cells, self.cells + n_cells], axis=1).view(np.int32)
        entries = np.ones(indices.shape)
        entries[:, : self.cells.shape[1]] = self.fractions
        pointers = np.arange(len(self) + 1, dtype=np.int32) * indices.shape[1]
        lookups = csr_array((entries.ravel(), indices.ravel(), pointers), (len(self), len(table)))
        sums: Floats = lookups @ table
        # The constant goes in as a column of ones, which saves a pass over the sums.
        dense = np.column_stack([self.dense, np.ones(len(self))])
        sums += dense @ np.vstack([raw[:n_dense], -self.scaling.center @ raw])
        return sums

    def toarray(self) -> Floats:
        """Write every feature out.

        Returns
        -------
        ndarray of shape (n_rows, n_dense + n_cells)
            The matrix.
        """
        n_rows, n_features = self.shape
        require_memory(2 * n_rows * n_features, f"{n_features:,} features of {n_rows:,} rows")
        table = np.zeros(self.shape)
        for rows in row_blocks(n_rows, n_features):
            table[rows, : self.dense.shape[1]] = self.dense[rows]
            cells, block = self.cells[rows], table[rows, self.dense.shape[1] :]
            index = np.arange(len(block))[:, None]
            block[index, self.first_cells[cells]] = 1
            block[index, cells] -= 1
            np.cumsum(block, axis=1, out=block)
            block[index, cells] = self.fractions[rows]
        table -= self.scaling.center
        table /= self.scaling.scale
        return table

    def moments(self, shares: Floats) -> tuple[Floats, Floats]:
        """Give each feature's weighted mean and variance.

        Parameters
        ----------
        shares : ndarray of shape (n_rows,)
            The weights of the rows, which add up to 1.

        Returns
        -------
        mean, variance : ndarray of shape (n_dense + n_cells,)
            Those of the matrix's columns.
        """
        n_cells, n_variables = len(self.first_cells), self.cells.shape[1]

        def powers(rows: slice) -> Floats:
            """Sum each cell's shares times the powers 0, 1 and 2 of its fractions."""
            cells = self.cells[rows].ravel().astype(np.intp)
            terms = [np.repeat(shares[rows], n_variables)]
            for _ in range(2):
                terms.append(terms[-1] * self.fractions[rows].ravel())
            return np.array([np.bincount(cells, each, n_cells) for each in terms])

        sums = np.sum(map_blocks(powers, row_blocks(len(self), n_variables + 1)), axis=0)
        last_cells = self.first_cells.searchsorted(self.first_cells, "right") - 1
        totals = sums[0].cumsum()
        mean, square = sums[1:] + totals[last_cells] - totals
        dense_mean, deviation, _ = column_statistics(self.dense, shares)
        deviation = np.append(deviation, np.sqrt(np.maximum(square - mean**2, 0)))
        mean = self.scaling.transform(np.append(dense_mean, mean))
        return mean, np.square(deviation / self.scaling.scale)
