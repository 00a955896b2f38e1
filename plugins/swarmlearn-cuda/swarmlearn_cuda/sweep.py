"""The steps of a sweep. Each is one small copy, one launch, and at most one wait."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor
from torch.nn.functional import pad

from swarmlearn.backends.unitwise import (
    MAX_NEWTON_STEP,
    STEP_SHARPNESS,
    Subspace,
    SweepRows,
    UnitSubproblem,
)
from swarmlearn.core import Floats
from swarmlearn_cuda.device import empty, memory_for, staging, upload
from swarmlearn_cuda.head import DeviceHead
from swarmlearn_cuda.kernels import OPTIONS
from swarmlearn_cuda.kernels import sweep as kernels
from swarmlearn_cuda.table import Table

_ROWS, _WARPS = 1024, 8
_SCORED_ROWS, _PARTICLES = 256, 16
_COLUMNS = 8
_MOST_SPANS = 128  # The programs that share out the rows. The host adds up a sum from each.

_in_a_sweep = memory_for("the rows of a sweep")


class _Channel:
    """Buffers for a kernel's arguments and sums, each on the device and in pinned memory."""

    def __init__(self, n_arguments: int, n_spans: int, n_sums: int, device: torch.device) -> None:
        self._outbox = staging(n_arguments, device=device)
        self._inbox = staging(n_spans, n_sums, device=device)
        self._outgoing, self._incoming = self._outbox.numpy(), self._inbox.numpy()
        self._arguments = empty(n_arguments, device=device)
        self._sums = empty(n_spans, n_sums, device=device)

    def call(self, launch: Callable[[Tensor, Tensor], object], arguments: NDArray[Any]) -> Floats:
        """Send the arguments, launch, and wait for the sums. The buffers are then free again."""
        self._outgoing[:] = arguments
        self._arguments.copy_(self._outbox, non_blocking=True)
        launch(self._arguments, self._sums)
        self._inbox.copy_(self._sums)
        return np.asarray(self._incoming.sum(axis=0, dtype=np.float64))


@dataclass(frozen=True, eq=False)
class DeviceRows(SweepRows):
    """Tables are (column, row), padded to whole tiles with rows of no weight."""

    inputs: Tensor
    targets: Tensor
    scores: Tensor
    sample_weight: Tensor
    activation: str
    head: DeviceHead
    channels: dict[tuple[int, int], _Channel] = field(default_factory=dict)

    @property
    def n_rows(self) -> int:
        return len(self.sample_weight)

    @property
    def n_spans(self) -> int:
        return min(self.n_rows // _ROWS, _MOST_SPANS)

    @_in_a_sweep
    def subproblem(
        self, weights: NDArray[Any], direction: NDArray[Any], output_weight: float
    ) -> "DeviceSubproblem":
        return DeviceSubproblem(self, weights, direction, output_weight)

    def sums(
        self, launch: Callable[[Tensor, Tensor], object], n_sums: int, *parts: ArrayLike
    ) -> Floats:
        """Launch a kernel on these arguments, end to end, and add up its programs' sums."""
        arguments = np.concatenate(parts, axis=None)
        key = len(arguments), n_sums
        if key not in self.channels:
            self.channels[key] = _Channel(len(arguments), self.n_spans, n_sums, self.scores.device)
        return self.channels[key].call(launch, arguments)

    def new_table(self, n_columns: int) -> Tensor:
        return empty(n_columns, self.n_rows, device=self.scores.device)


@_in_a_sweep
def sweep_rows(table: Table, scores: Tensor, activation: str, head: DeviceHead) -> DeviceRows:
    """Copy the rows into the layout that the kernels read."""
    padding = 0, -len(scores) % _ROWS
    inputs, targets, scores, weight = (
        pad(each, padding).contiguous()
        for each in (table.inputs.T, table.targets.T, scores.T, table.shares)
    )
    return DeviceRows(inputs, targets, scores, weight, activation, head)


class DeviceSubproblem(UnitSubproblem):
    """Keeps each row's activation, residual and curvature on the device."""

    def __init__(
        self, rows: DeviceRows, weights: NDArray[Any], direction: NDArray[Any], output_weight: float
    ) -> None:
        self._rows = rows
        self._direction = direction.copy()
        self._output_weight = output_weight
        self._state = rows.new_table(kernels.N_STATES)

        def launch(arguments: Tensor, sums: Tensor) -> None:
            kernels.expand[(rows.n_spans,)](
                arguments,
                sums,
                rows.inputs,
                rows.targets,
                rows.scores,
                rows.sample_weight,
                self._state,
                rows.n_rows,
                len(rows.inputs),
                len(direction),
                rows.activation,
                rows.head.activation,
                rows.head.loss,
                rows.head.quantile,
                MAX_NEWTON_STEP,
                STEP_SHARPNESS,
                _ROWS,
                _COLUMNS,
                num_warps=_WARPS,
                **OPTIONS,
            )

        sums = rows.sums(launch, len(weights), weights, direction)
        self.negative_gradient, self.curvature = sums[:-1], float(sums[-1])

    @_in_a_sweep
    def project(self, basis: NDArray[Any], damping: float) -> Subspace:
        rows, n_directions = self._rows, len(basis)
        projected = rows.new_table(n_directions)
        damped = rows.new_table(kernels.N_DAMPED_STATES)

        def launch(arguments: Tensor, sums: Tensor) -> None:
            kernels.project[(rows.n_spans,)](
                arguments,
                sums,
                rows.inputs,
                rows.sample_weight,
                self._state,
                damped,
                projected,
                rows.n_rows,
                len(rows.inputs),
                n_directions,
                _ROWS,
                _COLUMNS,
                num_warps=_WARPS,
                **OPTIONS,
            )

        @_in_a_sweep
        def score(candidates: NDArray[Any]) -> Floats:
            def launch(arguments: Tensor, sums: Tensor) -> None:
                kernels.score[-(-len(candidates) // _PARTICLES), rows.n_spans](
                    arguments,
                    sums,
                    projected,
                    damped,
                    rows.n_rows,
                    len(candidates),
                    n_directions,
                    rows.activation,
                    _SCORED_ROWS,
                    _PARTICLES,
                    num_warps=_WARPS,
                    **OPTIONS,
                )

            return rows.sums(launch, 3 * len(candidates), candidates).reshape(-1, 3)

        residual, curvature = rows.sums(launch, 2, damping, self._output_weight, basis).tolist()
        return Subspace(residual, curvature, score)

    @_in_a_sweep
    def replace(self, weights: NDArray[Any], output_weight: float, shift: float) -> DeviceRows:
        rows = self._rows
        scores = rows.new_table(len(rows.scores))
        change = [-self._output_weight, output_weight, shift]
        kernels.replace[(rows.n_rows // _ROWS,)](
            # Nothing waits for this step, so it cannot share a channel's pinned memory.
            upload(np.concatenate([change, weights, self._direction]), scores.device),
            rows.inputs,
            rows.scores,
            self._state,
            scores,
            rows.n_rows,
            len(rows.inputs),
            len(scores),
            rows.activation,
            _ROWS,
            num_warps=_WARPS,
            **OPTIONS,
        )
        return replace(rows, scores=scores)
