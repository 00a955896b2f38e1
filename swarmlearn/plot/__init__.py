"""Plots, with the ``plot`` extra. Each takes matplotlib axes, or makes them, and returns them."""

from swarmlearn.plot.comparisons import convergence
from swarmlearn.plot.fits import loss_curves, sliding_path
from swarmlearn.plot.plants import bode, residual_tests, simulation, step_responses
from swarmlearn.plot.swarms import Diversity, animate_swarm, diversity

__all__ = [
    "Diversity",
    "animate_swarm",
    "bode",
    "convergence",
    "diversity",
    "loss_curves",
    "residual_tests",
    "simulation",
    "sliding_path",
    "step_responses",
]
