"""The built-in models."""

from swarmlearn.models.adaline import Adaline
from swarmlearn.models.mlp import MLP

__all__ = ["MLP", "Adaline"]
