"""The last two layers on the device. ``swarmlearn.backends.unitwise`` defines every method."""

from copy import copy
from typing import Self

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from swarmlearn.backends.unitwise import LastLayers, NewtonSystem, OutputLayer, Unitwise
from swarmlearn.core import Floats
from swarmlearn_cuda.device import download, memory_for, upload, upload_indices
from swarmlearn_cuda.head import DeviceHead
from swarmlearn_cuda.products import layer, moments
from swarmlearn_cuda.sweep import DeviceRows, sweep_rows
from swarmlearn_cuda.table import Table

_on_all_rows = memory_for("the hidden units' activations on every row")


class DeviceLastLayers(LastLayers):
    """The table's inputs are those of the last hidden layer."""

    def __init__(self, problem: Unitwise, table: Table) -> None:
        super().__init__(problem, table.center, table.variances())
        self.table = table
        self.head = DeviceHead(*problem.head)

    @memory_for("the rows of a sweep")
    def take(self, rows: NDArray[np.intp], sample_weight: Floats) -> Self:
        taken, device = copy(self), self.table.inputs.device
        table = self.table.take(upload_indices(rows, device))
        taken.table = table._replace(shares=upload(sample_weight, device))
        return taken

    @_on_all_rows
    def output_layer(self, hidden: Floats, output: Floats) -> "DeviceOutputLayer":
        inputs = self.table.inputs
        signals = layer(inputs, upload(hidden, inputs.device), self.activation)
        return DeviceOutputLayer(self, signals, output)


class DeviceOutputLayer(OutputLayer):
    """Holds an activation for each row and active unit, and nothing for a row and a particle."""

    def __init__(self, layers: DeviceLastLayers, signals: Tensor, output: Floats) -> None:
        self._layers = layers
        self._signals = signals
        self._scores = self._times(output)
        table = layers.table
        self.loss = float(layers.head.total_loss(self._scores, table.targets, table.shares))

    @_on_all_rows
    def with_weights(self, output: Floats) -> "DeviceOutputLayer":
        return DeviceOutputLayer(self._layers, self._signals, output)

    @_on_all_rows
    def errors(self) -> Floats:
        return download(self._gradients(slice(None)).abs().sum(1))

    @_on_all_rows
    def sample_rows(self, rows: NDArray[np.intp]) -> tuple[Floats, Floats]:
        chosen = upload_indices(rows, self._scores.device)
        return download(self._layers.table.inputs[chosen]), -download(self._gradients(chosen))

    @_on_all_rows
    def newton_system(self) -> NewtonSystem:
        head, targets = self._layers.head, self._layers.table.targets
        outputs = head.outputs(self._scores)
        weights = self._layers.table.shares * head.mean_curvatures(outputs, targets)
        gram = download(moments(self._signals, self._signals, weights))

        @_on_all_rows
        def hessian_product(change: Floats) -> Floats:
            return self._transpose_times(head.curvatures(outputs, self._times(change), targets))

        gradient = self._transpose_times(self._gradients(slice(None)))
        return NewtonSystem(-gradient, (gram + gram.T) / 2, hessian_product)

    def sweep_rows(self) -> DeviceRows:
        layers = self._layers
        return sweep_rows(layers.table, self._scores, layers.activation, layers.head)

    def _gradients(self, rows: Tensor | slice) -> Tensor:
        return self._layers.head.row_gradients(self._scores[rows], self._layers.table.targets[rows])

    def _times(self, output: Floats) -> Tensor:
        return layer(self._signals, upload(output, self._signals.device))

    def _transpose_times(self, by_row: Tensor) -> Floats:
        return download(moments(by_row, self._signals, self._layers.table.shares)[:-1])
