"""The scikit-learn estimators."""

from swarmlearn.estimators.adaline import PSOVSLAdalineRegressor
from swarmlearn.estimators.classifier import SwarmClassifier
from swarmlearn.estimators.mlp import PSOMLPClassifier, PSOMLPRegressor
from swarmlearn.estimators.regressor import SwarmRegressor

__all__ = [
    "PSOMLPClassifier",
    "PSOMLPRegressor",
    "PSOVSLAdalineRegressor",
    "SwarmClassifier",
    "SwarmRegressor",
]
