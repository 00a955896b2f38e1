"""Small neural networks and plant models trained by particle swarms."""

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

__version__ = "0.1.0"

__all__ = [
    "PSOMLPClassifier",
    "PSOMLPRegressor",
    "PSOVSLAdalineRegressor",
    "Search",
    "SwarmClassifier",
    "SwarmRegressor",
    "compare",
    "hookimpl",
    "minimize",
    "registry",
]
