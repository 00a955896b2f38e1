"""Learning from a stream of rows: ``partial_fit`` and ``predict_update``."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.metaestimators import available_if

from swarmlearn.core import Floats, Head, Shape
from swarmlearn.estimators.base import BaseSwarm
from swarmlearn.estimators.inputs import is_plain, sample_weights
from swarmlearn.estimators.opening import Opening
from swarmlearn.estimators.parameters import Plan
from swarmlearn.estimators.rollback import all_or_nothing
from swarmlearn.estimators.rows import Rows
from swarmlearn.estimators.scaling import Scaling
from swarmlearn.models import Adaline
from swarmlearn.optimizers import VSL
from swarmlearn.optimizers.sliding.form import Slide
from swarmlearn.optimizers.sliding.stream import Tracker, new_stream
from swarmlearn.optimizers.sliding.trajectory import Trajectory


def _can_stream(estimator: "Streaming") -> bool:
    if estimator._is_streaming():
        return True
    try:
        return type(estimator._model()) is Adaline and isinstance(estimator._optimizer(), VSL)
    except (TypeError, ValueError):  # Let the call explain a bad parameter.
        return True


class Streaming(BaseSwarm):
    """What a regressor gains when its model is an `Adaline` and its optimizer is `VSL`."""

    y_scaling_: Scaling
    y_ndim_: int
    tracker_: Tracker
    opening_: Opening

    @available_if(_can_stream)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from rows in their order, and follow the relation if it changes.

        It goes on from ``fit`` or starts from nothing. How the rows are cut into calls makes no
        difference, and a refused call changes nothing.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
        sample_weight : array-like of shape (n_samples,), default=None
            A row's weight, beside the mean so far, multiplies its gain. Zero skips the row.
        """
        self._update(X, y, sample_weight)
        return self

    @available_if(_can_stream)  # type: ignore[untyped-decorator]
    def predict_update(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Floats:
        """Do as `partial_fit`, and return each row's prediction from just before it was learned."""
        predictions = self._update(X, y, sample_weight)
        if self.adjustment_:  # What ``metric`` chose in ``fit`` stays on top of what is learned.
            scores = self.adjustment_.undo(self.y_scaling_.apply(predictions))
            predictions = self.y_scaling_.undo(scores)
        return predictions[:, 0] if self.y_ndim_ == 1 else predictions

    @property
    def trajectory_(self) -> Trajectory:
        """Both sliding surfaces at every step, with ``VSL(keep_trajectory=True)``."""
        source = self.tracker_ if hasattr(self, "tracker_") else self.state_.memory
        if not (isinstance(source, Slide | Tracker) and source.path):
            raise AttributeError("trajectory_ needs optimizer=VSL(keep_trajectory=True).")
        return Trajectory.of(source.path)

    def _is_streaming(self) -> bool:
        """Tell if a stream is under way with the present optimizer, without resolving its name."""
        return hasattr(self, "tracker_") and self.optimizer == self.tracked_with_

    def _update(self, X: Any, y: Any, sample_weight: ArrayLike | None) -> Floats:
        with all_or_nothing(self):
            fitted = hasattr(self, "weights_")
            if fitted and is_plain(self, X) and self._are_plain_targets(y, len(X)):
                targets = y.reshape(len(y), -1)
            else:
                y_ndim = getattr(self, "y_ndim_", None)
                X, targets = self._read(X, y, warm=fitted)
                self.y_ndim_ = y_ndim or self.y_ndim_
            idle = fitted and sample_weight is not None and not np.any(sample_weight)
            weights = np.zeros(len(X)) if idle else sample_weights(sample_weight, len(X))
            rows = Rows(X, targets, weights)
            predictions: list[Floats] = []
            if not self._is_streaming():
                self._open_stream(rows, fitted)
            while hasattr(self, "opening_") and len(rows.X):
                first, rows = self._split_opening(rows)
                predictions.append(self._feed(first))
                self._watch_opening(first, rows)
            predictions.append(self._feed(rows))
        return np.concatenate(predictions) if len(predictions) > 1 else predictions[0]

    def _feed(self, rows: Rows) -> Floats:
        self.tracker_, predictions = self.tracker_.fed(*rows)
        self.weights_ = self.tracker_.stream.units.ravel()
        return predictions

    def _split_opening(self, rows: Rows) -> tuple[Rows, Rows]:
        """Cut the rows before the first one after the opening that has any weight."""
        stops = np.append(np.flatnonzero(rows.weights), len(rows.X))
        stop = stops[min(self.opening_.rows_left, len(stops) - 1)]
        return Rows(*(part[:stop] for part in rows)), Rows(*(part[stop:] for part in rows))

    def _watch_opening(self, fed: Rows, rest: Rows) -> None:
        """Note the rows just fed. If the opening is over and had a glitch, start again."""
        self.opening_ = opening = self.opening_.after(np.hstack(fed.weighted()[:2]))
        if len(rest.X):
            del self.opening_
            if opening.had_glitch:
                del self.tracker_
                self._open_stream(rest, fitted=False)

    def _are_plain_targets(self, y: Any, n_rows: int) -> bool:
        n_outputs = self.shape_.n_outputs
        shape = (n_rows,) if self.y_ndim_ == 1 else (n_rows, n_outputs)
        plain = type(y) is np.ndarray and y.dtype == np.float64 and y.shape == shape
        return plain and bool(np.isfinite(y).all())

    def _open_stream(self, rows: Rows, fitted: bool) -> None:
        """Start a tracker from a fit or from nothing, or give the present one new options."""
        plan = self._plan()
        optimizer = plan.optimizer
        assert isinstance(optimizer, VSL)
        if not fitted:
            self._start_from_nothing(plan, optimizer, rows)
        model, shape = self.model_, self.shape_
        linear = model.head(shape) == Head("identity", "squared_error")
        if not (isinstance(model, Adaline) and linear and model.alpha == 0):
            raise ValueError(
                f"A stream needs a linear Adaline with alpha=0, and not {model!r}. "
                "To limit the weights, use VSL's max_norm."
            )
        if hasattr(self, "tracker_"):
            stream, path = self.tracker_.stream, self.tracker_.path
        else:
            memory = self.state_.memory if fitted else None
            slide = memory if isinstance(memory, Slide) else optimizer.new_slide(shape.n_outputs)
            units = self.weights_.reshape(shape.n_outputs, -1)
            stream, path = slide.stream or new_stream(units, slide), slide.path
        scaling = np.hstack([self.x_scaling_, self.y_scaling_])
        self.tracker_ = Tracker.of(optimizer, stream, scaling, path)
        self.tracked_with_ = self.optimizer

    def _start_from_nothing(self, plan: Plan, optimizer: VSL, rows: Rows) -> None:
        if plan.settings.metric:
            raise ValueError("A stream does not train for a metric. Call fit first.")
        if optimizer.max_norm == "gcv" or (optimizer.max_norm and plan.settings.scale):
            raise ValueError(
                f"max_norm={optimizer.max_norm!r} needs the scale of the data. "
                "Call fit first, or give a number and scale=False."
            )
        self.model_, self.optimizer_ = plan.model, optimizer
        self.shape_ = Shape(rows.X.shape[1], rows.y.shape[1], self._task)
        self.weights_ = np.zeros(plan.model.n_weights(self.shape_))
        self.opening_ = Opening.of(rows.X.shape[1] + rows.y.shape[1])
        # Only the first row sets the units, so that the size of the first call makes no difference.
        self._learn_scaling(plan, rows.weighted().take(np.arange(1)))

    def _train(self, plan: Plan, rows: Rows, warm: bool) -> None:
        if warm and hasattr(self, "tracker_"):  # A warm start goes on from where the stream ended.
            self.state_ = replace(self.state_, x=self.weights_, loss=np.nan)
            del self.tracker_
        super()._train(plan, rows, warm)
