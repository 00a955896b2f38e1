"""Small neural networks and plant models trained by particle swarms."""

from swarmlearn import registry
from swarmlearn.estimators import (
    PSOMLPClassifier,
    PSOMLPRegressor,
    SwarmClassifier,
    SwarmRegressor,
)
from swarmlearn.registry import hookimpl

__version__ = "0.1.0"

__all__ = [
    "PSOMLPClassifier",
    "PSOMLPRegressor",
    "SwarmClassifier",
    "SwarmRegressor",
    "hookimpl",
    "registry",
]
