"""The built-in optimizers."""

from swarmlearn.optimizers.adaptive_bp import AdaptiveBP
from swarmlearn.optimizers.bp import BP
from swarmlearn.optimizers.lbfgs import LBFGS
from swarmlearn.optimizers.pso import PSO

__all__ = ["BP", "LBFGS", "PSO", "AdaptiveBP"]
