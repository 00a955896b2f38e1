"""The presets for networks, with scikit-learn's names for a network's options."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

from swarmlearn.core import Model, Optimizer
from swarmlearn.estimators import docstrings
from swarmlearn.estimators.classifier import BaseSwarmClassifier
from swarmlearn.estimators.parameters import Auto
from swarmlearn.estimators.regressor import BaseSwarmRegressor
from swarmlearn.models import MLP


@dataclass(eq=False, repr=False)
class NetworkParameters:
    """The options of `MLP`, as an estimator's own."""

    hidden_layer_sizes: int | Sequence[int] = (100,)
    activation: str = "relu"
    _: KW_ONLY
    output_activation: str = "auto"
    loss: str = "auto"
    alpha: float | Auto = "auto"
    optimizer: str | Optimizer = "cooperative_pso"

    def _model(self) -> Model:
        return MLP(**{name: getattr(self, name) for name in MLP.model_fields})


@dataclass(eq=False, repr=False)
class PSOMLPClassifier(NetworkParameters, BaseSwarmClassifier):
    __doc__ = f"""A multilayer perceptron classifier, trained by particle swarms.

    Parameters
    ----------
    {docstrings.NETWORK}
    {docstrings.CLASS_WEIGHT}
    {docstrings.TRAINING}

    Attributes
    ----------
    classes_ : ndarray
    {docstrings.FITTED}

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> PSOMLPClassifier(random_state=0).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9
    True
    """


@dataclass(eq=False, repr=False)
class PSOMLPRegressor(NetworkParameters, BaseSwarmRegressor):
    __doc__ = f"""A multilayer perceptron regressor, trained by particle swarms.

    Parameters
    ----------
    {docstrings.NETWORK}
    {docstrings.TRAINING}

    Attributes
    ----------
    {docstrings.FITTED}

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(600, random_state=0)
    >>> PSOMLPRegressor(random_state=0).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.8
    True
    """
