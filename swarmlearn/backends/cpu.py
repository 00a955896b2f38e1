"""The CPU backend."""

from swarmlearn.backends.compiled_mlp import CompiledMLP
from swarmlearn.backends.linear import LinearProblem
from swarmlearn.core import Backend, Data, Model, ModelProblem
from swarmlearn.models import MLP, Adaline


class CPU(Backend):
    """Runs built-in models on compiled kernels, and any other on its NumPy definition."""

    def problem(self, model: Model, data: Data, n_threads: int) -> ModelProblem:
        if type(model) is MLP:  # A subclass may compute something that the kernels do not.
            return CompiledMLP(model, data, n_threads)
        if isinstance(model, Adaline) and LinearProblem.suits(model, data):
            return LinearProblem(model, data)
        return ModelProblem(model, data)
