"""From rows to a fitted model: scale, build the problem, and run the optimizer."""

from copy import deepcopy
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from swarmlearn.core import (
    Data,
    FittedModel,
    Floats,
    Model,
    ModelProblem,
    OnlineLearner,
    Optimizer,
    Run,
    State,
    Stopping,
)
from swarmlearn.core.progress import progress_bar
from swarmlearn.core.state import spawn_rng
from swarmlearn.estimators.config import FitConfig
from swarmlearn.estimators.convergence import was_cut_short
from swarmlearn.estimators.dataset import Dataset
from swarmlearn.estimators.encoder import fit_encoding
from swarmlearn.estimators.holdout import lists_cases
from swarmlearn.estimators.penalty_path import regularize
from swarmlearn.estimators.streams.state import Stream
from swarmlearn.utils.storage import stored_as

_ROWS_TO_COMPARE = 1000  # With fewer, held-out rows cannot tell two encodings apart.


@stored_as("training")
class Training(NamedTuple):
    """A fitted model, and what it takes to go on training it."""

    fitted: FittedModel
    optimizer: Optimizer
    state: State
    split_seed: int
    """Chooses the held-out rows, so that a warm start holds out the same ones."""
    learner: OnlineLearner | None = None
    """If ``partial_fit`` has moved the model on since ``state``."""
    online_choice: str | Optimizer | None = None
    """The estimator's ``optimizer`` parameter when the learner was made."""
    stream: Stream | None = None
    """What ``partial_fit`` has seen of the table, if the learner is a network's."""


def train(config: FitConfig, rows: Dataset, previous: Training | None = None) -> Training:
    """Fit a model to the rows, anew or from a ``previous`` result, which is not changed."""
    settings = config.settings
    rows = rows.drop_zero_weight()
    if not config.optimizer.reads_rows_in_order:
        rows = rows.merged()
    if previous:
        check_same_layout(previous.fitted, config.model, "warm_start")
        candidates = [previous.fitted._replace(model=config.model, adjustment=None)]
        state, split_seed = deepcopy(previous.state), previous.split_seed
    else:
        candidates = [untrained_model(each, rows) for each in _encodings_to_try(config, rows)]
        if not candidates[0].shape.n_features:
            raise ValueError(
                "X has nothing to learn from: every column is categorical, and no category occurs "
                "in two different rows."
            )
        state = State(spawn_rng(settings.random_state))
        split_seed = int(state.rng.integers(2**63))
    rows = rows._replace(observations_per_row=rows.n_observations() / len(rows.X))
    rows, held_out = rows.class_weighted(config.class_weight), None
    if settings.early_stopping:
        is_held = rows.held_out(settings.validation_fraction, split_seed)
        rows, held_out = rows.take(~is_held), rows.take(is_held)

    fitted, starts, final_iter = candidates[0], None, None
    if previous is None:
        best = regularize(config, candidates, rows, split_seed, rescales=True)
        fitted, state.n_evals = best.fitted, best.n_evals
        starts = fitted.weights[None] if fitted.weights.size else None
        final_iter = None if "max_iter" in config.limits else best.max_iter
    data = rows.scaled(fitted)
    if previous:
        if same := _model_of_same_problem(previous, config, data):
            fitted = fitted._replace(model=same)
        else:
            fitted = regularize(config, [fitted], rows, split_seed, rescales=False).fitted
        if not same or config.optimizer != previous.optimizer:
            starts, state = _warm_starts(previous, config.optimizer), state.renewed()
    del rows  # Frees the merged copy.

    problem = _problem(config, fitted, data)
    validation = (
        partial(_loss, _problem(config, fitted, held_out.scaled(fitted))) if held_out else None
    )
    stopping = config.stopping(problem)
    label = type(config.optimizer).__name__
    first = stopping.replace(max_iter=final_iter) if final_iter else stopping
    with progress_bar(bool(settings.verbose), label, first.max_iter, state.n_iter) as show:

        def run(limits: Stopping) -> Run:
            watchers: Any = {"callbacks": settings.callbacks, "validation": validation}
            return Run(problem, config.optimizer, limits, state, on_progress=show, **watchers)

        run(first).solve(config.initializer, starts)
        if final_iter and was_cut_short(state, own_budget=True):  # As on targets without noise.
            run(stopping).solve()
    weights = state.x if state.validated_x is None else state.validated_x
    fitted = fitted._replace(n_observations=data.n_observations, total_weight=data.weights.sum())
    return Training(fitted._replace(weights=weights), config.optimizer, state, split_seed)


