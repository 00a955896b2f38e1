"""``backend="cuda"`` for swarmlearn. PyTorch and Triton are imported only when a fit needs them."""

from swarmlearn import hookimpl
from swarmlearn.core import Backend, Data, Model, ModelProblem
from swarmlearn.models import MLP

__all__ = ["CUDA"]


class CUDA(Backend):
    """Trains an MLP on PyTorch's current CUDA device, with any optimizer."""

    def problem(self, model: Model, data: Data, n_threads: int) -> ModelProblem:
        if type(model) is not MLP:  # A subclass may compute something that the kernels do not.
            raise ValueError(
                f"backend='cuda' has kernels for MLP only, not for {type(model).__name__}. "
                "Use backend='cpu'."
            )
        from swarmlearn_cuda.problem import DeviceMLP

        return DeviceMLP(model, data, n_threads)


@hookimpl
def swarmlearn_backends() -> dict[str, type[Backend]]:
    return {"cuda": CUDA}
