"""The NumPy definition of every step in `swarmlearn.backends.unitwise`."""

from copy import copy
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from swarmlearn.backends import unitwise
from swarmlearn.core import ACTIVATIONS, Floats, Head
from swarmlearn.numerics.linalg import weighted_gram
from swarmlearn.utils.memory import require_memory, row_blocks


class NumPyLastLayers(unitwise.LastLayers):
    """Keeps a centred copy of the ``inputs``."""

    def __init__(self, problem: unitwise.Unitwise, inputs: Floats) -> None:
        n_rows, n_units = len(inputs), problem.n_units
        require_memory(n_rows * n_units // 2, f"{n_units:,} units on {n_rows:,} rows")
        center = problem.shares @ inputs
        self.inputs = inputs - center
        # Column by column, because NumPy is slow to sum along short rows.
        self.targets = np.asfortranarray(problem.data.Y)
        self.sample_weight = problem.shares
        self.head = problem.head
        variances = np.einsum("i,ij,ij->j", problem.shares, self.inputs, self.inputs)
        super().__init__(problem, center, variances)

    def take(self, rows: NDArray[np.intp], sample_weight: Floats) -> Self:
        taken = copy(self)
        taken.inputs, taken.targets = self.inputs[rows], self.targets[rows]
        taken.sample_weight = sample_weight.copy()
        return taken

    def output_layer(self, hidden: Floats, output: Floats) -> "NumPyOutputLayer":
        features = np.empty((len(self.inputs), len(hidden) + 1), order="F")
        for rows in row_blocks(*features.shape):
            features[rows, :-1] = _activate(self.activation, self.inputs[rows], hidden)
        features[:, -1] = 1
        return NumPyOutputLayer(self, features, output)


class NumPyOutputLayer(unitwise.OutputLayer):
    """Keeps the ``features``, which are the hidden activations and a 1, and the scores."""

    def __init__(self, layers: NumPyLastLayers, features: Floats, output: Floats) -> None:
        self._layers = layers
        self.features = features
        self.scores = self._times(output)
        losses = layers.head.row_losses(self.scores, layers.targets)
        self.loss = float(layers.sample_weight @ losses)

    def with_weights(self, output: Floats) -> "NumPyOutputLayer":
        return NumPyOutputLayer(self._layers, self.features, output)

    def errors(self) -> Floats:
        return np.asarray(np.abs(self._residuals(slice(None))).sum(axis=1))

    def sample_rows(self, rows: NDArray[np.intp]) -> tuple[Floats, Floats]:
        inputs, residuals = self._layers.inputs[rows], self._residuals(rows)
        return np.ascontiguousarray(inputs), np.ascontiguousarray(residuals)

    def newton_system(self) -> unitwise.NewtonSystem:
        head, sample_weight = self._layers.head, self._layers.sample_weight
        outputs, targets = head.outputs(self.scores), self._layers.targets
        return unitwise.NewtonSystem(
            self._transpose_times(self._residuals(slice(None))),
            weighted_gram(self.features, sample_weight * head.mean_curvatures(outputs, targets)),
            lambda change: self._transpose_times(
                head.curvatures(outputs, self._times(change), targets)
            ),
        )

    def sweep_rows(self) -> "NumPyRows":
        layers = self._layers
        tables = layers.sample_weight, layers.inputs, layers.targets, self.scores
        return NumPyRows(layers.activation, layers.head, *tables)

    def _residuals(self, rows: NDArray[np.intp] | slice) -> Floats:
        return -self._layers.head.row_gradients(self.scores[rows], self._layers.targets[rows])

    def _times(self, output: Floats) -> Floats:
        return np.asarray(output @ self.features.T).T

    def _transpose_times(self, by_row: Floats) -> Floats:
        weighted = by_row * self._layers.sample_weight[:, None]
        return np.asarray(weighted.T @ self.features)


@dataclass(frozen=True, eq=False)
class NumPyRows(unitwise.SweepRows):
    """The rows' weights, centred inputs, targets and scores."""

    activation: str
    head: Head
    sample_weight: Floats
    inputs: Floats
    targets: Floats
    scores: Floats

    def subproblem(self, weights: Floats, direction: Floats, output_weight: float) -> "_Subproblem":
        return _Subproblem(self, weights, np.array(direction, np.float64), output_weight)


class _Subproblem(unitwise.UnitSubproblem):
    def __init__(self, rows: NumPyRows, weights: Floats, direction: Floats, weight: float) -> None:
        head, function = rows.head, ACTIVATIONS[rows.activation]
        along = np.broadcast_to(direction, rows.scores.shape)
        r = -rows.sample_weight * (head.row_gradients(rows.scores, rows.targets) @ direction)
        h = rows.sample_weight * (
            head.curvatures(head.outputs(rows.scores), along, rows.targets) @ direction
        )
        if head.activation != "identity":
            h = np.maximum(h, np.abs(r) / unitwise.MAX_NEWTON_STEP)
        z = rows.inputs @ weights[:-1] + weights[-1]
        a = function.forward(z)
        is_step = rows.activation == "step"
        by_z = r / (1 + unitwise.STEP_SHARPNESS * z * z) if is_step else function.backward(a, r)
        self.negative_gradient = by_z @ rows.inputs
        self.curvature = float(h.sum())
        self._rows, self._direction = rows, direction
        self._r, self._h, self._contribution = r, h, weight * a

    def project(self, basis: Floats, damping: float) -> unitwise.Subspace:
        projected = self._rows.inputs @ basis.T
        h = self._h + damping * self._rows.sample_weight
        r = self._r + h * self._contribution

        def score(candidates: Floats) -> Floats:
            sums = np.zeros((len(candidates), 3))
            for rows in row_blocks(len(r), len(candidates)):
                a = _activate(self._rows.activation, projected[rows], candidates)
                sums += np.transpose([r[rows] @ a, h[rows] @ a, h[rows] @ (a * a)])
            return sums

        return unitwise.Subspace(float(r.sum()), float(h.sum()), score)

    def replace(self, weights: Floats, output_weight: float, shift: float) -> NumPyRows:
        a = _activate(self._rows.activation, self._rows.inputs, weights[None])[:, 0]
        change = output_weight * a + shift - self._contribution
        return replace(self._rows, scores=self._rows.scores + np.outer(change, self._direction))


def _activate(activation: str, inputs: Floats, units: Floats) -> Floats:
    sums = (units[:, :-1] @ inputs.T).T
    sums += units[:, -1]
    return ACTIVATIONS[activation].forward(sums)