def _encodings_to_try(config: FitConfig, rows: Dataset) -> list[FitConfig]:
    """Resolve ``encoding="auto"`` to one encoding, or to both if held-out rows should choose."""
    model, settings = config.model, config.settings
    if settings.encoding != "auto" or rows.is_categorical is None:
        return [config]
    names = ["linear"]
    if model.hidden_activation == "relu" and config.optimizer.prefers_ramps and settings.scale:
        # Ramps only blur a smooth function of many numbers, and they cost the most there.
        is_open = len(rows.X) >= _ROWS_TO_COMPARE and not rows.is_categorical.any()
        names = ["ramps", "linear"] if is_open and model.alpha == "auto" else ["ramps"]
    return [config._replace(settings=settings.replace(encoding=name)) for name in names]


def untrained_model(config: FitConfig, rows: Dataset) -> FittedModel:
    """Learn the encoding and the scaling of some rows."""
    model, settings, shape = config.model, config.settings, rows.shape(config.model)
    encoding = None
    if rows.is_categorical is not None:
        clips = settings.scale and not model.is_affine
        encoding = fit_encoding(
            rows.X, rows.is_categorical, settings.encoding == "ramps", clips, lists_cases(rows)
        )
        shape = shape._replace(n_features=len(encoding.variables))
    fitted = FittedModel.untrained(model, shape, settings.scale)
    fitted = fitted._replace(encoding=encoding, multilabel=rows.multilabel)
    return fitted.scaled_for(rows.X, rows.y, rows.weights)


def _problem(config: FitConfig, fitted: FittedModel, data: Data) -> ModelProblem:
    return config.problem(fitted.model, data, fitted.x_scaling)


def _loss(problem: ModelProblem, point: Floats) -> float:
    return float(problem.data_losses(point[None])[0])


def check_same_layout(fitted: FittedModel, new: Model, caller: str) -> None:
    def layout(model: Model) -> object:
        n_weights = model.n_weights(fitted.shape)
        shapes = [each.coef.shape for each in model.layers(np.zeros(n_weights), fitted.shape)]
        return type(model), n_weights, model.outputs_for(2), shapes

    if layout(new) != layout(fitted.model):
        raise ValueError(f"{caller} cannot turn the weights of {fitted.model!r} into {new!r}.")


def _model_of_same_problem(previous: Training, config: FitConfig, data: Data) -> Model | None:
    """Give the model with its penalty, if the last fit minimised this very loss."""
    state, model = previous.state, config.model
    if model.alpha == "auto":
        model = model.replace(alpha=previous.fitted.model.alpha)
    if previous.learner or model.alpha == "auto":
        return None
    if config.settings.early_stopping != bool(state.validation_curve):
        return None
    loss = config.problem(model, data, previous.fitted.x_scaling).losses(state.x[None])[0]
    # The tolerance is that of float32 kernels.
    return model if np.isclose(loss, state.loss, rtol=1e-5, atol=1e-8) else None


def _warm_starts(previous: Training, optimizer: Optimizer) -> Floats:
    """Give the points that a new run begins from: a whole population, where that is kept."""
    is_current = previous.learner is None and previous.state.validated_x is None
    if is_current and type(optimizer) is type(previous.optimizer):
        return previous.optimizer.kept_points(previous.state)
    return previous.fitted.weights[None]
