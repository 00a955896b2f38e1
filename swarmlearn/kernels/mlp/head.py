"""From scores in tiles to outputs, losses and their derivatives, as in ``core.head.Head``."""

from swarmlearn.kernels.mlp.layers import Network, activate_all
from swarmlearn.kernels.mlp.losses import (
    LOG_LOSS,
    POISSON,
    QUANTILE,
    QUANTILE_SMOOTHING,
    SQUARED_ERROR,
)
from swarmlearn.kernels.runtime import vecmath
from swarmlearn.kernels.runtime.jit import inline, subroutine
from swarmlearn.kernels.runtime.pointers import Pointer
from swarmlearn.kernels.runtime.simd import Vec, full, load, store, total, widen
from swarmlearn.kernels.runtime.vecmath import IDENTITY, SOFTMAX, derivative, exp


@inline
def _max_score(units: Pointer, first: int, n_units: int) -> Vec:
    highest = load(units, first)
    for unit in range(first + 1, first + n_units):
        highest = max(highest, load(units, unit))
    return highest


@subroutine
def softmax(units: Pointer, first: int, n_units: int) -> None:
    """Turn one tile's scores into probabilities, in place."""
    highest, partition = _max_score(units, first, n_units), full(0.0)
    for unit in range(first, first + n_units):
        value = exp(load(units, unit) - highest)
        store(units, unit, value)
        partition += value
    scale = 1.0 / partition
    for unit in range(first, first + n_units):
        store(units, unit, load(units, unit) * scale)


@inline
def last_activation(network: Network) -> int:
    """Give the activation to apply before `row_losses`. Only the squared error takes outputs."""
    return network.output_activation if network.loss == SQUARED_ERROR else IDENTITY


@inline
def loss_derivatives(network: Network, output: Vec, target: Vec) -> tuple[Vec, Vec]:
    """Give minus the slope of one output's loss and the factor on its curvature, as in `Head`."""
    if network.loss != QUANTILE:
        return target - output, full(1.0)
    curvature = 0.5 / max(abs(target - output), QUANTILE_SMOOTHING)
    return (target - output) * curvature + (network.quantile - 0.5), curvature


@inline
def row_losses(network: Network, outputs: Pointer, targets: Pointer, n_outputs: int, t: int) -> Vec:
    """Score one tile. ``outputs`` have had `last_activation`, but no softmax."""
    first, stop, loss = t * n_outputs, (t + 1) * n_outputs, full(0.0)
    if network.loss in (QUANTILE, POISSON):
        for k in range(first, stop):
            z, y = load(outputs, k), load(targets, k)
            if network.loss == POISSON:
                loss += max(exp(z) - y + y * (vecmath.log(max(y, 1e-30)) - z), 0.0)
            else:
                size = max(abs(y - z), QUANTILE_SMOOTHING)
                loss += 0.25 * ((y - z) * ((y - z) / size) + size)
                loss += (network.quantile - 0.5) * (y - z)
        return loss * (1 / n_outputs)
    if network.loss != LOG_LOSS:
        if network.output_activation == SOFTMAX:
            softmax(outputs, first, n_outputs)
        for k in range(first, stop):
            error = load(outputs, k) - load(targets, k)
            loss += error * error
        return loss * (0.5 / n_outputs)
    if network.output_activation == SOFTMAX:
        highest, partition = _max_score(outputs, first, n_outputs), full(0.0)
        for k in range(first, stop):
            z = load(outputs, k) - highest
            partition += exp(z)
            loss -= load(targets, k) * z
        return loss + vecmath.log(partition)
    for k in range(first, stop):
        z = load(outputs, k)
        loss += max(0.0, z) - load(targets, k) * z + vecmath.log(1.0 + exp(-abs(z)))
    return loss


@inline
def to_outputs(
    network: Network, values: Pointer, targets: Pointer, sample_weight: Pointer, n: int
) -> float:
    """Turn the scores of ``n`` tiles into outputs, in place, and return their weighted loss."""
    n_outputs, head, loss = network.sizes[-1], network.output_activation, 0.0
    activate_all(values, n * n_outputs, last_activation(network))
    for t in range(n):
        losses = row_losses(network, values, targets, n_outputs, t)
        loss += total(widen(losses * load(sample_weight, t)))
    if network.loss != SQUARED_ERROR:
        activate_all(values, n * n_outputs, head)
        for t in range(n if head == SOFTMAX else 0):
            softmax(values, t * n_outputs, n_outputs)
    return loss


@inline
def output_share(network: Network) -> float:
    """Give the factor on each output's loss. All but the log loss are means over the outputs."""
    return 1.0 if network.loss == LOG_LOSS else 1 / network.sizes[-1]


@inline
def row_gradients(
    network: Network, outputs: Pointer, targets: Pointer, n: int, out: Pointer
) -> None:
    """Differentiate each row's loss by its scores, on ``n`` tiles."""
    n_outputs, factor = network.sizes[-1], -output_share(network)
    for k in range(n * n_outputs):
        store(out, k, factor * loss_derivatives(network, load(outputs, k), load(targets, k))[0])
    if network.loss == SQUARED_ERROR:
        _backward(network.output_activation, outputs, n_outputs, n, out)


@inline
def curvatures(
    network: Network, head: int, outputs: Pointer, targets: Pointer, n: int, changes: Pointer
) -> None:
    """Multiply ``changes`` of the scores by each row's Gauss-Newton Hessian, in place."""
    n_outputs, share = network.sizes[-1], output_share(network)
    for _ in range(2 if network.loss == SQUARED_ERROR else 1):
        _backward(head, outputs, n_outputs, n, changes)
    for k in range(n * n_outputs):
        factor = loss_derivatives(network, load(outputs, k), load(targets, k))[1]
        store(changes, k, load(changes, k) * factor * share)


@subroutine
def _backward(head: int, outputs: Pointer, n_outputs: int, n: int, values: Pointer) -> None:
    """Multiply each row's ``values`` by the Jacobian of the output activation, in place."""
    for t in range(n):
        first, stop, mean = t * n_outputs, (t + 1) * n_outputs, full(0.0)
        for k in range(first, stop if head == SOFTMAX else first):
            mean += load(outputs, k) * load(values, k)
        for k in range(first, stop):
            store(values, k, (load(values, k) - mean) * derivative(load(outputs, k), head))


@subroutine
def weigh_rows(values: Pointer, width: int, n: int, factors: Pointer) -> None:
    """Multiply each row of ``n`` tiles by its factor, in place."""
    for t in range(n):
        for k in range(t * width, (t + 1) * width):
            store(values, k, load(values, k) * load(factors, t))
