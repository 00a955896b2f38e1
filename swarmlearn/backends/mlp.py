"""An MLP's problem in NumPy, which is the base of every backend's."""

from typing import Any, Self

import numpy as np

from swarmlearn.backends.numpy_unitwise import NumPyLastLayers
from swarmlearn.backends.unitwise import LastLayers, Unitwise
from swarmlearn.core import ACTIVATIONS, Data, Floats
from swarmlearn.models import MLP
from swarmlearn.utils.memory import require_memory, row_blocks


class MLPProblem(Unitwise):
    """The problem of training an `~swarmlearn.models.MLP`, in float64 NumPy.

    It works with every optimizer, and defines what a backend must compute. A backend subclasses it
    and replaces any of `data_losses`, `data_gradient` and `new_last_layers`.

    Parameters
    ----------
    model : MLP
        The network.
    data : Data
        The training rows.
    n_threads : int, default=1
        The most threads that a subclass may use.
    """

    model: MLP

    def __init__(self, model: MLP, data: Data, n_threads: int = 1) -> None:
        super().__init__(model, data)
        self.n_threads = n_threads
        self.n_frozen = sum(each.size for each in model.matrices(self.penalized, self.shape)[:-2])
        self.n_units = (0, *model.hidden_layer_sizes)[-1]
        self._last_layers: tuple[Floats, LastLayers] | None = None
        if self.head.activation == "step":
            self.lacks |= {Unitwise}

    def new_problem(self, model: MLP) -> Self:
        """Build another network's problem on these rows. Replace this if the constructor differs.

        Parameters
        ----------
        model : MLP
            A shallower network.

        Returns
        -------
        MLPProblem
            An instance of this class.
        """
        return type(self)(model, self.data, self.n_threads)

    def new_last_layers(self, frozen: Floats) -> LastLayers:
        """Do the work of `last_layers`, which remembers the latest result.

        Parameters
        ----------
        frozen : ndarray of shape (n_frozen,)
            The weights of the earlier layers.

        Returns
        -------
        LastLayers
            This backend's implementation.
        """
        return NumPyLastLayers(self, self._last_inputs(frozen))

    def last_layers(self, frozen: Floats) -> LastLayers:
        if self._last_layers is None or not np.array_equal(self._last_layers[0], frozen):
            self._last_layers = None  # Frees the old inputs first.
            self._last_layers = frozen.copy(), self.new_last_layers(frozen)
        return self._last_layers[1]

    def without_last_layer(self) -> Self:
        sizes = self.model.hidden_layer_sizes[:-1]
        return self.new_problem(self.model.replace(hidden_layer_sizes=sizes))

    def _last_inputs(self, frozen: Floats) -> Floats:
        """Compute the inputs of the last hidden layer."""
        if not frozen.size:
            return self.data.X
        X: Any = self.data.inputs
        *sizes, width = self.model.hidden_layer_sizes[:-1]
        lower = self.model.replace(hidden_layer_sizes=sizes)
        shape = self.shape._replace(n_outputs=width)
        require_memory(2 * len(X) * width, f"{width:,} units on {len(X):,} rows")
        inputs = np.empty((len(X), width))
        for rows in row_blocks(len(X), lower.row_width(shape)):
            sums = lower.forward(frozen, X[rows], shape)
            inputs[rows] = ACTIVATIONS[lower.activation].forward(sums)
        return inputs
