"""What plugins build on: components, problems and the run loop."""

from swarmlearn.core.activations import ACTIVATIONS, EXP_LIMIT, Activation
from swarmlearn.core.backend import Backend
from swarmlearn.core.component import Component, Interval
from swarmlearn.core.data import Data, Shape, Task
from swarmlearn.core.features import Features
from swarmlearn.core.fitted import FittedModel
from swarmlearn.core.head import Head
from swarmlearn.core.initializer import Initializer
from swarmlearn.core.least_squares import LeastSquares
from swarmlearn.core.model import Backward, Layer, Model
from swarmlearn.core.model_problem import ModelProblem
from swarmlearn.core.online import OnlineLearner, OnlineOptimizer
from swarmlearn.core.optimizer import Optimizer
from swarmlearn.core.problem import (
    INFEASIBLE,
    Capability,
    Constrained,
    Differentiable,
    FusedPSO,
    LinearLimits,
    Problem,
)
from swarmlearn.core.run import Callback, Run
from swarmlearn.core.state import State, StopReason
from swarmlearn.core.stopping import Stopping
from swarmlearn.kernels.mlp.losses import QUANTILE_SMOOTHING
from swarmlearn.kernels.swarm.state import PSOParams, Swarm
from swarmlearn.numerics.scaling import Scaling
from swarmlearn.utils.arrays import Floats
from swarmlearn.utils.memory import require_memory
from swarmlearn.utils.storage import Format

__all__ = [
    "ACTIVATIONS",
    "EXP_LIMIT",
    "INFEASIBLE",
    "QUANTILE_SMOOTHING",
    "Activation",
    "Backend",
    "Backward",
    "Callback",
    "Capability",
    "Component",
    "Constrained",
    "Data",
    "Differentiable",
    "Features",
    "FittedModel",
    "Floats",
    "Format",
    "FusedPSO",
    "Head",
    "Initializer",
    "Interval",
    "Layer",
    "LeastSquares",
    "LinearLimits",
    "Model",
    "ModelProblem",
    "OnlineLearner",
    "OnlineOptimizer",
    "Optimizer",
    "PSOParams",
    "Problem",
    "Run",
    "Scaling",
    "Shape",
    "State",
    "StopReason",
    "Stopping",
    "Swarm",
    "Task",
    "require_memory",
]
