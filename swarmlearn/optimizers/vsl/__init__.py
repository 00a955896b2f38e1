"""Variable structure learning: weights steered by two sliding surfaces."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, PositiveFloat, StrictBool, model_validator

from swarmlearn.core import FittedModel, Floats, Model, ModelProblem, Problem, Run, State, Stopping
from swarmlearn.core.data import Task
from swarmlearn.core.online import OnlineLearner, OnlineOptimizer
from swarmlearn.optimizers.vsl.gradient import GradientSolver
from swarmlearn.optimizers.vsl.learner import VSLLearner
from swarmlearn.optimizers.vsl.linear import LinearSolver
from swarmlearn.optimizers.vsl.online import OnlineSolver
from swarmlearn.optimizers.vsl.state import BatchState, Settings
from swarmlearn.optimizers.vsl.trajectory import Trajectory

__all__ = ["VSL", "Trajectory"]

_Rate = Annotated[float, Field(ge=0, le=1)]
_TOL = 2e-3  # In σ. The standard error of a prediction is larger, up to a million rows of 4 terms.
_TOL_WITH_A_LIMIT = 1e-6  # A norm limit is approached by halves, and should be met closely.


class VSL(OnlineOptimizer):
    """Sliding-mode learning: a robust M-estimator, with an optional limit on the weights' norm.

    An error e beyond the threshold φ = ``layer_width``·σ gets the weight ω = φ²/e² in place of 1,
    where σ is a robust standard deviation of the errors. Weights whose norm exceeds ``max_norm``
    are drawn back to it. These are the two sliding surfaces. Which algorithm runs depends on the
    model and the options:

    - ``fit`` on a linear regression runs iteratively reweighted least squares (IRLS). With the
      automatic threshold the weights fall as ω³, and from the default start it is an MM-estimator.
    - ``fit`` on any other differentiable model runs steepest descent on the same robust loss. It
      computes in NumPy, so ``backend`` and ``n_jobs`` do not speed it up.
    - ``partial_fit``, and ``fit`` with ``mode="online"``, learn one row at a time. With a numeric
      ``gain`` that is normalised least mean squares (NLMS). For each output, with z a row of inputs
      and d the mean of ‖z‖²::

          w ← w + gain·ω·e·z / max(‖z‖², d), shrunk to a norm of at most
          r = max_norm + (1 − reaching_rate)·max(‖w‖ − max_norm, 0)

    - With the default ``gain="auto"``, online learning runs eight predictors for each output on
      whitened inputs: one with the falling gain of recursive least squares (RLS), six NLMS filters
      with fixed gains, and a change detector that restarts RLS after a large error. The
      fixed-share algorithm weights them, and their mean is mixed with exact RLS filters of several
      memories while those predict better. It holds the slopes while the plant idles, and fits the
      recent rows anew if a burst has ruined them.

    The result is the last point and not the best: a fit that ignores outliers has a higher squared
    error than one that chases them.

    Parameters
    ----------
    mode : {"batch", "online"}, default="batch"
        How ``fit`` works. "online" is for linear regression, and an iteration is then one pass
        over the rows in their order. ``partial_fit`` is always online.
    gain : float or "auto", default="auto"
        The step size of online learning, from 0 to 1. "auto" mixes several, as described above.
    layer_width : float, "auto" or None, default="auto"
        The outlier threshold, in robust standard deviations. "auto" is 2.5, which a batch fit
        raises until only outliers lie beyond it. None gives least squares.
    level_rate : float, default=0.05
        The rate of the moving average that estimates σ² in online learning.
    max_norm : float, "gcv" or None, default=None
        A limit on the norm of each output's weights, or of all a network's, without the biases and
        for scaled data. "gcv" chooses it by generalised cross-validation, in a batch fit of a
        linear regression.
    reaching_rate : float, default=0.5
        The share of the excess over ``max_norm`` that each step must remove.
    keep_trajectory : bool, default=False
        Record both surfaces at every step. See `trajectory`.

    References
    ----------
    The rule is a reconstruction from the prose of Xia, Han and Wang, "Optimize initial weights of
    neural network trained by variable structure learning strategy using PSO", 2011.

    Examples
    --------
    >>> VSL(mode="online", gain=0.02)
    VSL(mode='online', gain=0.02)
    """

    mode: Literal["batch", "online"] = "batch"
    gain: _Rate | Literal["auto"] = "auto"
    layer_width: PositiveFloat | Literal["auto"] | None = "auto"
    level_rate: _Rate = 0.05
    max_norm: PositiveFloat | Literal["gcv"] | None = None
    reaching_rate: _Rate = 0.5
    keep_trajectory: StrictBool = False

    needs = frozenset({"rows", "gradient"})
    keeps = "last"
    default_initializer = "trimmed_pso"

    @model_validator(mode="after")
    def _gcv_has_a_batch(self) -> Self:
        if self.max_norm == "gcv" and self.mode == "online":
            raise ValueError("max_norm='gcv' needs mode='batch'")
        return self

    @property
    def reads_rows_in_order(self) -> bool:
        return self.mode == "online"

    def budget(self, problem: Problem) -> Stopping:
        if self.mode == "online":
            return Stopping(max_iter=1)
        if _is_linear(problem):
            tol = _TOL_WITH_A_LIMIT if self.max_norm else _TOL
            return Stopping(max_iter=200, n_iter_no_change=1, tol=tol)
        return Stopping(max_iter=1000, n_iter_no_change=20)

    def check(self, problem: Problem) -> None:
        super().check(problem)
        if (loss := ModelProblem.require(problem).model.loss) not in (
            "auto",
            "log_loss",
            "squared_error",
        ):
            raise ValueError(f"VSL has a robust loss of its own. For loss={loss!r}, use 'lbfgs'.")
        rows = ModelProblem.require(problem)
        if _is_linear(rows):
            if self.mode == "online" and rows.penalty:
                raise ValueError("The online form has no L2 penalty. Use max_norm, with alpha=0.")
            return
        for name in "gain", "level_rate", "mode":
            if (value := getattr(self, name)) != VSL.model_fields[name].default:
                raise ValueError(f"{name}={value!r} is only for linear regression.")
        if self.max_norm == "gcv":
            raise ValueError("max_norm='gcv' is only for linear regression.")
        if rows.shape.task == "classification" and self.layer_width not in ("auto", None):
            raise ValueError("layer_width has no effect on a classifier, which has no outliers.")

    def begin(self, run: Run, points: Floats, losses: Floats) -> None:
        data = ModelProblem.require(run.problem).data
        n = data.shape.n_outputs
        per_output = np.zeros(n), np.full(n, np.inf), np.full(n, self._settings.fixed_norm)
        run.state.memory = BatchState(*per_output, data.n_observations, float(data.weights.sum()))

    def solve(self, run: Run) -> None:
        batch_solver = LinearSolver if _is_linear(run.problem) else GradientSolver
        solver = (OnlineSolver if self.mode == "online" else batch_solver)(self._settings, run)
        while run.active:
            point, gain = solver.step(run.state.x)
            run.evaluate(point.reshape(1, -1))
            solver.state.progress -= gain
            run.end_iteration(solver.state.progress)

    def learns_online(self, model: Model, task: Task) -> bool:
        return task == "regression" and model.is_affine

    def start_online(self, fitted: FittedModel, previous: OnlineLearner | State) -> OnlineLearner:
        return VSLLearner.start(self._settings, fitted, previous)

    @staticmethod
    def trajectory(state: State | OnlineLearner) -> Trajectory:
        """Give the steps that were recorded with ``keep_trajectory=True``.

        Parameters
        ----------
        state : State or OnlineLearner
            A run's state, such as an estimator's ``state_``, or a stream's learner.

        Returns
        -------
        Trajectory
            The error, the threshold, the norm and its limit at every step.

        Raises
        ------
        ValueError
            If no steps were recorded.
        """
        path = getattr(state.memory if isinstance(state, State) else state, "path", None)
        if not path:
            raise ValueError("There is no trajectory. Use VSL(keep_trajectory=True).")
        return Trajectory(*np.moveaxis(np.concatenate(path), -1, 0))

    @property
    def _settings(self) -> Settings:
        return Settings._make(getattr(self, name) for name in Settings._fields)


def _is_linear(problem: Problem) -> bool:
    rows = ModelProblem.of(problem)
    return rows is not None and rows.model.is_linear(rows.data.task)
