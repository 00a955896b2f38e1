"""What every check shares."""

import io
import pickle
import random
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import TypeVar

import numpy as np

from swarmlearn import registry
from swarmlearn.core import Component, Data, Model, Task

_Component = TypeVar("_Component", bound=Component)


def require(condition: object, rule: str) -> None:
    if not condition:
        raise AssertionError(rule)


@contextmanager
def checking(kind: str, choice: str | _Component | type[_Component]) -> Iterator[_Component]:
    """Give the component to check, and hold it to the rules for all components meanwhile."""
    component: _Component = registry.resolve(kind, choice() if isinstance(choice, type) else choice)
    try:
        settings, generators = pickle.dumps(component.get_params()), _global_generators()
        require(component.replace() == component, "It must be rebuilt exactly from its options.")
        with redirect_stdout(io.StringIO()) as printed:
            yield component
        require(not printed.getvalue(), "It must not print.")
        require(pickle.dumps(component.get_params()) == settings, "It must not change its options.")
        require(_global_generators() == generators, "It must draw only from the run's generator.")
    except Exception as error:
        reason = error if isinstance(error, AssertionError) else f"It raised {error!r}."
        raise AssertionError(f"{component!r} breaks the {kind} contract. {reason}") from error


def sample_data(model: Model, n_features: int, n_outputs: int, task: Task) -> Data:
    """Make read-only rows with a trend to learn. A classifier gets ``n_outputs + 1`` classes."""
    rng, n_rows = np.random.default_rng(0), 61
    X = rng.normal(size=(n_rows, n_features))
    Y = np.tanh(X @ rng.normal(size=(n_features, n_outputs + 1)))
    Y += rng.normal(0, 0.1, Y.shape)
    if task == "classification":
        Y = np.eye(n_outputs + 1)[Y.argmax(axis=1)]
        n_outputs = model.outputs_for(n_outputs + 1)
    arrays = X, np.ascontiguousarray(Y[:, -n_outputs:]), np.ones(n_rows)
    for array in arrays:
        array.flags.writeable = False
    return Data(*arrays, task, n_rows)


def _global_generators() -> bytes:
    return pickle.dumps((random.getstate(), np.random.get_state()))  # noqa: NPY002
