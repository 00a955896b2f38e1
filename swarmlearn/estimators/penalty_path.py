"""Choose the L2 penalty on held-out rows, along a path of warm starts from strong to weak.

With ramps, each step also learns which variables matter.
"""

import math
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from swarmlearn import registry
from swarmlearn.core import (
    Callback,
    Data,
    FittedModel,
    Floats,
    Initializer,
    Optimizer,
    Run,
    State,
    Stopping,
)
from swarmlearn.core.progress import progress_bar
from swarmlearn.estimators.config import FitConfig
from swarmlearn.estimators.dataset import Dataset
from swarmlearn.estimators.holdout import held_out_weights
from swarmlearn.estimators.relevance import Relevance

_MOST_ROWS = 40_000  # More hardly change the penalty, so the path on a large table costs no more.
_START = 0.5  # Of the noise level. Only the strongest effects are fitted there.
_CONSTANT = 4.0  # Of the noise level: the penalty if no step beats the constant model.
_RATIO = 0.65  # Between two steps. One sweep can then keep up with the moving minimum.
_MOST_STEPS = 24  # The penalty has then fallen 30,000 times.
_STEPS_WITHOUT_VALIDATION = 8  # Enough for the relevance to settle.
_PATIENCE = 3  # Steps in a row without gain. One step's loss is noisy.
_OVERFITTED = 1.03  # Times the lowest loss. Two rises in a row that end above this are no noise.
_FIRST_PATIENCE = 8  # Until a step has beaten the constant model: interactions show late.
_FIRST_ERRORS = 0.7  # As the next, for leaving the constant model, which every step may try.
_FINAL_STEPS = 12  # The fit on all rows gets this many steps' iterations. More only overfit.
_STANDARD_ERRORS = 0.3  # A weaker penalty must gain this many, so that luck seldom chooses it.
_NEGLIGIBLE = 1e-5  # Of the constant model's loss. A smaller gain is no reason to go on.
_STILL_CONSTANT = 1e-3  # Of that loss. A step that is this close to it has not yet tried anything.
_FITTED = {
    "classification": 0.3,
    "regression": 0.01,
}  # Of that loss, for a table to count as fitted.
_STEPS_IN_A_BUDGET = 20  # An optimizer without path_iterations spreads its budget over these.


class PathResult(NamedTuple):
    """A model with its penalty and its features' scales, from which to train on all rows."""

    fitted: FittedModel
    """It has weights only if the configured optimizer found them, and so can go on from them."""
    held_out_loss: float = np.inf
    n_evals: int = 0
    max_iter: int | None = None
    """The iterations that are left to do, if the weights are nearly final."""


def regularize(
    config: FitConfig, candidates: list[FittedModel], rows: Dataset, seed: int, rescales: bool
) -> PathResult:
    """Resolve ``alpha="auto"`` and, if it ``rescales`` ramps, learn which variables matter.

    The candidates differ in their encodings, and the one of lowest held-out loss is chosen.
    """
    candidates = [each._replace(weights=np.empty(0)) for each in candidates]
    is_auto = candidates[0].model.alpha == "auto"
    if not (is_auto or (rescales and _has_ramps(candidates[0]))):
        return PathResult(candidates[0])
    stride = math.ceil(len(rows.X) / _MOST_ROWS)
    if stride > 1:  # The rows are in the order of a hash, so this is a random sample.
        rows = rows.take(np.arange(0, len(rows.X), stride))
    rng = np.random.default_rng(seed)
    sample = _PathRows(rows, stride, held_out_weights(rows, rng) if is_auto else [])
    results = [_follow_path(config, each, sample, deepcopy(rng), rescales) for each in candidates]
    best = min(results, key=lambda result: result.held_out_loss)
    return best._replace(n_evals=sum(result.n_evals for result in results))


def _has_ramps(fitted: FittedModel) -> bool:
    return bool(fitted.encoding and fitted.encoding.knots.size and fitted.model.hidden_activation)


