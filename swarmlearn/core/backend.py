"""The base class of backends."""

from abc import abstractmethod

from swarmlearn.core.component import Component
from swarmlearn.core.data import Data
from swarmlearn.core.model import Model
from swarmlearn.core.model_problem import ModelProblem


class Backend(Component):
    """Turns a model and its data into a problem with fast kernels."""

    @abstractmethod
    def problem(self, model: Model, data: Data, n_threads: int) -> ModelProblem:
        """Build the problem. Its losses must match those of ``ModelProblem(model, data)``."""
