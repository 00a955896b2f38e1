"""The part of a sweep that reads no rows: a small swarm searches each hidden unit's weights.

Compiled code calls these functions for the CPU backend, and Python does for any other. The sums
over rows that they take are defined in ``swarmlearn.backends.unitwise``.
"""

from typing import NamedTuple

import numpy as np

from swarmlearn.kernels.draws import fold_in, uniform
from swarmlearn.kernels.runtime.jit import dot, dual_entry, inline, reassociating
from swarmlearn.kernels.runtime.vecmath import ACTIVATIONS, IDENTITY, RELU, STEP
from swarmlearn.kernels.swarm.rule import best_particle, keep_bests, move_particle
from swarmlearn.kernels.swarm.state import Swarm
from swarmlearn.kernels.unitwise.plan import SweepPlan
from swarmlearn.utils.arrays import Float32Array, Floats, Ints

DAMPING, LINEAR_BIAS, OLD_WEIGHT, NEW_WEIGHT, SHIFT = range(
    5
)  # The entries of UnitBuffers.coefficients.
FAILED, SCORED = range(2)  # The entries of Workspace.counters.

_TINY = 1e-30  # Keeps a divisor positive, also in float32.
_JITTER = 1e-3  # Relative noise that keeps two equal examples from giving a zero vector.
_LEAST_NOISE = 1e-20  # Gives even a zero vector a direction.
_MOST_FAILED = 12  # After this many failures in a row to start a unit, the empty ones are skipped.
_NEW_RADIUS = 2.0  # A new unit's weights are only a guess, so its swarm starts far from them.
_NEAREST = 0.2  # Particles start at distances from the radius down to this fraction of it.
_STRETCH = 1.5  # They start farther out along the gradient and the bias, where gains are likely.
_FAR = 16.0  # In deviations of the sums: a kink there lies beyond every input that is not clipped.
_LINEAR_MARGIN = 1.002  # A small unit gains less than a kink costs, and must not turn linear.
_DAMPING = 0.05  # This fraction of the mean curvature keeps well-fitted rows from being ignored.
_LEAST_VARIANCE = 1e-4  # Of the mean square. The sums are float32, so less is only rounding.


class UnitBuffers(NamedTuple):
    """The arguments of the steps on rows, for the unit in training. Weights end with a bias."""

    weights: Float32Array
    """The unit's input weights: the present ones, and after `finish_unit` the new ones."""
    direction: Float32Array
    """The unit's output weights are a multiple of this unit vector."""
    basis: Float32Array
    """Orthonormal rows, with zero biases, that span the weights searched."""
    candidates: Float32Array
    """Each particle's coordinates in the basis, and its bias. `finish_unit` puts the best first."""
    coefficients: Float32Array


class Workspace(NamedTuple):
    """What a sweep changes, and what it must know of the layer."""

    hidden: Floats
    output: Floats
    activation: int
    input_scale: float
    unit: UnitBuffers
    swarm: Swarm
    losses: Floats
    best_sums: Floats
    """For each particle, the three sums at its best position."""
    vector: Floats
    buffer: Float32Array
    counters: Ints
    """The attempts in a row that failed to start a unit, and the candidates scored."""


def new_workspace(plan: SweepPlan, activation: str, input_scale: float) -> Workspace:
    """Allocate a sweep's memory, with copies of the plan's layers."""
    n, width = plan.n_particles, plan.hidden.shape[1]
    swarm_shape = n, plan.n_directions + 1
    shapes = width, len(plan.output), (plan.n_directions, width), swarm_shape, SHIFT + 1
    position, velocity, best = np.zeros((3, *swarm_shape))
    return Workspace(
        plan.hidden.copy(),
        plan.output.copy(),
        ACTIVATIONS.index(activation),
        input_scale,
        UnitBuffers(*(np.zeros(shape, np.float32) for shape in shapes)),
        Swarm(position, velocity, best, np.zeros(n), np.zeros(n, np.int64), np.zeros(2, np.int64)),
        losses=np.zeros(n),
        best_sums=np.zeros((n, 3)),
        vector=np.zeros(width - 1),
        buffer=np.zeros((2, width - 1), np.float32),
        counters=np.zeros(2, np.int64),
    )