class _PathRows(NamedTuple):
    """One row in every ``stride``, and the weight that each split holds out of each."""

    rows: Dataset
    stride: int
    splits: list[Floats]


def _follow_path(
    config: FitConfig,
    fitted: FittedModel,
    sample: _PathRows,
    rng: np.random.Generator,
    rescales: bool,
) -> PathResult:
    """Regularize one candidate."""
    model, encoding, (rows, stride, splits) = fitted.model, fitted.encoding, sample
    data, loss = rows.scaled(fitted), np.inf
    relevance = None
    if encoding and rescales and _has_ramps(fitted) and (splits or model.alpha != "auto"):
        relevance = Relevance(encoding, fitted.x_scaling.scale, data.moments[1])

    start = fitted._replace(model=model.one_layer)
    path_config = _path_config(config, start, data)
    is_own_path = path_config is config and start.model is model
    if not is_own_path:  # Refuse what cannot be trained now, and not after the path.
        config.optimizer.check(config.problem(model, data, fitted.x_scaling))
    parts = [data.take(held < data.weights, data.weights - held) for held in splits] or [data]
    paths = [_Path(path_config, start, part, relevance, State(rng)) for part in parts]
    with progress_bar(bool(config.settings.verbose), "Penalty path", None, 0) as show:
        paths[0].on_progress = show
        if model.alpha != "auto":
            alpha, best = model.alpha, _followed(paths[0], model.alpha)
        elif splits:
            held_out = [data.take(held > 0, held) for held in splits]
            alpha, best, loss = _validated(paths, held_out)
            alpha *= math.sqrt(stride)  # As the noise level grows.
        else:
            alpha, best = _interpolating(paths[0])
    best = best._replace(model=model.replace(alpha=alpha))
    if not is_own_path:
        return PathResult(best._replace(weights=fitted.weights), loss)
    is_nearly_final = splits and stride == 1 and best.weights.size
    max_iter = _FINAL_STEPS * (config.optimizer.path_iterations or 0) if is_nearly_final else None
    return PathResult(best, loss, sum(path.state.n_evals for path in paths), max_iter)


def _path_config(config: FitConfig, fitted: FittedModel, data: Data) -> FitConfig:
    """Give the components for the path. The user's choices of others are left for the last fit."""
    optimizer = config.optimizer
    # Under max_evals, the optimizer must not get a start from a path that it did not pay for.
    can_follow = optimizer.path_iterations and "max_evals" not in config.limits
    if not can_follow:
        default: Optimizer = registry.resolve("optimizer", fitted.model.default_optimizer)
        with suppress(ValueError):  # As with step outputs.
            default.check(config.problem(fitted.model, data, fitted.x_scaling))
            optimizer = default
    initializer: Initializer = registry.resolve("initializer", optimizer.default_initializer)
    if can_follow and initializer == config.initializer:
        return config
    return config._replace(optimizer=optimizer, initializer=initializer)


@dataclass
class _Path:
    """One model, trained on some rows under one penalty after another."""

    config: FitConfig
    fitted: FittedModel
    data: Data
    relevance: Relevance | None
    state: State
    on_progress: Callback | None = None

    def step(self, alpha: float) -> None:
        """Train a little under this penalty, and then rescale the features by their relevance."""
        fitted, optimizer = self.fitted, self.config.optimizer
        problem = self.config.problem(
            fitted.model.replace(alpha=alpha), self.data, fitted.x_scaling
        )
        n_iter = optimizer.path_iterations
        n_iter = n_iter or (optimizer.budget(problem).max_iter or 0) // _STEPS_IN_A_BUDGET + 1
        self.state = self.state.renewed()
        run = Run(
            problem, optimizer, Stopping(max_iter=n_iter), self.state, on_progress=self.on_progress
        )
        known = fitted.weights[None] if fitted.weights.size else None
        fitted = fitted._replace(weights=run.solve(self.config.initializer, known).x)
        self.fitted = self.relevance.reweighted(fitted) if self.relevance else fitted

    def row_losses(self, data: Data) -> Floats:
        """Give the losses of some rows: the constant model's, until a step has been taken."""
        model, shape, weights = self.fitted[:3]
        head = model.head(shape)
        if not weights.size:
            constant = head.best_constant(self.data.Y, self.data.weights / self.data.weights.sum())
            return head.row_losses(np.broadcast_to(constant, data.Y.shape), data.Y)
        return self.config.problem(model, data, self.fitted.x_scaling).row_losses(weights)

    def noise_level(self) -> float:
        """Give about the penalty below which targets of pure noise would begin to be fitted.

        That is the length that the gradient at the constant model would have by chance.
        """
        data, head = self.data, self.fitted.model.head(self.fitted.shape)
        shares = data.weights / data.weights.sum()
        constant = np.broadcast_to(head.best_constant(data.Y, shares), data.Y.shape)
        square = np.max(shares @ head.row_gradients(constant, data.Y) ** 2) * data.moments[1].sum()
        return float(np.sqrt(square * (shares @ shares)) or 1) * float(data.weights.sum())


