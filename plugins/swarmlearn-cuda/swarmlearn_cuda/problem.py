"""An MLP's problem on the device."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from swarmlearn.backends import MLPProblem
from swarmlearn.core import Data, Floats, FusedPSO
from swarmlearn.models import MLP
from swarmlearn_cuda.device import (
    blocks,
    choose_device,
    download,
    memory_for,
    staging,
    upload_indices,
)
from swarmlearn_cuda.fused import GROUP, FusedScorer, layout_for
from swarmlearn_cuda.last_layers import DeviceLastLayers
from swarmlearn_cuda.layered import Layered
from swarmlearn_cuda.table import Table

_WEIGHTS_IN_A_LAUNCH = 2**17  # The host converts one block of particles while the last is scored.
_GROUPS_IN_A_LAUNCH = 64

_in_scoring = memory_for("scoring the particles")


class DeviceMLP(MLPProblem, FusedPSO):
    """Keeps the rows on the device. Scores in float32 and adds up in float64."""

    def __init__(self, model: MLP, data: Data, table: Table | None = None) -> None:
        super().__init__(model, data)
        self._layered = Layered(model, self.shape)
        with memory_for(f"{len(self.shares):,} rows of {self.shape.n_features:,} features"):
            self.device = choose_device()
            self.table = table or Table.of(data, self.shares, self.device)

    def new_problem(self, model: MLP) -> Self:
        return type(self)(model, self.data, self.table)

    @_in_scoring
    def losses(self, points: Floats) -> Floats:
        if not self.penalty:
            return self.data_losses(points)
        pending = self._launch(points)
        with np.errstate(over="ignore", invalid="ignore"):
            sizes = self.sizes(points)  # While the device works.
            return download(pending) + self.penalty * sizes

    @_in_scoring
    def data_losses(self, points: Floats) -> Floats:
        return download(self._launch(points))

    @memory_for("the gradient")
    def data_gradient(self, point: Floats, batch: NDArray[np.intp] | None) -> tuple[float, Floats]:
        table, scale = self.table, 1.0
        if batch is not None:
            table = table.take(upload_indices(batch, self.device))
            scale = len(self.shares) / len(batch)
        result = download(self._layered.gradient(table, self._upload(point)))
        gradient = scale * result[:-1]
        first = self._first_layer(gradient)
        first[:, :-1] += np.outer(first[:, -1], table.center)
        return float(scale * result[-1]), gradient

    @memory_for("the last hidden layer's inputs")
    def new_last_layers(self, frozen: Floats) -> DeviceLastLayers:
        table = self.table
        if frozen.size:
            table = table.with_inputs(self._layered.last_inputs(table, self._upload(frozen)))
        return DeviceLastLayers(self, table)

    @cached_property
    def _scorer(self) -> Callable[[Tensor], Tensor]:
        if layout := layout_for(self.model.sizes(self.shape)):
            return FusedScorer(self.model, self.shape, layout, self.table)
        return partial(self._layered.losses, self.table)

    def _launch(self, points: Floats) -> Tensor:
        """Queue the work for these points' data losses."""
        n_groups = min(_WEIGHTS_IN_A_LAUNCH // (GROUP * self.n_dims) + 1, _GROUPS_IN_A_LAUNCH)
        parts = blocks(len(points), GROUP * n_groups)
        return torch.cat([self._scorer(self._upload(points[part])) for part in parts])

    def _upload(self, points: Floats) -> Tensor:
        """Copy weights to the device, with the first biases moved to suit its centred inputs."""
        staged, first = staging(*points.shape, device=self.device), self._first_layer(points)
        with np.errstate(over="ignore", invalid="ignore"):
            staged.numpy()[...] = points
            self._first_layer(staged.numpy())[..., -1] = first @ np.append(self.table.center, 1)
        return staged.to(self.device, non_blocking=True)

    def _first_layer(self, points: Floats) -> Floats:
        n_inputs, n_units = self.model.sizes(self.shape)[:2]
        return points[..., : n_units * (n_inputs + 1)].reshape(*points.shape[:-1], n_units, -1)
