"""The zero start."""

import numpy as np

from swarmlearn.core import Floats, Initializer, Run


class Zeros(Initializer):
    """Starts every weight at zero. Gradient methods cannot tell hidden units apart from there."""

    def propose(self, run: Run, n_points: int) -> Floats:
        return np.zeros((n_points, run.problem.n_dims))