def _validated(paths: list[_Path], held_out: list[Data]) -> tuple[float, FittedModel, float]:
    """Lower the penalty while the held-out loss falls, and give the best step with its loss."""

    def held_out_losses() -> Floats:
        return np.concatenate(list(map(_Path.row_losses, paths, held_out)))

    shares = np.concatenate([data.weights for data in held_out])
    shares /= shares.sum()
    noise_level = paths[0].noise_level()
    best, best_losses = (_CONSTANT * noise_level, paths[0].fitted), held_out_losses()
    lowest = constant_loss = shares @ best_losses
    n_failures, last_two = 0, (constant_loss, constant_loss)
    for alpha in _START * noise_level * _RATIO ** np.arange(_MOST_STEPS):
        for path in paths:
            path.step(alpha)
        losses = held_out_losses()
        loss, gains = shares @ losses, best_losses - losses
        is_constant = not best[1].weights.size
        z = _FIRST_ERRORS if is_constant else _STANDARD_ERRORS
        if shares @ gains > z * np.linalg.norm(shares * (gains - shares @ gains)):
            best, best_losses = (float(alpha), paths[0].fitted), losses
        if loss < lowest - _NEGLIGIBLE * constant_loss:
            lowest, n_failures = loss, 0
        elif abs(loss - constant_loss) > _STILL_CONSTANT * constant_loss:
            n_failures += 1
        has_risen_twice, last_two = last_two[0] < last_two[1] < loss, (last_two[1], loss)
        if not best[1].weights.size:
            if n_failures >= _FIRST_PATIENCE:
                break
        elif n_failures >= _PATIENCE or (has_risen_twice and loss > _OVERFITTED * lowest):
            break
    return *best, float(shares @ best_losses)


def _interpolating(path: _Path) -> tuple[float, FittedModel]:
    """Lower the penalty until rows that are too few to validate are fitted, and no further."""
    shares = path.data.weights / path.data.weights.sum()
    enough = _FITTED[path.data.task] * (shares @ path.row_losses(path.data))
    for alpha in _START * path.noise_level() * _RATIO ** np.arange(_MOST_STEPS):
        path.step(alpha)
        losses = path.row_losses(path.data)
        # A row whose log loss is below ln 2 is classified correctly.
        if shares @ losses <= enough and (
            path.data.task == "regression" or max(losses) < np.log(2)
        ):
            break
    return float(alpha), path.fitted


def _followed(path: _Path, alpha: float) -> FittedModel:
    """Lower the penalty to one that is given, only to learn which variables matter on the way."""
    start = max(_START * path.noise_level(), alpha)
    end = max(alpha, start * _RATIO**_MOST_STEPS)
    n_steps = round(np.log(end / start) / np.log(_RATIO)) + 1
    for each in np.geomspace(start, end, min(n_steps, _STEPS_WITHOUT_VALIDATION)):
        path.step(each)
    return path.fitted
