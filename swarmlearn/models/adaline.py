"""Not built yet."""

from swarmlearn.core import Model


class Adaline(Model):
    """Not built yet."""
