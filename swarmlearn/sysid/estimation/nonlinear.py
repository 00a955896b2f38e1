"""Nonlinear models: a regressor learns what linear equations miss, and free runs judge it."""

from collections.abc import Iterator

import numpy as np

from swarmlearn.sysid.data.record import MSE_FLOOR, Record
from swarmlearn.sysid.estimation.free_run import folds, pooled_fit
from swarmlearn.sysid.estimation.initial_model import InitialModel, fit_initial_model
from swarmlearn.sysid.estimation.least_squares import least_squares
from swarmlearn.sysid.estimation.order_space import OrderSpace
from swarmlearn.sysid.estimation.refinement import Refined, refine, unrefined
from swarmlearn.sysid.estimation.regressors import clones, fit_copies, variants
from swarmlearn.sysid.estimation.settings import Settings
from swarmlearn.sysid.estimation.structure_search import search_structure
from swarmlearn.sysid.model.narx import NARXModel
from swarmlearn.sysid.model.structure import Structure
from swarmlearn.utils.arrays import Floats

IN_LOOP_SAMPLES = 4_000
"""The most samples that a fit runs through by calling a regressor for each. It bounds the time."""

_MARGIN = 0.1  # How far the outputs may leave their measured range, as a share of it.
_PEAK_RATIO = 3  # How far a real peak, as of a cubic, may outgrow the initial model's prediction.
_LOW_ORDERS = 2, 3  # A linear search spends more lags on the nonlinearity than a regressor needs.
_AS_GOOD = 0.1  # In the log of the held-out error. The folds cannot tell a smaller difference.
_IN_LOOP_HANDICAP = 1.35  # On its held-out error. Fed-back errors can grow on other inputs.


