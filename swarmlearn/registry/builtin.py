"""The built-in components, offered through the same hooks as any plugin's."""

from swarmlearn import backends, initializers, models, optimizers
from swarmlearn.core import Backend, Initializer, Model, Optimizer
from swarmlearn.registry.hooks import hookimpl


@hookimpl
def swarmlearn_optimizers() -> dict[str, type[Optimizer]]:
    return {
        "pso": optimizers.PSO,
        "cooperative_pso": optimizers.CooperativePSO,
        "adaptive_pso": optimizers.AdaptivePSO,
        "comprehensive_pso": optimizers.ComprehensivePSO,
        "principal_axes_pso": optimizers.PrincipalAxesPSO,
        "bp": optimizers.BP,
        "adaptive_bp": optimizers.AdaptiveBP,
        "lbfgs": optimizers.LBFGS,
        "vsl": optimizers.VSL,
    }


@hookimpl
def swarmlearn_initializers() -> dict[str, type[Initializer]]:
    return {
        "random_range": initializers.RandomRange,
        "pso": initializers.PSOInit,
        "trimmed_pso": initializers.TrimmedPSOInit,
        "zeros": initializers.Zeros,
    }


@hookimpl
def swarmlearn_models() -> dict[str, type[Model]]:
    return {"mlp": models.MLP, "adaline": models.Adaline}


@hookimpl
def swarmlearn_backends() -> dict[str, type[Backend]]:
    return {"cpu": backends.CPU}
