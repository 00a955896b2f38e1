"""The online rule: the call of its kernel, and the solver for ``mode="online"``."""

import math
from functools import lru_cache

import numpy as np

from swarmlearn import kernels
from swarmlearn.core import Floats, LeastSquares, Run, Scaling
from swarmlearn.kernels.online.state import OnlineParams, StreamState
from swarmlearn.optimizers.vsl.residuals import Residuals
from swarmlearn.optimizers.vsl.state import OnlineState, Settings
from swarmlearn.optimizers.vsl.threshold import MIN_WIDTH
from swarmlearn.utils.arrays import kernel_input

_VALUES_IN_A_CALL = 2**28  # Returning to Python this often keeps Ctrl-C prompt.
_VALUES_IN_AN_OUTPUT = 128  # What an output's experts cost, in values of the Gram matrix.
_WIDEST = 40  # In σ. The normal density is zero beyond it.


def learn_rows(
    stream: StreamState,
    settings: Settings,
    scalings: tuple[Scaling, Scaling],
    rows: tuple[Floats, Floats, Floats],
    are_new: bool = True,
) -> tuple[Floats, Floats, list[Floats]]:
    """Predict and then learn each row of X, Y and weights, changing ``stream`` in place.

    Return the flat weights, the predictions, and the new pieces of the trajectory.
    """
    X, Y, weights = rows = kernel_input(rows[0]), kernel_input(rows[1]), kernel_input(rows[2])
    predictions = np.empty(Y.shape)
    path = np.empty((len(Y) * settings.keep_trajectory, Y.shape[1], 4))
    coef = np.empty(stream.weights.shape[:2])
    scratch = np.zeros((12, stream.gram.shape[1]))
    params, results = _kernel_params(settings), (predictions, path, coef)
    step = _VALUES_IN_A_CALL // (stream.gram.size + _VALUES_IN_AN_OUTPUT * len(coef)) + 1
    for start in range(0, len(X) or 1, step):
        span = start, min(start + step, len(X))
        kernels.online.update.learn(stream, params, scalings, rows, span, are_new, results, scratch)
    return coef.ravel(), predictions, [path[weights > 0]] if settings.keep_trajectory else []


@lru_cache
def _kernel_params(settings: Settings) -> OnlineParams:
    width = MIN_WIDTH if settings.layer_width == "auto" else settings.layer_width or np.inf
    c = min(width, _WIDEST)
    density = math.exp(-(c**2) / 2) / math.sqrt(2 * math.pi)
    clipped_variance = 1 - 2 * c * density + (c**2 - 1) * math.erfc(c / math.sqrt(2))
    gain = 0.0 if settings.gain == "auto" else settings.gain
    rates = settings.level_rate, settings.reaching_rate
    return OnlineParams(settings.gain == "auto", gain, width, *rates, clipped_variance)


class OnlineSolver:
    """Each step is one pass over the rows. All of them give the Gram matrix and the first σ."""

    def __init__(self, settings: Settings, run: Run) -> None:
        self.settings = settings
        problem = LeastSquares.require(run.problem)
        self.residuals = Residuals(problem)
        if not isinstance(start := run.state.memory, OnlineState):
            coefs = run.state.x.reshape(problem.shape.n_outputs, -1)
            start.scales[:] = [self.residuals.measure(w, k, None)[0] for k, w in enumerate(coefs)]
            start.gram = problem.gram
            run.state.memory = OnlineState(start.to_stream(coefs), start.scales, 0.0, [])
            run.state.memory.stream.counts["n_learned"] = 0
        self.state: OnlineState = run.state.memory

    def step(self, x: Floats) -> tuple[Floats, float]:
        """Give the next point, and how far it moved the predictions."""
        data, state = self.residuals.problem.data, self.state
        unscaled = Scaling.identity(data.X.shape[1]), Scaling.identity(data.Y.shape[1])
        rows = data.X, data.Y, data.weights
        point, _, path = learn_rows(state.stream, self.settings, unscaled, rows, are_new=False)
        state.path += path
        before, after = np.reshape([x, point], (2, len(state.scales), -1))
        moves = np.abs((after - before) @ self.residuals.problem.sqrt_gram).sum(axis=1)
        return point, self.residuals.change(moves, after, state.scales)