def fit(
    record: Record, initial: InitialModel, settings: Settings, rng: np.random.Generator
) -> tuple[NARXModel, Refined]:
    """Choose the structure, the place of the correction and a network's penalty by free runs.

    The runs are on held-out samples. With ``refine=False``, the searched structure is kept.
    """
    space = initial.space
    seen = initial
    if not (space.smallest.nb.any() or (space.smallest.delay == space.largest.delay).all()):
        # With each input's square as an input too, the search also finds even effects.
        seen = fit_initial_model(*_with_squared_inputs(record, space), repairs=False)
    searched = _merged(search_structure(seen, settings, rng), space)
    structures = [searched]
    if settings.refine:
        structures += _low_orders(_merged(seen.space.split(seen.points), space), searched, space)
    regressors = clones(settings.regressor, record.n_outputs, rng)
    excerpt = record.most_excited(IN_LOOP_SAMPLES, max(each.max_lag for each in structures))
    options = variants(regressors, excerpt.n_samples)
    candidates = [
        model._replace(regressors=options[len(options) // 2])
        for structure in structures
        for model in _linear_parts(record, structure, initial, settings)
    ]
    best, held_out_fit = candidates[0], np.full(record.n_outputs, np.nan)
    if len(candidates) > 1:
        losses, fits = _cross_validate(candidates, excerpt)
        best, held_out_fit = candidates[int(losses.argmin())], fits[losses.argmin()]
    if len(options) > 1:
        losses, fits = _cross_validate(
            [best._replace(regressors=each) for each in options], excerpt
        )
        # The errors are noisy, so take the middle of the penalties that do about equally well.
        good = np.flatnonzero(~(losses > losses.min() + _AS_GOOD))
        choice = good[len(good) // 2]
        best = best._replace(regressors=variants(regressors, record.n_samples)[choice])
        held_out_fit = fits[choice]
    method = "output-error" if best.correction == "parallel" else "ARX"
    return _with_correction(best, record), Refined(*best[:2], held_out_fit, method=method)


def remove_gross_outliers(record: Record, space: OrderSpace) -> Record:
    """Replace the outputs that miss their prediction by too much for a nonlinearity."""
    squared, space = _with_squared_inputs(record, space)
    initial = fit_initial_model(squared, space, repairs=True)
    expected = initial.repair(squared).without_additive.y
    peaks = abs(expected - np.median(expected, axis=1, keepdims=True))
    is_gross = abs(record.y - expected) > initial.ranges[:, None] + _PEAK_RATIO * peaks
    return record.with_outputs(np.where(is_gross, expected, record.y))


def _merged(found: Structure, space: OrderSpace) -> Structure:
    """Give each input the lags from the first to the last of its own and its square's."""
    if found.nb.shape == space.largest.nb.shape:
        return found
    nb, delay = (np.stack(np.hsplit(part, 2)) for part in (found.nb, found.delay))
    end = np.where(nb, delay + nb, 0).max(axis=0)
    first = np.where(nb, delay, end).min(axis=0)
    return Structure(found.na, np.minimum(end - first, space.largest.nb), first)


def _low_orders(first: Structure, searched: Structure, space: OrderSpace) -> Iterator[Structure]:
    """Give other structures than the searched one, of low order and with the first's delays."""
    seen = [space.join(searched)]
    for order in _LOW_ORDERS:
        na = np.maximum(np.minimum(first.na, order), order * np.eye(len(first.na), dtype=int))
        delay = first.delay
        nb = (order + (delay == 0)) * (first.nb > 0)
        points = space.join(Structure(na, nb, delay)).clip(space.low, space.high)
        if not any(np.array_equal(points, each) for each in seen):
            seen.append(points)
            yield space.split(points)


def _linear_parts(
    record: Record, structure: Structure, initial: InitialModel, settings: Settings
) -> Iterator[NARXModel]:
    """Give the linear equations for each place that ``settings.refine`` allows the correction."""
    start = structure, least_squares(record.pad_initial_rest(structure.max_lag), structure)
    is_parallel = settings.refine and not initial.is_unstable
    if settings.refine is not True or not is_parallel:
        yield NARXModel(structure, unrefined(start, initial).equations, (), "in_loop")
    if is_parallel:
        space = OrderSpace(structure, structure)
        fixed = initial._replace(space=space, points=space.low)
        yield NARXModel(structure, refine(record, start, fixed, False).equations, (), "parallel")


def _cross_validate(candidates: list[NARXModel], record: Record) -> tuple[Floats, Floats]:
    """Return the log of each candidate's held-out free-run error, and its fit for each output."""
    longest = max((each.structure for each in candidates), key=lambda structure: structure.max_lag)
    start = longest.max_lag
    parts = list(folds(record, longest, start))
    fits, losses = [], []
    for model in candidates:
        runs = [
            (part, _held_out_run(_with_correction(model, rest), part, start))
            for rest, part in parts
        ]
        fits.append(pooled_fit(runs, start, record.n_outputs))
        handicap = _IN_LOOP_HANDICAP if model.correction == "in_loop" else 1
        losses.append(np.log(handicap * (100 - fits[-1]) + MSE_FLOOR).mean())
    return np.array(losses), np.array(fits)


def _held_out_run(model: NARXModel, record: Record, start: int) -> Floats:
    """Run free from sample ``start`` of each experiment, however short the model's own lags are."""
    n_unread = start - model.structure.max_lag
    ranges = [samples[n_unread:] for samples in record.ranges() if len(samples) > start]
    y = record.y.copy()
    y[:, np.concatenate(ranges)] = model.free_run(record.take(ranges)).y
    return y


def _with_correction(model: NARXModel, record: Record) -> NARXModel:
    signals, targets = model.training_set(record)
    regressors = fit_copies(model.regressors, model.structure.term_mask, signals, targets)
    extremes = np.column_stack([record.y.min(axis=1), record.y.max(axis=1)])
    limits = extremes + np.diff(extremes) * [-_MARGIN, _MARGIN]  # They keep a free run bounded.
    return model._replace(regressors=regressors, output_limits=limits)


def _with_squared_inputs(record: Record, space: OrderSpace) -> tuple[Record, OrderSpace]:
    limits = space.smallest, space.largest
    doubled = (Structure(each.na, np.tile(each.nb, 2), np.tile(each.delay, 2)) for each in limits)
    signals = np.vstack([record.signals, record.u**2 - 1])
    return record._replace(signals=signals), OrderSpace(*doubled)
