"""What optimizers see: a loss over one flat vector."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Literal

import numpy as np

from swarmlearn.core.data import Floats

if TYPE_CHECKING:
    from swarmlearn.kernels.pso import Rule, Swarm

Capability = Literal["gradient", "rows", "units", "flight"]

EXPLANATIONS: dict[Capability, str] = {
    "gradient": "a gradient, which step activations and black-box losses lack",
    "rows": "a model with rows of training data",
    "units": "an MLP whose outputs are not steps",
    "flight": "a backend that runs whole swarms",
}


class Problem(ABC):
    """A loss to minimise. It always scores a batch of points, and may offer more.

    Attributes
    ----------
    n_dims : int
    bounds : (float, float) or None
        Limits on every coordinate.
    offers : frozenset of str
        What it can do beyond ``losses``: ``gradient``, ``fly``, and the ``rows`` and ``units`` of a
        `ModelProblem`.
    """

    n_dims: int
    bounds: tuple[float, float] | None = None
    offers: frozenset[Capability] = frozenset()

    @abstractmethod
    def losses(self, points: Floats) -> Floats:
        """Score each row of ``points``, and leave them unchanged."""

    @property
    def start_scale(self) -> Floats:
        """How far from zero each coordinate of a sensible start lies."""
        return np.ones(self.n_dims)

    def gradient(self, point: Floats) -> tuple[float, Floats]:
        """Return the loss at one point, and its gradient."""
        raise NotImplementedError

    def fly(self, swarm: "Swarm", rule: "Rule", max_iter: int, goal: float) -> Floats:
        """Run some PSO iterations in one call, and return the best loss after each.

        It stops as soon as that meets ``goal``, and may stop earlier to stay responsive.
        """
        raise NotImplementedError
