"""A trained model as a value: all that it takes to predict."""

from typing import Any, NamedTuple, Self

import numpy as np

from swarmlearn.core.data import Data, EncodedData, Shape
from swarmlearn.core.encoding import Encoding
from swarmlearn.core.features import Features
from swarmlearn.core.model import Layer, Model
from swarmlearn.numerics.robust import central_range, without_drag
from swarmlearn.numerics.scaling import Scaling
from swarmlearn.utils.arrays import Floats, map_rows
from swarmlearn.utils.memory import block_rows
from swarmlearn.utils.storage import stored_as

# Scaled inputs are cut off here. Only wild values, which `without_drag` found, are.
_WILDEST = 1e30
_MOST_BLOCK_VALUES = 2**20  # Which bounds the memory of a prediction.


@stored_as("fitted_model")
class FittedModel(NamedTuple):
    """A model with its weights, and the scaling between its units and the user's.

    It never changes. ``fitted._replace(weights=weights)`` makes one with other weights.

    Parameters
    ----------
    model : Model
        The function of the weights.
    shape : Shape
        The numbers of its inputs and outputs.
    weights : ndarray of shape (n_weights,)
        The flat weight vector, for scaled data.
    x_scaling, y_scaling : Scaling
        From the user's units to the model's.
    standardizes : bool
        The estimator's ``scale``. If False, both scalings change nothing.
    adjustment : Scaling or None
        The shift and stretch of the scores that ``metric`` chose, as their ``inverse_transform``.
    encoding : Encoding or None
        How missing values, categories and ramps become features, before ``x_scaling``. With None,
        the features are the columns of X.
    multilabel : bool
        Whether each output of a classifier is the probability of a label of its own.
    n_observations, total_weight : float
        The effective number of the rows that ``fit`` saw, and their weight. Both are 0 before it.
    """

    model: Model
    shape: Shape
    weights: Floats
    x_scaling: Scaling
    y_scaling: Scaling
    standardizes: bool
    adjustment: Scaling | None = None
    encoding: Encoding | None = None
    multilabel: bool = False
    n_observations: float = 0.0
    total_weight: float = 0.0

    @classmethod
    def untrained(cls, model: Model, shape: Shape, standardizes: bool) -> Self:
        """Make one that has no weights yet, and has seen no data.

        Parameters
        ----------
        model, shape, standardizes : Model, Shape, bool
            As the attributes of the same names.

        Returns
        -------
        FittedModel
            Its scalings change nothing.
        """
        scalings = Scaling.identity(shape.n_features), Scaling.identity(shape.n_outputs)
        return cls(model, shape, np.empty(0), *scalings, standardizes)

    def scaled_for(self, X: Floats, Y: Floats, weights: Floats) -> Self:
        """Learn the scalings from some rows, if this model standardizes.

        Parameters
        ----------
        X, Y, weights : ndarray
            The rows, in the user's units, and their positive weights.

        Returns
        -------
        FittedModel
            A copy with the new scalings.
        """
        if not self.standardizes:
            return self
        if self.encoding:
            x_scaling = self.encoding.first_scaling(X, weights)
        else:
            x_scaling = Scaling.standard(X, weights)
            if self.model.is_linear(self.shape.task):
                x_scaling = without_drag(x_scaling, X)
        y_scaling = self._target_scaling(Y, weights)
        if not self.model.has_offsets:
            x_scaling, y_scaling = x_scaling.uncentered(), y_scaling.uncentered()
        return self._replace(x_scaling=x_scaling, y_scaling=y_scaling)

    def _target_scaling(self, Y: Floats, weights: Floats) -> Scaling:
        head = self.model.head(self.shape)
        if head.loss == "poisson":
            means = weights @ Y / weights.sum()
            return Scaling(np.zeros_like(means), np.where(means, means, 1))
        # Another output activation sets the range of the targets, so they must stay as they are.
        if self.shape.task != "regression" or head.activation != "identity":
            return self.y_scaling
        if head.loss == "quantile":  # Its smoothing must not grow with the outliers.
            low, middle, high = central_range(Y, 0.25)
            deviation = Scaling.standard(Y, weights).scale
            return Scaling(middle, np.where(high > low, high - low, deviation))
        scaling = Scaling.standard(Y, weights)
        # An outlier would drag the mean so far that the other targets lose their digits.
        return scaling._replace(center=np.median(Y, axis=0)) if self.model.is_affine else scaling

    def data(self, X: Floats, Y: Floats, weights: Floats, n_observations: float = 0) -> Data:
        """Scale some rows for training.

        Parameters
        ----------
        X, Y, weights : ndarray
            The rows, in the user's units, and their weights.
        n_observations : float, default=0
            The effective sample size. 0 stands for the number of rows.

        Returns
        -------
        Data
            What a `ModelProblem` takes.
        """
        inputs: Any = self._inputs(X, np.float32)
        rest = self.y_scaling.transform(Y), weights, self.shape.task, n_observations or len(X)
        if isinstance(inputs, Features):
            return EncodedData(inputs, *rest)
        if self.standardizes and self.model.is_linear(self.shape.task):
            inputs.clip(-_WILDEST, _WILDEST, out=inputs)
        return Data(inputs, *rest, -self.x_scaling.center / self.x_scaling.scale)

    def _inputs(self, X: Floats, precision: type[Any]) -> Floats | Features:
        if self.encoding is None:
            return self.x_scaling.transform(X)
        if not self.encoding.knots.size and len(self.encoding.numeric) == self.shape.n_features:
            encoding, scaling = self.encoding, self.x_scaling
            return map_rows(lambda block: scaling.transform(encoding.numbers(block)), X)
        return self.encoding.encode(X, self.x_scaling, precision)

    def features(self, X: Floats) -> Floats:
        """Encode some rows, without scaling them.

        Parameters
        ----------
        X : ndarray of shape (n_rows, n_variables)
            In the user's units.

        Returns
        -------
        ndarray of shape (n_rows, n_features)
            A new array, which is the input of the first of `layers`.
        """
        if self.encoding is None:
            return X.copy()
        return self.encoding.encode(X, Scaling.identity(self.shape.n_features)).toarray()

    def block_rows(self) -> int:
        """Choose how many rows to predict at once.

        Returns
        -------
        int
            Few enough to stay in cache, but enough to pay for tabulating the ramps and levels.
        """
        width = self.model.row_width(self.shape)
        if not (self.encoding and self.model.hidden_activation):
            return block_rows(width)
        n_cells = self.shape.n_features - self.encoding.n_dense
        width -= n_cells
        return max(block_rows(width), min(n_cells, _MOST_BLOCK_VALUES // width))

    def scores(self, X: Floats) -> Floats:
        """Compute the scores, which are the outputs before their activation and scaling.

        Parameters
        ----------
        X : ndarray of shape (n_rows, n_features)
            In the user's units.

        Returns
        -------
        ndarray of shape (n_rows, n_outputs)
            The scores, with the adjustment.
        """
        inputs: Any = self._inputs(X, np.float64)
        if isinstance(inputs, Features) and not self.model.hidden_activation:
            inputs = inputs.toarray()
        scores = self.model.forward(self.weights, inputs, self.shape)
        return self.adjustment.inverse_transform(scores) if self.adjustment else scores

    def outputs(self, scores: Floats) -> Floats:
        """Turn scores into predictions.

        Parameters
        ----------
        scores : ndarray of shape (n_rows, n_outputs)
            As `scores` gives them.

        Returns
        -------
        ndarray of shape (n_rows, n_targets) or (n_rows, n_classes)
            Targets in the user's units, or the probability of each class.
        """
        head = self.model.head(self.shape)
        if self.shape.task == "classification" and not self.multilabel:
            return head.probabilities(scores)
        return self.y_scaling.inverse_transform(head.outputs(scores))

    def predict(self, X: Floats) -> Floats:
        """Compute the `outputs` of the `scores` of some rows.

        Parameters
        ----------
        X : ndarray of shape (n_rows, n_features)
            In the user's units.

        Returns
        -------
        ndarray of shape (n_rows, n_targets) or (n_rows, n_classes)
            Targets in the user's units, or the probability of each class.
        """
        return self.outputs(self.scores(X))

    def layers(self) -> list[Layer]:
        """Give the model's layers, with the scalings and the adjustment folded into them.

        Returns
        -------
        list of Layer
            From the inputs to the outputs, in the user's units.
        """
        layers = self.model.layers(self.weights, self.shape)
        if not layers:
            return layers
        coef = layers[0].coef / self.x_scaling.scale[:, None]
        layers[0] = Layer(coef, layers[0].intercept - self.x_scaling.center @ coef)
        y_scaling = self.y_scaling
        if self.model.head(self.shape).activation == "exp":  # A factor outside is a term inside.
            y_scaling = Scaling(np.log(y_scaling.scale), np.ones_like(y_scaling.scale))
        for scaling in filter(None, [self.adjustment, y_scaling]):
            coef, intercept = layers[-1]
            layers[-1] = Layer(coef * scaling.scale, scaling.inverse_transform(intercept))
        return layers
