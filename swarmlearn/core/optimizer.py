"""The base class of optimizers."""

from typing import TYPE_CHECKING, ClassVar, Literal

from swarmlearn.core.component import Component
from swarmlearn.core.problem import CAPABILITY_NAMES, Capability, Problem
from swarmlearn.core.state import State
from swarmlearn.core.stopping import Stopping
from swarmlearn.utils.arrays import Floats

if TYPE_CHECKING:
    from swarmlearn.core.run import Run


class Optimizer(Component):
    """Improves points. The `Run` keeps the best, handles NaN, and decides when to stop.

    Override one of four levels, each of which calls the one before by default:

    - `ask` and `tell`, for populations;
    - `step`, for one iteration that does more than score points;
    - `advance`, for many iterations in a compiled call;
    - `solve`, for an algorithm that has its own loop.

    Keep whatever changes in ``state.memory``, and draw only from ``state.rng``.
    """

    needs: ClassVar[frozenset[Capability]] = frozenset()
    """What the problem must offer: capabilities such as `Differentiable`, or their short names."""
    keeps: ClassVar[Literal["best", "last"]] = "best"
    """Whether the result is the best point scored or the latest."""
    default_initializer: ClassVar[str] = "random_range"
    """The name that ``initializer="auto"`` stands for."""
    takes_more_starts: ClassVar[bool] = False
    """Whether `begin` accepts more points than it asked for, if the user gives them."""
    prefers_ramps: ClassVar[bool] = False
    """Whether ``encoding="auto"`` gives a ReLU network ramps, which multiply its weights."""
    path_iterations: ClassVar[int | None] = None
    """Its iterations for each penalty that ``alpha="auto"`` tries.

    None leaves the choice of the penalty to the model's default optimizer.
    """

    @property
    def n_starts(self) -> int:
        """How many starting points `begin` wants, unless `n_starts_for` is overridden."""
        return 1

    def n_starts_for(self, problem: Problem, stopping: Stopping) -> int:
        """Give a number of starting points that depends on the problem or on the budget.

        Parameters
        ----------
        problem : Problem
            The problem of the run that is about to begin, with its ``n_dims``.
        stopping : Stopping
            The run's limits, such as ``max_evals``. Any of them may be None.

        Returns
        -------
        int
            By default `n_starts`.
        """
        return self.n_starts

    @property
    def reads_rows_in_order(self) -> bool:
        """Whether row order matters. If not, estimators merge equal rows and sort the rest."""
        return False

    def budget(self, problem: Problem) -> Stopping:
        """Give the limits that "auto" means for ``max_iter``, ``tol`` and ``n_iter_no_change``.

        Parameters
        ----------
        problem : Problem
            The problem of the run that is about to begin.

        Returns
        -------
        Stopping
            By default 1,000 iterations, however little they gain, so a schedule runs to its end.
        """
        return Stopping(max_iter=1000)

    def check(self, problem: Problem) -> None:
        """Raise ``ValueError`` if this optimizer cannot work on the problem.

        By default it checks `needs`, so an override should call ``super().check(problem)``.

        Parameters
        ----------
        problem : Problem
            The problem of the run that is about to begin.
        """
        for need in sorted(self.needs, key=str):
            capability = CAPABILITY_NAMES[need] if isinstance(need, str) else need
            capability.require(problem, type(self).__name__)

    def confine(self, points: Floats) -> Floats:
        """Move starting points into the region that this optimizer searches.

        Parameters
        ----------
        points : ndarray of shape (n_points, n_dims)
            The points that the initializer or the user gave.

        Returns
        -------
        ndarray of shape (n_points, n_dims)
            By default, the same points.
        """
        return points

    def arrange_starts(self, run: "Run", points: Floats) -> Floats:
        """Adjust the starting points before they are scored, where that depends on the problem.

        Parameters
        ----------
        run : Run
            The run, with its ``problem`` and ``state``.
        points : ndarray of shape (n_points, n_dims)
            The points that the initializer or the user gave.

        Returns
        -------
        ndarray of shape (n_points, n_dims)
            By default, what `confine` gives.
        """
        return self.confine(points)

    def begin(self, run: "Run", points: Floats, losses: Floats) -> None:
        """Set up ``run.state.memory``. It is called once, and not again on resuming.

        Parameters
        ----------
        run : Run
            The run, with its ``problem`` and ``state``.
        points : ndarray of shape (n_starts, n_dims)
            The starting points, already scored and recorded.
        losses : ndarray of shape (n_starts,)
            Their losses.
        """

    def kept_points(self, state: State) -> Floats:
        """Give the points that a warm start on new data should begin from.

        Parameters
        ----------
        state : State
            The state at the end of the last fit.

        Returns
        -------
        ndarray of shape (n_points, n_dims)
            Best first. By default, only the result.
        """
        return state.x[None]

    def ask(self, state: State) -> Floats:
        """Propose points to score.

        Parameters
        ----------
        state : State
            The run's state, with ``memory`` and ``rng``.

        Returns
        -------
        ndarray of shape (n_points, n_dims)
            At least one point. They need not respect the bounds.
        """
        raise NotImplementedError(f"{type(self).__name__} does not work by ask and tell.")

    def propose(self, run: "Run") -> Floats:
        """Give the run its next points. Override it in place of `ask` to consult the problem.

        Parameters
        ----------
        run : Run
            The run, with its ``problem`` and ``state``. No point may be scored here.

        Returns
        -------
        ndarray of shape (n_points, n_dims)
            By default, what `ask` gives.
        """
        return self.ask(run.state)

    def tell(self, state: State, points: Floats, losses: Floats) -> None:
        """Learn the losses of the points last asked for.

        Parameters
        ----------
        state : State
            The run's state, with ``memory`` and ``rng``.
        points : ndarray of shape (n_points, n_dims)
            The points as they were scored, after any move onto bounds and constraints.
        losses : ndarray of shape (n_points,)
            With inf where a loss was not finite, or the budget did not reach the point.
        """

    def step(self, run: "Run") -> float | None:
        """Do one iteration: by default, `ask`, score and `tell`.

        An override scores points with ``run.evaluate(run.admit(points))``.

        Parameters
        ----------
        run : Run
            The run, with its ``problem`` and ``state``.

        Returns
        -------
        float or None
            A value for ``tol`` to follow in place of the loss, or None.
        """
        run.tell(run.problem.losses(run.ask(self)))
        return None

    def gauge(self, loss: float, state: State) -> float:
        """Put a loss on the scale on which ``tol`` measures progress.

        Parameters
        ----------
        loss : float
            A training or held-out loss.
        state : State
            The run's state, with ``memory`` and ``rng``.

        Returns
        -------
        float
            By default the loss itself. Its logarithm would make ``tol`` relative.
        """
        return loss

    def advance(self, run: "Run") -> None:
        """Do from one to ``run.allowance`` iterations, and report them to the run.

        An override calls ``run.record`` with its best point, and then ``run.end_iterations``.

        Parameters
        ----------
        run : Run
            The run, with its ``problem`` and ``state``.
        """
        run.end_iteration(self.step(run))

    def solve(self, run: "Run") -> None:
        """Iterate until the run stops.

        An override calls ``run.end_iteration`` after each iteration, and returns once
        ``run.active`` is False. If it returns earlier, the run ends as "converged".

        Parameters
        ----------
        run : Run
            The run, with its ``problem`` and ``state``.
        """
        while run.active:
            self.advance(run)
