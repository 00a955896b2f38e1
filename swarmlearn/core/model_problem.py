"""A model and its data as a problem, in plain NumPy. Backends subclass it to go faster."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from swarmlearn.core.data import Data
from swarmlearn.core.model import Model
from swarmlearn.core.problem import Differentiable
from swarmlearn.utils.arrays import Floats
from swarmlearn.utils.memory import require_memory, row_blocks
from swarmlearn.utils.parallel import map_blocks


class ModelProblem(Differentiable):
    """Training a model: the weighted mean of the rows' losses, plus the model's L2 penalty.

    As a capability, its short name is "rows". It computes in float64 NumPy, and a backend replaces
    `data_losses` and `data_gradient`.

    Parameters
    ----------
    model : Model
        The model to train.
    data : Data
        The training rows.

    Attributes
    ----------
    shape : Shape
        The numbers of features and outputs, and the task.
    head : Head
        The output activation and the loss.
    penalty : float
        The multiple of ‖w‖²/2 that is added to the mean loss: ``alpha`` over the total weight.
    penalized : ndarray of shape (n_dims,)
        1 for each weight that the penalty covers, and 0 for the rest.
    shares : ndarray of shape (n_rows,)
        The sample weights, normalised to sum to 1.
    """

    name = "rows"
    requirement = "a model with rows of training data"

    def __init__(self, model: Model, data: Data) -> None:
        self.model = model
        self.data = data
        self.shape = data.shape
        self.head = model.head(self.shape)
        self.n_dims = model.n_weights(self.shape)
        require_memory(8 * self.n_dims, f"A model of {self.n_dims:,} weights")
        self.penalty = (1.0 if model.alpha == "auto" else model.alpha) / float(data.weights.sum())
        self.penalized = model.penalized(self.shape)
        self.shares = data.weights / data.weights.sum()
        if not model.differentiable:
            self.lacks |= {Differentiable}
        self._row_width = model.row_width(self.shape)

    @cached_property
    def start_scale(self) -> Floats:
        return self.model.start_scale(self.shape)

    def losses(self, points: Floats) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            return self.data_losses(points) + self.penalty * self.sizes(points)

    def data_losses(self, points: Floats) -> Floats:
        """Score some points without the penalty.

        Parameters
        ----------
        points : ndarray of shape (n_points, n_dims)
            Weight vectors. They must be left unchanged.

        Returns
        -------
        ndarray of shape (n_points,)
            The weighted mean of the rows' losses, at each point.
        """
        losses = np.zeros(len(points))
        for rows in row_blocks(len(self.shares), self._row_width):
            X, Y, shares = self.data.X[rows], self.data.Y[rows], self.shares[rows]
            for index, point in enumerate(points):
                scores = self.model.forward(point, X, self.shape)
                losses[index] += shares @ self.head.row_losses(scores, Y)
        return losses

    def row_losses(self, point: Floats) -> Floats:
        """Score each row at one point.

        Parameters
        ----------
        point : ndarray of shape (n_dims,)
            A weight vector. It must be left unchanged.

        Returns
        -------
        ndarray of shape (n_rows,)
            The rows' losses, without their weights or the penalty.
        """
        inputs: Any = self.data.inputs if self.model.hidden_activation else self.data.X

        def score(rows: slice) -> Floats:
            scores = self.model.forward(point, inputs[rows], self.shape)
            return self.head.row_losses(scores, self.data.Y[rows])

        blocks = row_blocks(len(self.shares), self._row_width)
        return np.concatenate(map_blocks(score, blocks))

    def sizes(self, points: Floats) -> Floats:
        """Compute the L2 term, which the penalty multiplies.

        Parameters
        ----------
        points : ndarray of shape (n_points, n_dims)
            Weight vectors. They must be left unchanged.

        Returns
        -------
        ndarray of shape (n_points,)
            ‖w‖²/2 over each point's penalized weights.
        """
        return np.asarray(0.5 * np.vecdot(points * self.penalized, points))

    def gradient(
        self, point: Floats, batch: NDArray[np.intp] | None = None
    ) -> tuple[float, Floats]:
        """Compute the loss and its gradient.

        Parameters
        ----------
        point : ndarray of shape (n_dims,)
            A weight vector. It must be left unchanged.
        batch : ndarray of int, or None
            The rows of a mini-batch, from which both are estimated without bias. None is all rows.

        Returns
        -------
        loss : float
            The loss at the point.
        gradient : ndarray of shape (n_dims,)
            Its derivative by each weight, in a new array.
        """
        with np.errstate(over="ignore", invalid="ignore"):
            loss, gradient = self.data_gradient(point, batch)
            shrunk = self.penalty * self.penalized * point
            return loss + 0.5 * float(shrunk @ point), gradient + shrunk

    def data_gradient(self, point: Floats, batch: NDArray[np.intp] | None) -> tuple[float, Floats]:
        """Compute the loss and its gradient, without the penalty.

        Parameters
        ----------
        point : ndarray of shape (n_dims,)
            A weight vector. It must be left unchanged.
        batch : ndarray of int, or None
            The rows of a mini-batch, from which both are estimated without bias. None is all rows.

        Returns
        -------
        loss : float
            The loss at the point.
        gradient : ndarray of shape (n_dims,)
            Its derivative by each weight, in a new array.
        """
        X, Y, shares = self.data.X, self.data.Y, self.shares
        if batch is not None:
            X, Y, shares = X[batch], Y[batch], shares[batch] * (len(X) / len(batch))
        loss, gradient = 0.0, np.zeros(self.n_dims)
        for rows in row_blocks(len(X), self._row_width):
            scores, backward = self.model.linearize(point, X[rows], self.shape)
            loss += float(shares[rows] @ self.head.row_losses(scores, Y[rows]))
            gradient += backward(self.head.row_gradients(scores, Y[rows]) * shares[rows, None])
        return loss, gradient
