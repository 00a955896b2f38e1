"""The built-in backend."""

from swarmlearn.backends.cpu import CPU
from swarmlearn.backends.mlp_problem import MLPProblem

__all__ = ["CPU", "MLPProblem"]
