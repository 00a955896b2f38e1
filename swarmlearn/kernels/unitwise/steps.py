"""A compiled sweep: the four steps of ``backends.unitwise`` on rows in tiles.

The thread that runs the sweep opens a round for each step. The rows are cut into tasks by their
number alone, and the tasks' sums are added in order, so threads do not change the result.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from swarmlearn.kernels.mlp.head import loss_derivatives, output_share, softmax
from swarmlearn.kernels.mlp.layers import Network, activate_all, affine, copy_vectors
from swarmlearn.kernels.mlp.losses import SQUARED_ERROR
from swarmlearn.kernels.mlp.tiles import Tiles
from swarmlearn.kernels.runtime import threads
from swarmlearn.kernels.runtime.jit import inline, kernel, subroutine
from swarmlearn.kernels.runtime.pointers import Pointer, at, shifted
from swarmlearn.kernels.runtime.simd import (
    LANES,
    full,
    full4,
    load,
    splat,
    store,
    total,
)
from swarmlearn.kernels.runtime.vecmath import IDENTITY, RELU, SOFTMAX, STEP, activate, derivative
from swarmlearn.kernels.unitwise import lookup, sweep
from swarmlearn.kernels.unitwise.lookup import NARROW, Cells
from swarmlearn.kernels.unitwise.plan import MAX_NEWTON_STEP, STEP_SHARPNESS, SweepPlan
from swarmlearn.kernels.unitwise.sweep import DAMPING, NEW_WEIGHT, OLD_WEIGHT, SHIFT, UnitBuffers
from swarmlearn.utils.arrays import Float32Array, Floats, Ints, aligned_empty

EXPAND, PROJECT, SCORE, REPLACE = range(4)

_GROUP = 8  # Tiles that go through a step together, so that their sums stay in cache.
_ROWS_FOR_TASKS = 400  # n tasks take n² times these rows, since each has sums to pass on.
_MOST_TASKS = 32  # One thread adds up their sums after every step.
_LOWEST = -1e38  # Nearly the lowest float32.


class KnownActivations(NamedTuple):
    """The activations of ReLU units before the sweep, which saves computing them again."""

    tiles: Float32Array
    """Of shape (tile, column, lane)."""
    slots: Ints
    """Each unit's column, or -1."""


class TiledRows(NamedTuple):
    """The rows of a sweep, and what is known of each. Arrays are (tile, column, lane)."""

    network: Network
    tiles: Tiles
    """Its inputs are the dense features."""
    cells: Cells
    scores: Float32Array
    activations: Float32Array
    residuals: Float32Array
    curvatures: Float32Array
    projected: Float32Array
    buffers: Float32Array
    running_sums: Float32Array
    """With ``buffers``, which hold a group's outputs, each thread's working memory."""
    dense_weights: Float32Array
    tables: Float32Array
    """With ``dense_weights``, the vectors that this step multiplies the inputs by."""
    cell_sums: Float32Array
    chosen: NDArray[np.int32]
    """With ``cell_sums``, each thread's working memory for `lookup.add_rows`."""
    known: KnownActivations
    task_sums: Floats
    step: Ints
    """The present step, and the slot of the present unit."""


