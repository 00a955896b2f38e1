"""The last hidden layer on the compiled kernels."""

from copy import copy
from typing import TYPE_CHECKING, Self, cast

import numpy as np
from numpy.typing import NDArray

from swarmlearn import kernels
from swarmlearn.backends.compiled_output import CompiledOutputLayer, TiledTable
from swarmlearn.backends.unitwise import LastLayers, OutputLayer, SweepPlan, Unitwise
from swarmlearn.core import Data, Floats
from swarmlearn.utils.memory import require_memory

if TYPE_CHECKING:
    from swarmlearn.kernels.mlp.layers import Network
    from swarmlearn.kernels.unitwise.steps import KnownActivations

_COPIES_OF_THE_GRAM = 4  # Its sums, the whole matrix, the damped one and their temporaries.
_WORK_IN_A_CALL = 2e9  # Multiply-adds. Returning to Python this often keeps Ctrl-C prompt.
_WORK_IN_A_RESIDUAL = 30  # For each output: its activation, residual and curvature.
_WORK_IN_A_LOOKUP = 100  # For each variable with cells: three passes that do not vectorise.


class CompiledLastLayers(LastLayers):
    """Trains many units in one compiled call, in float32."""

    def __init__(self, problem: Unitwise, data: Data, network: "Network", n_threads: int) -> None:
        n_rows, n_units = len(data.Y), problem.n_units
        n_values = n_rows * n_units / 2 + _COPIES_OF_THE_GRAM * n_units**2
        require_memory(n_values, f"{n_units:,} units on {n_rows:,} rows")
        super().__init__(problem, *data.moments)
        network = network._replace(
            activation=kernels.runtime.vecmath.ACTIVATIONS.index(self.activation)
        )
        self.table = TiledTable.of(data, problem.shares, problem.head, network, n_threads)
        self._latest: tuple[Floats, CompiledOutputLayer] | None = None

    def take(self, rows: NDArray[np.intp], sample_weight: Floats) -> Self:
        taken = copy(self)
        taken.table, taken._latest = self.table.take(rows, sample_weight), None
        return taken

    def output_layer(self, hidden: Floats, output: Floats) -> CompiledOutputLayer:
        # A sweep begins with the units that the last one ended on, or that the run scored.
        if self._latest is None or not np.array_equal(self._latest[0], hidden):
            self._latest = None  # Frees its activations first.
            layer = CompiledOutputLayer(self.table, self.table.new_layer(hidden), output)
            self._latest = hidden.copy(), layer
        layer = self._latest[1]
        return layer if np.array_equal(layer.output, output) else layer.with_weights(output)

    def sweep(self, start: OutputLayer, plan: SweepPlan) -> tuple[Floats, Floats, int]:
        steps, layer, table = kernels.unitwise.steps, cast("CompiledOutputLayer", start), self.table
        work = kernels.unitwise.sweep.new_workspace(plan, self.activation, self.input_scale)
        known, scores = self._known(layer, plan), layer.readout.scores.copy()
        tiled = steps.new_rows(
            table.network, table.tiles, table.cells, scores, known, work.unit, table.n_threads
        )
        row_work = (
            plan.n_directions * table.tiles.inputs.shape[1]
            + (plan.n_moves + 1) * work.unit.candidates.size
            + _WORK_IN_A_RESIDUAL * len(plan.output)
            + _WORK_IN_A_LOOKUP * table.cells.indices.shape[1]
        )
        stride = int(_WORK_IN_A_CALL / (table.n_rows * row_work)) + 1
        workers = steps.train_units, table.n_threads, len(tiled.task_sums)
        with kernels.runtime.threads.worker_pool(*workers, tiled, plan, work, (0, 0)) as tasks:
            for first in range(0, self.n_units, stride):
                units = first, min(first + stride, self.n_units)
                steps.train_units(tasks, 0, tiled, plan, work, units)
        return work.hidden, work.output, int(work.counters[kernels.unitwise.sweep.SCORED])

    def _known(self, layer: CompiledOutputLayer, plan: SweepPlan) -> "KnownActivations":
        """Find the active units' activations in the layer that a sweep starts from."""
        features, slots = self.table.tiles.inputs, np.full(len(plan.hidden), -1)
        # Without cells, computing a unit's sums again is quicker than fetching them from memory.
        if self.activation == "relu" and len(self.table.cells.heights):
            features, active = layer.hidden.features, np.flatnonzero(plan.output[:, :-1].any(0))
            slots[active] = active if features.shape[1] == len(slots) else np.arange(len(active))
        return kernels.unitwise.steps.KnownActivations(features, slots)
