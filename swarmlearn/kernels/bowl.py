"""Whole swarms in a round bowl, which is what least squares becomes on whitened inputs."""

from swarmlearn.kernels.jit import Floats, kernel
from swarmlearn.kernels.pso import Rule, Swarm, move_particle, update_bests


@kernel
def fly(
    bottom: Floats, swarm: Swarm, rule: Rule, losses: Floats, goal: float, curve: Floats
) -> int:
    """Run PSO on ‖x − bottom‖²/2 until ``curve`` is full or meets ``goal``, and count the steps."""
    for done in range(len(curve)):
        for particle in range(len(losses)):
            move_particle(swarm, rule, particle)
            square = 0.0
            for j in range(len(bottom)):
                square += (swarm.position[particle, j] - bottom[j]) ** 2
            losses[particle] = square / 2
        curve[done] = update_bests(swarm, rule, losses)
        if curve[done] <= goal:
            return done + 1
    return len(curve)
