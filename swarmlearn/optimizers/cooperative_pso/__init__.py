"""The cooperative swarm: one small swarm for each hidden unit."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from numpy.random import Generator
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from swarmlearn.backends.unitwise import LastLayers, SweepPlan, Unitwise
from swarmlearn.core import Floats, Problem, PSOParams, Run, State, Stopping
from swarmlearn.numerics.linalg import TINY
from swarmlearn.optimizers.adam import NetworkOnlineOptimizer
from swarmlearn.optimizers.cooperative_pso import sampling
from swarmlearn.optimizers.cooperative_pso.output_layer import newton_step
from swarmlearn.optimizers.cooperative_pso.preconditioner import preconditioner, unit_curvature
from swarmlearn.utils.memory import require_memory
from swarmlearn.utils.storage import stored_as

_VALUES_FOR_A_PARTICLE = 1000  # A backend's working memory, beside the swarm's five arrays.
_N_EXAMPLES = 48  # The rows from which a sweep draws new units and its preconditioner.
_NEGLIGIBLE = 0.01  # Of the first loss. Shrinking a loss that is below this is hardly progress.
_KINK_COST = 4.0  # Times the loss, over the rows: what two parameters gain by fitting noise.
_SAME_UNIT = 0.9  # The cosine between a unit's weights in two sweeps, unless it was replaced.

_LEAST_GAIN = 0.001  # Of the loss. A sweep on a limited sample that gains less needs more rows.
_GROWTH = 1.4  # Of that limit. Two such steps halve the variance of sampling.

_SMALL_READOUT = 0.01  # Units that were given need some output weight, or they would be replaced.
_SMALL_OUTPUT = 1e-3  # Marks a unit as active, and hardly changes the scores.
_READOUT_STEPS = 8  # Newton steps, enough to reach confident scores from nearly zero.


@stored_as("cooperative_pso")
@dataclass
class CooperativeState:
    """The frozen weights, and the two layers in training as `LastLayers.split` gives them."""

    frozen: Floats
    hidden: Floats
    output: Floats
    sample_size: int | None
    """The limit on the rows that a sweep trains on."""
    previous: tuple[Floats, Floats] | None = None
    """``hidden`` and ``output`` a sweep ago, or None if that sweep gives no momentum."""


class CooperativePSO(NetworkOnlineOptimizer):
    """Trains an MLP one hidden unit at a time, each with a small swarm of its own.

    This is block coordinate descent, and an iteration is a sweep over the units. For each, the loss
    is modelled as a quadratic in the unit's activations, with the other units fixed. A swarm
    searches the unit's input weights, and the quadratic gives the output weight that suits each
    candidate. A Newton step on the output layer ends the sweep. A deeper network is trained
    greedily, one layer after another.

    The run stops by the logarithm of the loss, so ``tol`` is a relative gain.

    Parameters
    ----------
    n_particles : int, default=8
        The size of each unit's swarm.
    n_moves : int, default=4
        The iterations of each unit's swarm.
    n_directions : int, default=4
        The swarm searches the span of this many vectors: the unit's present weights, the gradient
        of the loss by them under three preconditioners, and then badly fitted rows.
    radius : float, default=0.2
        How far the particles start from the present weights, relative to their length.
    inertia : float, default=0.6
        The fraction of its velocity that a particle keeps, as in `PSO`.
    c1, c2 : float, default=1.5
        The attraction to a particle's own best position and to the swarm's, as in `PSO`.
    momentum : float, default=0.6
        The fraction of one sweep's change that is made again before the next.

    References
    ----------
    In the spirit of van den Bergh and Engelbrecht, "A cooperative approach to particle swarm
    optimization", 2004.

    Examples
    --------
    >>> CooperativePSO(n_particles=32, n_moves=16)
    CooperativePSO(n_particles=32, n_moves=16)
    """

    n_particles: PositiveInt = 8
    n_moves: PositiveInt = 4
    n_directions: Annotated[int, Field(ge=2)] = 4
    radius: PositiveFloat = 0.2
    inertia: float = 0.6
    c1: NonNegativeFloat = 1.5
    c2: NonNegativeFloat = 1.5
    momentum: Annotated[float, Field(ge=0, lt=1)] = 0.6

    needs = frozenset({Unitwise})
    default_initializer = "zeros"
    prefers_ramps = True
    path_iterations = 1

    def budget(self, problem: Problem) -> Stopping:
        network = Unitwise.of(problem)
        if not (network and sampling.first_size(network)):
            return Stopping(max_iter=50, n_iter_no_change=2, tol=0.01)
        # The same pace over more sweeps, because those on a sample are noisy.
        return Stopping(max_iter=50, n_iter_no_change=4, tol=0.02)

    def arrange_starts(self, run: Run, points: Floats) -> Floats:
        # A backend can then score the start on these layers, whose result the first sweep reuses.
        problem = Unitwise.require(run.problem)
        problem.last_layers(points[0, : problem.n_frozen])
        return points

    def begin(self, run: Run, points: Floats, losses: Floats) -> None:
        problem = Unitwise.require(run.problem)
        n_values = self.n_particles * (5 * self.n_directions + _VALUES_FOR_A_PARTICLE)
        require_memory(n_values, f"{self.n_particles:,} particles")
        frozen, weights = np.split(points[0], [problem.n_frozen])
        readout = np.empty(0)
        if frozen.size:
            frozen, readout = self._pretrain_lower_layers(run, problem.without_last_layer(), frozen)
        layers = problem.last_layers(frozen)
        memory = CooperativeState(frozen, *layers.split(weights), sampling.first_size(problem))
        run.state.memory = memory
        if not memory.output.any():
            memory.output[:, -1] = problem.head.best_constant(problem.data.Y, problem.shares)
            if readout.size and len(memory.output) <= layers.n_units:
                _init_from_readout(layers, memory, readout)
                _fit_output(problem, layers, memory, _READOUT_STEPS)

    def step(self, run: Run) -> None:
        problem, state = Unitwise.require(run.problem), run.state
        memory: CooperativeState = state.memory
        layers = problem.last_layers(memory.frozen)
        before = memory.hidden.copy(), memory.output.copy()
        sample, shares, is_limited = layers, problem.shares, False
        # A sweep that may be the last has no limit, or the result would keep a sample's noise.
        may_be_last = state.n_stalled + 1 == run.stopping.n_iter_no_change
        size = None if may_be_last else memory.sample_size
        if layers.n_units and sampling.needs_sample(problem, size):
            errors = layers.active_layer(memory.hidden, memory.output)[0].errors()
            rows, shares, is_limited = sampling.importance_sample(problem, errors, size, state.rng)
            sample = layers.take(rows, shares)
        if memory.previous:
            self._apply_momentum(memory, *memory.previous)

        n_evals = self._sweep(problem, sample, shares, memory, state.rng)
        if is_limited:
            _fit_output(problem, sample, memory, n_steps=1)
        loss = _fit_output(problem, layers, memory, n_steps=0 if is_limited else 1)

        weights = layers.join(memory.hidden, memory.output)
        points = np.concatenate([memory.frozen, weights])[None]
        loss += problem.penalty * float(problem.sizes(points)[0])
        # Go back if the momentum overshot, or the sample misled.
        if (memory.previous or is_limited) and loss > state.loss:
            memory.hidden, memory.output = before
        # The first sweep from nothing builds the units, so it shows no trend.
        memory.previous = before if loss < state.loss and before[1][:, :-1].any() else None
        gained_little = state.loss - loss < _LEAST_GAIN * (loss + _loss_floor(state))
        if memory.sample_size and is_limited and gained_little:
            memory.sample_size = round(_GROWTH * memory.sample_size)
        run.record_one(points[0], loss, n_evals + 1)

    def gauge(self, loss: float, state: State) -> float:
        return float(np.log(loss + _loss_floor(state)))

    def _pretrain_lower_layers(self, run: Run, lower: Unitwise, frozen: Floats) -> list[Floats]:
        """Train the earlier layers under an output layer of their own, and return both."""
        readout = run.state.rng.normal(0, _SMALL_READOUT * frozen.any(), lower.n_dims - frozen.size)
        stage = run.stage(self, None, self.budget(lower), lower, np.append(frozen, readout)[None])
        return np.split(stage.x, [frozen.size])

    def _apply_momentum(self, memory: CooperativeState, hidden: Floats, output: Floats) -> None:
        """Repeat part of the change from these layers, for each unit that was not replaced."""
        same = np.ones(len(hidden), np.bool_)
        # A linear unit's bias is large, and would hide a change of its other weights.
        for new, old in (memory.hidden, hidden), (memory.hidden[:, :-1], hidden[:, :-1]):
            lengths = np.sqrt(np.vecdot(new, new) * np.vecdot(old, old))
            same &= np.vecdot(new, old) > _SAME_UNIT * lengths
        memory.hidden += self.momentum * (memory.hidden - hidden) * same[:, None]
        memory.output += self.momentum * (memory.output - output) * np.append(same, True)

    def _sweep(
        self,
        problem: Unitwise,
        layers: LastLayers,
        shares: Floats,
        memory: CooperativeState,
        rng: Generator,
    ) -> int:
        """Train every unit on the layers' rows, and return the number of candidates scored."""
        if not layers.n_units:
            return 0
        layer, _ = layers.active_layer(memory.hidden, memory.output)
        errors, penalty = layer.errors(), problem.penalty
        mean_error = shares @ errors
        by_error = np.cumsum(shares * (errors + (mean_error + TINY)))
        examples, residuals = layer.sample_rows(
            np.searchsorted(by_error, by_error[-1] * rng.random(_N_EXAMPLES))
        )
        damping = penalty / unit_curvature(memory.output, problem.head, mean_error)
        plan = SweepPlan(
            memory.hidden,
            memory.output,
            penalty,
            self.radius,
            self.n_particles,
            min(self.n_directions, len(layers.center)),
            self.n_moves,
            examples,
            residuals,
            *preconditioner(layers.variances, examples, damping),
            _KINK_COST * layer.loss / len(problem.shares),
            PSOParams(self.inertia, self.inertia, self.c1, self.c2, int(rng.integers(2**63))),
        )
        memory.hidden, memory.output, n_evals = layers.sweep(layer, plan)
        return n_evals


def _fit_output(
    problem: Unitwise, layers: LastLayers, memory: CooperativeState, n_steps: int
) -> float:
    """Take Newton steps on the output layer, and return its loss without the penalty."""
    layer, active = layers.active_layer(memory.hidden, memory.output)
    for _ in range(n_steps):
        output = memory.output[:, active]
        layer, memory.output[:, active] = newton_step(layer, output, problem.penalty, problem.head)
    return layer.loss


def _init_from_readout(layers: LastLayers, memory: CooperativeState, readout: Floats) -> None:
    """Start a new layer with units that pass on the scores of the pretrained output layer."""
    n_outputs = len(memory.output)
    weights = readout.reshape(n_outputs, -1)[:, :-1]
    scales = layers.input_scale * np.linalg.norm(weights, axis=1, keepdims=True)
    memory.hidden[:n_outputs, :-1] = weights / np.where(scales, scales, 1)
    memory.hidden[:n_outputs, -1] = layers.activation == "relu"  # Keeps most rows on its slope.
    memory.output[:, :n_outputs] = _SMALL_OUTPUT * np.eye(n_outputs)


def _loss_floor(state: State) -> float:
    return _NEGLIGIBLE * state.first_loss + TINY
