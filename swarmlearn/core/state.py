"""Everything that a run changes."""

from dataclasses import dataclass, field
from typing import Any, Literal, Self

import numpy as np

from swarmlearn.utils.arrays import Floats
from swarmlearn.utils.storage import Stored

StopReason = Literal[
    "max_iter",
    "max_evals",
    "max_time",
    "loss_goal",
    "no_change",
    "callback",
    "converged",
    "exhausted",
    "infeasible",
    "error",
]
Seed = int | np.random.Generator | np.random.RandomState | None


def spawn_rng(seed: Seed) -> np.random.Generator:
    """Make a generator for one run. A generator that the user gave advances by one draw."""
    if isinstance(seed, np.random.Generator | np.random.RandomState):
        return np.random.default_rng(int.from_bytes(seed.bytes(8)))
    return np.random.default_rng(seed)


@dataclass(eq=False)
class State(Stored):
    """A run's progress. It can be pickled, and passed to a new `Run` to go on.

    A new run needs only ``State(rng)``. The run fills in the other fields.

    Parameters
    ----------
    rng : numpy.random.Generator
        The run's only source of randomness.
    best_x, best_loss : ndarray of shape (n_dims,), float
        The best point scored so far, and its loss.
    x, loss : ndarray of shape (n_dims,), float
        The result if the run ended now: the best point, or the latest if the optimizer keeps that.
    memory : object
        The optimizer's own state.
    n_iter, n_evals : int
        Iterations done, and points scored.
    horizon : int
        The iterations that the run was first given, if each scores as many points as the start
        did. For a schedule, prefer ``budget_used``.
    first_loss : float
        The loss of the best starting point.
    loss_curve, eval_curve, time_curve : list
        ``loss``, ``n_evals`` and the seconds spent, after each iteration.
    validation_curve : list of float
        With early stopping, the held-out loss after each iteration.
    validated_x, validated_loss : ndarray of shape (n_dims,) or None, float
        With early stopping, the point of lowest held-out loss, and its training loss.
    stop_reason : str or None
        Why the run ended, or None while it goes on. An optimizer's ``tell`` may set it to
        "converged".
    to_beat : float
        The value that an iteration must beat by more than ``tol`` to count as progress.
    n_stalled : int
        The iterations since the last progress.
    budget_used : float
        The share of its budget that the run has used, from 0 to 1, for schedules. It follows
        whichever of ``max_iter``, ``max_evals`` and ``max_time`` is nearest to its end. These are
        the limits that the run was first given, so a pause does not change a schedule, and a run
        that is resumed beyond them stays at 1.
    budget_spans : tuple of (float, float)
        Where that budget ends and how long it is, in iterations, evaluations and seconds.
    last_eval : int or None
        The value of ``n_evals`` at which the present run's ``max_evals`` ends it.
    estimate : (ndarray of shape (n_dims,), float) or None
        A scored point and its mean loss, which an optimizer sets where noise or rounding makes it
        a better estimate of the minimiser than ``best_x``. `~swarmlearn.minimize` returns it.
    """

    rng: np.random.Generator
    best_x: Floats = field(default_factory=lambda: np.empty(0))
    best_loss: float = np.inf
    x: Floats = field(default_factory=lambda: np.empty(0))
    loss: float = np.inf
    memory: Any = None
    n_iter: int = 0
    n_evals: int = 0
    horizon: int = 1
    first_loss: float = np.inf
    loss_curve: list[float] = field(default_factory=list, repr=False)
    eval_curve: list[int] = field(default_factory=list, repr=False)
    time_curve: list[float] = field(default_factory=list, repr=False)
    validation_curve: list[float] = field(default_factory=list, repr=False)
    validated_x: Floats | None = None
    validated_loss: float = np.inf
    stop_reason: StopReason | None = None
    to_beat: float = np.inf
    n_stalled: int = 0
    budget_used: float = 0.0
    budget_spans: tuple[tuple[float, float], ...] = field(default=(), repr=False)
    last_eval: int | None = None
    estimate: tuple[Floats, float] | None = None

    @property
    def evals_left(self) -> int | None:
        """How many more points ``max_evals`` allows, or None without that limit."""
        return None if self.last_eval is None else max(self.last_eval - self.n_evals, 0)

    @property
    def result_loss(self) -> float:
        """The training loss of the point that is returned: the validated one, or else ``x``."""
        return self.loss if self.validated_x is None else self.validated_loss

    def renewed(self) -> Self:
        """Make the state for a run on another problem.

        Returns
        -------
        State
            It has this state's generator, counts and curves, and no points.
        """
        history = "n_iter", "n_evals", "loss_curve", "eval_curve", "time_curve"
        return type(self)(self.rng, **{name: getattr(self, name) for name in history})
