"""The gradient of a multilayer perceptron's loss, a few hundred rows at a time."""

from typing import NamedTuple

from swarmlearn.kernels.mlp.head import row_gradients, to_outputs, weigh_rows
from swarmlearn.kernels.mlp.layers import Network, activate_all, add_products, affine, copy_vectors
from swarmlearn.kernels.runtime import threads
from swarmlearn.kernels.runtime.jit import inline, kernel, subroutine
from swarmlearn.kernels.runtime.pointers import Pointer, at, shifted
from swarmlearn.kernels.runtime.simd import LANES, full, load, store
from swarmlearn.kernels.runtime.vecmath import derivative
from swarmlearn.utils.arrays import Float32Array, Floats, Ints

CHUNK_ROWS = 256  # Their signals stay in cache between the forward and the backward pass.


class Workspace(NamedTuple):
    """A network, its rows, and working memory with one entry for each thread."""

    network: Network
    tables: tuple[Float32Array, ...]
    """The inputs, targets and sample weights, not in tiles, since each batch is tiled anew."""
    weights: Float32Array
    transposed: Float32Array
    """The weights of each later layer, transposed, with zeros for biases."""
    signals: Float32Array
    """Each layer's tiles in turn, from the inputs on. Gradients replace them on the way back."""
    buffer: Float32Array
    targets: Float32Array
    sample_weight: Float32Array


def new_workspace(network: Network, tables: tuple[Float32Array, ...], n_threads: int) -> Workspace:
    sizes = network.sizes.tolist()
    n_weights = len(network.penalized) + sum(sizes)
    widths = sum(sizes), max(sizes), sizes[-1], 1
    lengths = n_weights, n_weights, *(width * CHUNK_ROWS for width in widths)
    work = Workspace(network, tables, *(threads.scratch(n_threads, each) for each in lengths))
    work.transposed.fill(0)
    return work


@kernel
def add_gradients(
    tasks: Ints, thread: int, work: Workspace, point: Floats, rows: Ints, sums: Floats, back: bool
) -> None:
    """Add each task's loss to the end of its row of ``sums``, and with ``back`` its gradient."""
    has_weights = False
    while True:
        task = threads.claim(tasks, thread, True)
        if task < 0:
            return
        if not has_weights:  # Not before the claim: a late worker would overwrite the next call's.
            _cast_weights(work, thread, point)
            has_weights = True
        start, stop = threads.task_range(tasks, task, len(rows))
        for first in range(start, stop, CHUNK_ROWS):
            chunk = rows[first : min(first + CHUNK_ROWS, stop)]
            sums[task, -1] += _add_chunk(work, thread, chunk, back, at(sums, task))
        if threads.finish(tasks, 1):
            threads.close(tasks)


@inline
def _cast_weights(work: Workspace, thread: int, point: Floats) -> None:
    sizes = work.network.sizes
    weights, transposed = at(work.weights, thread), at(work.transposed, thread)
    for j in range(len(point)):
        weights[j] = point[j]
    start, to = (sizes[0] + 1) * sizes[1], 0
    for layer in range(2, len(sizes)):
        n_in, n_out = sizes[layer - 1], sizes[layer]
        for i in range(n_in):
            for unit in range(n_out):
                transposed[to + i * (n_out + 1) + unit] = weights[start + unit * (n_in + 1) + i]
        start, to = start + n_out * (n_in + 1), to + n_in * (n_out + 1)


@subroutine
def _gather(table: Float32Array, rows: Ints, tiles: Pointer) -> None:
    """Copy rows into (tile, column, lane) order, and fill the last tile with zeros."""
    width = table.shape[1]
    for j in range(width):
        store(tiles, (len(rows) - 1) // LANES * width + j, full(0.0))
    for index in range(len(rows)):
        row, first = at(table, rows[index]), index // LANES * width * LANES + index % LANES
        for j in range(width):
            tiles[first + j * LANES] = row[j]


@subroutine
def _add_chunk(work: Workspace, thread: int, rows: Ints, back: bool, gradient: Pointer) -> float:
    """Return the loss of some rows, and with ``back`` add their gradient to ``gradient``."""
    network, sizes, n = work.network, work.network.sizes, (len(rows) + LANES - 1) // LANES
    signals, buffer = at(work.signals, thread), at(work.buffer, thread)
    targets, sample_weight = at(work.targets, thread), at(work.sample_weight, thread)
    _gather(work.tables[0], rows, signals)
    _gather(work.tables[1], rows, targets)
    _gather(work.tables[2], rows, sample_weight)

    start = transposed = 0  # Where the present layer lies in the weights and in their transposes.
    for layer in range(1, len(sizes)):
        n_in, n_out = sizes[layer - 1], sizes[layer]
        inputs, signals = signals, shifted(signals, n_in * CHUNK_ROWS)
        affine(shifted(at(work.weights, thread), start), n_in, n_out, n, inputs, signals)
        activate_all(signals, n * n_out * (layer < len(sizes) - 1), network.activation)
        start += n_out * (n_in + 1)
        transposed += n_in * (n_out + 1) * (layer > 1)
    loss = to_outputs(network, signals, targets, sample_weight, n)
    if not back:
        return loss

    row_gradients(network, signals, targets, n, buffer)
    weigh_rows(buffer, sizes[-1], n, sample_weight)
    copy_vectors(buffer, n * sizes[-1], signals)
    for layer in range(len(sizes) - 1, 0, -1):
        n_in, n_out = sizes[layer - 1], sizes[layer]
        deltas, signals = signals, shifted(signals, -n_in * CHUNK_ROWS)
        start, transposed = start - n_out * (n_in + 1), transposed - n_in * (n_out + 1)
        add_products(deltas, signals, n_in, n_out, n, False, shifted(gradient, start))
        if layer > 1:
            affine(shifted(at(work.transposed, thread), transposed), n_out, n_in, n, deltas, buffer)
            for k in range(n * n_in):
                store(
                    signals, k, load(buffer, k) * derivative(load(signals, k), network.activation)
                )
    return loss
