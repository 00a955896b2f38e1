"""The user's regressor: a copy for each output, fitted to that output's lags."""

from contextlib import suppress
from copy import copy, deepcopy
from typing import Any

import numpy as np
from sklearn.base import clone

from swarmlearn.estimators.base import BaseSwarm
from swarmlearn.sysid.data.record import Record
from swarmlearn.sysid.model.equations import Equations
from swarmlearn.utils.arrays import Flags, Floats

Regressors = tuple[Any, ...]

_TRIAL_SHAPE = 100, 4  # Enough rows for trees to split and for cross-validation, and still quick.
_PROBES = 8  # Points at which predictions must be affine. One would do, but for chance.
_AFFINE_TOLERANCE = 1e-9  # Relative. It allows for rounding in float64.


def is_linear(regressor: Any) -> bool:
    """Tell if a regressor gives linear models, before any work is spent on the record.

    scikit-learn's linear models are taken to be, and this library's models say so themselves. Any
    other regressor is tried on a small, curved table. Where that cannot tell, as when the regressor
    refuses the table, it counts as linear until `read_equations` shows otherwise.
    """
    if type(regressor).__module__.startswith("sklearn.linear_model"):
        return True
    if isinstance(regressor, BaseSwarm):
        model = regressor._model()
        if model.is_linear("regression") or model.hidden_activation not in (None, "identity"):
            return model.is_linear("regression")
    rng = np.random.default_rng(0)  # Not the fit's generator, whose draws must not shift.
    X = rng.normal(size=_TRIAL_SHAPE)
    with suppress(Exception):
        trial = clones(regressor, 1, rng)[0]
        trial.fit(X, X.sum(axis=1) + X[:, 0] ** 2)
        return _affine_coefficients(trial, X.shape[1]) is not None
    return True


def clones(regressor: Any, n_outputs: int, rng: np.random.Generator) -> Regressors:
    """Clone the regressor for each output, and seed whatever in it has no seed of its own."""
    params = regressor.get_params()
    unseeded = [key for key in params if key.endswith("random_state") and params[key] is None]
    seeds = [{key: int(rng.integers(2**31)) for key in unseeded} for _ in range(n_outputs)]
    return tuple(clone(regressor).set_params(**each) for each in seeds)


def variants(regressors: Regressors, n_samples: int) -> list[Regressors]:
    """List the regressors for free runs to choose from, the most flexible first."""
    first = regressors[0]
    options = first._options_for_series(n_samples) if isinstance(first, BaseSwarm) else [{}]
    return [tuple(clone(each).set_params(**option) for each in regressors) for option in options]


def fit_copies(
    regressors: Regressors, terms: Flags, record: Record, y: Floats, online: bool = False
) -> Regressors:
    """Train copies on ``y[output, sample]``, by ``fit`` or ``partial_fit``."""
    samples = record.samples(terms.shape[2] - 1)
    is_measured = record.is_measured
    # This library's regressors change nothing in place, and a deep copy costs more than a row.
    copies = tuple(copy(r) if isinstance(r, BaseSwarm) else deepcopy(r) for r in regressors)
    for output, regressor in enumerate(copies):
        kept = samples[is_measured[output, samples]]
        if online and not len(kept):
            continue
        lags = record.lags(terms[output], kept)
        # An equation that has only its intercept gets a column of zeros.
        X = lags if lags.shape[1] else np.zeros((len(kept), 1))
        (regressor.partial_fit if online else regressor.fit)(X, y[output, kept])
    return copies


def read_equations(regressors: Regressors, terms: Flags) -> Equations | None:
    """Read the coefficients off the regressors' predictions. Return None if those are nonlinear."""
    equations = Equations.zeros(terms)
    for output, regressor in enumerate(regressors):
        n_terms = int(terms[output].sum())
        if (affine := _affine_coefficients(regressor, max(n_terms, 1))) is None:
            return None
        equations.weights[output, terms[output]] = affine[0][:n_terms]
        equations.intercept[output] = affine[1]
    return equations


def _affine_coefficients(regressor: Any, width: int) -> tuple[Floats, float] | None:
    """Find slopes and an intercept at the unit vectors, and check them at scattered points."""
    probes = 2 * np.sin(np.arange(_PROBES * width) ** 2.0).reshape(_PROBES, width)
    points = np.vstack([np.eye(width + 1, width, k=-1), probes])
    values = np.ravel(regressor.predict(points))
    slopes = values[1 : width + 1] - values[0]
    misfit = abs(points @ slopes + values[0] - values).max()
    return None if misfit > _AFFINE_TOLERANCE * abs(values).max() else (slopes, values[0])
