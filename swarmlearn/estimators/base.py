"""What the estimators share: they validate their input, call `train`, and publish its result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from swarmlearn.core import (
    Backend,
    Callback,
    Component,
    FittedModel,
    Floats,
    Initializer,
    Model,
    OnlineOptimizer,
    Optimizer,
    State,
    Stopping,
    Task,
)
from swarmlearn.core.state import Seed
from swarmlearn.estimators import online
from swarmlearn.estimators.config import FitConfig, Settings, count_threads
from swarmlearn.estimators.convergence import warn_if_not_converged
from swarmlearn.estimators.dataset import Dataset
from swarmlearn.estimators.feature_names import feature_names
from swarmlearn.estimators.frames import Schema
from swarmlearn.estimators.frames.tables import Table
from swarmlearn.estimators.importance import total_effects
from swarmlearn.estimators.inputs import predict_blocks, read_table, sample_weights, training_inputs
from swarmlearn.estimators.metric.scorer import Metric, Scorer
from swarmlearn.estimators.metric.tuning import tune_for_metric
from swarmlearn.estimators.parameters import ComponentEstimator
from swarmlearn.estimators.training import Training, train
from swarmlearn.utils.blas import one_blas_thread
from swarmlearn.utils.parallel import using_threads
from swarmlearn.utils.rollback import rollback_on_error
from swarmlearn.utils.validation import Auto, is_auto

_BALANCED_IN_A_STREAM = (
    "class_weight 'balanced' is not supported for partial_fit, since one batch does not show how "
    "frequent the classes are. Pass a dict, such as that of sklearn.utils.compute_class_weight on "
    "a large sample."
)

_SERIES_PENALTIES = 0.04, 0.16, 1  # Times the root of the rows, as the noise's pull grows.


def published(read: Callable[[Training], Any]) -> Any:
    """Make a fitted attribute that is read off the result of training."""
    return property(lambda estimator: read(estimator._trained()))


def _validation_scores(state: State) -> list[float] | None:
    return [-loss for loss in state.validation_curve] or None


@dataclass(eq=False, repr=False, kw_only=True)
class BaseSwarm(ComponentEstimator):
    """A dataclass, so that each parameter is declared once and constructors only store."""

    optimizer: str | Optimizer = "auto"
    initializer: str | Initializer = "auto"
    backend: str | Backend = "cpu"
    max_iter: int | Auto | None = "auto"
    max_evals: int | None = None
    tol: float | Auto | None = "auto"
    n_iter_no_change: int | Auto | None = "auto"
    loss_goal: float | None = None
    early_stopping: bool = False
    validation_fraction: float = 0.1
    metric: Metric | None = None
    scale: bool = True
    warm_start: bool = False
    callback: Callback | Sequence[Callback] | None = None
    verbose: bool | int = False
    n_jobs: int | None = None
    random_state: Seed = None

    _task: ClassVar[Task]
    _takes_only_numbers: ClassVar[bool] = False

    model_ = published(lambda result: result.fitted.model)
    alpha_ = published(
        lambda result: np.nan if is_auto(alpha := result.fitted.model.alpha) else alpha
    )
    shape_ = published(lambda result: result.fitted.shape)
    weights_ = published(lambda result: result.fitted.weights)
    adjustment_ = published(lambda result: result.fitted.adjustment)
    coefs_ = published(lambda result: [each.coef.copy() for each in result.fitted.layers()])
    intercepts_ = published(
        lambda result: [each.intercept.copy() for each in result.fitted.layers()]
    )
    optimizer_ = published(lambda result: result.optimizer)
    state_ = published(lambda result: result.state)
    loss_ = published(lambda result: online.progress(result).result_loss)
    loss_curve_ = published(lambda result: online.progress(result).loss_curve)
    stop_reason_ = published(lambda result: result.state.stop_reason)
    n_iter_ = published(lambda result: online.progress(result).n_iter)
    n_evals_ = published(lambda result: result.state.n_evals)
    validation_scores_ = published(lambda result: _validation_scores(result.state))
    best_validation_score_ = published(
        lambda result: max(_validation_scores(result.state) or [], default=None)
    )

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the variance of the model's scores. They add up to 1."""
        return total_effects(self._trained().fitted, self._schema.columns)

    @property
    def encoded_names_(self) -> NDArray[np.object_]:
        """The name of each column of `encode`, and so of each row of ``coefs_[0]``."""
        encoding = self._trained().fitted.encoding
        unnamed = [f"x{index}" for index in range(self._schema.n_columns)]
        columns = getattr(self, "feature_names_in_", unnamed)
        return np.array(feature_names(encoding, self._schema, columns), object)

    @one_blas_thread
    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Train the model. If this fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)
            The inputs.
        y : array-like of shape (n_samples,), or (n_samples, n_outputs) for a regressor
            The labels or the targets.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight of 2 acts exactly as a repeated row.

        Returns
        -------
        self
            The fitted estimator.
        """
        with rollback_on_error(self):
            previous = self._warm_start()
            config = self._config()
            if previous is None:
                self.__dict__.pop("classes_", None)
            if previous and previous.learner:
                previous = online.before_warm_fit(config, previous, self._schema)
                previous, rows = self._read_more(previous, X, y, sample_weight)
                previous, rows = online.end_stream(config, previous, self._schema, rows)
            else:
                rows = self._read(X, y, sample_weight, reset=previous is None)
            config = config._replace(
                class_weight=self._class_weight(), model=self._model_for(rows, config.model)
            )
            weights = None if sample_weight is None else rows.weights
            scorer = Scorer(self.metric, *self._truth(rows), weights) if self.metric else None
            with using_threads(config.settings.n_threads):
                training = train(config, rows, previous)
            if scorer:
                adjustment = tune_for_metric(scorer, config, rows, training)
                training = training._replace(fitted=training.fitted._replace(adjustment=adjustment))
            self._training = training
            self._forget_rare_levels()
        # A user who turned patience off, or fits a little at a time, chose when to stop.
        chose = self.n_iter_no_change is None or self.warm_start
        if not (chose or config.optimizer.reads_rows_in_order):
            warn_if_not_converged(training.state, "max_iter" not in config.limits)
        return self

    def encode(self, X: Any) -> Floats:
        """Compute the features that the first layer, ``coefs_[0]``, multiplies.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)
            The inputs.

        Returns
        -------
        ndarray of shape (n_samples, n_encoded)
            The features, which ``encoded_names_`` names.
        """
        return self._predict(X, FittedModel.features)

    def to_sklearn(self) -> BaseEstimator:
        """Give a plain scikit-learn estimator or pipeline that predicts the same.

        Returns
        -------
        estimator
            It runs without swarmlearn, and skl2onnx converts it to ONNX unless it reads dates.

        Raises
        ------
        ValueError
            If scikit-learn has no model of this form, as with step activations, or cannot read a
            column, as with dates in a time zone.
        """
        from swarmlearn.estimators.export import to_sklearn  # Its imports are slow.

        fitted, names = self._trained().fitted, getattr(self, "feature_names_in_", None)
        flat = getattr(self, "_y_ndim", 1) == 1
        return to_sklearn(fitted, self._schema, names, getattr(self, "classes_", None), flat)

    def __sklearn_is_fitted__(self) -> bool:
        return "_training" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = not self._takes_only_numbers
        return tags

    def _options_for_series(self, n_samples: int) -> list[dict[str, Any]]:
        """List options to compare when the rows are lags of a series, the least penalised first.

        The automatic penalty is often too weak there: it holds out single rows, whose neighbours in
        time give them away. Ramps only blur a smooth function of lags, and slow a free run down.
        """
        params = self.get_params()
        shared = {"encoding": "linear"} if params.get("encoding") == "auto" else {}
        keys = [key for key in ("alpha", "model__alpha") if params.get(key) == "auto"]
        penalties = [each * n_samples**0.5 for each in _SERIES_PENALTIES]
        return [shared, *(shared | {key: alpha} for key in keys for alpha in penalties)]

    def _model(self) -> Model:
        return self._component("model")  # type: ignore[no-any-return]

    def _read(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None,
        reset: bool,
        may_be_zero: bool = False,
    ) -> Dataset:
        """Validate the input of ``fit`` or ``partial_fit``. With ``reset``, learn its columns."""
        schema = None if reset else self._schema
        schema, X, y, weights = training_inputs(self, X, y, sample_weight, schema, may_be_zero)
        self._schema: Schema = schema
        rows = self._dataset(X, y, weights, reset)
        if reset and not self._takes_only_numbers:
            return rows._replace(is_categorical=self._schema.is_categorical)
        return rows

    def _dataset(self, X: Floats, y: Any, weights: Floats, reset: bool) -> Dataset:
        """Validate y, and join it to the rows."""
        raise NotImplementedError

    def _model_for(self, rows: Dataset, model: Model) -> Model:
        """Check that the model suits the rows, and resolve what depends on them."""
        return model

    def _forget_rare_levels(self) -> None:
        """Keep only the levels that have a feature, so that a stored model holds no IDs."""
        if (encoding := self._training.fitted.encoding) and not self._schema.is_plain:
            variables, codes = encoding.level_variables, encoding.level_codes
            categorical = np.flatnonzero(self._schema.is_categorical).tolist()
            self._schema = self._schema.keeping(
                {each: codes[variables == each] for each in categorical}
            )

    def _truth(self, rows: Dataset) -> tuple[Any, Any]:
        """Give y as a metric takes it, and the classes if there are any."""
        raise NotImplementedError

    def _class_weight(self) -> Any:
        return None

    def _auto(self, kind: str) -> str | Component:
        return self._model().default_optimizer if kind == "optimizer" else super()._auto(kind)

    def _config(self) -> FitConfig:
        names = "max_iter", "tol", "n_iter_no_change", "loss_goal"
        limits = {name: value for name in names if not is_auto(value := getattr(self, name))}
        if self.max_evals is not None:
            limits["max_evals"] = self.max_evals
        Stopping(**limits)
        settings = Settings(
            **{name: getattr(self, name) for name in Settings.model_fields if hasattr(self, name)}
        )
        optimizer, initializer, backend = map(
            self._component, ("optimizer", "initializer", "backend")
        )
        return FitConfig(self._model(), optimizer, initializer, backend, settings, limits)

    def _trained(self) -> Training:
        if "_training" not in vars(self):
            check_is_fitted(self)
        return self._training

    def _predict(self, X: Any, function: Callable[[FittedModel, Floats], Floats]) -> Floats:
        fitted = self._trained().fitted
        table = read_table(self, self._schema, X)
        return predict_blocks(
            table, partial(function, fitted), fitted.block_rows(), count_threads(self.n_jobs)
        )

    def _learns_online(self) -> bool:
        if self._is_streaming():
            return True
        try:
            model, optimizer = self._model(), self._component("optimizer")
        except (TypeError, ValueError):  # Let the call explain a bad parameter.
            return True
        return isinstance(optimizer, OnlineOptimizer) and optimizer.learns_online(model, self._task)

    def _is_streaming(self) -> bool:
        """Tell if a stream is under way with the present optimizer, without resolving its name."""
        return "_training" in vars(self) and self._training.online_choice == self.optimizer

    def _warm_start(self) -> Training | None:
        """Give the result that ``fit`` goes on from, if there is one."""
        previous: Training | None = vars(self).get("_training")
        if not (self.warm_start and previous):
            return None
        # Only the weights of a chain of layers can be carried over to a new scaling.
        is_stuck = (
            online.began_from_nothing(previous) and not previous.fitted.model.hidden_activation
        )
        return None if is_stuck else previous

    def _read_more(
        self,
        training: Training,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None,
        may_be_zero: bool = False,
    ) -> tuple[Training, Dataset]:
        """Read rows for a stream's model, and give it features for what is new in them."""
        if training.stream and training.stream.vocabulary.undecided:
            n_rows = Table(X).n_rows
            counted = sample_weights(sample_weight, n_rows, may_be_zero) > 0
            declared = getattr(self, "categorical_features", None)
            training, self._schema = online.decide_columns(
                training, self._schema, X, counted, declared
            )
        rows = self._read(X, y, sample_weight, False, may_be_zero)
        if training.stream:
            training, self._schema, rows = online.add_features(training, self._schema, X, rows)
        return training, rows

    def _update(
        self, X: Any, y: Any, sample_weight: ArrayLike | None, predicts: bool = False
    ) -> Floats:
        """Pass rows to the online learner. If it ``predicts``, do that before they are learned."""
        training: Training | None = vars(self).get("_training")
        if training is None:
            rows = self._read(X, y, sample_weight, reset=True)
            config = self._config()
            config = config._replace(model=self._model_for(rows, config.model))
            declared = getattr(self, "categorical_features", None)
            training, self._schema, rows = online.begin_stream(
                config, self._schema, X, rows, declared
            )
            if training.stream:
                training, self._schema, rows = online.add_features(training, self._schema, X, rows)
            else:
                self._training = training
                self._forget_rare_levels()
        else:
            if not self._is_streaming():
                training = online.attach_learner(self._config(), training, self._schema)
            training, rows = self._read_more(training, X, y, sample_weight, may_be_zero=True)
        if (factors := self._class_weight()) is not None:
            if isinstance(factors, str):
                raise ValueError(_BALANCED_IN_A_STREAM)
            rows = rows._replace(weights=rows.weights * factors[rows.groups.astype(np.intp)])
        if training.stream:
            predictions = training.fitted.predict(rows.X) if predicts else rows.y[:0]
            training = online.train_network(training, self._model_for(rows, self._model()), rows)
        else:
            assert training.learner
            targets = rows.targets(training.fitted.shape)
            learner, predictions = training.learner.update(rows.X, targets, rows.weights)
            training = training._replace(fitted=learner.fitted, learner=learner)
        self._training = training._replace(online_choice=self.optimizer)
        return predictions


@dataclass(eq=False, repr=False, kw_only=True)
class TableParameters:
    """The parameters of the estimators that take categories and missing values."""

    categorical_features: Any = None
    encoding: str = "auto"
