"""A regressor's correction to a linear model."""

import numpy as np

from swarmlearn.core import Floats
from swarmlearn.sysid.diagnostics import percent_fit
from swarmlearn.sysid.drift import EXACT
from swarmlearn.sysid.dynamics import Dynamics
from swarmlearn.sysid.pilot import Pilot
from swarmlearn.sysid.record import Record
from swarmlearn.sysid.regression import Regression
from swarmlearn.sysid.structure import Flags, Structure

_MARGIN = 0.1  # How far the outputs may leave their measured range, as a share of it.
_PEAKING = 3  # How far a real peak may outgrow the pilot's prediction of it.


def gross_spikes(record: Record, pilot: Pilot) -> tuple[Flags, Floats]:
    """Find the spikes that are too large for a nonlinearity, and give the outputs without them."""
    expected = pilot.repair(record).despiked.y
    peaks = abs(expected - np.median(expected, axis=1, keepdims=True))
    gross = abs(record.y - expected) > pilot.ranges[:, None] + _PEAKING * peaks
    return gross, np.where(gross, expected, record.y)


def corrected(linear: Dynamics, unfitted: Regression, record: Record, fed_back: bool) -> Dynamics:
    """Fit the regressors to what the linear model misses."""
    placed = linear._replace(fed_back=fed_back)
    fitted = unfitted.fitted(*placed.lessons(record), np.zeros(record.y.shape, bool))
    return placed._replace(corrections=fitted.regressors, ranges=output_ranges(record))


def output_ranges(record: Record) -> Floats:
    """Give the limits that keep a regressor's free run from running away."""
    ends = np.column_stack([record.y.min(axis=1), record.y.max(axis=1)])
    return np.asarray(ends + np.diff(ends) * [-_MARGIN, _MARGIN])


def better_place(linear: Dynamics, unfitted: Regression, record: Record) -> tuple[bool, Floats]:
    """Tell if held-out free runs prefer the corrections fed back, and give the winner's fit."""
    depth, fits = linear.equations.depth, []
    folds = record.folds(depth, int(linear.used.sum(axis=(1, 2)).max()))
    if not folds:
        return True, np.full(record.n_outputs, np.nan)
    measured = np.hstack([held.y[:, held.samples(depth)] for _, held in folds])
    for fed_back in (False, True):
        runs = [
            corrected(linear, unfitted, kept, fed_back).free_run(held).y[:, held.samples(depth)]
            for kept, held in folds
        ]
        fits.append(percent_fit(measured.T, np.hstack(runs).T))
    best = int(np.log(100 + EXACT - np.array(fits)).sum(axis=1).argmin())
    return bool(best), fits[best]


def with_squares(record: Record) -> Record:
    """Add each input's square as an input, so that a linear search sees even effects too."""
    return record._replace(signals=np.vstack([record.signals, record.u**2 - 1]))


def doubled(structure: Structure) -> Structure:
    return Structure(structure.na, np.tile(structure.nb, 2), np.tile(structure.delay, 2))


def merged(structure: Structure) -> Structure:
    """Give each input the lags from the first to the last of its own and its square's."""
    nb, delay = (np.stack(np.hsplit(part, 2)) for part in structure[1:])
    end = np.where(nb, delay + nb, 0).max(axis=0)
    first = np.where(nb, delay, end).min(axis=0)
    return Structure(structure.na, end - first, first)
