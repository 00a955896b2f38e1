"""The scikit-learn estimators."""

from swarmlearn.estimators.classifier import SwarmClassifier
from swarmlearn.estimators.mlp import PSOMLPClassifier, PSOMLPRegressor
from swarmlearn.estimators.regressor import SwarmRegressor

__all__ = ["PSOMLPClassifier", "PSOMLPRegressor", "SwarmClassifier", "SwarmRegressor"]
