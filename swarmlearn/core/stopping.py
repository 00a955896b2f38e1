"""When a run ends."""

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from swarmlearn.core.component import Component

PATIENCE = 50  # Iterations without gain, after which a population seldom finds more.


class Stopping(Component):
    """A run's limits.

    None turns one off. Each counts from the start of this run, also on resuming.

    Parameters
    ----------
    max_iter, max_evals : int or None, default=None
        Limits on iterations, and on points scored.
    max_time : float or None, default=None
        A limit in seconds, checked between iterations.
    loss_goal : float or None, default=None
        Stop once the loss is this low.
    n_iter_no_change : int or None, default=None
        Stop after this many iterations that, together, gained no more than ``tol``.
    tol : float or None, default=1e-4
        The gain that counts as progress, on the scale of the optimizer's ``gauge``. None is 0.
    """

    max_iter: PositiveInt | None = None
    max_evals: PositiveInt | None = None
    max_time: PositiveFloat | None = None
    loss_goal: float | None = None
    n_iter_no_change: PositiveInt | None = None
    tol: NonNegativeFloat | None = 1e-4

    @property
    def has_a_limit(self) -> bool:
        """Whether any of these settings can end a run."""
        return any(value is not None for name, value in self if name != "tol")
