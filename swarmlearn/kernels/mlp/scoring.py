"""The loss of a multilayer perceptron, fused: a few rows pass through every layer in cache."""

from typing import NamedTuple

import numpy as np

from swarmlearn.kernels.mlp.head import last_activation, row_losses
from swarmlearn.kernels.mlp.layers import Network, activate_all, affine
from swarmlearn.kernels.mlp.tiles import Tiles
from swarmlearn.kernels.runtime import threads
from swarmlearn.kernels.runtime.jit import inline, kernel, reassociating
from swarmlearn.kernels.runtime.pointers import at, shifted
from swarmlearn.kernels.runtime.simd import LANES, full, load, store, total, widen
from swarmlearn.utils.arrays import Float32Array, Floats, Ints

_VALUES_IN_CACHE = 4096  # Half of a small L1 cache.
_GROUP = 4  # Tiles. A layer of one unit needs so many to keep the CPU busy.
_ROUNDING = 1 + 1e-6  # A loss this near to the cutoff may fall below it in float32.


class NetworkScorer(NamedTuple):
    """A network, its rows, and working memory for each thread. A ``swarm.loop.Scorer``."""

    network: Network
    tiles: Tiles
    weights: Float32Array
    signals: tuple[Float32Array, Float32Array]
    group: int
    """The tiles that pass through the layers together."""
    row_losses: Float32Array
    """Empty, or (tile, 1, lane) to receive each row's weighted loss."""

    def loss(self, thread: int, point: Floats, cutoff: float) -> float:
        network = self.network
        penalty = network.penalty * _l2_term(network.penalized, point) if network.penalty else 0.0
        loss = _data_loss(self, thread, point, cutoff * _ROUNDING - penalty)
        # Rounding hides what little the order of the rows changes in a float64 sum.
        return np.float64(np.float32(loss)) + penalty


def new_scorer(network: Network, tiles: Tiles, n_threads: int) -> NetworkScorer:
    """Allocate working memory for the weights, and for two layers' signals on a few tiles."""
    width = max(network.sizes[1:].tolist())
    n_tiles = 2 * _GROUP if 2 * _GROUP * width * LANES <= _VALUES_IN_CACHE else _GROUP
    weights = threads.scratch(n_threads, len(network.penalized))
    even, odd = (threads.scratch(n_threads, n_tiles * width * LANES) for _ in range(2))
    return NetworkScorer(network, tiles, weights, (even, odd), n_tiles, tiles.sample_weight[:0])


@kernel
def add_losses(
    tasks: Ints, thread: int, scorer: NetworkScorer, points: Floats, losses: Floats
) -> None:
    """Add each point's data loss on the scorer's tiles to ``losses``."""
    while True:
        particle = threads.claim(tasks, thread, True)
        if particle < 0:
            return
        losses[particle] += _data_loss(scorer, thread, points[particle], np.inf)
        if threads.finish(tasks, 1):
            threads.close(tasks)


@inline
def _data_loss(scorer: NetworkScorer, thread: int, point: Floats, cutoff: float) -> float:
    """Add up the rows' weighted losses. None is negative, so give inf once past ``cutoff``."""
    network, tiles, sizes = scorer.network, scorer.tiles, scorer.network.sizes
    weights, n_outputs = at(scorer.weights, thread), sizes[-1]
    for j in range(len(point)):
        weights[j] = point[j]
    loss = 0.0
    for first in range(0, len(tiles.inputs), scorer.group):
        n_tiles = min(scorer.group, len(tiles.inputs) - first)
        source, start = at(tiles.inputs, first), 0
        target, spare = at(scorer.signals[0], thread), at(scorer.signals[1], thread)
        for layer in range(1, len(sizes)):
            n_in, n_out = sizes[layer - 1], sizes[layer]
            affine(shifted(weights, start), n_in, n_out, n_tiles, source, target)
            activation = network.activation if layer < len(sizes) - 1 else last_activation(network)
            activate_all(target, n_tiles * n_out, activation)
            source, target, spare = target, spare, target
            start += n_out * (n_in + 1)
        sums = widen(full(0.0))
        for t in range(n_tiles):
            losses = row_losses(network, source, at(tiles.targets, first), n_outputs, t)
            losses *= load(tiles.sample_weight, first + t)
            if len(scorer.row_losses):
                store(scorer.row_losses, first + t, losses)
            sums += widen(losses)
        loss += total(sums)
        if loss > cutoff:
            return np.inf
    return loss


@reassociating
def _l2_term(penalized: Floats, point: Floats) -> float:
    square = 0.0
    for j in range(len(point)):
        square += penalized[j] * point[j] * point[j]
    return 0.5 * square
