"""Regressors."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.base import RegressorMixin
from sklearn.utils import Tags, check_array

from swarmlearn import registry
from swarmlearn.core import Floats, Layer, Model
from swarmlearn.estimators import docstrings
from swarmlearn.estimators.adjustment import adjustment, target_moves
from swarmlearn.estimators.base import BaseSwarm
from swarmlearn.estimators.inputs import map_rows, training_inputs
from swarmlearn.estimators.metric import Judge, Metric
from swarmlearn.estimators.parameters import Plan
from swarmlearn.estimators.rows import Rows
from swarmlearn.estimators.scaling import Scaling
from swarmlearn.estimators.streaming import Streaming
from swarmlearn.models import Adaline

LINEAR = """coef_ : ndarray of shape (n_features,) or (n_outputs, n_features)
    intercept_ : float or ndarray of shape (n_outputs,)
        A linear model's weights, in the units of the data.
    trajectory_ : Trajectory
        Both sliding surfaces at every step, with ``VSL(keep_trajectory=True)``."""


class BaseSwarmRegressor(RegressorMixin, BaseSwarm):  # type: ignore[misc]
    """One or several numeric targets."""

    _task = "regression"

    def predict(self, X: Any) -> Floats:
        """Predict the targets, with as many dimensions as y had."""
        if self._is_linear():  # One product in the user's units spares scaling every row.
            coef, intercept = self._layers()[0]
            outputs = map_rows(self, X, lambda block: block @ coef + intercept, len(coef) // 16 + 1)
        else:
            scores = self._scores(X)
            outputs = self.y_scaling_.undo(self.model_.head(self.shape_).outputs(scores))
        return outputs[:, 0] if self.y_ndim_ == 1 else outputs

    @property
    def coef_(self) -> Floats:
        """A linear model's weights in the user's units, with a row for each column of y."""
        coef = self._only_layer().coef.T
        return coef[0] if self.y_ndim_ == 1 else coef

    @property
    def intercept_(self) -> Floats | float:
        """A linear model's intercept in the user's units, for each column of y."""
        intercept = self._only_layer().intercept
        return float(intercept[0]) if self.y_ndim_ == 1 else intercept

    def _is_linear(self) -> bool:
        model = getattr(self, "model_", None)
        return type(model) is Adaline and model.output_activation in ("auto", "identity")

    def _only_layer(self) -> Layer:
        layers = self._layers()
        if len(layers) != 1 or self.model_.head(self.shape_).activation != "identity":
            raise AttributeError(f"{self.model_!r} is not linear. See coefs_ and intercepts_.")
        return layers[0]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _read(self, X: Any, y: Any, warm: bool) -> tuple[Floats, Floats]:
        X, y = training_inputs(self, X, y, reset=not warm, multi_output=True)
        y = y.toarray() if issparse(y) else y
        if y.dtype != np.float64:  # Objects or strings may only show as NaN once converted.
            y = check_array(y, dtype=np.float64, ensure_2d=False, input_name="y")
        targets = y.reshape(len(y), -1)
        if warm and targets.shape[1] != self.shape_.n_outputs:
            raise ValueError(f"y has {targets.shape[1]} columns, but had {self.shape_.n_outputs}.")
        self.y_ndim_ = y.ndim
        return X, targets

    def _targets(self, rows: Rows) -> Floats:
        return self.y_scaling_.apply(rows.y)

    def _judge(self, metric: Metric, rows: Rows, weights: Floats | None) -> Judge:
        return Judge(metric, rows.y[:, 0] if self.y_ndim_ == 1 else rows.y, weights, None)

    def _adjustment(self, judge: Judge, plan: Plan, rows: Rows) -> Scaling:
        scores, scaling = np.empty_like(rows.y), self.y_scaling_
        for held_out, twin in self._out_of_fold(plan, rows):
            scores[held_out] = scaling.apply(twin.y_scaling_.undo(twin._scores(rows.X[held_out])))
        outputs = self.model_.head(self.shape_).outputs
        stages = target_moves(outputs(scores) - self._targets(rows))
        return adjustment(
            lambda each: judge(scaling.undo(outputs(each))),
            scores,
            stages,
            len(scores),
            self.split_seed_,
        )

    def _learn_scaling(self, plan: Plan, rows: Rows) -> None:
        super()._learn_scaling(plan, rows)
        self.y_scaling_ = Scaling.identity(rows.y.shape[1])
        # Another output activation sets the range of the targets, so they must stay as they are.
        if plan.settings.scale and plan.model.output_activation in ("auto", "identity"):
            self.y_scaling_ = Scaling.standard(rows.y, rows.weights)
            if isinstance(plan.model, Adaline):
                # A wild target would drag the mean so far that the others lose their digits.
                self.y_scaling_ = self.y_scaling_._replace(center=np.median(rows.y, axis=0))
            if not plan.model.has_offsets:
                self.y_scaling_ = self.y_scaling_.uncentered()

    def _layers(self) -> list[Layer]:
        layers = super()._layers()
        return layers[:-1] + [self.y_scaling_.after(layer) for layer in layers[-1:]]


@dataclass(eq=False, repr=False)
class SwarmRegressor(BaseSwarmRegressor, Streaming):
    __doc__ = f"""A regressor made of any model, initializer and optimizer.

    With the model "adaline" and the optimizer "vsl" it has ``partial_fit`` and ``predict_update``.

    Parameters
    ----------
    {docstrings.MODEL}
    {docstrings.TRAINING}

    Attributes
    ----------
    {LINEAR}
    {docstrings.FITTED}

    Examples
    --------
    >>> X = np.linspace(-2, 2, 50)[:, None]
    >>> y = X[:, 0] ** 2
    >>> SwarmRegressor("mlp", optimizer="lbfgs", random_state=0).fit(X, y).score(X, y) > 0.95
    True
    """

    model: str | Model = "mlp"

    def _model(self) -> Model:
        return registry.resolve("model", self.model)
