"""An estimator's parameters, validated and resolved for one fit."""

import os
from functools import cache
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from joblib import cpu_count
from pydantic import AfterValidator, Field, NonNegativeInt, StrictBool

from swarmlearn.core import (
    Backend,
    Callback,
    Component,
    Data,
    Initializer,
    Model,
    ModelProblem,
    Optimizer,
    Problem,
    Scaling,
    Stopping,
)
from swarmlearn.core.data import EncodedData
from swarmlearn.core.stopping import PATIENCE
from swarmlearn.estimators.dataset import ClassWeight
from swarmlearn.estimators.metric.scorer import Metric


@cache
def _cores() -> int:
    """Count the cores to use. joblib shares them among its workers by OpenMP's variable."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    cores = int(cpu_count())
    return min(int(limit), cores) if limit.isdecimal() and int(limit) else cores


def count_threads(n_jobs: int | None) -> int:
    """Read ``n_jobs`` as scikit-learn does."""
    n_jobs = n_jobs or 1
    return n_jobs if n_jobs > 0 else max(_cores() + 1 + n_jobs, 1)


def _not_zero(n_jobs: int) -> int:
    if n_jobs == 0:
        raise ValueError("use a number of threads, or -1 for all cores")
    return n_jobs


class Settings(Component, title="this estimator"):
    """The parameters that no component validates."""

    early_stopping: StrictBool
    validation_fraction: Annotated[float, Field(gt=0, lt=1)]
    metric: Metric | None
    scale: StrictBool
    encoding: Literal["auto", "ramps", "linear"] = "auto"
    warm_start: StrictBool
    callback: Callback | list[Callback] | None
    verbose: bool | NonNegativeInt
    n_jobs: Annotated[int, AfterValidator(_not_zero)] | None
    random_state: NonNegativeInt | np.random.Generator | np.random.RandomState | None

    @property
    def callbacks(self) -> list[Callback]:
        return [self.callback] if callable(self.callback) else self.callback or []

    @property
    def n_threads(self) -> int:
        return count_threads(self.n_jobs)


class FitConfig(NamedTuple):
    """Everything that `train` needs but the data."""

    model: Model
    optimizer: Optimizer
    initializer: Initializer
    backend: Backend
    settings: Settings
    limits: dict[str, Any]
    """The stopping limits that the user set. The optimizer supplies the rest."""
    class_weight: ClassWeight = None

    def problem(self, model: Model, data: Data, x_scaling: Scaling) -> ModelProblem:
        """Build the backend's problem. Encoded rows take the scaling, which may have changed."""
        data = data.rescaled(x_scaling) if isinstance(data, EncodedData) else data
        return self.backend.problem(model, data, self.settings.n_threads)

    def stopping(self, problem: Problem) -> Stopping:
        """Join the user's limits to those that "auto" stands for."""
        auto = self.optimizer.budget(problem)
        # An optimizer that only scores points cannot tell that it has converged.
        if "max_evals" in self.limits and not self.optimizer.needs:
            auto = auto.replace(max_iter=None, n_iter_no_change=None)
        if self.settings.early_stopping and not auto.n_iter_no_change:
            auto = auto.replace(n_iter_no_change=PATIENCE)
        return auto.replace(**self.limits)
