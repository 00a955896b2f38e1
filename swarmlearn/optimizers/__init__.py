"""The built-in optimizers."""

from swarmlearn.optimizers.adaptive_bp import AdaptiveBP
from swarmlearn.optimizers.adaptive_pso import AdaptivePSO
from swarmlearn.optimizers.bp import BP
from swarmlearn.optimizers.comprehensive_pso import ComprehensivePSO
from swarmlearn.optimizers.cooperative_pso import CooperativePSO
from swarmlearn.optimizers.lbfgs import LBFGS
from swarmlearn.optimizers.parts.local_finish import LocalFinish
from swarmlearn.optimizers.parts.restarts import Restarts
from swarmlearn.optimizers.principal_axes_pso import PrincipalAxesPSO
from swarmlearn.optimizers.pso import PSO
from swarmlearn.optimizers.surrogate_pso import SurrogatePSO
from swarmlearn.optimizers.vsl import VSL, Trajectory

__all__ = [
    "BP",
    "LBFGS",
    "PSO",
    "VSL",
    "AdaptiveBP",
    "AdaptivePSO",
    "ComprehensivePSO",
    "CooperativePSO",
    "LocalFinish",
    "PrincipalAxesPSO",
    "Restarts",
    "SurrogatePSO",
    "Trajectory",
]
