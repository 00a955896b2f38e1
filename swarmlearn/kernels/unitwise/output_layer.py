"""The passes over all rows that ``backends.unitwise.OutputLayer`` stands for, on rows in tiles."""

from typing import NamedTuple

from swarmlearn.kernels.mlp.head import curvatures, row_gradients, to_outputs, weigh_rows
from swarmlearn.kernels.mlp.layers import Network, activate_all, add_products, affine, copy_vectors
from swarmlearn.kernels.mlp.tiles import Tiles
from swarmlearn.kernels.runtime import threads
from swarmlearn.kernels.runtime.jit import inline, kernel, subroutine
from swarmlearn.kernels.runtime.pointers import Pointer, at, shifted
from swarmlearn.kernels.runtime.simd import LANES, full, load, store
from swarmlearn.kernels.runtime.vecmath import LOGISTIC, SOFTMAX
from swarmlearn.kernels.unitwise import lookup
from swarmlearn.kernels.unitwise.lookup import Cells
from swarmlearn.utils.arrays import Float32Array, Floats, Ints

TABULATE, ACTIVATE, SCORE, GRADIENT, GRAM, PRODUCT = (1 << bit for bit in range(6))
GROUP = 512 // LANES
"""Tiles that go through a pass together. Their features stay in the second-level cache."""
LOOKUP_VALUES = 2 * LANES * LANES
"""The room that ACTIVATE takes at the start of ``by_unit``, for `lookup.add_product`."""


class HiddenLayer(NamedTuple):
    """Some hidden units, and their activations on some rows."""

    network: Network
    tiles: Tiles
    """Its inputs are the dense features."""
    cells: Cells
    weights: Float32Array
    dense_weights: Float32Array
    tables: Float32Array
    """With ``dense_weights``, the weights in the form that the rows are multiplied by."""
    features: Float32Array
    """Of shape (tile, unit, lane). With no tiles, ACTIVATE keeps them only for SCORE."""
    by_output: Float32Array
    by_unit: Float32Array
    """With ``by_output``, each thread's room for a group's values."""


class Readout(NamedTuple):
    """What an output layer gives on each row. Arrays are (tile, column, lane)."""

    scores: Float32Array
    outputs: Float32Array
    gradients: Float32Array
    errors: Float32Array


@kernel
def run_pass(
    tasks: Ints,
    thread: int,
    layer: HiddenLayer,
    readout: Readout,
    output: Float32Array,
    steps: int,
    tiles: tuple[int, int],
    sums: Floats,
) -> None:
    """Take some ``steps`` on a range of tiles, and add to each task's row of ``sums``.

    TABULATE fills the tables, and takes a range of those. ACTIVATE fills the features. SCORE fills
    the readout for the weights ``output``, and sums the loss. PRODUCT multiplies ``output`` by the
    Hessian. GRADIENT sums one row for each output, and GRAM the rows that follow.
    """
    while True:
        task = threads.claim(tasks, thread, True)
        if task < 0:
            return
        start, stop = threads.task_range(tasks, task, tiles[1] - tiles[0])
        start, stop = tiles[0] + start, tiles[0] + stop
        _run_task(layer, readout, at(output, 0), steps, thread, start, stop, at(sums, task))
        if threads.finish(tasks, 1):
            threads.close(tasks)


@subroutine
def _run_task(
    layer: HiddenLayer,
    readout: Readout,
    output: Pointer,
    steps: int,
    thread: int,
    start: int,
    stop: int,
    sums: Pointer,
) -> None:
    if steps == TABULATE:
        for index in range(start, stop):
            weights, shape = at(layer.weights, 0), layer.weights.shape
            lookup.fill_table(layer.cells, weights, shape, layer.tables, index, full(0.0))
        return
    network, n_units, n_outputs = layer.network, layer.features.shape[1], layer.network.sizes[-1]
    by_output, by_unit = at(layer.by_output, thread), at(layer.by_unit, thread)
    for first in range(start, stop, GROUP):
        n, features = min(GROUP, stop - first), at(layer.features, first)
        if not len(layer.features):
            features = shifted(by_unit, LOOKUP_VALUES)
        targets, shares = at(layer.tiles.targets, first), at(layer.tiles.sample_weight, first)
        outputs, gradients = at(readout.outputs, first), at(readout.gradients, first)
        if steps & ACTIVATE:
            _activate(layer, first, n, by_unit, features)
        if steps & SCORE:
            affine(output, n_units, n_outputs, n, features, outputs)
            copy_vectors(outputs, n * n_outputs, at(readout.scores, first))
            sums[0] += to_outputs(network, outputs, targets, shares, n)
            row_gradients(network, outputs, targets, n, gradients)
            _add_sizes(gradients, n_outputs, n, at(readout.errors, first))
        if steps & GRADIENT:
            copy_vectors(gradients, n * n_outputs, by_output)
        if steps & PRODUCT:
            affine(output, n_units, n_outputs, n, features, by_output)
            curvatures(network, network.output_activation, outputs, targets, n, by_output)
        if steps & (GRADIENT | PRODUCT):
            weigh_rows(by_output, n_outputs, n, shares)
            add_products(by_output, features, n_units, n_outputs, n, False, sums)
        if steps & GRAM:
            _weigh_features(layer, outputs, first, n, by_output, by_unit)
            gram = shifted(sums, n_outputs * (n_units + 1))
            add_products(by_unit, features, n_units, n_units + 1, n, True, gram)


@inline
def _activate(layer: HiddenLayer, first: int, n: int, buffer: Pointer, features: Pointer) -> None:
    inputs, n_units = layer.tiles.inputs, layer.features.shape[1]
    affine(at(layer.dense_weights, 0), inputs.shape[1], n_units, n, at(inputs, first), features)
    lookup.add_product(layer.cells, layer.tables, full(0.0), first, n, n_units, buffer, features)
    activate_all(features, n * n_units, layer.network.activation)


@inline
def _weigh_features(
    layer: HiddenLayer, outputs: Pointer, first: int, n: int, buffer: Pointer, out: Pointer
) -> None:
    """Multiply the features and a 1 by each row's weight and its mean curvature."""
    network, n_units, n_outputs = layer.network, layer.features.shape[1], layer.network.sizes[-1]
    for k in range(n * n_outputs):
        store(buffer, k, full(1 / n_outputs))
    # A softmax's Jacobian has the diagonal of a logistic function's.
    head = LOGISTIC if network.output_activation == SOFTMAX else network.output_activation
    curvatures(network, head, outputs, at(layer.tiles.targets, first), n, buffer)
    _add_sizes(buffer, n_outputs, n, buffer)
    for t in range(n):
        factor = load(buffer, t) * load(layer.tiles.sample_weight, first + t)
        features, weighted = at(layer.features, first + t), shifted(out, t * (n_units + 1) * LANES)
        for unit in range(n_units):
            store(weighted, unit, factor * load(features, unit))
        store(weighted, n_units, factor)


@subroutine
def _add_sizes(values: Pointer, width: int, n: int, out: Pointer) -> None:
    """Add up the absolute values in each row of ``n`` tiles."""
    for t in range(n):
        size = full(0.0)
        for k in range(t * width, (t + 1) * width):
            size += abs(load(values, k))
        store(out, t, size)
