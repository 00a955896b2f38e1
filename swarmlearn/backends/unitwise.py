"""What a backend implements so that a network can be trained one hidden unit at a time.

Each object is a value that holds some work done on the rows, and its methods return the next::

    Unitwise.last_layers     -> LastLayers      the inputs of the last hidden layer
    LastLayers.take          -> LastLayers      the same on a sample of the rows
    LastLayers.output_layer  -> OutputLayer     its activations, the scores and the loss
    OutputLayer.sweep_rows   -> SweepRows       the rows as a sweep begins
    SweepRows.subproblem     -> UnitSubproblem  the loss as a quadratic in one unit's activations
    UnitSubproblem.project   -> Subspace        the sums that rank candidates for that unit

No method changes its object or its arguments, so calls may come in any order. A layer is a matrix
with a row for each unit, its bias last. Arguments are NumPy arrays of float32 or float64, and
results are float64. The NumPy definitions are those of `~swarmlearn.backends.MLPProblem`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from swarmlearn import kernels
from swarmlearn.core import Floats, ModelProblem
from swarmlearn.kernels.unitwise.plan import MAX_NEWTON_STEP, STEP_SHARPNESS, SweepPlan
from swarmlearn.utils.arrays import Flags

__all__ = [
    "MAX_NEWTON_STEP",
    "STEP_SHARPNESS",
    "LastLayers",
    "NewtonSystem",
    "OutputLayer",
    "Subspace",
    "SweepPlan",
    "SweepRows",
    "UnitSubproblem",
    "Unitwise",
]

_ROUNDING = 1e-12  # An input with less than this fraction of the largest variance is constant.


class Unitwise(ModelProblem):
    """The capability to train a network's last hidden layer one unit at a time.

    Its short name is "units". Backends get it by subclassing `~swarmlearn.backends.MLPProblem`.

    Parameters
    ----------
    model : Model
        A network whose ``hidden_activation`` is not None.
    data : Data
        The training rows.

    Attributes
    ----------
    n_frozen : int
        How many weights come before those of the last hidden layer.
    n_units : int
        The width of that layer. With 0, the inputs themselves feed the output layer.
    """

    name = "units"
    requirement = "an MLP whose outputs are not steps"

    n_frozen: int
    n_units: int

    @abstractmethod
    def last_layers(self, frozen: Floats) -> "LastLayers":
        """Fix the earlier layers, and leave the last hidden layer and the output layer to train.

        Parameters
        ----------
        frozen : ndarray of shape (n_frozen,)
            The weights of the earlier layers.

        Returns
        -------
        LastLayers
            The two layers that are left. It is cheap to ask again for the same weights.
        """

    @abstractmethod
    def without_last_layer(self) -> Self:
        """Remove the last hidden layer.

        Returns
        -------
        Unitwise
            The problem of the shallower network, on the same rows.
        """


class LastLayers(ABC):
    """The last hidden layer and the output layer of a network, on fixed inputs.

    The inputs are kept centred, so that turning a unit's weights does not also shift its sums.

    Parameters
    ----------
    problem : Unitwise
        The problem that they belong to.
    center, variances : ndarray of shape (n_inputs,)
        The weighted mean and variance of each input of the last hidden layer.

    Attributes
    ----------
    n_units : int
        The width of the hidden layer.
    activation : str
        Its activation, which is "identity" if it has no units.
    input_scale : float
        The root mean square of the centred inputs that vary.
    """

    def __init__(self, problem: Unitwise, center: Floats, variances: Floats) -> None:
        self.n_units = problem.n_units
        self.activation = str(problem.model.hidden_activation)
        self.center = center
        self.variances = variances
        varied = variances[variances > _ROUNDING * variances.max()]
        self.input_scale = float(np.sqrt(varied.mean())) if varied.size else 1.0

    def split(self, weights: Floats) -> tuple[Floats, Floats]:
        """Copy the two layers' weights into matrices, for centred inputs.

        Parameters
        ----------
        weights : ndarray of shape (n_dims - n_frozen,)
            The end of the model's weight vector.

        Returns
        -------
        hidden : ndarray of shape (n_units, n_inputs + 1)
            The hidden layer. If the network has none, a layer that passes each input on.
        output : ndarray of shape (n_outputs, len(hidden) + 1)
            The output layer.
        """
        width = len(self.center) + 1
        hidden, output = np.split(weights.copy(), [self.n_units * width])
        hidden = hidden.reshape(-1, width) if self.n_units else np.eye(width - 1, width)
        hidden[:, -1] += hidden[:, :-1] @ self.center
        return hidden, output.reshape(-1, len(hidden) + 1)

    def join(self, hidden: Floats, output: Floats) -> Floats:
        """Undo `split`.

        Parameters
        ----------
        hidden, output : ndarray
            The layers, for centred inputs.

        Returns
        -------
        ndarray of shape (n_dims - n_frozen,)
            The end of the model's weight vector.
        """
        hidden = hidden[: self.n_units].copy()
        hidden[:, -1] -= hidden[:, :-1] @ self.center
        return np.concatenate([hidden.ravel(), output.ravel()])

    @abstractmethod
    def take(self, rows: NDArray[np.intp], sample_weight: Floats) -> Self:
        """Keep only some rows. The centre, the variances and the scale stay as they are.

        Parameters
        ----------
        rows : ndarray of int, of shape (n_taken,)
            At least one index.
        sample_weight : ndarray of shape (n_taken,)
            Their weights, which replace the problem's and add up to about 1.

        Returns
        -------
        LastLayers
            The layers on those rows.
        """

    @abstractmethod
    def output_layer(self, hidden: Floats, output: Floats) -> "OutputLayer":
        """Compute the activations of some units on every row, and the scores.

        Parameters
        ----------
        hidden : ndarray of shape (n_active, n_inputs + 1)
            Any number of units, even none, for centred inputs.
        output : ndarray of shape (n_outputs, n_active + 1)
            The output layer on those units.

        Returns
        -------
        OutputLayer
            The output layer at these weights.
        """

    def active_layer(self, hidden: Floats, output: Floats) -> tuple["OutputLayer", Flags]:
        """Call `output_layer` without the empty units, which have no output weights.

        Parameters
        ----------
        hidden, output : ndarray
            The layers, as `split` gives them.

        Returns
        -------
        layer : OutputLayer
            On the other units. Without a hidden layer, no input counts as empty.
        active : ndarray of bool, of shape (len(hidden) + 1,)
            The columns of ``output`` that it has: those units' and the bias's.
        """
        active = np.asarray(output.any(axis=0) | (self.n_units == 0))
        active[-1] = True
        return self.output_layer(hidden[active[:-1]], output[:, active]), active

    def sweep(self, start: "OutputLayer", plan: SweepPlan) -> tuple[Floats, Floats, int]:
        """Train each hidden unit in turn, with a small swarm.

        This takes the steps on rows one by one. A backend may fuse them, as the CPU's does.

        Parameters
        ----------
        start : OutputLayer
            What `output_layer` gave for the plan's layers, with or without their empty units.
        plan : SweepPlan
            The layers to start from, and the settings.

        Returns
        -------
        hidden, output : ndarray
            The new layers.
        n_evals : int
            The number of candidates scored.
        """
        search = kernels.unitwise.sweep
        work = search.new_workspace(plan, self.activation, self.input_scale)
        weights, direction, basis, candidates, coefficients = work.unit
        selected = start.sweep_rows()
        for index in range(len(plan.hidden)):
            if not search.start_unit(plan, work, index):
                continue
            unit = selected.subproblem(weights, direction, coefficients[search.OLD_WEIGHT])
            search.choose_subspace(plan, work, index, unit.negative_gradient, unit.curvature)
            *totals, score = unit.project(basis[:, :-1], coefficients[search.DAMPING])
            for move in range(plan.n_moves + 1):
                sums = score(candidates).ravel()
                search.advance_swarm(plan, work, sums, totals[0], totals[1], move < plan.n_moves)
            search.finish_unit(plan, work, index, *totals)
            selected = unit.replace(weights, *coefficients[search.NEW_WEIGHT :])
        return work.hidden, work.output, int(work.counters[search.SCORED])


class NewtonSystem(NamedTuple):
    """The derivatives of the mean loss by the output layer, without the penalty.

    Parameters
    ----------
    negative_gradient : ndarray of shape (n_outputs, n_active + 1)
        Minus the gradient.
    gram : ndarray of shape (n_active + 1, n_active + 1)
        The Hessian of an average output: the Gram matrix of the activations and a 1, with each row
        weighted by its sample weight and by `~swarmlearn.core.Head.mean_curvatures`.
    hessian_product : callable
        Multiplies an array of the gradient's shape by the Gauss-Newton Hessian of all outputs.
    """

    negative_gradient: Floats
    gram: Floats
    hessian_product: Callable[[Floats], Floats]


class OutputLayer(ABC):
    """An output layer at some weights, on fixed activations of the hidden units.

    A row's *residuals* are minus the gradient of its loss by its scores.

    Attributes
    ----------
    loss : float
        The weighted mean of the rows' losses, without the penalty.
    """

    loss: float

    @abstractmethod
    def with_weights(self, output: Floats) -> "OutputLayer":
        """Try other output weights on the same activations.

        Parameters
        ----------
        output : ndarray of shape (n_outputs, n_active + 1)
            The new weights.

        Returns
        -------
        OutputLayer
            The layer at those weights.
        """

    @abstractmethod
    def errors(self) -> Floats:
        """Measure how badly each row is fitted.

        Returns
        -------
        ndarray of shape (n_rows,)
            The absolute residuals, summed over the outputs.
        """

    @abstractmethod
    def sample_rows(self, rows: NDArray[np.intp]) -> tuple[Floats, Floats]:
        """Fetch a few rows.

        Parameters
        ----------
        rows : ndarray of int
            Their indices, which may repeat.

        Returns
        -------
        inputs : ndarray of shape (len(rows), n_inputs)
            Their centred inputs to the hidden layer.
        residuals : ndarray of shape (len(rows), n_outputs)
            Their residuals.
        """

    @abstractmethod
    def newton_system(self) -> NewtonSystem:
        """Differentiate the loss by the output weights.

        Returns
        -------
        NewtonSystem
            The gradient and the Hessian.
        """

    @abstractmethod
    def sweep_rows(self) -> "SweepRows":
        """Prepare the rows for a sweep.

        Returns
        -------
        SweepRows
            The rows, with this layer's scores.
        """


class SweepRows(ABC):
    """Weighted rows with their present scores."""

    @abstractmethod
    def subproblem(
        self, weights: NDArray[Any], direction: NDArray[Any], output_weight: float
    ) -> "UnitSubproblem":
        """Expand the loss to second order in the activations of one unit.

        Parameters
        ----------
        weights : ndarray of shape (n_inputs + 1,)
            The unit's input weights and bias.
        direction : ndarray of shape (n_outputs,)
            The unit vector along which it moves the scores.
        output_weight : float
            The scores now hold its activation times ``output_weight * direction``. A new unit's
            is 0.

        Returns
        -------
        UnitSubproblem
            The expansion.
        """


class Subspace(NamedTuple):
    """A `UnitSubproblem` whose input weights are confined to the span of a few vectors.

    Parameters
    ----------
    residual, curvature : float
        The sums Σr and Σh over the rows.
    score : callable
        Takes candidates of shape (n_candidates, n_directions + 1), each its coordinates in the
        basis and a bias. Returns Σr·a, Σh·a and Σh·a² for each one's activations a, in an array
        of shape (n_candidates, 3).
    """

    residual: float
    curvature: float
    score: Callable[[NDArray[Any]], Floats]


class UnitSubproblem(ABC):
    """The loss as a quadratic in one unit's activations, with the rest of the network fixed.

    Moving a row's scores by t along the unit's direction changes the mean loss by about
    −r·t + h·t²/2. The residual r and the Gauss-Newton curvature h include the row's sample weight.
    Unless the output activation is "identity", h is at least abs(r) / `MAX_NEWTON_STEP`.

    Attributes
    ----------
    negative_gradient : ndarray of shape (n_inputs,)
        The sum Σr·f'(z)·x, where x is a row's inputs, z the unit's weighted sum of them, and f the
        activation. For a step, f'(z) is 1 / (1 + `STEP_SHARPNESS`·z²).
    curvature : float
        The sum Σh.
    """

    negative_gradient: Floats
    curvature: float

    @abstractmethod
    def project(self, basis: NDArray[Any], damping: float) -> Subspace:
        """Take the unit out of the scores, and prepare to score candidates for its place.

        Each h grows by ``damping`` times the row's sample weight. Each r then grows by h times the
        unit's output weight times its activation.

        Parameters
        ----------
        basis : ndarray of shape (n_directions, n_inputs)
            The vectors that span the candidates' input weights.
        damping : float
            The curvature to add.

        Returns
        -------
        Subspace
            The sums, with the new r and h.
        """

    @abstractmethod
    def replace(self, weights: NDArray[Any], output_weight: float, shift: float) -> SweepRows:
        """Put another unit in this one's place, with the same direction.

        Parameters
        ----------
        weights : ndarray of shape (n_inputs + 1,)
            The new unit's input weights and bias.
        output_weight : float
            Its output weight.
        shift : float
            A constant that is added to the scores along the direction.

        Returns
        -------
        SweepRows
            The same rows, with the new scores.
        """
