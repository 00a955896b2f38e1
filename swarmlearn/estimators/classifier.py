"""Classifiers."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets

from swarmlearn import registry
from swarmlearn.core import Floats, Model, require_memory
from swarmlearn.estimators import docstrings
from swarmlearn.estimators.adjustment import adjustment, class_moves
from swarmlearn.estimators.base import BaseSwarm
from swarmlearn.estimators.inputs import training_inputs
from swarmlearn.estimators.metric import Judge, Metric
from swarmlearn.estimators.parameters import Plan
from swarmlearn.estimators.rows import Rows
from swarmlearn.estimators.scaling import Scaling


@dataclass(eq=False, repr=False, kw_only=True)
class BaseSwarmClassifier(ClassifierMixin, BaseSwarm):  # type: ignore[misc]
    """Labels in, labels and probabilities out."""

    class_weight: dict[Any, float] | Literal["balanced"] | None = None

    _task = "classification"

    def predict_proba(self, X: Any) -> Floats:
        """Give each row's probability of each class in ``classes_``."""
        scores = self._scores(X)
        return self.model_.head(self.shape_).probabilities(scores)

    def predict_log_proba(self, X: Any) -> Floats:
        """Give the logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def predict(self, X: Any) -> NDArray[Any]:
        """Give each row's most probable class."""
        most_probable = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[most_probable])

    def _read(self, X: Any, y: Any, warm: bool) -> tuple[Floats, Floats]:
        X, y = training_inputs(self, X, y, reset=not warm)
        if y.dtype.kind not in "biuU":
            check_classification_targets(y)
        classes, indices = np.unique(y, return_inverse=True)
        require_memory(3 * len(y) * len(classes), f"{len(classes):,} classes in {len(y):,} rows")
        if warm:
            indices = self._indices_of(classes)[indices]
        elif len(classes) < 2:
            raise ValueError(
                f"y has only one class, {classes.tolist()[0]!r}. A classifier needs two."
            )
        else:
            self.classes_: NDArray[Any] = classes
        return X, indices.astype(np.float64)[:, None]

    def _indices_of(self, labels: NDArray[Any]) -> NDArray[np.intp]:
        known = {label: index for index, label in enumerate(self.classes_.tolist())}
        if new := [label for label in labels.tolist() if label not in known]:
            raise ValueError(f"warm_start cannot add the classes {new} to {list(known)}.")
        return np.array([known[label] for label in labels.tolist()])

    def _targets(self, rows: Rows) -> Floats:
        n_classes = len(self.classes_)
        first = n_classes - self.model_.outputs_for(n_classes)
        return np.asarray(rows.y == np.arange(first, n_classes), np.float64)

    def _judge(self, metric: Metric, rows: Rows, weights: Floats | None) -> Judge:
        return Judge(metric, self.classes_[rows.y[:, 0].astype(np.intp)], weights, self.classes_)

    def _adjustment(self, judge: Judge, plan: Plan, rows: Rows) -> Scaling:
        scores = np.empty((len(rows.X), self.shape_.n_outputs))
        for held_out, twin in self._out_of_fold(plan, rows):
            scores[held_out] = twin._scores(rows.X[held_out])
        head = self.model_.head(self.shape_)
        counts = np.bincount(rows.y[:, 0].astype(np.intp), minlength=len(self.classes_))
        unit = 4.0 if head.activation in ("softmax", "logistic") else 0.5
        stages = class_moves(counts.astype(float), scores.shape[1], unit, judge.reads_probabilities)
        scarce = int(np.median(counts[counts > 0]) if len(counts) > 2 else max(counts.min(), 1))

        def value(scores: Floats) -> float:
            return judge(head.probabilities(scores))

        def accuracy(scores: Floats) -> float:
            return float(rows.weights @ (head.probabilities(scores).argmax(axis=1) == rows.y[:, 0]))

        return adjustment(value, scores, stages, scarce, self.split_seed_, accuracy)

    def _groups(self, rows: Rows) -> Floats:
        return rows.y[:, 0]

    def _reweighted(self, rows: Rows) -> Rows:
        if self.class_weight is None:
            return rows
        indices = rows.y[:, 0].astype(np.intp)
        weights = rows.weights * self._class_weights(np.bincount(indices, rows.weights))[indices]
        if not weights.any():
            raise ValueError("class_weight is zero for every row.")
        return rows._replace(weights=weights).weighted()

    def _class_weights(self, totals: NDArray[Any]) -> Floats:
        # scikit-learn's helper ignores sample weights before release 1.7.
        if isinstance(self.class_weight, str) and self.class_weight == "balanced":
            return np.asarray(totals.sum() / np.count_nonzero(totals) / np.where(totals, totals, 1))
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
    __doc__ = f"""A classifier made of any model, initializer and optimizer.

    Parameters
    ----------
    {docstrings.MODEL}
    {docstrings.CLASS_WEIGHT}
    {docstrings.TRAINING}

    Attributes
    ----------
    classes_ : ndarray
    {docstrings.FITTED}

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

    def _model(self) -> Model:
        return registry.resolve("model", self.model)
