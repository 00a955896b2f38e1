"""The path of a run across the two sliding surfaces."""

from typing import NamedTuple, Self

import numpy as np

from swarmlearn.core import Floats


class Trajectory(NamedTuple):
    """Arrays of shape (n_steps, n_outputs), in the units that the optimizer sees.

    A step is one row of a stream, or one iteration of the batch form.

    Attributes
    ----------
    error : ndarray
        The size of the error before the step: ``|e|``, or in a batch its root mean square.
    layer : ndarray
        The half-width φ of the boundary layer.
    norm : ndarray
        The norm of the weights after the step.
    radius : ndarray
        The largest norm r that the step was allowed.
    """

    error: Floats
    layer: Floats
    norm: Floats
    radius: Floats

    @classmethod
    def of(cls, path: list[Floats]) -> Self:
        """Join pieces of shape (n_steps, n_outputs, 4)."""
        if not path:
            raise ValueError("There is no trajectory. Use VSL(keep_trajectory=True).")
        return cls(*np.moveaxis(np.concatenate(path), -1, 0))

    @property
    def error_surface(self) -> Floats:
        """e² − φ², which is not positive inside the layer."""
        return self.error**2 - self.layer**2

    @property
    def norm_surface(self) -> Floats:
        """‖w‖² − r², which is zero while the weights slide along the norm limit."""
        return self.norm**2 - self.radius**2
