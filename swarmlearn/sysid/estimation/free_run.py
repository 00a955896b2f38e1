"""Judging a model by its free runs: without their drift, and on held-out blocks."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from swarmlearn.sysid.data.record import Record
from swarmlearn.sysid.model.equations import Equations
from swarmlearn.sysid.model.noise import NoiseModel
from swarmlearn.sysid.model.state import fitted_run
from swarmlearn.sysid.model.structure import Structure
from swarmlearn.sysid.reports.diagnostics import percent_fit
from swarmlearn.utils.arrays import Floats

_RATES = 0.0, 0.001, 0.003, 0.01, 0.03  # Time constants down to 33 samples, in half decades.
_FOLDS = 3  # Few, since a free run needs a long block, and each fold costs a fit.


def select_rates(record: Record, equations: Equations) -> Floats:
    """Choose how fast a running mean follows each output's free-run error, to leave least of it.

    A search would mistake a slow drift for a slow pole, so it judges the errors without that mean.
    """
    errors = np.tile(
        record.y - fitted_run(equations, record, equations.max_lag), (len(_RATES), 1, 1)
    )
    for rate, series in zip(_RATES, errors, strict=True):
        NoiseModel.drifting(np.full(record.n_outputs, rate)).whiten(series[None], record.boundaries)
    return np.asarray(np.take(_RATES, np.square(errors).sum(axis=2).argmin(axis=0)))


def folds(record: Record, structure: Structure, start: int) -> Iterator[tuple[Record, Record]]:
    """Give the record without each third, and that third after ``start`` samples of its past.

    A record that is too short for the structure has no folds.
    """
    samples = record.samples(start)
    if len(samples) < _FOLDS * (structure.counts.sum(axis=1).max() + start + 3):
        return
    cuts = [block[0] for block in np.array_split(samples, _FOLDS)]
    for first, stop in pairwise([*cuts, record.n_samples]):
        training = record.take(record.ranges(0, first) + record.ranges(stop - start))
        yield training, record.take(record.ranges(first - start, stop))


def pooled_fit(runs: list[tuple[Record, Floats]], start: int, n_outputs: int) -> Floats:
    """Return each output's fit in percent over some records and their runs, or NaN for none."""
    if not runs:
        return np.full(n_outputs, np.nan)
    measured = np.hstack([record.y[:, record.samples(start)] for record, _ in runs])
    simulated = np.hstack([run[:, record.samples(start)] for record, run in runs])
    return percent_fit(measured.T, simulated.T)
