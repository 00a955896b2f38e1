"""Not built yet."""

from swarmlearn.core import Optimizer


class VSL(Optimizer):
    """Not built yet."""
