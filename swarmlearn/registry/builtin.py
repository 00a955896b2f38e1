"""The built-in components, offered through the same hooks as any plugin's."""

from swarmlearn import backends, initializers, models, optimizers
from swarmlearn.core import Backend, Initializer, Model, Optimizer
from swarmlearn.registry.hooks import hookimpl


@hookimpl
def swarmlearn_optimizers() -> dict[str, type[Optimizer]]:
    return {
        "pso": optimizers.PSO,
        "bp": optimizers.BP,
        "adaptive_bp": optimizers.AdaptiveBP,
        "lbfgs": optimizers.LBFGS,
    }


@hookimpl
def swarmlearn_initializers() -> dict[str, type[Initializer]]:
    return {
        "random_range": initializers.RandomRange,
        "pso": initializers.PSOInit,
        "zeros": initializers.Zeros,
    }


@hookimpl
def swarmlearn_models() -> dict[str, type[Model]]:
    return {
        "mlp": models.MLP,
    }


@hookimpl
def swarmlearn_backends() -> dict[str, type[Backend]]:
    return {"cpu": backends.CPU}
