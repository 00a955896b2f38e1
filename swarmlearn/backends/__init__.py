"""The built-in backend."""

from swarmlearn.backends.cpu import CPU

__all__ = ["CPU"]
