"""The path from rows to weights that every estimator takes."""

from collections.abc import Iterator
from copy import copy, deepcopy
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from swarmlearn.core import (
    Data,
    Floats,
    Layer,
    Model,
    ModelProblem,
    Optimizer,
    Run,
    Shape,
    State,
    Task,
)
from swarmlearn.core.blas import one_blas_thread
from swarmlearn.core.progress import progress_bar
from swarmlearn.core.state import private_rng
from swarmlearn.estimators.feedback import warn_if_cut_short
from swarmlearn.estimators.inputs import map_rows, sample_weights
from swarmlearn.estimators.metric import Judge, Metric
from swarmlearn.estimators.parameters import Plan, SwarmParameters
from swarmlearn.estimators.rollback import all_or_nothing
from swarmlearn.estimators.rows import Rows
from swarmlearn.estimators.scaling import Scaling
from swarmlearn.estimators.storage import Stored


class BaseSwarm(Stored, SwarmParameters):
    """X, y → validate and scale → model → problem → initializer → optimizer → weights."""

    _task: ClassVar[Task]
    model_: Model
    optimizer_: Optimizer
    shape_: Shape
    state_: State
    weights_: Floats
    adjustment_: Scaling | None = None

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Train the model. If this fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,), or (n_samples, n_outputs) for a regressor
        sample_weight : array-like of shape (n_samples,), default=None
            A weight of 2 acts exactly as a repeated row.
        """
        with all_or_nothing(self), one_blas_thread():
            plan = self._plan()
            warm = plan.settings.warm_start and hasattr(self, "state_")
            if not warm:
                self._forget()
            X, y = self._read(X, y, warm)
            rows = Rows(X, y, sample_weights(sample_weight, len(X)))
            metric, weights = plan.settings.metric, None if sample_weight is None else rows.weights
            judge = self._judge(metric, rows, weights) if metric else None
            self.adjustment_ = None
            self._train(plan, rows, warm)
            if judge:
                self.adjustment_ = self._adjustment(judge, plan, rows)
        # A user who turned patience off, or fits a little at a time, chose when to stop.
        if not (
            self.n_iter_no_change is None or self.warm_start or plan.optimizer.reads_rows_in_order
        ):
            warn_if_cut_short(self.state_, "max_iter" not in plan.limits)
        return self

    def to_sklearn(self) -> BaseEstimator:
        """Give a plain scikit-learn estimator or pipeline that predicts the same.

        Raises ``ValueError`` if scikit-learn has no model of this form, as with step activations.
        Its networks return one column of predictions as a flat array.
        """
        from swarmlearn.estimators.export import to_sklearn  # Its imports are slow.

        check_is_fitted(self, "weights_")
        return to_sklearn(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _read(self, X: Any, y: Any, warm: bool) -> tuple[Floats, Floats]:
        """Validate the inputs, and give y as `Rows` holds it."""
        raise NotImplementedError

    def _targets(self, rows: Rows) -> Floats:
        """Give the values that the model's outputs should take."""
        raise NotImplementedError

    def _judge(self, metric: Metric, rows: Rows, weights: Floats | None) -> Judge:
        raise NotImplementedError

    def _adjustment(self, judge: Judge, plan: Plan, rows: Rows) -> Scaling:
        """Find the shift and stretch of the scores that the judge likes best."""
        raise NotImplementedError

    def _groups(self, rows: Rows) -> Floats:
        """Label the groups that a validation share must keep in proportion."""
        return np.zeros(len(rows.X))

    def _reweighted(self, rows: Rows) -> Rows:
        return rows

    def _learn_scaling(self, plan: Plan, rows: Rows) -> None:
        self.x_scaling_ = Scaling.identity(rows.X.shape[1])
        if plan.settings.scale:
            self.x_scaling_ = Scaling.standard(rows.X, rows.weights)
            if not plan.model.has_offsets:
                self.x_scaling_ = self.x_scaling_.uncentered()

    def _layers(self) -> list[Layer]:
        """Give the model's layers in the user's units."""
        layers = self.model_.layers(self.weights_, self.shape_)
        if layers and self.adjustment_:
            layers[-1] = self.adjustment_.after(layers[-1])
        return [self.x_scaling_.before(layer) for layer in layers[:1]] + layers[1:]

    def _forget(self) -> None:
        for name in [name for name in vars(self) if name.endswith("_") and name[0] != "_"]:
            delattr(self, name)

    def _train(self, plan: Plan, rows: Rows, warm: bool) -> None:
        state = deepcopy(self.state_) if warm else State(private_rng(plan.settings.random_state))
        if not warm:
            self.split_seed_ = int(state.rng.integers(2**63))
        problem, held_out = self._problems(plan, rows, warm)
        known = None
        if warm and not self._can_resume(plan, problem):
            same = type(plan.optimizer) is type(self.optimizer_) and state.validated_x is None
            known = self.optimizer_.kept_points(state) if same else self.weights_[None]
            state = state.renewed()
        stopping = plan.stopping(problem)
        label = type(plan.optimizer).__name__
        with progress_bar(
            bool(plan.settings.verbose), label, stopping.max_iter, state.n_iter
        ) as show:
            run = Run(
                problem,
                plan.optimizer,
                stopping,
                state,
                callbacks=plan.settings.callbacks,
                validation=partial(_data_loss, held_out) if held_out else None,
                on_progress=show,
            )
            if not state.x.size:
                run.start(plan.initializer, known)
            run.solve()
        self.optimizer_, self.shape_ = plan.optimizer, problem.shape
        self._keep(state)

    def _problems(
        self, plan: Plan, rows: Rows, warm: bool
    ) -> tuple[ModelProblem, ModelProblem | None]:
        """Build the problems to train on and, with early stopping, to validate on."""
        rows = rows.weighted()
        if not plan.optimizer.reads_rows_in_order:
            rows = rows.merged()
        if warm:
            self._check_layout(plan.model)
        self.model_ = plan.model
        if not warm:
            self._learn_scaling(plan, rows)
        observations_in_a_row = rows.n_observations() / len(rows.X)
        rows = self._reweighted(rows)

        def problem(part: Rows) -> ModelProblem:
            X, Y = self.x_scaling_.apply(part.X), self._targets(part)
            data = Data(X, Y, part.weights, self._task, observations_in_a_row * len(X))
            return plan.backend.problem(plan.model, data, plan.settings.n_threads)

        if not plan.settings.early_stopping:
            return problem(rows), None
        fraction = plan.settings.validation_fraction
        training, held_out = rows.split(fraction, self._groups(rows), self.split_seed_)
        return problem(training), problem(held_out)

    def _check_layout(self, model: Model) -> None:
        def layout(model: Model) -> object:
            layers = model.layers(np.zeros(n_weights := model.n_weights(self.shape_)), self.shape_)
            return (
                type(model),
                n_weights,
                model.outputs_for(2),
                [each.coef.shape for each in layers],
            )

        if layout(model) != layout(self.model_):
            raise ValueError(
                f"warm_start cannot turn the weights of {self.model_!r} into {model!r}."
            )

    def _can_resume(self, plan: Plan, problem: ModelProblem) -> bool:
        """Tell if the kept state belongs to this optimizer and, by its loss, to this problem."""
        state = self.state_
        return (
            plan.optimizer == self.optimizer_
            and plan.settings.early_stopping == bool(state.validation_curve)
            and bool(np.isclose(problem.losses(state.x[None])[0], state.loss, rtol=1e-5, atol=1e-8))
        )

    def _keep(self, state: State) -> None:
        self.state_ = state
        self.weights_ = state.x if state.validated_x is None else state.validated_x
        self.loss_ = state.loss if state.validated_x is None else state.validated_loss
        self.loss_curve_, self.stop_reason_ = state.loss_curve, state.stop_reason
        self.n_iter_, self.n_evals_ = state.n_iter, state.n_evals
        self.validation_scores_ = [-loss for loss in state.validation_curve] or None
        self.best_validation_score_ = max(self.validation_scores_ or [], default=None)

    @property
    def coefs_(self) -> list[Floats]:
        """Each layer's weights, of shape (n_inputs, n_units), in the user's units."""
        return [layer.coef.copy() for layer in self._layers()]

    @property
    def intercepts_(self) -> list[Floats]:
        """Each layer's biases, in the user's units."""
        return [layer.intercept.copy() for layer in self._layers()]

    def _scores(self, X: Any) -> Floats:
        def scores(block: Floats) -> Floats:
            return self.model_.forward(self.weights_, self.x_scaling_.apply(block), shape)

        if not hasattr(self, "weights_"):
            check_is_fitted(self, "weights_")
        shape = self.shape_
        raw = map_rows(self, X, scores, self.model_.row_width(shape))
        return self.adjustment_.undo(raw) if self.adjustment_ else raw

    def _out_of_fold(self, plan: Plan, rows: Rows) -> Iterator[tuple[NDArray[np.bool_], Self]]:
        """Give each fold's rows, and a twin that was trained without them."""
        folds = rows.folds(5 if len(rows.X) < 20_000 else 3, self._groups(rows))
        quiet = plan.settings.replace(callback=None, verbose=False, random_state=self.split_seed_)
        for fold in np.unique(folds):
            twin, rest = copy(self), rows.take(folds != fold)
            if hasattr(twin, "feature_names_in_"):
                del twin.feature_names_in_  # It is given arrays.
            if rest.weights.any():
                twin._train(replace(plan, settings=quiet), rest, warm=False)
            yield folds == fold, twin


def _data_loss(problem: ModelProblem, point: Floats) -> float:
    return float(problem.data_losses(point[None])[0])
