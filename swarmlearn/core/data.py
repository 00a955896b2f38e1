"""Training rows, as models and backends see them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

from numpy.typing import NDArray

from swarmlearn.core.features import Features
from swarmlearn.numerics.scaling import Scaling, column_statistics
from swarmlearn.utils.arrays import Floats, select_rows

Task = Literal["classification", "regression"]


class Shape(NamedTuple):
    """What a model must know of the data to lay out its weights.

    Parameters
    ----------
    n_features, n_outputs : int
        The numbers of inputs and of scores.
    task : {"classification", "regression"}
        What the scores are for.
    """

    n_features: int
    n_outputs: int
    task: Task


@dataclass(frozen=True)
class Data:
    """Validated and scaled rows.

    Parameters
    ----------
    X : ndarray of shape (n_rows, n_features)
        The inputs.
    Y : ndarray of shape (n_rows, n_outputs)
        Targets, or one-hot classes. With two classes, one column may stand for the second.
    weights : ndarray of shape (n_rows,)
        Positive. A weight of 2 counts as two rows.
    task : {"classification", "regression"}
        What the targets are.
    n_observations : float
        The effective sample size, which does not depend on the scale of the weights.
    origin : ndarray of shape (n_features,) or float, default=0
        Where each input's zero lay before it was scaled, which tells how it was rounded.
    """

    X: Floats
    Y: Floats
    weights: Floats
    task: Task
    n_observations: float
    origin: Floats | float = 0.0

    @property
    def shape(self) -> Shape:
        """The numbers of features and outputs, and the task."""
        return Shape(self.inputs.shape[1], self.Y.shape[1], self.task)

    @property
    def inputs(self) -> Floats | Features:
        """``X``, or a compact form of it that can be sliced by rows and multiplied by a matrix."""
        return self.X

    @cached_property
    def moments(self) -> tuple[Floats, Floats]:
        """The weighted mean and variance of each feature."""
        mean, deviation, _ = column_statistics(self.X, self.weights / self.weights.sum())
        return mean, deviation**2

    def take(self, rows: NDArray[Any] | slice, weights: Floats | None = None) -> "Data":
        """Select some rows.

        Parameters
        ----------
        rows : slice, or ndarray of int or bool
            The rows to keep.
        weights : ndarray of shape (n_rows,), default=None
            Weights to select from, in place of the present ones.

        Returns
        -------
        Data
            Those rows.
        """
        weights = (self.weights if weights is None else weights)[rows]
        n_observations = self.n_observations * len(weights) / len(self.Y)
        inputs = self.inputs
        inputs = inputs[rows] if isinstance(inputs, Features) else select_rows(inputs, rows)
        data = type(self)(inputs, self.Y[rows], weights, self.task, n_observations)  # type: ignore[arg-type]
        vars(data)["origin"] = self.origin
        return data


class EncodedData(Data):
    """Rows with ramps or levels. ``X`` is written out only if something reads it."""

    def __init__(
        self, X: Features, Y: Floats, weights: Floats, task: Task, n_observations: float
    ) -> None:
        vars(self).update(
            _features=X, Y=Y, weights=weights, task=task, n_observations=n_observations
        )

    _features: Features

    @property
    def inputs(self) -> Features:
        return self._features

    @cached_property
    def X(self) -> Floats:
        return self._features.toarray()

    @cached_property
    def moments(self) -> tuple[Floats, Floats]:
        return self._features.moments(self.weights / self.weights.sum())

    def rescaled(self, scaling: Scaling) -> "EncodedData":
        """Give the same rows with another scaling, without copying them."""
        features = replace(self._features, scaling=scaling)
        data = EncodedData(features, self.Y, self.weights, self.task, self.n_observations)
        old, (mean, variance) = self._features.scaling, self.moments
        ratios = old.scale / scaling.scale
        vars(data)["moments"] = mean * ratios + scaling.transform(old.center), variance * ratios**2
        return data
