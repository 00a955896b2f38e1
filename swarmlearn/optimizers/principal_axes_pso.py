"""Not built yet."""

from swarmlearn.core import Optimizer


class PrincipalAxesPSO(Optimizer):
    """Not built yet."""
