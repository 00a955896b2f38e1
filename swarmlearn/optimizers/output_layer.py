"""Fit the output layer to fixed hidden units, which is a convex problem."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import logit

from swarmlearn.core import Floats, ModelProblem, Units

_CONJUGATE_STEPS = 6  # At most. Few outputs differ little in curvature, and need fewer.
_STEP_LENGTHS = (1.0, 0.5, 0.2, 0.05, 0.0)


def best_biases(problem: ModelProblem) -> Floats:
    """Give the scores whose outputs are the mean targets, or near them."""
    means = problem.shares @ problem.data.Y
    inside = np.clip(means, 1e-6, 1 - 1e-6)
    inverse = {"softmax": np.log(inside), "logistic": logit(inside), "tanh": np.zeros_like(means)}
    return np.asarray(inverse.get(problem.head.activation, means))


def refit(units: Units, output: Floats, alpha: float) -> tuple[Floats, float]:
    """Take a ridge Newton step, shortened until it helps. Return the layer and its mean loss."""
    ridge = np.append(np.full(output.shape[1] - 1, alpha), 0.0)
    before = units.set_output(output) + 0.5 * np.vdot(ridge * output, output)
    descent, gram = units.newton_system()
    descent -= ridge * output
    # The activations may be float32, and units may repeat each other.
    gram[np.diag_indices_from(gram)] += ridge + 1e-5 * gram.diagonal() + 1e-12
    factor = cho_factor(gram, check_finite=False)

    def divide(residual: Floats) -> Floats:
        return np.asarray(cho_solve(factor, residual.T, check_finite=False).T)

    if len(output) == 1 or units.head.activation == "identity":
        step = divide(descent)  # Every output has the same curvature, so this is exact.
    else:
        step = _solve(
            lambda change: units.curvature_times(change) + ridge * change, divide, descent
        )
    for length in _STEP_LENGTHS:
        moved = output + length * step if length else output
        loss = units.set_output(moved)
        if loss + 0.5 * np.vdot(ridge * moved, moved) <= before:
            break
    return moved, loss


def _solve(
    times: Callable[[Floats], Floats], divide: Callable[[Floats], Floats], target: Floats
) -> Floats:
    """Take a few preconditioned conjugate-gradient steps towards ``times(x) = target``."""

    def operator(function: Callable[[Floats], Floats]) -> LinearOperator:
        shape = target.size, target.size
        return LinearOperator(shape, lambda x: function(x.reshape(target.shape)), dtype=float)

    with np.errstate(divide="ignore", invalid="ignore"):  # The search then refuses the step.
        x, _ = cg(
            operator(times),
            target.ravel(),
            M=operator(divide),
            maxiter=min(len(target), _CONJUGATE_STEPS),
            rtol=0.01,
        )
    return np.asarray(x).reshape(target.shape)
