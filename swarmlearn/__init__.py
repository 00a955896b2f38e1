"""Small neural networks and plant models trained by particle swarms."""

from typing import TYPE_CHECKING

from swarmlearn import migration, registry  # noqa: F401
from swarmlearn.comparison import compare
from swarmlearn.estimators import (
    PSOMLPClassifier,
    PSOMLPRegressor,
    PSOVSLAdalineRegressor,
    SwarmClassifier,
    SwarmRegressor,
)
from swarmlearn.registry import hookimpl
from swarmlearn.search import Search, minimize

if TYPE_CHECKING:
    from swarmlearn.model_selection import SwarmSearchCV

__version__ = "0.2.0"

__all__ = [
    "PSOMLPClassifier",
    "PSOMLPRegressor",
    "PSOVSLAdalineRegressor",
    "Search",
    "SwarmClassifier",
    "SwarmRegressor",
    "SwarmSearchCV",
    "compare",
    "hookimpl",
    "minimize",
    "registry",
]


def __getattr__(name: str) -> type["SwarmSearchCV"]:
    """Import SwarmSearchCV when it is named, since scikit-learn's searches are slow to import."""
    if name != "SwarmSearchCV":
        raise AttributeError(f"module 'swarmlearn' has no attribute {name!r}")
    from swarmlearn.model_selection import SwarmSearchCV

    return SwarmSearchCV


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
