"""A first model, chosen by one-step error, and the outliers that it reveals.

An *additive* outlier is a fault of the sensor alone. An *innovation* outlier is a disturbance that
the plant felt, and that its later outputs carry.
"""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter

from swarmlearn import kernels
from swarmlearn.numerics.robust import central_range, mad_scale
from swarmlearn.sysid.data.record import MSE_FLOOR, Record
from swarmlearn.sysid.estimation.least_squares import LaggedGram
from swarmlearn.sysid.estimation.order_space import OrderSpace
from swarmlearn.sysid.estimation.prediction_error import CLEAR_GROWTH
from swarmlearn.sysid.model.equations import Equations, trim_lags
from swarmlearn.utils.arrays import Flags, Floats, Ints

SEARCH_SAMPLES = 8_000
"""The most samples that choose a structure. It bounds the time that a long record takes."""

_MAX_ROUNDS = 8  # Of fitting and repairing. It bounds the time if the repairs never settle.
_SETTLED = 0.002  # A mean square change of the repairs, in squared thresholds, that ends them.
_THRESHOLD_SIGMAS = 4.5  # Normal noise exceeds this once in 150,000 samples.
_SMALLEST_OUTLIER = 0.05  # Of the output's usual range. Smaller ones do little harm.
_MEDIAN_WINDOW = 5  # The shortest that removes two outliers in a row.
_DISTURBED = 0.7  # Of the free-run variance, left once true disturbances are subtracted.
_RARE = 0.005  # Of the samples. So few outliers can be set aside, whatever they are.
_SIGNIFICANT = 50  # In deviance: the pole is 3.5 standard errors outside, and its image as far in.
_CLEAR_MISFIT = 1.2  # The one-step mean square error once stabilised, over that before.


class Repair(NamedTuple):
    """A record without its outliers."""

    is_outlier: Flags
    """By (output, sample), of either kind."""
    without_additive: Record
    without_outliers: Record
    """Also without the innovation outliers, and the plant's response to them."""


class InitialModel(NamedTuple):
    """The model that finds the outliers, and that the search for a structure starts from."""

    space: OrderSpace
    excerpt: Record
    """The samples that it was fitted to."""
    points: Ints
    """Its structure, as a point of that space for each equation."""
    equations: Equations
    thresholds: Floats
    """For each output, the one-step error beyond which a sample is an outlier."""
    ranges: Floats
    """The outputs' usual ranges, or infinity where nothing is to be repaired."""
    is_unstable: bool = False
    """Whether the data clearly come from an unstable plant, so that free runs say nothing."""
    has_feedback: bool = False
    """Whether the inputs follow the outputs, so that a fit of the free run would be biased."""
    is_disturbed: Flags | bool = True
    """For each output, whether its innovation outliers are disturbances, and not a nonlinearity."""
    subtracts: Flags | bool = False
    """For each output, whether free runs fit much better without the responses to them."""

    def repair(self, record: Record) -> Repair:
        """Find a record's outliers by their one-step errors, and subtract them."""
        additive, innovation = sizes = np.zeros((2, *record.y.shape))
        equations = self.equations._replace(weights=trim_lags(self.equations.weights))
        for start, stop in record.spans(0):  # The first samples have no one-step error to judge by.
            head = record.y[:, start : min(start + equations.max_lag + _MEDIAN_WINDOW, stop)]
            excess = (head - replace_spikes(head, 2 * self.ranges))[:, : equations.max_lag]
            additive[:, start : start + excess.shape[1]] = excess
        errors = equations.errors(record.with_outputs(record.y - additive))
        kernels.arx.separate_outliers(
            errors, equations.feedback, self.thresholds, record.is_measured, sizes
        )
        is_outlier = (additive != 0) | ((innovation != 0) & np.reshape(self.is_disturbed, (-1, 1)))
        skipped = is_outlier | ~record.is_measured
        cleaned = without_additive = record.with_outputs(record.y - additive)._replace(
            skipped=skipped
        )
        innovation *= np.reshape(self.subtracts, (-1, 1))
        if innovation.any():
            response = innovation[None].copy()
            equations.stabilized().respond(response, record.boundaries)
            cleaned = cleaned.with_outputs(cleaned.y - response[0])
        return Repair(skipped & record.is_measured, without_additive, cleaned)


