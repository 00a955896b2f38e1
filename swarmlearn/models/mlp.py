"""The multilayer perceptron."""

from itertools import pairwise
from numbers import Integral
from typing import Annotated, Literal

import numpy as np
from pydantic import BeforeValidator, NonNegativeFloat, PositiveInt

from swarmlearn.core import ACTIVATIONS, Activation, Backward, Floats, Layer, Model, Shape
from swarmlearn.utils.validation import overrides

_LayerSizes = Annotated[
    tuple[PositiveInt, ...],
    BeforeValidator(lambda sizes: (sizes,) if isinstance(sizes, Integral) else sizes),
]


class MLP(Model):
    """A fully connected network: ``a ← activation(a @ coef + intercept)`` in each hidden layer.

    The weight vector holds the layers in order, and in each the units in order: a unit's input
    weights, then its bias.

    Parameters
    ----------
    output_activation : str, default="auto"
        Applied to the scores, as in `~swarmlearn.core.Model`.
    loss : str, default="auto"
        The loss of a row, as in `~swarmlearn.core.Model`.
    quantile : float, default=0.5
        The level that ``loss="quantile"`` estimates.
    alpha : float or "auto", default="auto"
        The L2 penalty. It spares biases, and weights into step units, whose scale has no effect.
    hidden_layer_sizes : int or tuple of int, default=(100,)
        The number of units in each hidden layer.
    activation : {"relu", "logistic", "tanh", "identity", "step"}, default="relu"
        The activation of the hidden units.

    Examples
    --------
    >>> MLP(hidden_layer_sizes=6).n_weights(Shape(4, 3, "classification"))
    51
    """

    hidden_layer_sizes: _LayerSizes = (100,)
    activation: Activation = "relu"
    alpha: NonNegativeFloat | Literal["auto"] = "auto"

    default_optimizer = "cooperative_pso"

    @property
    def differentiable(self) -> bool:
        has_steps = self.hidden_layer_sizes and self.activation == "step"
        return super().differentiable and not has_steps

    @property
    def hidden_activation(self) -> Activation | None:
        if overrides(self, MLP, "forward", "layers", "matrices", "penalized", "_signals"):
            return None
        return self.activation if self.hidden_layer_sizes else "identity"

    @property
    def is_mlp(self) -> bool:
        replaced = overrides(self, MLP, "linearize", "head", "sizes", "n_weights")
        return self.hidden_activation is not None and not replaced

    @property
    def is_affine(self) -> bool:
        return not self.hidden_layer_sizes and self.hidden_activation is not None

    @property
    def one_layer(self) -> "MLP":
        sizes = self.hidden_layer_sizes
        return self.replace(hidden_layer_sizes=sizes[:1]) if len(sizes) > 1 else self

    def sizes(self, shape: Shape) -> tuple[int, ...]:
        """List the width of every layer.

        Parameters
        ----------
        shape : Shape
            The numbers of features and outputs, and the task.

        Returns
        -------
        tuple of int
            The widths, from the inputs to the outputs.
        """
        return (shape.n_features, *self.hidden_layer_sizes, shape.n_outputs)

    def n_weights(self, shape: Shape) -> int:
        return sum((n_in + 1) * n_out for n_in, n_out in pairwise(self.sizes(shape)))

    def row_width(self, shape: Shape) -> int:
        return sum(self.sizes(shape))

    def matrices(self, weights: Floats, shape: Shape) -> list[Floats]:
        """View each layer's weights as a matrix.

        Parameters
        ----------
        weights : ndarray of shape (n_weights,)
            The flat weight vector. It must be left unchanged.
        shape : Shape
            The numbers of features and outputs, and the task.

        Returns
        -------
        list of ndarray
            For each layer, a view with a row for each unit, its bias last.
        """
        matrices, start = [], 0
        for n_in, n_out in pairwise(self.sizes(shape)):
            stop = start + n_out * (n_in + 1)
            matrices.append(weights[start:stop].reshape(n_out, n_in + 1))
            start = stop
        return matrices

    def layers(self, weights: Floats, shape: Shape) -> list[Layer]:
        return [Layer(units[:, :-1].T, units[:, -1]) for units in self.matrices(weights, shape)]

    def forward(self, weights: Floats, X: Floats, shape: Shape) -> Floats:
        layers = self.layers(weights, shape)
        # Training leaves many of the first units empty. For one row, finding them takes too long.
        if len(X) > 1 and len(layers) > 1 and not (used := layers[1].coef.any(axis=1)).all():
            (coef, intercept), second = layers[:2]
            layers[:2] = (
                Layer(coef.T[used].T, intercept[used]),
                second._replace(coef=second.coef[used]),
            )
        return self._signals(layers, X)[-1]

    def linearize(self, weights: Floats, X: Floats, shape: Shape) -> tuple[Floats, Backward]:
        layers = self.layers(weights, shape)
        *inputs, scores = self._signals(layers, X)

        def backward(delta: Floats) -> Floats:
            gradient = np.empty_like(weights)
            for depth, units in reversed(list(enumerate(self.matrices(gradient, shape)))):
                units[:, :-1], units[:, -1] = delta.T @ inputs[depth], delta.sum(axis=0)
                if depth:
                    delta = (layers[depth].coef @ delta.T).T
                    delta = ACTIVATIONS[self.activation].backward(inputs[depth], delta)
            return gradient

        return scores, backward

    def penalized(self, shape: Shape) -> Floats:
        mask = np.zeros(self.n_weights(shape))
        layers = self.layers(mask, shape)
        for layer in layers[-1:] if self.activation == "step" else layers:
            layer.coef[:] = 1
        return mask

    def start_scale(self, shape: Shape) -> Floats:
        # Glorot and Bengio's range, which keeps signals the same size from layer to layer.
        pairs = list(pairwise(self.sizes(shape)))
        ranges = [np.sqrt(6 / (n_in + n_out)) for n_in, n_out in pairs]
        return np.repeat(ranges, [(n_in + 1) * n_out for n_in, n_out in pairs])

    def _signals(self, layers: list[Layer], X: Floats) -> list[Floats]:
        """Compute the input of each layer, and then the scores."""
        signals = [X]
        for layer in layers:
            # Column by column, because NumPy is slow to work along short rows.
            is_array = isinstance(signals[-1], np.ndarray)
            sums = (layer.coef.T @ signals[-1].T).T if is_array else signals[-1] @ layer.coef
            sums += layer.intercept
            if layer is not layers[-1] and self.activation == "relu":
                sums.clip(0, np.inf, out=sums)  # A second array would double what the cache holds.
            elif layer is not layers[-1]:
                sums = ACTIVATIONS[self.activation].forward(sums)
            signals.append(sums)
        return signals
