"""Rows in tiles, and the output layer on them, on the compiled kernels."""

from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from swarmlearn import kernels
from swarmlearn.backends.numpy_unitwise import NumPyRows
from swarmlearn.backends.unitwise import NewtonSystem, OutputLayer
from swarmlearn.core import Data, Features, Floats, Head, Scaling
from swarmlearn.utils.arrays import aligned_empty, select_rows

if TYPE_CHECKING:
    from swarmlearn.kernels.mlp.layers import Network
    from swarmlearn.kernels.mlp.tiles import Tiles
    from swarmlearn.kernels.unitwise.lookup import Cells
    from swarmlearn.kernels.unitwise.output_layer import HiddenLayer, Readout

# Work is counted in multiply-adds.
_WORK_IN_A_CALL = 8e9  # Some 100 ms at the pace of a matrix product, so Ctrl-C stays prompt.
_WORK_IN_A_VALUE = 8  # Moving an activation to or from memory.
_WORK_IN_A_CELL = 4  # For each unit and each variable with cells.
_WORK_IN_AN_OUTPUT = 100  # Its activation, loss and gradient.
_WORK_IN_A_TASK = 1e7  # Each has sums of its own to clear and add up.
_MOST_TASKS, _MOST_SUMS = 32, 2**22  # Which bound the time and the memory for those.
# More activations than these come from a table that most sweeps only score.
_MOST_KEPT = 2**23


