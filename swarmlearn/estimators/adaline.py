"""The preset for linear regression: a swarm's start, then sliding-mode learning."""

from dataclasses import dataclass

from swarmlearn.core import Initializer, Model, Optimizer
from swarmlearn.estimators import docstrings
from swarmlearn.estimators.regressor import LINEAR, BaseSwarmRegressor
from swarmlearn.estimators.streaming import Streaming
from swarmlearn.models import Adaline


@dataclass(eq=False, repr=False, kw_only=True)
class PSOVSLAdalineRegressor(BaseSwarmRegressor, Streaming):
    __doc__ = f"""A linear regressor that ignores outliers, and goes on learning from a stream.

    On clean data it gives the least-squares fit. By default the optimizer is "vsl" and the
    initializer is "pso".

    Parameters
    ----------
    fit_intercept : bool, default=True
    {docstrings.TRAINING}

    Attributes
    ----------
    {LINEAR}
    {docstrings.FITTED}

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(200, 2))
    >>> y = X @ [2, -1] + 5
    >>> y[::10] = 1000
    >>> reg = PSOVSLAdalineRegressor(random_state=0).fit(X[:100], y[:100])
    >>> reg.partial_fit(X[100:], y[100:]).coef_.round(3)
    array([ 2., -1.])
    """

    fit_intercept: bool = True
    optimizer: str | Optimizer = "vsl"
    initializer: str | Initializer = "pso"

    def _model(self) -> Model:
        return Adaline(fit_intercept=self.fit_intercept)