def new_rows(
    network: Network,
    tiles: Tiles,
    cells: Cells,
    scores: Float32Array,
    known: KnownActivations,
    unit: UnitBuffers,
    n_threads: int,
) -> TiledRows:
    """Allocate what the steps need beside the rows and their scores."""
    n_tiles, n_outputs, lanes = scores.shape
    n_tasks = threads.even_tasks(min(math.sqrt(n_tiles * lanes / _ROWS_FOR_TASKS), _MOST_TASKS))
    n_dense, n_directions = tiles.inputs.shape[1], len(unit.basis)
    n_sums = max(len(unit.weights) + 1, 3 * len(unit.candidates))
    width = max(n_outputs, len(unit.candidates))
    cell_sums = threads.scratch(n_threads, NARROW * len(cells.heights))
    cell_sums.fill(0)
    return TiledRows(
        network,
        tiles,
        cells,
        scores,
        activations=aligned_empty(n_tiles, lanes),
        residuals=aligned_empty(n_tiles, lanes),
        curvatures=aligned_empty(n_tiles, lanes),
        projected=aligned_empty(n_tiles, n_directions, lanes),
        buffers=threads.scratch(n_threads, _GROUP * width * lanes),
        running_sums=threads.scratch(n_threads, max(n_dense + 2, 3 * width) * lanes),
        dense_weights=np.zeros((n_directions, n_dense + 1), np.float32),
        tables=lookup.new_tables(-(-n_directions // NARROW), cells, NARROW),
        cell_sums=cell_sums,
        chosen=threads.scratch(n_threads, _GROUP * lanes).view(np.int32),
        known=known,
        task_sums=np.zeros((n_tasks, n_sums + threads.CACHE_LINE)),
        step=np.zeros(2, np.int64),
    )


@subroutine
def _prepare(rows: TiledRows, weights: Pointer, n: int) -> None:
    """Lay ``n`` rows of weights out for `_multiply`."""
    n_dense = rows.tiles.inputs.shape[1]
    width = n_dense + len(rows.cells.heights) + 1
    for k in range(n):
        source, target = shifted(weights, k * width), at(rows.dense_weights, k)
        for j in range(n_dense):
            target[j] = source[j]
        target[n_dense] = source[width - 1]
        if k % NARROW == 0:
            lookup.fill_table(rows.cells, weights, (n, width), rows.tables, k // NARROW, full4(0.0))


@subroutine
def _multiply(
    rows: TiledRows, n_out: int, first: int, n: int, buffer: Pointer, out: Pointer
) -> None:
    """Compute the prepared weights' sums on ``n`` tiles, into (tile, unit, lane) ``out``."""
    inputs = rows.tiles.inputs
    affine(at(rows.dense_weights, 0), inputs.shape[1], n_out, n, at(inputs, first), out)
    lookup.add_product(rows.cells, rows.tables, full4(0.0), first, n, n_out, buffer, out)


@inline
def _expand(
    rows: TiledRows, unit: UnitBuffers, first: int, n: int, buffer: Pointer, sums: Pointer
) -> None:
    """Sum the curvature, the negative gradient by the bias, and that by each dense weight.

    Leave each row's negative gradient by its sum in ``buffer``.
    """
    network, inputs = rows.network, rows.tiles.inputs
    n_inputs, n_outputs, head = inputs.shape[1], len(unit.direction), network.output_activation
    if rows.step[1] < 0:
        _multiply(rows, 1, first, n, buffer, at(rows.activations, first))
    else:
        for t in range(first, first + n):
            store(rows.activations, t, load(at(rows.known.tiles, t), rows.step[1]))
    copy_vectors(at(rows.scores, first), n * n_outputs, buffer)
    activate_all(buffer, n * n_outputs, head)
    for t in range(first, first + n):
        place = (t - first) * n_outputs
        mean = residual = curvature = full(0.0)
        if head == SOFTMAX:
            softmax(buffer, place, n_outputs)
            for k in range(n_outputs):
                mean += load(buffer, place + k) * splat(unit.direction, k)
        for k in range(n_outputs):
            output, u = load(buffer, place + k), splat(unit.direction, k)
            moved = derivative(output, head) * (u - mean)
            along = moved if network.loss == SQUARED_ERROR else u
            error, factor = loss_derivatives(
                network, output, load(rows.tiles.targets, t * n_outputs + k)
            )
            residual += along * error
            curvature += along * moved * factor
        if head != IDENTITY:
            curvature = max(curvature, abs(residual) * (1 / MAX_NEWTON_STEP))
        weight = load(rows.tiles.sample_weight, t) * output_share(network)
        residual, curvature = residual * weight, curvature * weight
        z = load(rows.activations, t)
        a = activate(z, network.activation)
        store(rows.activations, t, a)
        store(rows.residuals, t, residual)
        store(rows.curvatures, t, curvature)
        surrogate = 1.0 / (1.0 + STEP_SHARPNESS * z * z)
        residual *= surrogate if network.activation == STEP else derivative(a, network.activation)
        store(buffer, t - first, residual)
        store(sums, 0, load(sums, 0) + curvature)
        store(sums, 1, load(sums, 1) + residual)
    for j in range(n_inputs):
        product = load(sums, 2 + j)
        for t in range(n):
            product += load(buffer, t) * load(inputs, (first + t) * n_inputs + j)
        store(sums, 2 + j, product)


@inline
def _project(
    rows: TiledRows, unit: UnitBuffers, first: int, n: int, buffer: Pointer, sums: Pointer
) -> None:
    """Sum r and h, once h is damped and the unit is taken out of r."""
    damping, weight = unit.coefficients[DAMPING], unit.coefficients[OLD_WEIGHT]
    _multiply(rows, len(unit.basis), first, n, buffer, at(rows.projected, first))
    for t in range(first, first + n):
        curvature = load(rows.curvatures, t) + damping * load(rows.tiles.sample_weight, t)
        residual = load(rows.residuals, t) + curvature * weight * load(rows.activations, t)
        store(rows.curvatures, t, curvature)
        store(rows.residuals, t, residual)
        store(sums, 0, load(sums, 0) + residual)
        store(sums, 1, load(sums, 1) + curvature)


@inline
def _score(
    rows: TiledRows, unit: UnitBuffers, first: int, n: int, buffer: Pointer, sums: Pointer
) -> None:
    """Sum r·a, h·a and h·a² for each candidate in turn."""
    n_particles, is_relu = len(unit.candidates), rows.network.activation == RELU
    affine(
        at(unit.candidates, 0), len(unit.basis), n_particles, n, at(rows.projected, first), buffer
    )
    if not is_relu:
        activate_all(buffer, n * n_particles, rows.network.activation)
    floor = full(0.0 if is_relu else _LOWEST)  # ReLU is too cheap to be worth a pass of its own.
    for particle in range(n_particles):
        place = 3 * particle
        ra, ha, haa = load(sums, place), load(sums, place + 1), load(sums, place + 2)
        for t in range(n):
            a = max(floor, load(buffer, t * n_particles + particle))
            weighted = a * load(rows.curvatures, first + t)
            ra += a * load(rows.residuals, first + t)
            ha += weighted
            haa += weighted * a
        store(sums, place, ra)
        store(sums, place + 1, ha)
        store(sums, place + 2, haa)


@inline
def _replace(rows: TiledRows, unit: UnitBuffers, first: int, n: int, buffer: Pointer) -> None:
    """Move the scores from the old unit's to the new one's."""
    n_outputs = len(unit.direction)
    old, new = unit.coefficients[OLD_WEIGHT], unit.coefficients[NEW_WEIGHT]
    affine(at(unit.candidates, 0), len(unit.basis), 1, n, at(rows.projected, first), buffer)
    activate_all(buffer, n, rows.network.activation)
    for t in range(first, first + n):
        a = load(buffer, t - first)
        drop = old * load(rows.activations, t) - new * a - unit.coefficients[SHIFT]
        for k in range(n_outputs):
            place = t * n_outputs + k
            store(rows.scores, place, load(rows.scores, place) - drop * splat(unit.direction, k))


@inline
def _n_sums(rows: TiledRows, unit: UnitBuffers) -> int:
    """Count the present step's sums, apart from those of the cells."""
    return (rows.tiles.inputs.shape[1] + 2, 2, 3 * len(unit.candidates), 0)[rows.step[0]]


@subroutine
def run_tasks(tasks: Ints, thread: int, rows: TiledRows, unit: UnitBuffers) -> None:
    """Do tasks: on thread 0 until the round has none left, on others until the last round ends."""
    buffer, sums = at(rows.buffers, thread), at(rows.running_sums, thread)
    chosen, cell_sums = at(rows.chosen, thread), at(rows.cell_sums, thread)
    n_done = 0
    while True:
        task = threads.claim(tasks, thread, thread > 0 and not n_done)
        if task < 0 and not n_done:
            return
        if task < 0:  # Reporting each task by itself would pass the counter between the cores.
            threads.finish(tasks, n_done)
            n_done = 0
            continue
        step, n_sums = rows.step[0], _n_sums(rows, unit)
        for index in range(n_sums):
            store(sums, index, full(0.0))
        start, stop = threads.task_range(tasks, task, len(rows.scores))
        for first in range(start, stop, _GROUP):
            n = min(_GROUP, stop - first)
            if step == SCORE:
                _score(rows, unit, first, n, buffer, sums)
            elif step == EXPAND:
                _expand(rows, unit, first, n, buffer, sums)
                lookup.add_rows(rows.cells, buffer, first * LANES, n * LANES, chosen, cell_sums)
            elif step == PROJECT:
                _project(rows, unit, first, n, buffer, sums)
            else:
                _replace(rows, unit, first, n, buffer)
        results = at(rows.task_sums, task)
        for index in range(n_sums):
            results[index] = total(load(sums, index))
        if step == EXPAND:
            lookup.collect_rows(rows.cells, cell_sums, results[1], shifted(results, n_sums))
        n_done += 1


@subroutine
def _run_step(tasks: Ints, rows: TiledRows, unit: UnitBuffers, step: int) -> None:
    """Take a step on every row, and leave its sums in the first row of ``task_sums``."""
    rows.step[0] = step
    threads.open_round(tasks)
    run_tasks(tasks, 0, rows, unit)
    threads.await_round(tasks)
    n_sums = _n_sums(rows, unit) + len(rows.cells.heights) * (step == EXPAND)
    for task in range(1, len(rows.task_sums)):
        sums, part = at(rows.task_sums, 0), at(rows.task_sums, task)
        for index in range(n_sums):
            sums[index] += part[index]


@kernel
def train_units(
    tasks: Ints,
    thread: int,
    rows: TiledRows,
    plan: SweepPlan,
    work: sweep.Workspace,
    units: tuple[int, int],
) -> None:
    """Train a range of units on thread 0, as ``LastLayers.sweep`` does. Other threads do tasks."""
    if thread:
        run_tasks(tasks, thread, rows, work.unit)
    else:
        _lead(tasks, rows, plan, work, units[0], units[1])


@subroutine
def _lead(
    tasks: Ints, rows: TiledRows, plan: SweepPlan, work: sweep.Workspace, first: int, stop: int
) -> None:
    sums = rows.task_sums[0]
    for index in range(first, stop):
        if not sweep.start_unit(plan, work, index):
            continue
        rows.step[1] = rows.known.slots[index]
        if rows.step[1] < 0:
            _prepare(rows, at(work.unit.weights, 0), 1)
        _run_step(tasks, rows, work.unit, EXPAND)
        sweep.choose_subspace(plan, work, index, sums[2:], sums[0])
        _prepare(rows, at(work.unit.basis, 0), len(work.unit.basis))
        _run_step(tasks, rows, work.unit, PROJECT)
        residual, curvature = sums[0], sums[1]
        for iteration in range(plan.n_moves + 1):
            _run_step(tasks, rows, work.unit, SCORE)
            sweep.advance_swarm(plan, work, sums, residual, curvature, iteration < plan.n_moves)
        sweep.finish_unit(plan, work, index, residual, curvature)
        _run_step(tasks, rows, work.unit, REPLACE)