@dual_entry
def start_unit(plan: SweepPlan, work: Workspace, index: int) -> bool:
    """Set a unit's weights, direction and output weight, or return False to skip the unit."""
    weights, outputs = work.hidden[index], work.output[:, index]
    work.unit.coefficients[OLD_WEIGHT] = np.sqrt(dot(outputs, outputs))
    if work.unit.coefficients[OLD_WEIGHT] == 0:
        if work.counters[FAILED] >= _MOST_FAILED:
            return False
        # A new unit separates a badly fitted example from another, and reduces its residual.
        key = fold_in(plan.params.seed, -1 - index)
        chosen = int(uniform(key, 0) * len(plan.examples))
        one, other = plan.examples[chosen], plan.examples[int(uniform(key, 1) * len(plan.examples))]
        jitter = _JITTER * work.input_scale
        for j in range(len(one)):
            weights[j] = one[j] - other[j] + jitter * (uniform(key, 3 + j) - 0.5)
        scale = 1 / (work.input_scale * np.sqrt(dot(weights[:-1], weights)) + _TINY)
        for j in range(len(one)):
            weights[j] *= scale
        between = uniform(key, 2)
        weights[-1] = -between * dot(one, weights) - (1 - between) * dot(other, weights)
        outputs = plan.residuals[chosen]
    length = np.sqrt(dot(outputs, outputs)) + _TINY
    for k in range(len(outputs)):
        work.unit.direction[k] = outputs[k] / length
    for j in range(len(weights)):
        work.unit.weights[j] = weights[j]
    return True


@dual_entry
def choose_subspace(
    plan: SweepPlan, work: Workspace, index: int, negative_gradient: Floats, curvature: float
) -> None:
    """Span the weights, the gradient and some examples by Gram-Schmidt, and start the swarm.

    The gradient is taken three times: whitened, as it is, and with only the inputs' scales undone.
    """
    key = fold_in(plan.params.seed, index)
    weights, basis, vector = work.hidden[index], work.unit.basis, work.vector
    n_inputs, old_weight = len(vector), work.unit.coefficients[OLD_WEIGHT]
    shrinkage = plan.alpha / old_weight if old_weight > 0 and work.activation != STEP else 0.0
    work.unit.coefficients[DAMPING] = _DAMPING * curvature
    for row in range(len(basis)):
        source = plan.examples[int(uniform(key, row) * len(plan.examples))]
        source = weights if row == 0 else negative_gradient if row < 4 else source
        for j in range(n_inputs):
            vector[j] = source[j]
        if row in (1, 3):
            for j in range(n_inputs):
                vector[j] = (vector[j] - shrinkage * weights[j]) * plan.scales[j]
            if row == 1:
                _whiten(plan.whitening, vector, work.buffer)
            for j in range(n_inputs):
                vector[j] *= plan.scales[j]
        # A little noise keeps the rows independent, whatever the data.
        noise = _JITTER * np.sqrt(dot(vector, vector) / n_inputs) * (row > 0) + _LEAST_NOISE
        for j in range(n_inputs):
            vector[j] += noise * (uniform(key >> 32, row * n_inputs + j) - 0.5)
        for earlier in range(row):
            overlap = dot(vector, basis[earlier])
            for j in range(n_inputs):
                vector[j] -= overlap * basis[earlier, j]
        scale = 1 / np.sqrt(dot(vector, vector))
        for j in range(n_inputs):
            basis[row, j] = vector[j] * scale
    radius = plan.radius if work.unit.coefficients[OLD_WEIGHT] > 0 else _NEW_RADIUS
    _start_swarm(work, weights, radius, fold_in(key, 0))
    work.unit.coefficients[LINEAR_BIAS] = np.inf
    if work.activation == RELU and plan.n_particles > 2:
        # A kink at the edge of the rows fits as well as none, but ends a trend there.
        bias = _FAR * _deviation(weights, plan.scales)
        work.unit.coefficients[LINEAR_BIAS] = bias / 2
        for j in range(len(basis) + 1):
            work.swarm.position[1, j] = work.swarm.position[0, j] if j < len(basis) else bias
            work.unit.candidates[1, j] = work.swarm.position[1, j]


@reassociating
def _deviation(weights: Floats, scales: Floats) -> float:
    """Estimate the standard deviation of a unit's sums, as if its inputs were independent."""
    square = 0.0
    for j in range(len(scales)):
        square += weights[j] * weights[j] / (scales[j] * scales[j])
    return float(np.sqrt(square))


@reassociating
def _whiten(factor: Float32Array, vector: Floats, buffer: Float32Array) -> None:
    """Multiply a vector by I − QᵀQ, in float32."""
    given, removed = buffer[0], buffer[1]
    for j in range(len(vector)):
        given[j], removed[j] = vector[j], 0
    for k in range(len(factor)):
        row, overlap = factor[k], np.float32(0)
        for j in range(len(row)):
            overlap += row[j] * given[j]
        for j in range(len(row)):
            removed[j] += overlap * row[j]
    for j in range(len(vector)):
        vector[j] -= removed[j]


