"""VSL on a stream: the learner behind ``partial_fit``."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from swarmlearn.core import FittedModel, Floats, OnlineLearner, Scaling, State
from swarmlearn.kernels.online.state import StreamState
from swarmlearn.numerics.linalg import FAINT
from swarmlearn.optimizers.vsl.online import learn_rows
from swarmlearn.optimizers.vsl.state import BatchState, OnlineState, Settings
from swarmlearn.optimizers.vsl.warmup import UnitCheck, Warmup
from swarmlearn.utils.arrays import Flags
from swarmlearn.utils.storage import stored_as

_ROWS_WORTH_ALIGNING = 500  # Aligning a stream's arrays takes as long as these rows save.


@stored_as("vsl_learner")
@dataclass
class VSLLearner(OnlineLearner):
    """A linear model in mid-stream. ``path`` holds the pieces of its trajectory."""

    fitted: FittedModel
    settings: Settings
    stream: StreamState
    path: list[Floats]
    warmup: Warmup | UnitCheck | None = None

    @classmethod
    def start(
        cls, settings: Settings, fitted: FittedModel, previous: OnlineLearner | State
    ) -> Self:
        """Go on from an earlier learner or from a fit, or start from nothing."""
        if not fitted.model.is_linear(fitted.shape.task) or fitted.model.alpha != 0:
            raise ValueError(
                f"A stream needs a linear Adaline with alpha=0, and not {fitted.model!r}. "
                "To limit the weights, use VSL's max_norm."
            )
        if isinstance(previous, State) and not previous.n_evals:
            if settings.max_norm == "gcv" or (settings.max_norm and fitted.standardizes):
                raise ValueError(
                    f"max_norm={settings.max_norm!r} needs the scale of the data. "
                    "Call fit first, or give a number and scale=False."
                )
            return cls._from_nothing(settings, fitted)
        coef = fitted.weights.reshape(fitted.shape.n_outputs, -1)
        memory = previous.memory if isinstance(previous, State) else previous
        if isinstance(memory, VSLLearner | OnlineState):
            stream, path = memory.stream.copy(), memory.path
        elif isinstance(memory, BatchState):
            stream, path = memory.to_stream(coef), memory.path
            _note_constants(stream, fitted, np.asarray(~coef.any(axis=0)))
        else:  # Another optimizer has left only the weights.
            stream, path = StreamState.blank(coef), []
        if isinstance(previous, State):
            stream.note_usual(fitted.model.has_offsets)
        if settings.max_norm != "gcv":
            stream.status["max_norm"] = settings.fixed_norm
        warmup = previous.warmup if isinstance(previous, VSLLearner) else None
        return cls(fitted, settings, stream, path, warmup)

    @classmethod
    def _from_nothing(cls, settings: Settings, fitted: FittedModel) -> Self:
        fitted = fitted._replace(weights=np.zeros_like(fitted.weights))
        stream = StreamState.blank(fitted.weights.reshape(fitted.shape.n_outputs, -1))
        stream.status["max_norm"] = settings.fixed_norm
        n_features, n_outputs = fitted.shape.n_features, fitted.shape.n_outputs
        n_variables = n_features  # The rows are watched as they come, before any encoding.
        if encoding := fitted.encoding:
            n_variables = len(encoding.numeric) + len(encoding.categorical)
        warmup = Warmup.start(n_features + n_outputs, n_variables + n_outputs)
        return cls(fitted, settings, stream, [], warmup)

    def update(self, X: Floats, Y: Floats, weights: Floats) -> tuple[Self, Floats]:
        learner = self
        pieces: list[Floats] = []
        while warmup := learner.warmup:
            counted = np.flatnonzero(weights)
            if len(counted) and isinstance(warmup, Warmup) and not len(warmup.extremes):
                # Only the first row sets the units, so the size of the first call does not matter.
                first = counted[:1]
                fitted = learner.fitted.scaled_for(X[first], Y[first], weights[first])
                x_scaling, y_scaling = map(_rounded, (fitted.x_scaling, fitted.y_scaling))
                fitted = fitted._replace(x_scaling=x_scaling, y_scaling=y_scaling)
                learner = replace(learner, fitted=fitted)
            watched = counted[: warmup.rows_left]
            after = warmup.after(np.hstack([X[watched], Y[watched]]))
            watched, warmup = watched[: warmup.rows_left - after.rows_left], after
            learner = replace(learner, warmup=warmup)
            if len(counted) == len(watched):
                break
            end = counted[len(watched)]
            learner, predictions = learner._learn(X[:end], Y[:end], weights[:end])
            pieces.append(predictions)
            X, Y, weights = X[end:], Y[end:], weights[end:]
            if warmup.saw_outlier:
                learner = self._from_nothing(self.settings, self.fitted)
            elif isinstance(warmup, Warmup):
                learner = learner._settled(warmup)
            else:
                learner = replace(learner, warmup=None)
        learner, predictions = learner._learn(X, Y, weights)
        return learner, np.concatenate([*pieces, predictions]) if pieces else predictions

    def _settled(self, warmup: Warmup) -> Self:
        """End the warm-up. Its mean replaces the first row as the centre, so no row is kept."""
        fitted, stream = self.fitted, self.stream.copy()
        if fitted.standardizes and fitted.model.has_offsets:
            x_scaling, y_scaling = (
                scaling._replace(center=scaling.inverse_transform(mean))
                for scaling, mean in zip(
                    (fitted.x_scaling, fitted.y_scaling), stream.recenter(), strict=True
                )
            )
            fitted = fitted._replace(x_scaling=x_scaling, y_scaling=y_scaling)
        if not fitted.encoding:
            _note_constants(stream, fitted, warmup.has_few_values)
        stream.note_usual(fitted.model.has_offsets)
        # Until the first review, so that a faint difference between columns can show its effect.
        stream.counts["ridge"] = 0
        is_checked = fitted.standardizes and not fitted.encoding
        check = UnitCheck.start(fitted.x_scaling, fitted.y_scaling) if is_checked else None
        return replace(self, fitted=fitted, stream=stream, warmup=check)

    def _learn(self, X: Floats, Y: Floats, weights: Floats) -> tuple[Self, Floats]:
        fitted, stream = self.fitted, self.stream.copy(aligned=len(X) >= _ROWS_WORTH_ALIGNING)
        scalings = fitted.x_scaling, fitted.y_scaling
        if fitted.encoding:
            X = fitted.encoding.encode(X, Scaling.identity(fitted.shape.n_features)).toarray()
        coef, predictions, path = learn_rows(stream, self.settings, scalings, (X, Y, weights))
        if fitted.adjustment:  # What ``metric`` chose in ``fit`` stays on top of what is learned.
            scores = fitted.adjustment.inverse_transform(fitted.y_scaling.transform(predictions))
            predictions = fitted.outputs(scores)
        fitted = fitted._replace(weights=coef)
        return type(self)(fitted, self.settings, stream, self.path + path, self.warmup), predictions


def _rounded(scaling: Scaling) -> Scaling:
    """Round the scales down to powers of two, which say little of the row that they came from."""
    return scaling._replace(scale=np.ldexp(0.5, np.frexp(scaling.scale)[1]))


def _note_constants(stream: StreamState, fitted: FittedModel, may_be_constant: Flags) -> None:
    """Hold those of some inputs constant that have stayed within the rounding of their centre."""
    roundings = FAINT * np.abs(fitted.x_scaling.center) / fitted.x_scaling.scale
    sizes = np.sqrt(stream.gram.diagonal()[: len(roundings)] / stream.counts["gram_weight"])
    terms = np.flatnonzero(may_be_constant[: len(sizes)] & (sizes < roundings))
    stream.hold_constant(terms, roundings[terms])
