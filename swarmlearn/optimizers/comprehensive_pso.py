"""Not built yet."""

from swarmlearn.core import Optimizer


class ComprehensivePSO(Optimizer):
    """Not built yet."""
