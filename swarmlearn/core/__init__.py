"""What plugins build on: components, problems and the run loop."""

from swarmlearn.core.activations import ACTIVATIONS, Activation
from swarmlearn.core.backend import Backend
from swarmlearn.core.component import Component, Interval
from swarmlearn.core.data import Data, Floats, Shape, Task
from swarmlearn.core.head import Head
from swarmlearn.core.initializer import Initializer
from swarmlearn.core.memory import require_memory
from swarmlearn.core.model import Backward, Layer, Model
from swarmlearn.core.model_problem import ModelProblem
from swarmlearn.core.optimizer import Optimizer
from swarmlearn.core.penalty import Penalty
from swarmlearn.core.problem import Capability, Problem
from swarmlearn.core.run import Callback, Run
from swarmlearn.core.state import State, StopReason
from swarmlearn.core.stopping import Stopping
from swarmlearn.core.units import Units

__all__ = [
    "ACTIVATIONS",
    "Activation",
    "Backend",
    "Backward",
    "Callback",
    "Capability",
    "Component",
    "Data",
    "Floats",
    "Head",
    "Initializer",
    "Interval",
    "Layer",
    "Model",
    "ModelProblem",
    "Optimizer",
    "Penalty",
    "Problem",
    "Run",
    "Shape",
    "State",
    "StopReason",
    "Stopping",
    "Task",
    "Units",
    "require_memory",
]
