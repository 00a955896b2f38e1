"""The residuals of a linear model, measured in a way that allows for rounding."""

import numpy as np

from swarmlearn.core import Floats, LeastSquares
from swarmlearn.numerics.linalg import TINY
from swarmlearn.numerics.robust import column_medians
from swarmlearn.optimizers.vsl.state import Width
from swarmlearn.optimizers.vsl.threshold import RobustScale

_ROUNDING = 1e-13  # A prediction's rounding error, beside the size of its terms, with a margin.
_SIZE_ROWS = 64  # Enough for the order of magnitude of a column.
_LEAST_STEPS = 3  # Fewer equal steps may be those between a target and its outliers.


class Residuals:
    """Measures a linear model's errors on a sample of its rows."""

    def __init__(self, problem: LeastSquares) -> None:
        self.problem = problem
        data, centered, rank = problem.data, problem.model.has_offsets, problem.whitening.shape[1]
        self.rows = problem.sample.rows
        # Medians, because a wild value must not pass for the size of its column.
        sizes = column_medians(np.abs(data.X[:: len(data.X) // _SIZE_ROWS + 1]), _SIZE_ROWS)
        self.rounding = _ROUNDING * np.append(sizes, [1.0] * centered)
        self.scale = RobustScale(problem.sample, data.n_observations, rank, centered)
        self.resolutions = [_resolution(y) for y in data.Y[self.rows].T]

    def measure(self, coef: Floats, output: int, width: Width) -> tuple[float, float]:
        """Give the scale σ of an output's errors, and the threshold φ."""
        floor = float(np.abs(coef) @ self.rounding) + self.resolutions[output] / 2 + TINY
        return self.scale.measure(
            self.problem.errors(coef, output, self.rows), output, width, floor
        )

    def change(self, moves: Floats, coefs: Floats, scales: Floats) -> float:
        """Express how far each output's predictions moved beyond rounding in σ, and up to 1."""
        return float((np.clip(moves - np.abs(coefs) @ self.rounding, 0, scales) / scales).max())


def _resolution(y: Floats) -> float:
    """Give the step of a target that a sensor has rounded to a few levels, or else 0."""
    steps = np.diff(np.sort(y / 2))  # Halved, so that no step overflows.
    steps = steps[steps > 0]
    if not 0 < 2 * len(steps) < len(y):
        return 0.0
    least = float(steps.min())
    return 2 * least if np.count_nonzero(steps < 1.5 * least) >= _LEAST_STEPS else 0.0
