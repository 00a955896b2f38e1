"""The parameters that all estimators share, and how they become components."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, Literal, Self

import numpy as np
from joblib import cpu_count
from pydantic import AfterValidator, Field, NonNegativeInt, StrictBool
from sklearn.base import BaseEstimator

from swarmlearn import registry
from swarmlearn.core import (
    Backend,
    Callback,
    Component,
    Initializer,
    Model,
    Optimizer,
    Problem,
    Stopping,
)
from swarmlearn.core.component import split_nested, suggest
from swarmlearn.core.state import Seed
from swarmlearn.estimators.metric import Metric
from swarmlearn.estimators.rollback import all_or_nothing
from swarmlearn.registry.hooks import KINDS

Auto = Literal["auto"]


@cache
def _cores() -> int:
    """Count the cores to use. joblib shares them among its workers by OpenMP's variable."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return int(limit) if limit.isdigit() and int(limit) else int(cpu_count())


def _not_zero(n_jobs: int) -> int:
    if n_jobs == 0:
        raise ValueError("use a number of threads, or -1 for all cores")
    return n_jobs


class Settings(Component):
    """The parameters that no component validates."""

    early_stopping: StrictBool
    validation_fraction: Annotated[float, Field(gt=0, lt=1)]
    metric: Metric | None
    scale: StrictBool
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
        n_jobs = self.n_jobs or 1
        return n_jobs if n_jobs > 0 else max(_cores() + 1 + n_jobs, 1)


@dataclass(frozen=True)
class Plan:
    """An estimator's parameters, validated and resolved."""

    model: Model
    optimizer: Optimizer
    initializer: Initializer
    backend: Backend
    settings: Settings
    limits: dict[str, Any]
    """The limits that the user set. The optimizer supplies the rest."""

    def stopping(self, problem: Problem) -> Stopping:
        return self.optimizer.budget(problem).replace(**self.limits)


@dataclass(eq=False, repr=False, kw_only=True)
class SwarmParameters(BaseEstimator):  # type: ignore[misc]
    """A dataclass, so that each parameter is declared once and constructors only store."""

    optimizer: str | Optimizer = "auto"
    initializer: str | Initializer = "auto"
    backend: str | Backend = "cpu"
    max_iter: int | Auto | None = "auto"
    tol: float | Auto | None = "auto"
    n_iter_no_change: int | Auto | None = "auto"
    loss_goal: float | None = None
    early_stopping: bool = False
    validation_fraction: float = 0.1
    metric: Metric | None = None
    scale: bool = True
    warm_start: bool = False
    callback: Callback | Sequence[Callback] | None = None
    verbose: bool | int = False
    n_jobs: int | None = None
    random_state: Seed = None

    def set_params(self, **params: Any) -> Self:
        """Set parameters. ``optimizer__c1`` and the like work on names as well as on instances."""
        plain, nested = split_nested(params)
        names = self.get_params(deep=False)
        if unknown := sorted((plain.keys() | nested.keys()) - names.keys()):
            raise ValueError(
                f"Invalid parameter {unknown[0]!r} for estimator {type(self).__name__}. "
                + suggest(unknown[0], names)
            )
        if not_components := sorted(nested.keys() - KINDS.keys()):
            raise ValueError(f"{not_components[0]!r} is not a component, so it has no options.")
        with all_or_nothing(self):
            for name, value in plain.items():
                setattr(self, name, value)
            for kind, options in nested.items():
                setattr(self, kind, getattr(self, f"_{kind}")().replace(**options))
        return self

    def _model(self) -> Model:
        raise NotImplementedError

    def _optimizer(self) -> Optimizer:
        choice = self._model().default_optimizer if is_auto(self.optimizer) else self.optimizer
        return registry.resolve("optimizer", choice)

    def _initializer(self) -> Initializer:
        auto = is_auto(self.initializer)
        choice = self._optimizer().default_initializer if auto else self.initializer
        return registry.resolve("initializer", choice)

    def _backend(self) -> Backend:
        return registry.resolve("backend", self.backend)

    def _plan(self) -> Plan:
        names = "max_iter", "tol", "n_iter_no_change", "loss_goal"
        limits = {name: value for name in names if not is_auto(value := getattr(self, name))}
        Stopping(**limits)
        if self.max_iter is None and self.n_iter_no_change is None and self.loss_goal is None:
            raise ValueError("With max_iter=None and n_iter_no_change=None, a fit would never end.")
        settings = Settings(**{name: getattr(self, name) for name in Settings.model_fields})
        components = self._model(), self._optimizer(), self._initializer(), self._backend()
        return Plan(*components, settings, limits)


def is_auto(value: object) -> bool:
    return isinstance(value, str) and value == "auto"
