"""The compiled loop of PSO: move, score and update the bests, with threads sharing the particles.

The loop is compiled once for each kind of `Scorer`.
"""

from typing import Any, NamedTuple, Protocol

import numpy as np

from swarmlearn.kernels.runtime import threads
from swarmlearn.kernels.runtime.jit import kernel, method
from swarmlearn.kernels.swarm.rule import move_within_bounds, update_bests
from swarmlearn.kernels.swarm.state import ITERATION, PSOParams, Swarm
from swarmlearn.utils.arrays import Floats, Ints


class Scorer(Protocol):
    """A NamedTuple of arrays and numbers, whose ``loss`` method Numba can compile."""

    def loss(self, thread: int, point: Floats, cutoff: float) -> float:
        """Score a point. It may return inf as soon as the loss is known to exceed ``cutoff``."""


class Sphere(NamedTuple):
    """The `Scorer` of the sphere function, ‖x − minimizer‖²/2."""

    minimizer: Floats

    def loss(self, thread: int, point: Floats, cutoff: float) -> float:
        square = 0.0
        for j in range(len(point)):
            square += (point[j] - self.minimizer[j]) ** 2
        return square / 2


def run_pso(
    scorer: Scorer,
    swarm: Swarm,
    params: PSOParams,
    max_iter: int,
    goal: float,
    n_threads: int = 1,
    n_tasks: int = 1,
) -> Floats:
    """Iterate until ``max_iter`` or ``goal``, and return the best loss after each iteration."""
    first = int(swarm.counters[ITERATION])
    losses, curve = np.empty(len(swarm.position)), np.empty(max_iter)
    threads.run(_iterate, n_threads, n_tasks, scorer, (swarm, params, goal, first, losses, curve))
    return curve[: swarm.counters[ITERATION] - first]


@method
def loss(scorer: Scorer, thread: int, point: Floats, cutoff: float) -> float:
    return scorer.loss(thread, point, cutoff)


@kernel
def _iterate(tasks: Ints, thread: int, scorer: Scorer, search: tuple[Any, ...]) -> None:
    swarm, params, goal, first_iteration, losses, curve = search
    n_done = 0
    while True:
        task = threads.claim(tasks, thread, not n_done)
        if task >= 0:
            start, stop = threads.task_range(tasks, task, len(losses))
            for particle in range(start, stop):
                move_within_bounds(swarm, params, particle)
                cutoff = swarm.best_loss[particle]  # A higher loss changes nothing in the swarm.
                losses[particle] = loss(scorer, thread, swarm.position[particle], cutoff)
            n_done += 1
            continue
        if not n_done:
            return
        is_last, n_done = threads.finish(tasks, n_done), 0
        if is_last:
            done = swarm.counters[ITERATION] - first_iteration
            curve[done] = update_bests(swarm, params, losses)
            if done + 1 == len(curve) or curve[done] <= goal:
                threads.close(tasks)
            else:
                threads.open_round(tasks)
