"""Regressors."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.metaestimators import available_if

from swarmlearn.core import FittedModel, Floats, Layer, Model
from swarmlearn.estimators.base import BaseSwarm, TableParameters
from swarmlearn.estimators.dataset import Dataset
from swarmlearn.estimators.inputs import predict_blocks, read_table
from swarmlearn.optimizers import VSL, Trajectory
from swarmlearn.utils.memory import block_rows
from swarmlearn.utils.rollback import rollback_on_error

_BLOCK_GROWTH = 16  # A single product keeps nothing in cache, so its blocks of rows can be larger.


class BaseSwarmRegressor(RegressorMixin, BaseSwarm):  # type: ignore[misc]
    """One or several numeric targets."""

    _task = "regression"

    def predict(self, X: Any) -> Floats:
        """Predict the targets.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)
            The inputs.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_outputs)
            It has as many dimensions as y had.
        """
        fitted = self._trained().fitted
        if fitted.encoding or not fitted.model.is_linear(self._task):
            return self._shaped(self._predict(X, FittedModel.predict))
        coef, intercept = fitted.layers()[0]  # One product in the user's units spares scaling X.
        table = read_table(self, self._schema, X)
        n_rows = block_rows(len(coef) // _BLOCK_GROWTH + 1)
        return self._shaped(predict_blocks(table, lambda block: block @ coef + intercept, n_rows))

    @available_if(BaseSwarm._learns_online)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from one more batch of rows. It needs an optimizer that learns online.

        It goes on from `fit` or starts from nothing. With `~swarmlearn.optimizers.VSL`, how the
        rows are cut into calls makes no difference. A network makes one shuffled pass of Adam.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)
            The inputs.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            The targets.
        sample_weight : array-like of shape (n_samples,), default=None
            A row's weight, beside the mean so far, multiplies its step. Zero skips the row.

        Returns
        -------
        self
            The estimator. A refused call leaves it as it was.
        """
        self._stream(X, y, sample_weight, predicts=False)
        return self

    @available_if(BaseSwarm._learns_online)  # type: ignore[untyped-decorator]
    def predict_update(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Floats:
        """Do as `partial_fit`, and return each row's prediction from just before it was learned.

        Parameters
        ----------
        X, y, sample_weight : array-like
            As for `partial_fit`.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_outputs)
            It has as many dimensions as y first had.
        """
        return self._shaped(self._stream(X, y, sample_weight, predicts=True))

    @property
    def coef_(self) -> Floats:
        """A linear model's weights in the user's units, with a row for each column of y."""
        return self._shaped(self._only_layer().coef).T

    @property
    def intercept_(self) -> Floats | float:
        """A linear model's intercept in the user's units, for each column of y."""
        intercept = self._only_layer().intercept
        return float(intercept[0]) if self._y_ndim == 1 else intercept

    @property
    def trajectory_(self) -> Trajectory:
        """Both sliding surfaces at every step, with ``VSL(keep_trajectory=True)``."""
        try:
            return VSL.trajectory(self._trained().learner or self.state_)
        except ValueError as error:
            raise AttributeError(str(error)) from None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _shaped(self, columns: Floats) -> Floats:
        return columns[:, 0] if self._y_ndim == 1 else columns

    def _only_layer(self) -> Layer:
        fitted = self._trained().fitted
        if not (
            fitted.model.is_affine and fitted.model.head(fitted.shape).activation == "identity"
        ):
            raise AttributeError(f"{fitted.model!r} is not linear. See coefs_ and intercepts_.")
        return fitted.layers()[0]

    def _stream(self, X: Any, y: Any, sample_weight: ArrayLike | None, predicts: bool) -> Floats:
        with rollback_on_error(self):
            y_ndim = vars(self).get("_y_ndim")
            predictions = self._update(X, y, sample_weight, predicts)
            self._y_ndim: int = y_ndim or self._y_ndim
            return predictions

    def _model_for(self, rows: Dataset, model: Model) -> Model:
        if model.loss == "poisson" and rows.y.min() < 0:
            raise ValueError("loss='poisson' needs targets that are not negative.")
        return model

    def _dataset(self, X: Floats, y: Any, weights: Floats, reset: bool) -> Dataset:
        if y.dtype != np.float64:  # Objects or strings may only show as NaN once converted.
            y = check_array(y, dtype=np.float64, ensure_2d=False, input_name="y")
        targets = y.reshape(len(y), -1)
        if not reset and targets.shape[1] != (n_outputs := self._training.fitted.shape.n_outputs):
            raise ValueError(f"y has {targets.shape[1]} columns, but had {n_outputs}.")
        self._y_ndim = y.ndim
        return Dataset(X, targets, weights)

    def _truth(self, rows: Dataset) -> tuple[Any, Any]:
        return self._shaped(rows.y), None


@dataclass(eq=False, repr=False)
class SwarmRegressor(TableParameters, BaseSwarmRegressor):
    """A regressor made of any model, initializer and optimizer.

    With the model "adaline" and the optimizer "vsl" it has ``partial_fit`` and ``predict_update``.

    Parameters
    ----------
    model : str or Model, default="mlp"
        A registered name, or an instance.
    optimizer : str or Optimizer, default="auto"
        What trains the weights: a registered name, or an instance. "auto" is the model's choice.
    initializer : str or Initializer, default="auto"
        What proposes the starting weights. "auto" is the optimizer's choice.
    backend : str or Backend, default="cpu"
        What computes the loss. Plugins add others, such as "cuda".
    max_iter : int, "auto" or None, default="auto"
        The most iterations in one call of ``fit``, after the penalty has been chosen. Here and
        below, "auto" is the optimizer's choice and None is off.
    max_evals : int or None, default=None
        The most weight vectors to score, once the penalty has been chosen.
        An optimizer that needs only losses then spends them all, unless you set another limit. One
        that uses gradients or sweeps keeps its own limits, and finishes its last iteration.
    tol : float, "auto" or None, default="auto"
        The least gain in the loss that counts as progress.
    n_iter_no_change : int, "auto" or None, default="auto"
        Stop after this many iterations that, together, gained no more than ``tol``.
    loss_goal : float or None, default=None
        Stop once ``loss_`` is this low.
    early_stopping : bool, default=False
        Hold out some rows, judge progress by their loss, and keep the weights that did best on
        them.
    validation_fraction : float, default=0.1
        The share of the rows that early stopping holds out.
    metric : str, callable or None, default=None
        What the predictions will be judged by: the name of a scikit-learn scorer, a scorer, or
        ``metric(y_true, y_pred)``. Higher is better. After training, a swarm adjusts the output
        layer for it, on out-of-fold predictions, which take about four more fits.
    scale : bool, default=True
        Standardise the inputs, and a regressor's targets, inside the estimator.
    warm_start : bool, default=False
        Go on from the last fit, with its encoding and scaling.
    callback : callable, list of callables or None, default=None
        Gets the `~swarmlearn.core.State` after each iteration, and stops the fit by returning True.
    verbose : bool, default=False
        Show a progress bar.
    n_jobs : int or None, default=None
        Threads for fitting and predicting. None is one and -1 is all. It never changes the model.
    random_state : int, Generator, RandomState or None, default=None
        None takes a fresh seed. NumPy's global generator is never used.
    categorical_features : list of int or str, boolean mask or None, default=None
        Columns to treat as categories although they look like numbers, such as postcodes. Text and
        categorical columns always are.
    encoding : {"auto", "ramps", "linear"}, default="auto"
        "linear" gives each number one standardised feature. "ramps" adds a ramp between each two of
        its quantiles, and learns which columns matter. "auto" is "ramps" for ReLU units under the
        cooperative swarm, unless held-out rows prefer "linear", and otherwise "linear".

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_outputs, n_features)
        A linear model's weights, in the units of the data.
    intercept_ : float or ndarray of shape (n_outputs,)
        A linear model's intercept, in the units of the data.
    trajectory_ : Trajectory
        Both sliding surfaces at every step, with ``VSL(keep_trajectory=True)``.
    alpha_ : float
        The L2 penalty that was used.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's share of the variance of the model's scores. They add up to 1.
    encoded_names_ : ndarray of str
        The names of the features of ``encode(X)``, which ``coefs_[0]`` multiplies.
    coefs_, intercepts_ : list of ndarray
        Each layer's weights and biases, from ``encode(X)`` to the units of the targets.
    loss_ : float
        The loss of the returned weights on the scaled training rows, with the penalty.
    loss_curve_ : list of float
        The loss after each iteration.
    n_iter_, n_evals_ : int
        Iterations done, and weight vectors scored.
    stop_reason_ : str
        "max_iter", "max_evals", "no_change", "loss_goal", "callback" or "converged".
    validation_scores_ : list of float or None
        With early stopping, minus the held-out loss after each iteration.
    best_validation_score_ : float or None
        The highest of those.
    model_, optimizer_ : Model, Optimizer
        The components that were used.
    weights_ : ndarray
        The model's flat weight vector, for scaled data.
    adjustment_ : Scaling or None
        How ``metric`` stretched and shifted the scores. It is in ``coefs_``, but not in ``loss_``.
    state_ : State
        What a warm start goes on from, with the curves by evaluation and by time.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those columns, if they were all strings.

    See Also
    --------
    PSOMLPRegressor : A multilayer perceptron regressor.
    PSOVSLAdalineRegressor : A linear regressor that ignores outliers.

    Examples
    --------
    >>> X = np.linspace(-2, 2, 50)[:, None]
    >>> y = X[:, 0] ** 2
    >>> SwarmRegressor("mlp", optimizer="lbfgs", random_state=0).fit(X, y).score(X, y) > 0.95
    True
    """

    model: str | Model = "mlp"