class TiledTable(NamedTuple):
    """Training rows for the last two layers. The tiles hold only the dense features, centred."""

    network: "Network"
    head: Head
    tiles: "Tiles"
    cells: "Cells"
    n_threads: int
    features: Features
    """The rows as they were given, with the scaling that centres them."""
    rows: NDArray[np.intp] | None = None
    """Those of them that were taken, if not all."""

    @classmethod
    def of(cls, data: Data, shares: Floats, head: Head, network: "Network", n_threads: int) -> Self:
        features, tile = data.inputs, kernels.mlp.tiles.tile
        if not isinstance(features, Features):
            features = Features.of_dense(features)
        features = features.centered(data.moments[0])
        (center, scale), n_dense = features.scaling, features.dense.shape[1]
        inputs = tile(features.dense, Scaling(center[:n_dense], scale[:n_dense]))
        cells = kernels.unitwise.lookup.Cells(
            np.ascontiguousarray(features.cells),
            np.ascontiguousarray(features.fractions, np.float32),
            features.first_cells,
            center[n_dense:].astype(np.float32),
            (1 / scale[n_dense:]).astype(np.float32),
        )
        tiles = kernels.mlp.tiles.Tiles(inputs, tile(data.Y), tile(shares[:, None]))
        return cls(network, head, tiles, cells, n_threads, features)

    def take(self, rows: NDArray[np.intp], sample_weight: Floats) -> Self:
        """Keep some rows, with new weights."""
        tiling, cells = kernels.mlp.tiles, self.cells
        inputs, targets = (tiling.take_rows(each, rows) for each in self.tiles[:2])
        indices, fractions = select_rows(cells.indices, rows), select_rows(cells.fractions, rows)
        return self._replace(
            tiles=tiling.Tiles(inputs, targets, tiling.tile(sample_weight[:, None])),
            cells=cells._replace(indices=indices, fractions=fractions),
            rows=rows.copy() if self.rows is None else self.rows[rows],
        )

    @property
    def n_rows(self) -> int:
        return len(self.cells.indices)

    def inputs(self, rows: NDArray[np.intp]) -> Floats:
        """Write some rows' centred features out."""
        return self.features[rows if self.rows is None else self.rows[rows]].toarray()

    def new_layer(self, hidden: Floats) -> "HiddenLayer":
        """Lay some units' weights out, with no room yet for their activations."""
        passes = kernels.unitwise.output_layer
        weights = hidden.astype(np.float32, order="C")
        _, n_dense, lanes = self.tiles.inputs.shape
        n_tables = -(-len(hidden) // lanes) if len(self.cells.heights) else 0
        scratch, group = kernels.runtime.threads.scratch, passes.GROUP * lanes
        layer = passes.HiddenLayer(
            self.network,
            self.tiles,
            self.cells,
            weights,
            np.concatenate([weights[:, :n_dense], weights[:, -1:]], axis=1),
            kernels.unitwise.lookup.new_tables(n_tables, self.cells, lanes),
            aligned_empty(0, len(hidden), lanes),
            scratch(self.n_threads, group * self.tiles.targets.shape[1]),
            scratch(self.n_threads, group * (len(hidden) + 1) + passes.LOOKUP_VALUES),
        )
        if n_tables:
            unused = passes.Readout(*[self.tiles.targets[:0]] * 4), weights
            arguments = layer, *unused, passes.TABULATE, (0, n_tables), np.empty((1, 0))
            kernels.runtime.threads.run(passes.run_pass, 1, 1, *arguments)
        return layer

    def run_pass(
        self, layer: "HiddenLayer", readout: "Readout", output: Floats, steps: int, n_sums: int = 1
    ) -> Floats:
        """Take some steps of the kernel ``run_pass`` on every row, and give their sums."""
        passes, threads = kernels.unitwise.output_layer, kernels.runtime.threads
        n_tiles, (_, n_units, lanes) = len(self.tiles.inputs), layer.features.shape
        unit_work = _WORK_IN_A_VALUE + len(output) + n_units * bool(steps & passes.GRAM)
        if steps & passes.ACTIVATE:
            unit_work += self.tiles.inputs.shape[1]
            unit_work += _WORK_IN_A_CELL * self.cells.indices.shape[1]
        work = n_tiles * lanes * (n_units * unit_work + _WORK_IN_AN_OUTPUT * len(output) + 1)
        limits = work / _WORK_IN_A_TASK, n_tiles / passes.GROUP, _MOST_SUMS / n_sums, _MOST_TASKS
        n_tasks = threads.even_tasks(min(limits))
        sums = np.zeros((n_tasks, n_sums + threads.CACHE_LINE))
        stride = max(int(n_tiles * _WORK_IN_A_CALL / work), n_tasks * passes.GROUP)
        weights = np.array(output, np.float32, order="C")
        for first in range(0, n_tiles, stride):
            arguments = layer, readout, weights, steps, (first, min(first + stride, n_tiles)), sums
            threads.run(passes.run_pass, self.n_threads, n_tasks, *arguments)
        return np.asarray(sums.sum(axis=0) if n_tasks > 1 else sums[0])[:n_sums]


class CompiledOutputLayer(OutputLayer):
    """Keeps the hidden units' activations. If they are many, that waits until they are needed."""

    def __init__(self, table: TiledTable, hidden: "HiddenLayer", output: Floats) -> None:
        passes = kernels.unitwise.output_layer
        self._table, self._hidden, self.output = table, hidden, output.copy()
        scores, outputs, gradients = aligned_empty(3, *table.tiles.targets.shape)
        errors = aligned_empty(*table.tiles.sample_weight.shape)
        self.readout = passes.Readout(scores, outputs, gradients, errors)
        steps = passes.SCORE if len(hidden.features) else passes.SCORE | passes.ACTIVATE
        if steps & passes.ACTIVATE and table.n_rows * len(hidden.weights) <= _MOST_KEPT:
            self._make_room()
        self.loss = float(table.run_pass(self._hidden, self.readout, output, steps)[0])

    @property
    def hidden(self) -> "HiddenLayer":
        """The hidden layer, with its activations."""
        if not len(self._hidden.features):
            self._make_room()
            steps = kernels.unitwise.output_layer.ACTIVATE
            self._table.run_pass(self._hidden, self.readout, self.output, steps)
        return self._hidden

    def _make_room(self) -> None:
        n_tiles, (_, n_units, lanes) = len(self.readout.scores), self._hidden.features.shape
        features = aligned_empty(n_tiles, n_units, lanes)
        self._hidden = self._hidden._replace(features=features)

    def with_weights(self, output: Floats) -> "CompiledOutputLayer":
        return CompiledOutputLayer(self._table, self.hidden, output)

    def errors(self) -> Floats:
        return self.readout.errors.ravel()[: self._table.n_rows].astype(np.float64)

    def sample_rows(self, rows: NDArray[np.intp]) -> tuple[Floats, Floats]:
        gradients = kernels.mlp.tiles.read_rows(self.readout.gradients, rows)
        return self._table.inputs(rows), -gradients

    def newton_system(self) -> NewtonSystem:
        passes, (n_outputs, width) = kernels.unitwise.output_layer, self.output.shape

        def summed(output: Floats, steps: int, n_rows: int) -> Floats:
            sums = self._table.run_pass(self.hidden, self.readout, output, steps, n_rows * width)
            return sums.reshape(n_rows, width)

        sums = summed(self.output, passes.GRADIENT | passes.GRAM, n_outputs + width)
        lower = sums[n_outputs:]
        return NewtonSystem(
            -sums[:n_outputs],
            np.where(np.tri(width, dtype=np.bool_), lower, lower.T),
            lambda change: summed(change, passes.PRODUCT, n_outputs),
        )

    def sweep_rows(self) -> NumPyRows:
        table, read = self._table, kernels.mlp.tiles.read_rows
        rows = np.arange(table.n_rows)
        return NumPyRows(
            kernels.runtime.vecmath.ACTIVATIONS[table.network.activation],
            table.head,
            read(table.tiles.sample_weight, rows)[:, 0],
            table.inputs(rows),
            read(table.tiles.targets, rows),
            self.scores(),
        )

    def scores(self) -> Floats:
        """Give the scores, with a row for each of the table's."""
        by_output = self.readout.scores.transpose(1, 0, 2).astype(np.float64, order="C")
        return by_output.reshape(len(by_output), -1)[:, : self._table.n_rows].T
