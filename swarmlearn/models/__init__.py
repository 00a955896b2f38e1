"""The built-in models."""

from swarmlearn.models.mlp import MLP

__all__ = ["MLP"]
