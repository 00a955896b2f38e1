"""Classifiers."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags, column_or_1d
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets

from swarmlearn.core import FittedModel, Floats, Model, require_memory
from swarmlearn.estimators.base import BaseSwarm, TableParameters
from swarmlearn.estimators.dataset import ClassWeight, Dataset
from swarmlearn.utils.rollback import rollback_on_error


@dataclass(eq=False, repr=False, kw_only=True)
class BaseSwarmClassifier(ClassifierMixin, TableParameters, BaseSwarm):  # type: ignore[misc]
    """Labels in, labels and probabilities out."""

    class_weight: dict[Any, float] | Literal["balanced"] | None = None

    _task = "classification"

    def predict_proba(self, X: Any) -> Floats:
        """Estimate the probability of each class.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)
            The inputs.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The columns are in the order of ``classes_``.
        """
        return self._predict(X, FittedModel.predict)

    def predict_log_proba(self, X: Any) -> Floats:
        """Give the logarithm of `predict_proba`.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)
            The inputs.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The columns are in the order of ``classes_``.
        """
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def predict(self, X: Any) -> NDArray[Any]:
        """Give each row's most probable class.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)
            The inputs.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels from ``classes_``. With several labels, a column of 0 and 1 for each.
        """
        probabilities = self.predict_proba(X)
        if self._training.fitted.multilabel:
            return (probabilities > 0.5).astype(int)
        return np.asarray(self.classes_[probabilities.argmax(axis=1)])

    @available_if(BaseSwarm._learns_online)  # type: ignore[untyped-decorator]
    def partial_fit(
        self,
        X: Any,
        y: Any,
        classes: Any = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Learn from one more batch of rows. It needs an optimizer that learns online.

        It goes on from `fit` or starts from nothing. A network makes one shuffled pass of Adam.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)
            The inputs.
        y : array-like of shape (n_samples,) or (n_samples, n_labels)
            The labels, or a column of 0 and 1 for each of several.
        classes : array-like of shape (n_classes,), default=None
            Every label that the stream may hold. The first call needs it, unless `fit` came first.
        sample_weight : array-like of shape (n_samples,), default=None
            The weight of each row. Zero skips it.

        Returns
        -------
        self
            The estimator. A refused call leaves it as it was.
        """
        with rollback_on_error(self):
            is_first = not self.__sklearn_is_fitted__()
            if is_first and classes is None:
                raise ValueError("classes must be passed on the first call to partial_fit.")
            if is_first:
                check_classification_targets(
                    np.unique(classes).repeat(3)
                )  # Lest it warn of too many.
                self._set_classes(np.unique(classes))
            elif classes is not None and not np.array_equal(np.unique(classes), self.classes_):
                raise ValueError(f"classes={classes!r} is not the same as before: {self.classes_}.")
            self._update(X, y, sample_weight)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _dataset(self, X: Floats, y: Any, weights: Floats, reset: bool) -> Dataset:
        is_multilabel = y.ndim == 2 and y.shape[1] > 1
        if not reset and is_multilabel != self._training.fitted.multilabel:
            raise ValueError("A fitted model cannot change between one label and several.")
        if is_multilabel:
            return self._indicated(X, y, weights)
        y = y if y.ndim == 1 else column_or_1d(y, warn=True)
        # In a small batch of known labels, the check would warn that there are too many.
        are_known = "classes_" in vars(self) and set(self.classes_.tolist()).issuperset(y.tolist())
        if y.dtype.kind not in "biuU" and not are_known:
            check_classification_targets(y)
        labels, indices = np.unique(y, return_inverse=True)
        require_memory(3 * len(y) * len(labels), f"{len(labels):,} classes in {len(y):,} rows")
        if "classes_" not in vars(self):
            self._set_classes(labels)
        known = {label: index for index, label in enumerate(self.classes_.tolist())}
        if new := [label for label in labels.tolist() if label not in known]:
            raise ValueError(f"A fitted model cannot add the classes {new} to {list(known)}.")
        classes = np.array([known[label] for label in labels.tolist()], np.float64)
        return Dataset(X, classes[indices, None], weights, len(known))

    def _indicated(self, X: Floats, y: Any, weights: Floats) -> Dataset:
        """Make rows that have several labels."""
        if not np.isin(y, (0, 1)).all():
            raise ValueError(
                "y has several columns, so each must hold 0 or 1 for a label. For several targets "
                "of many classes (multiclass-multioutput), use MultiOutputClassifier."
            )
        if self.class_weight is not None or self.metric:
            raise ValueError(
                "class_weight and metric need one label for each row, and not several."
            )
        if len(self.__dict__.setdefault("classes_", np.arange(y.shape[1]))) != y.shape[1]:
            raise ValueError(f"y has {y.shape[1]} labels, but the classes are {self.classes_}.")
        return Dataset(X, y.astype(np.float64), weights, multilabel=True)

    def _model_for(self, rows: Dataset, model: Model) -> Model:
        if rows.multilabel and model.output_activation not in ("auto", "logistic"):
            raise ValueError("Several labels need output_activation='auto' or 'logistic'.")
        return model.replace(output_activation="logistic") if rows.multilabel else model

    def _set_classes(self, labels: NDArray[Any]) -> None:
        if len(labels) < 2:
            raise ValueError(
                f"y has only one class, {labels.tolist()[0]!r}. A classifier needs two."
            )
        self.classes_: NDArray[Any] = labels

    def _truth(self, rows: Dataset) -> tuple[Any, Any]:
        return self.classes_[rows.groups.astype(np.intp)], self.classes_

    def _class_weight(self) -> ClassWeight:
        if self.class_weight is None or self.class_weight == "balanced":
            return self.class_weight
        if not isinstance(self.class_weight, dict):
            raise ValueError(
                f"class_weight is a dict, 'balanced' or None, not {self.class_weight!r}."
            )
        labels = self.classes_.tolist()
        # A fold may lack a class. But a stray key beside a class without one is a misspelt label.
        stray = [key for key in self.class_weight if key not in labels]
        if stray and any(label not in self.class_weight for label in labels):
            raise ValueError(f"class_weight names {stray}, but the classes are {labels}.")
        factors = np.array([self.class_weight.get(label, 1) for label in labels], np.float64)
        if not (np.isfinite(factors).all() and factors.min() >= 0):
            raise ValueError(f"class_weight must be finite and not negative: {self.class_weight}.")
        return factors


@dataclass(eq=False, repr=False)
class SwarmClassifier(BaseSwarmClassifier):
    """A classifier made of any model, initializer and optimizer.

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
    class_weight : dict, "balanced" or None, default=None
        Multiplies the weights of each class's rows.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, in the order of the columns of ``predict_proba``.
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
    PSOMLPClassifier : A multilayer perceptron classifier.
    SwarmRegressor : A regressor made of any model.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from swarmlearn.models import MLP
    >>> X, y = load_iris(return_X_y=True)
    >>> model = MLP(hidden_layer_sizes=6, activation="tanh")
    >>> SwarmClassifier(model, optimizer="pso", random_state=0).fit(X, y).score(X, y) > 0.9
    True
    """

    model: str | Model = "mlp"
