"""Rebuild a fitted estimator from scikit-learn's own parts, for use without this library."""

import warnings
from copy import copy
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LinearRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from swarmlearn.core import Layer
from swarmlearn.estimators.scaling import Scaling
from swarmlearn.models import MLP, Adaline


def to_sklearn(estimator: Any) -> Any:
    model, head = estimator.model_, estimator.model_.head(estimator.shape_)
    if type(model) not in (MLP, Adaline):
        raise ValueError(f"scikit-learn has no model like {type(model).__name__}.")
    n_features, n_outputs, task = estimator.shape_
    # The scaler stays a step of its own, because float32 runtimes would lose a large offset.
    unscaled = copy(estimator)
    unscaled.x_scaling_ = Scaling.identity(n_features)
    layers = unscaled._layers()
    activation = model.activation if len(layers) > 1 else "identity"
    if "step" in (activation, head.activation):
        raise ValueError("scikit-learn has no step activation.")

    if task == "regression" and len(layers) == 1 and head.activation == "identity":
        linear = LinearRegression()
        linear.coef_, linear.intercept_ = estimator.coef_.copy(), copy(estimator.intercept_)
        return _with_features_of(estimator, linear)
    if task == "regression":
        last = _network(MLPRegressor, layers, activation, np.zeros((2, n_outputs)).squeeze())
        last.out_activation_ = head.activation
    elif head.activation == "softmax" or n_outputs == 1:
        last = _network(MLPClassifier, layers, activation, estimator.classes_)
    elif head.activation == "logistic" and n_outputs > 2:
        last = _one_against_the_rest(layers, activation, estimator.classes_)
    else:
        raise ValueError(
            f"scikit-learn has no classifier with {n_outputs} {head.activation} outputs."
        )
    scaler = StandardScaler()
    scaler.mean_, scaler.scale_ = np.array(estimator.x_scaling_)
    scaler.var_ = scaler.scale_**2
    return make_pipeline(_with_features_of(estimator, scaler), last)


def _with_features_of(estimator: Any, part: Any) -> Any:
    for name in {"n_features_in_", "feature_names_in_"} & vars(estimator).keys():
        setattr(part, name, copy(getattr(estimator, name)))
    return part


def _fit_once(part: Any, n_features: int, y: Any) -> Any:
    """Let scikit-learn set up its private attributes, on rows of zeros."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return part.fit(np.zeros((3 * len(y), n_features)), np.concatenate([y] * 3))


def _network(kind: Any, layers: list[Layer], activation: str, y: Any) -> Any:
    sizes = tuple(len(layer.intercept) for layer in layers[:-1])
    network = kind(
        hidden_layer_sizes=sizes, activation=activation, solver="lbfgs", max_iter=1, random_state=0
    )
    _fit_once(network, len(layers[0].coef), y).set_params(max_iter=kind().max_iter)
    network.coefs_ = [np.array(layer.coef, order="C") for layer in layers]
    network.intercepts_ = [layer.intercept.copy() for layer in layers]
    return network


def _one_against_the_rest(layers: list[Layer], activation: str, classes: Any) -> Any:
    *hidden, (coef, intercept) = layers
    networks = [
        _network(MLPClassifier, [*hidden, Layer(coef[:, [k]], intercept[[k]])], activation, [0, 1])
        for k in range(len(classes))
    ]
    combined = _fit_once(OneVsRestClassifier(networks[0]), len(layers[0].coef), classes)
    combined.estimators_ = networks
    return combined
