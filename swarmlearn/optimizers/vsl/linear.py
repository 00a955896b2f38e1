"""The batch solver for a linear model: an M-estimator, fitted by IRLS."""

import numpy as np

from swarmlearn.core import Floats, LeastSquares, Run
from swarmlearn.optimizers.vsl.irls import IRLSStep, RidgePath
from swarmlearn.optimizers.vsl.misfit import Misfit
from swarmlearn.optimizers.vsl.residuals import Residuals
from swarmlearn.optimizers.vsl.state import BatchState, Settings

_FREE_STEPS = 25  # After these the threshold only rises, so that it cannot cycle,
_PLUNGE = 4  # unless the errors fall by this factor.
# Only outliers lie beyond the automatic threshold, so they are rejected from there on. The errors
# of a line through a curve reach further, so then rejection starts at this multiple of it.
_CURVED_REJECTION = 3.0
_SETTLED = 0.25  # In σ. After a smaller step, few rows will cross the threshold.


class LinearSolver:
    """Each step sets the threshold, and solves weighted least squares within the norm limit."""

    def __init__(self, settings: Settings, run: Run) -> None:
        self.settings = settings
        self.state: BatchState = run.state.memory
        self.problem = LeastSquares.require(run.problem)
        self.residuals = Residuals(self.problem)
        self.rejections: dict[int, float] = {}
        self.least_thresholds: list[float] = []

    def step(self, x: Floats) -> tuple[Floats, float]:
        """Give the next point, and how far it moved the predictions."""
        problem, state = self.problem, self.state
        before = x.reshape(problem.shape.n_outputs, -1)
        for output, coef in enumerate(before):
            scale, threshold = self.residuals.measure(coef, output, self.settings.layer_width)
            if self.settings.layer_width == "auto" and output not in self.rejections:
                is_curved = Misfit(problem, coef, output, threshold).is_curved()
                self.rejections[output] = _CURVED_REJECTION if is_curved else 1.0
            if self.least_thresholds:
                threshold = max(threshold, self.least_thresholds[output])
            is_free = state.n_steps < _FREE_STEPS or scale < state.scales[output] / _PLUNGE
            if is_free or threshold > state.thresholds[output]:
                state.scales[output], state.thresholds[output] = scale, threshold
        norms = self._norms(before)
        solutions = [self._solve(before[k], k, norm) for k, norm in enumerate(norms)]
        after, moves = map(np.array, zip(*solutions, strict=True))
        state.n_steps += 1
        if self.settings.keep_trajectory:
            squares = [problem.shares @ problem.errors(w, k) ** 2 for k, w in enumerate(before)]
            radii = np.vectorize(self.settings.radius)(norms, state.max_norms)
            state.record_step(np.sqrt(squares), self._norms(after), radii)
        change = self.residuals.change(moves, after, state.scales)
        if self.rejections and not self.least_thresholds and change < _SETTLED:
            # Only a fit that has settled shows which rows it is going to reject.
            self.least_thresholds = [
                Misfit(problem, coef, output, state.thresholds[output]).least_threshold()
                for output, coef in enumerate(after)
            ]
            change = 1.0 if any(self.least_thresholds) else change
        return after, change

    def _norms(self, coefs: Floats) -> Floats:
        return np.asarray(np.linalg.norm(coefs[:, : self.problem.shape.n_features], axis=1))

    def _solve(self, coef: Floats, output: int, norm: float) -> tuple[Floats, float]:
        problem, state, n_outputs = self.problem, self.state, self.problem.shape.n_outputs
        step = IRLSStep(
            problem, coef, output, state.thresholds[output], self.rejections.get(output, 0.0)
        )
        # Without the rows whose inputs are wild. A wide table's would be larger than the table.
        state.gram = step.problem.mean_squares if problem.is_wide else step.problem.gram
        strength = n_outputs * problem.penalty
        if self.settings.max_norm and step.penalty.any():
            path = RidgePath(step)
            if self.settings.max_norm == "gcv":
                state.max_norms[output] = path.gcv_norm(problem.data.n_observations)
            radius = self.settings.radius(norm, state.max_norms[output])
            strength = max(strength, path.strength_for(radius))
        return step.solve(strength)