def fit_initial_model(
    record: Record, space: OrderSpace, repairs: bool, has_feedback: bool = False
) -> InitialModel:
    """Select by BIC, take out the outliers that the fit reveals, and repeat until they settle."""
    max_lag = space.largest.max_lag
    record = record.pad_initial_rest(max_lag).drop_idle(max_lag)
    cleaned = excerpt = record.most_excited(SEARCH_SAMPLES, max_lag)
    samples = excerpt.targets(max_lag)
    ranges = usual_range(excerpt.y) if repairs else np.full(record.n_outputs, np.inf)
    points = np.clip(2 * np.eye(*space.low.shape, dtype=np.int64), space.low, space.high)  # AR(2).
    for _ in range(_MAX_ROUNDS):
        gram = LaggedGram.of(cleaned, space.candidate_lags, cleaned.targets(max_lag))
        points = gram.select_by_bic(space, points, penalty=1)
        equations = gram.equations(space.split(points))
        noise = _noise_levels(cleaned, equations, samples)
        thresholds = np.maximum(_THRESHOLD_SIGMAS * noise, _SMALLEST_OUTLIER * ranges)
        model = InitialModel(space, excerpt, points, equations, thresholds, ranges)
        repair = model.repair(excerpt)
        change = np.square(repair.without_additive.y - cleaned.y).mean(axis=1)
        cleaned = repair.without_additive
        if (change <= _SETTLED * thresholds**2).all():
            break
    is_unstable = _is_clearly_unstable(cleaned, equations, samples, has_feedback)
    model = model._replace(is_unstable=is_unstable, has_feedback=has_feedback)
    if is_unstable or has_feedback or not repair.is_outlier.any():
        return model
    _, disturbed, undisturbed = model._replace(subtracts=True).repair(excerpt)
    run = equations.stabilized().free_run(cleaned).y
    before, after = ((each.y - run).var(axis=1) for each in (disturbed, undisturbed))
    are_rare = repair.is_outlier.mean(axis=1) < _RARE
    subtracts = after < _DISTURBED * before
    return model._replace(is_disturbed=are_rare | subtracts, subtracts=subtracts)


def replace_spikes(y: Floats, limits: Floats) -> Floats:
    """Put the running median in place of values that leave it by more than their row's limit."""
    median = median_filter(y, (1, _MEDIAN_WINDOW), mode="mirror")
    return np.where(abs(y - median) > limits[:, None], median, y)


def usual_range(signals: Floats) -> Floats:
    """Return the range of each row's middle 90%, or infinity if that is a single value."""
    low, _, high = central_range(signals.T, tail=0.05)
    return np.where(high > low, high - low, np.inf)


def _noise_levels(record: Record, equations: Equations, samples: Ints) -> Floats:
    """Estimate the one-step errors' standard deviation robustly, where the output moved."""
    moved = record.y[:, samples] != record.y[:, samples - 1]
    pairs = zip(equations.errors(record)[:, samples], moved, strict=True)
    return np.array([mad_scale(errors[kept]) if kept.any() else 0 for errors, kept in pairs])


def _is_clearly_unstable(
    record: Record, equations: Equations, samples: Ints, has_feedback: bool
) -> bool:
    if (equations.spectral_radius() - 1) * record.longest_experiment < CLEAR_GROWTH:
        return False
    unstable = equations.errors(record)[:, samples].var(axis=1)
    stable = equations.stabilized().errors(record)[:, samples].var(axis=1)
    # Only a controller keeps an unstable plant in range, so without one it takes more evidence.
    misfit = 1 + _SIGNIFICANT / len(samples) if has_feedback else _CLEAR_MISFIT
    return bool((stable > misfit * unstable + MSE_FLOOR).any())
