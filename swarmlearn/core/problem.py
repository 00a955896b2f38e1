"""What optimizers see: a loss over one flat vector, and what else a problem may offer."""

from abc import ABC, abstractmethod
from time import perf_counter
from typing import Any, ClassVar, Literal, NamedTuple, Self, TypeAlias, cast

import numpy as np

from swarmlearn import kernels
from swarmlearn.core.state import State, StopReason
from swarmlearn.kernels.swarm.state import PSOParams, Swarm
from swarmlearn.utils.arrays import Flags, Floats, Ints

Capability: TypeAlias = "type[Problem] | Literal['gradient', 'rows', 'units']"

CAPABILITY_NAMES: dict[str, type["Problem"]] = {}

INFEASIBLE = 1e300
"""The least loss of a point that breaks a constraint. It leaves room to rank the violations."""

_SECONDS_IN_A_CALL = 0.05  # The run checks max_time and shows progress between calls.


class Problem(ABC):
    """A loss to minimise. It always scores a batch of points.

    A *capability* is a subclass that can do more, such as `Differentiable`. An optimizer lists the
    capabilities that it needs, and gets each as in ``Differentiable.require(run.problem)``.

    Attributes
    ----------
    n_dims : int
        The length of a point.
    bounds : (float, float) or None
        Limits on every coordinate.
    ranks_violations : bool
        Whether it has constraints that `repair` leaves broken, and only ranks points by.
    lacks : frozenset of type
        The capabilities that this problem inherits but cannot offer. A network of step units is a
        `ModelProblem` that lacks `Differentiable`.
    """

    name: ClassVar[str]
    """A capability's short name, which an optimizer's ``needs`` may hold in place of the type."""
    requirement: ClassVar[str] = "another kind of problem"
    """What the user must supply to get this capability, for error messages."""

    n_dims: int
    bounds: tuple[float, float] | None = None
    ranks_violations: bool = False
    lacks: frozenset[type["Problem"]] = frozenset()

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            CAPABILITY_NAMES.setdefault(cls.name, cls)

    @abstractmethod
    def losses(self, points: Floats) -> Floats:
        """Score some points.

        Parameters
        ----------
        points : ndarray of shape (n_points, n_dims)
            They must be left unchanged.

        Returns
        -------
        ndarray of shape (n_points,)
            The loss of each point.
        """

    def repair(self, points: Floats) -> Floats:
        """Move proposed points to where this problem allows them: by default, inside its bounds.

        Parameters
        ----------
        points : ndarray of shape (n_points, n_dims)
            They must be left unchanged.

        Returns
        -------
        ndarray of shape (n_points, n_dims)
            The points to score.
        """
        return points.clip(*self.bounds) if self.bounds else points

    @property
    def start_scale(self) -> Floats:
        """How far from zero each coordinate of a sensible start lies."""
        return np.ones(self.n_dims)

    @property
    def n_levels(self) -> Ints:
        """How many values each coordinate has, in equal cells between the bounds, or 0 for any."""
        return np.zeros(self.n_dims, np.int64)

    @property
    def categorical(self) -> Flags:
        """Which coordinates have levels that are in no order."""
        return np.zeros(self.n_dims, bool)

    def reason_to_stop(self, state: State) -> StopReason | None:
        """Tell the run, after each iteration, if there is no use in going on.

        Parameters
        ----------
        state : State
            The run's state.

        Returns
        -------
        str or None
            A ``stop_reason``, or by default None.
        """
        return None

    @classmethod
    def of(cls, problem: "Problem") -> Self | None:
        """View a problem as this capability.

        Parameters
        ----------
        problem : Problem
            Any problem.

        Returns
        -------
        Problem or None
            None if the problem does not offer the capability.
        """
        return problem if isinstance(problem, cls) and cls not in problem.lacks else None

    @classmethod
    def require(cls, problem: "Problem", user: str = "This optimizer") -> Self:
        """View a problem as this capability, or explain why it cannot be.

        Parameters
        ----------
        problem : Problem
            Any problem.
        user : str
            What needs the capability, for the error message.

        Returns
        -------
        Problem
            An instance of this class.

        Raises
        ------
        ValueError
            If the problem does not offer the capability.
        """
        if (view := cls.of(problem)) is None:
            raise ValueError(
                f"{user} needs {cls.requirement}. "
                "Choose an optimizer that needs only losses, such as 'pso'."
            )
        return view


class Differentiable(Problem):
    """A problem that has a gradient. Any problem with a `gradient` method counts as one."""

    name = "gradient"
    requirement = "a gradient, which step activations and black-box losses lack"

    @classmethod
    def __subclasshook__(cls, other: type) -> bool:
        has_one = cls is Differentiable and hasattr(other, "gradient")
        return has_one or cast("bool", NotImplemented)

    @abstractmethod
    def gradient(self, point: Floats) -> tuple[float, Floats]:
        """Compute the loss at one point, and its gradient.

        Parameters
        ----------
        point : ndarray of shape (n_dims,)
            It must be left unchanged.

        Returns
        -------
        loss : float
            The loss at the point.
        gradient : ndarray of shape (n_dims,)
            Its derivative by each coordinate.
        """


class LinearLimits(NamedTuple):
    """Limits on a step from some point: ``least ≤ normals @ step ≤ most``.

    Parameters
    ----------
    normals : ndarray or sparse array of shape (n_limits, n_continuous)
        Rows of length 1, with a column for each coordinate that has no levels.
    least, most : ndarray of shape (n_limits,)
        They may be infinite.
    """

    normals: Any
    least: Floats
    most: Floats


class Constrained(Problem):
    """A problem whose `repair` moves points onto smooth constraints, which it can linearise."""

    requirement = "constraints that can be differentiated"

    @abstractmethod
    def linearize(self, point: Floats) -> LinearLimits:
        """Approximate the constraints near a point, without scoring it.

        Parameters
        ----------
        point : ndarray of shape (n_dims,)
            A feasible point.

        Returns
        -------
        LinearLimits
            The steps that keep to the constraints, to first order. The bounds are not among them.
        """


class FusedPSO(Problem):
    """A problem that runs many iterations of `~swarmlearn.optimizers.PSO` in one call.

    Inheriting it is enough. The default `run_pso` needs only `losses`, and saves the copies of the
    swarm that ask and tell make. A backend may replace it with a compiled loop.
    """

    requirement = "a backend that runs whole swarms"

    def run_pso(self, swarm: Swarm, params: PSOParams, max_iter: int, goal: float) -> Floats:
        """Move the swarm, score it and update its bests, at least once.

        It may return early to stay responsive, and `~swarmlearn.optimizers.PSO` then calls again.

        Parameters
        ----------
        swarm : Swarm
            It is changed in place. A loss that is not finite never becomes a particle's best.
        params : PSOParams
            The settings of the update rule.
        max_iter : int
            The most iterations to run.
        goal : float
            It must return as soon as the best loss is this or lower.

        Returns
        -------
        ndarray of shape (n_iter,)
            The best loss so far, after each iteration.
        """
        curve: list[float] = []
        deadline = perf_counter() + _SECONDS_IN_A_CALL
        for _ in range(max_iter):
            kernels.swarm.rule.move(swarm, params)
            losses = self.losses(swarm.position)
            curve.append(kernels.swarm.rule.end_iteration(swarm, params, losses))
            if curve[-1] <= goal or perf_counter() > deadline:
                break
        return np.array(curve)
