"""Decode the normalised coordinates [−1, 1]ⁿ that optimizers search into a user's bounds."""

from collections.abc import Iterator

import numpy as np

from swarmlearn.kernels.runtime.jit import inline, kernel
from swarmlearn.kernels.swarm.rule import move_within_bounds, update_bests
from swarmlearn.kernels.swarm.state import PSOParams, Swarm
from swarmlearn.utils.arrays import Floats

# The rows of a box's parameters, which have a column for each variable.
CENTER, RADIUS, LOW, HIGH, IS_INTEGER = range(5)


@inline
def _decode_point(point: Floats, box: Floats, decoded: Floats) -> None:
    for j in range(len(point)):
        low, high = box[LOW, j], box[HIGH, j]
        x = box[CENTER, j] + box[RADIUS, j] * point[j]
        x = np.floor(x + 0.5) if box[IS_INTEGER, j] else x
        # −1 and 1 give the bounds exactly, whatever the rounding.
        x = x if (x > low) & (point[j] > -1) else low
        decoded[j] = x if (x < high) & (point[j] < 1) else high


@kernel
def decode(points: Floats, box: Floats, decoded: Floats) -> None:
    """Fill ``decoded`` with the user's variables for each normalised point."""
    for row in range(len(points)):
        _decode_point(points[row], box, decoded[row])


@kernel
def iterate_pso(
    swarm: Swarm, params: PSOParams, box: Floats, goal: float, buffers: tuple[Floats, ...]
) -> Iterator[int]:
    """Run PSO, and pause in each iteration for Python to score ``decoded`` into ``losses``.

    It is a generator because resuming one costs a small fraction of passing a swarm to a kernel.
    """
    decoded, losses, curve = buffers
    for iteration in range(len(curve)):
        for particle in range(len(losses)):
            move_within_bounds(swarm, params, particle)
            _decode_point(swarm.position[particle], box, decoded[particle])
        yield iteration
        curve[iteration] = update_bests(swarm, params, losses)
        if curve[iteration] <= goal:
            return
