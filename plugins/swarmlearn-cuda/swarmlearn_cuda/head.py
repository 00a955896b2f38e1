"""``swarmlearn.core.Head`` on tensors whose last axis is the outputs."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

_FORWARD: dict[str, Callable[[Tensor], Tensor]] = {
    "identity": lambda z: z,
    "logistic": torch.sigmoid,
    "relu": torch.relu,
    "step": lambda z: (z > 0).to(z.dtype),
    "tanh": torch.tanh,
    "softmax": lambda z: z.softmax(-1),
}

BACKWARD: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "identity": lambda a, g: g,
    "logistic": lambda a, g: g * a * (1 - a),
    "relu": lambda a, g: g * (a > 0),
    "tanh": lambda a, g: g * (1 - a * a),
    "softmax": lambda a, g: a * (g - (a * g).sum(-1, keepdim=True)),
}


class DeviceHead(NamedTuple):
    activation: str
    loss: str

    def outputs(self, scores: Tensor) -> Tensor:
        return _FORWARD[self.activation](scores)

    def total_loss(self, scores: Tensor, targets: Tensor, shares: Tensor) -> Tensor:
        """Add up the rows' losses in float64, each times its share."""
        if self.loss == "squared_error":
            terms = (self.outputs(scores) - targets).square() * (0.5 / scores.shape[-1])
        elif self.activation == "softmax":
            terms = -targets * scores.log_softmax(-1)
        else:
            terms = scores.relu() - targets * scores + (-scores.abs()).exp().log1p()
        return (terms.sum(-1) * shares).sum(-1, dtype=torch.float64)

    def row_gradients(self, scores: Tensor, targets: Tensor) -> Tensor:
        outputs = self.outputs(scores)
        return self._through_outputs(outputs, outputs - targets)

    def curvatures(self, outputs: Tensor, changes: Tensor) -> Tensor:
        return self._through_outputs(outputs, BACKWARD[self.activation](outputs, changes))

    def mean_curvatures(self, outputs: Tensor) -> Tensor:
        diagonal = self._replace(activation="logistic") if self.activation == "softmax" else self
        return diagonal.curvatures(outputs, torch.ones_like(outputs)).mean(-1)

    def _through_outputs(self, outputs: Tensor, errors: Tensor) -> Tensor:
        if self.loss == "log_loss":  # Its slope cancels the activation's.
            return errors
        return BACKWARD[self.activation](outputs, errors) / outputs.shape[-1]
