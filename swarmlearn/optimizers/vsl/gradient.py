"""The batch solver for any differentiable model: steepest descent on the robust loss.

It needs each row's error, which a backend does not give, so it runs the model's NumPy definition.
"""

import numpy as np

from swarmlearn.core import Floats, ModelProblem, Run, Scaling
from swarmlearn.numerics.linalg import TINY
from swarmlearn.numerics.robust import Activity, RowSample, irls_weights, systematic_sample
from swarmlearn.optimizers.vsl.state import BatchState, Settings
from swarmlearn.optimizers.vsl.threshold import RobustScale, robust_losses
from swarmlearn.utils.memory import row_blocks

_DIFFERENCE = 1e-6  # The step of the finite difference that gives Jᵀg, beside the weights' norm.
_HALVINGS = 40  # A step that is still too long after these is lost in rounding.
_MIN_SCALE = 1e-9  # Beside the size of the targets, so that an exact fit has a threshold.
_ROUNDING = 1e-12  # A point that was projected on the norm limit may be this far outside it.


class GradientSolver:
    """Steps along g = mean(ω·e·J) to the minimum of the linearised model, and backtracks."""

    def __init__(self, settings: Settings, run: Run) -> None:
        self.settings = settings
        self.state: BatchState = run.state.memory
        self.problem = problem = ModelProblem.require(run.problem)
        self.blocks = list(row_blocks(len(problem.shares), problem.model.row_width(problem.shape)))
        self.rows, shares = systematic_sample(problem.data.weights)
        X, Y = problem.data.X[self.rows], problem.data.Y[self.rows]
        inputs = Scaling.standard(X, shares).transform(X)
        sample = RowSample(self.rows, shares, inputs, Activity(inputs, Y, shares))
        self.scale = RobustScale(sample, problem.data.n_observations, 0, centered=True)
        self.floors = _MIN_SCALE * np.median(np.abs(Y), axis=0) + TINY
        self.scores = self._scores(run.state.x)

    def step(self, x: Floats) -> tuple[Floats, float]:
        """Give the next point, and how much it changed the robust loss."""
        problem, state, width = self.problem, self.state, self.settings.layer_width
        errors = problem.data.Y - problem.head.outputs(self.scores)
        # An error in a probability is at most 1. A large one is a hard row, and not an outlier.
        if problem.shape.task == "regression":
            for k, floor in enumerate(self.floors):
                measured = self.scale.measure(errors[self.rows, k], k, width, floor)
                state.scales[k], state.thresholds[k] = measured
        radius = self.settings.radius(self._norm(x), self.settings.fixed_norm)
        x, gain = self._backtrack(x, self._move(x, errors), radius)
        if self.settings.keep_trajectory:
            state.record_step(np.sqrt(problem.shares @ errors**2), self._norm(x), radius)
        return x, gain

    def _move(self, x: Floats, errors: Floats) -> Floats:
        """Give t·g, with t = ‖g‖² / mean((Jᵀg)²), and the penalty's share in both."""
        problem, head, data = self.problem, self.problem.head, self.problem.data
        deltas = head.row_gradients(self.scores, data.Y) * irls_weights(
            errors, self.state.thresholds
        )
        deltas *= problem.shares[:, None]
        strengths = problem.penalty * problem.penalized
        descent = -strengths * x
        for rows in self.blocks:
            descent -= problem.model.linearize(x, data.X[rows], problem.shape)[1](deltas[rows])
        if not (length := np.linalg.norm(descent)):
            return descent
        h = _DIFFERENCE * (1 + np.linalg.norm(x))
        changes = (self._scores(x + h / length * descent) - self.scores) / h
        curved = head.curvatures(head.outputs(self.scores), changes)
        curvature = problem.shares @ (changes * curved).sum(axis=1)
        curvature += strengths @ (descent / length) ** 2
        # Saturated outputs have no curvature, so no step may be much longer than the weights.
        return np.asarray(descent / max(curvature, length * _DIFFERENCE / h))

    def _backtrack(self, x: Floats, move: Floats, radius: float) -> tuple[Floats, float]:
        """Halve a move, projected within the radius, until the loss does not rise."""
        before = self._objective(x, self.scores)
        must_shrink = self._norm(x) > radius * (1 + _ROUNDING)  # Then the loss may have to rise.
        for halvings in range(_HALVINGS):
            point = x + move / 2**halvings
            if (norm := self._norm(point)) > radius:
                point *= 1 - self.problem.penalized * (1 - radius / norm)
            scores = self._scores(point)
            after = self._objective(point, scores)
            if after <= before or (must_shrink and np.isfinite(after)):
                self.scores = scores
                return point, abs(before - after)
        return x, 0.0

    def _scores(self, x: Floats) -> Floats:
        model, X, shape = self.problem.model, self.problem.data.X, self.problem.shape
        return np.concatenate([model.forward(x, X[rows], shape) for rows in self.blocks])

    def _loss(self, scores: Floats) -> float:
        head, data, shares = self.problem.head, self.problem.data, self.problem.shares
        if data.task == "classification":
            return float(shares @ head.row_losses(scores, data.Y))
        errors = data.Y - head.outputs(scores)
        return float(np.mean(shares @ robust_losses(errors, self.state.thresholds)))

    def _objective(self, x: Floats, scores: Floats) -> float:
        return self._loss(scores) + self.problem.penalty * self._norm(x) ** 2 / 2

    def _norm(self, x: Floats) -> float:
        return float(np.linalg.norm(x * self.problem.penalized))
