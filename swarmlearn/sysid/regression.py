"""One regressor for each output, on that output's lags."""

from copy import copy, deepcopy
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import clone

from swarmlearn.core import Floats
from swarmlearn.estimators.base import BaseSwarm
from swarmlearn.sysid.drift import EXACT
from swarmlearn.sysid.equations import Equations
from swarmlearn.sysid.record import Record
from swarmlearn.sysid.structure import Flags, Ints

_PROBES = 8


class Regression(NamedTuple):
    """The regressors, and the terms that each reads."""

    regressors: tuple[Any, ...]
    used: Flags

    @classmethod
    def unfitted(cls, regressor: Any, used: Flags, rng: np.random.Generator) -> Self:
        """Clone the regressor, and seed whatever in it has no seed of its own."""
        params = regressor.get_params()
        unseeded = [key for key in params if key.endswith("random_state") and params[key] is None]
        seeds = [{key: int(rng.integers(2**31)) for key in unseeded} for _ in used]
        return cls(tuple(clone(regressor).set_params(**each) for each in seeds), used)

    def fitted(self, record: Record, targets: Floats, skipped: Flags) -> Self:
        """Fit copies to ``targets[output, sample]``, without the samples to be skipped."""
        samples, regressors = record.samples(self.used.shape[2] - 1), deepcopy(self.regressors)
        for output, regressor in enumerate(regressors):
            kept = samples[~skipped[output, samples]]
            regressor.fit(_table(record, self.used[output], kept), targets[output, kept])
        return self._replace(regressors=regressors)

    def updated(self, record: Record, targets: Floats) -> Self:
        """Give copies that have learnt from more samples."""
        samples = record.samples(self.used.shape[2] - 1)
        # This library's regressors never change an array in place, and deep copies are slow.
        regressors = tuple(
            copy(each) if isinstance(each, BaseSwarm) else deepcopy(each)
            for each in self.regressors
        )
        for regressor, used, target in zip(regressors, self.used, targets, strict=True):
            regressor.partial_fit(_table(record, used, samples), target[samples])
        return self._replace(regressors=regressors)

    def equations(self) -> Equations | None:
        """Read the coefficients off the predictions, or give None if those are not linear."""
        weights, intercept = np.zeros(self.used.shape), np.zeros(len(self.used))
        for output, (regressor, used) in enumerate(zip(self.regressors, self.used, strict=True)):
            width = max(used.sum(), 1)
            probes = 2 * np.sin(np.arange(_PROBES * width) ** 2.0).reshape(_PROBES, width)
            points = np.vstack([np.eye(width + 1, width, k=-1), probes])
            values = np.ravel(regressor.predict(points))
            slopes = values[1 : width + 1] - values[0]
            if abs(points @ slopes + values[0] - values).max() > 1e-9 * abs(values).max():
                return None
            weights[output, used], intercept[output] = slopes[: used.sum()], values[0]
        return Equations(weights, intercept)


def _table(record: Record, used: Flags, samples: Ints) -> Floats:
    """Give the lags, or a column of zeros for an equation that has only its intercept."""
    return record.lags(used, samples) if used.any() else np.zeros((len(samples), 1))


def standard_errors(record: Record, used: Flags, equations: Equations, skipped: Flags) -> Floats:
    """Give those of least squares, in the order of ``used``."""
    samples, errors, parts = record.samples(equations.depth), equations.errors(record), []
    for output, terms in enumerate(used):
        kept = samples[~skipped[output, samples]]
        lags = record.lags(terms, kept)
        lags -= lags.mean(axis=0)
        gram = lags.T @ lags + EXACT * len(kept) * np.eye(lags.shape[1])
        variance = np.square(errors[output, kept]).sum() / max(len(kept) - len(gram) - 1, 1)
        parts.append(np.sqrt(variance * abs(np.linalg.inv(gram).diagonal())))
    return np.concatenate(parts)