@inline
def _start_swarm(work: Workspace, weights: Floats, radius: float, key: int) -> None:
    """Put the first particle on the present weights, and the others at rest around it."""
    swarm, bias = work.swarm, len(work.unit.basis)
    length = np.sqrt(dot(weights[:-1], weights))
    is_scale_free = work.activation in (RELU, IDENTITY, STEP)
    distance = radius * (length if is_scale_free else max(length, 1 / work.input_scale))
    decay = np.exp(np.log(_NEAREST) / len(swarm.position))
    for particle in range(len(swarm.position)):
        x = swarm.position[particle]
        for j in range(len(x)):
            x[j] = distance * (2 * uniform(key, particle * len(x) + j) - 1) * (particle > 0)
        x[0] += length
        x[1] *= _STRETCH if bias > 1 else 1.0
        x[bias] = weights[-1] + x[bias] * _STRETCH * work.input_scale
        for j in range(len(x)):
            swarm.velocity[particle, j] = 0.0
            work.unit.candidates[particle, j] = x[j]
        swarm.best_loss[particle] = np.inf
        distance *= decay


@dual_entry
def advance_swarm(
    plan: SweepPlan, work: Workspace, sums: Floats, residual: float, curvature: float, moves: bool
) -> None:
    """Rank the candidates by their gain, given three ``sums`` for each, and move the swarm."""
    swarm = work.swarm
    for particle in range(plan.n_particles):
        covariance, variance, _ = _moments(sums[3 * particle :], residual, curvature)
        square = 0.0
        for j in range(plan.n_directions):
            square += swarm.position[particle, j] * swarm.position[particle, j]
        if work.activation in (RELU, IDENTITY):
            # These can trade input for output weights freely, and this is the best trade's gain.
            gain = (abs(covariance) - plan.alpha * np.sqrt(square)) / np.sqrt(variance)
            if gain > 0 and swarm.position[particle, -1] > work.unit.coefficients[LINEAR_BIAS]:
                gain = min(np.sqrt(gain * gain + 2 * plan.kink_cost), _LINEAR_MARGIN * gain)
        else:
            penalty = plan.alpha * square * (work.activation != STEP)
            gain = covariance * covariance / (variance + plan.alpha) - penalty
        work.losses[particle] = -gain
        if -gain < swarm.best_loss[particle]:
            for j in range(3):
                work.best_sums[particle, j] = sums[3 * particle + j]
    keep_bests(swarm, work.losses)
    work.counters[SCORED] += plan.n_particles
    for particle in range(plan.n_particles if moves else 0):
        move_particle(swarm, plan.params, particle)
        for j in range(swarm.position.shape[1]):
            work.unit.candidates[particle, j] = swarm.position[particle, j]


@dual_entry
def finish_unit(
    plan: SweepPlan, work: Workspace, index: int, residual: float, curvature: float
) -> None:
    """Give a unit the swarm's best weights, with the output weight and bias that suit them."""
    unit, weights = work.unit, work.hidden[index]
    best = best_particle(work.swarm)
    coordinates = work.swarm.best_position[best]
    covariance, variance, mean = _moments(work.best_sums[best], residual, curvature)
    length = np.sqrt(dot(coordinates[:-1], coordinates)) + _TINY
    weight, scale = covariance / (variance + plan.alpha), 1.0
    if work.activation in (RELU, IDENTITY):
        # Soft thresholding, and then the scale at which both layers' penalties are equal.
        weight = np.copysign(max(abs(covariance) - plan.alpha * length, 0.0), covariance) / variance
        scale = np.sqrt(abs(weight) / length)
    elif work.activation == STEP:
        scale = 1 / (length * work.input_scale)
    if not work.swarm.best_loss[best] < 0:
        weight = scale = 0.0
    weights[:-1], weights[-1] = 0.0, coordinates[-1]
    for row in range(len(unit.basis)):
        vector = unit.basis[row]
        for j in range(len(weights)):
            weights[j] += coordinates[row] * vector[j]
    for j in range(len(weights)):
        unit.weights[j] = weights[j]
        weights[j] *= scale
    for j in range(len(coordinates)):
        unit.candidates[0, j] = coordinates[j]
    shift = residual / (curvature + _TINY) - weight * mean
    unit.coefficients[NEW_WEIGHT], unit.coefficients[SHIFT] = weight, shift
    rescaled = weight / scale if weight != 0 and work.activation != STEP else weight
    for k in range(len(work.output)):
        work.output[k, index] = rescaled * unit.direction[k]
        work.output[k, -1] += shift * unit.direction[k]
    if unit.coefficients[OLD_WEIGHT] == 0:
        work.counters[FAILED] = 0 if weight != 0 else work.counters[FAILED] + 1


@inline
def _moments(sums: Floats, residual: float, curvature: float) -> tuple[float, float, float]:
    """Return an activation's covariance with the residuals, its variance and its mean."""
    mean = sums[1] / (curvature + _TINY)
    variance = sums[2] - sums[1] * mean
    if not variance > _LEAST_VARIANCE * sums[2]:  # A constant, which the output's bias can replace.
        return 0.0, 1.0, mean
    return sums[0] - residual * mean, variance + _TINY, mean
