"""The training rows on the device."""

from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from swarmlearn.core import Data, Features, Floats, Scaling
from swarmlearn_cuda.device import blocks, download, upload, upload_indices
from swarmlearn_cuda.products import moments

_VALUES_IN_A_BLOCK = 2**23  # Enough to hide the cost of a launch, in small temporary tables.
# The fused kernel reads a row's inputs in chunks. Triton multiplies none shorter than 16.
SHORTEST_CHUNK, LONGEST_CHUNK = 16, 32


class Table(NamedTuple):
    """Rows in float32. The inputs are centred first, so that an offset costs no digits."""

    inputs: Tensor
    """As `of` makes them, a view of rows that are padded with zeros to `padded_width`."""
    targets: Tensor
    shares: Tensor
    center: Floats

    @classmethod
    def of(cls, data: Data, shares: Floats, device: torch.device) -> Self:
        """Copy the rows. Ramps and levels travel in their compact form."""
        center, (n_rows, n_features) = data.moments[0], data.inputs.shape
        padded = torch.zeros(n_rows, padded_width(n_features), dtype=torch.float32, device=device)
        inputs = padded[:, :n_features]
        if isinstance(features := data.inputs, Features):
            n_dense = features.dense.shape[1]
            offset, scale = features.centered(center).scaling
            _copy(features.dense, Scaling(offset[:n_dense], scale[:n_dense]), inputs[:, :n_dense])
            _write_cells(features, Scaling(offset[n_dense:], scale[n_dense:]), inputs[:, n_dense:])
        else:
            _copy(features, Scaling(center, np.ones(n_features)), inputs)
        return cls(inputs, upload(data.Y, device), upload(shares, device), center)

    def with_inputs(self, inputs: Tensor) -> Self:
        """Put a layer's signals in place of the inputs, and centre them where they lie."""
        center = moments(inputs[:, :0], inputs, self.shares)[0, :-1].float()
        return self._replace(inputs=inputs.sub_(center), center=download(center))

    def variances(self) -> Floats:
        total = self.shares.new_zeros(self.inputs.shape[1], dtype=torch.float64)
        for rows in blocks(len(self.inputs), _VALUES_IN_A_BLOCK // len(total)):
            total += (self.inputs[rows].double().square() * self.shares[rows, None]).sum(0)
        return download(total)

    def take(self, rows: Tensor | slice) -> Self:
        return type(self)(self.inputs[rows], self.targets[rows], self.shares[rows], self.center)


def _copy(table: Floats, scaling: Scaling, out: Tensor) -> None:
    """Scale a table on the device, in float64, and round it into ``out``."""
    center, scale = (torch.tensor(each, device=out.device) for each in scaling)
    for rows in blocks(len(table), _VALUES_IN_A_BLOCK // (table.shape[1] + 1)):
        out[rows] = (upload(table[rows], out.device, torch.float64) - center) / scale


def _write_cells(features: Features, scaling: Scaling, out: Tensor) -> None:
    """Write the ramps and levels out, as `Features.toarray` does."""
    first_cells = upload_indices(features.first_cells, out.device)
    center, scale = (upload(each, out.device) for each in scaling)
    for rows in blocks(len(out), _VALUES_IN_A_BLOCK // (out.shape[1] + 1)):
        cells = upload(features.cells[rows], out.device, torch.int32).long()
        edges = torch.zeros_like(out[rows]).scatter_(1, first_cells[cells], 1.0)
        block = edges.scatter_(1, cells, edges.gather(1, cells) - 1).cumsum(1)
        block.scatter_(1, cells, upload(features.fractions[rows], out.device))
        out[rows] = block.sub_(center).div_(scale)


def padded_width(n_features: int) -> int:
    chunk = SHORTEST_CHUNK if n_features <= SHORTEST_CHUNK else LONGEST_CHUNK
    return n_features + -n_features % chunk
