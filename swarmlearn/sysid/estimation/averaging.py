"""A linear model for a plant that no linear model describes, as most real ones are not.

A noise model then describes the misfit, and the plant's coefficients go to the high frequencies,
so its free runs are poor. A fit of the free run follows the slow disturbances instead. Which errs
less changes from record to record, and cross-validation is too noisy to tell. So the free runs of
several fits are averaged, and one model is fitted to that average.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from swarmlearn.sysid.data.record import Record
from swarmlearn.sysid.estimation import prediction_error as pem
from swarmlearn.sysid.estimation.least_squares import LaggedGram, least_squares
from swarmlearn.sysid.estimation.prediction_error import Candidate, Estimate
from swarmlearn.sysid.estimation.selection import Selection
from swarmlearn.sysid.estimation.starts import Start
from swarmlearn.sysid.model.equations import BARELY_STABLE
from swarmlearn.sysid.model.noise import NoiseModel
from swarmlearn.sysid.model.predictor import Predictor

_STEPS = 8  # Of a fit of the free run. It gains little more later, and mostly from the noise.
_DRIFT_RATE = 0.02  # Of the running mean that some fits leave out of their errors.
_SETTLING_TIME = 5  # In time constants. The record must hold that of the slowest pole allowed.
_FAR_WORSE = 1.4  # In deviance for each sample: twice the best fit's error.
_MOST_TERMS = 100  # Of the richest structure. The time of a fit grows with their square.
_FASTEST = 0.5  # The least limit on the poles, for a start that has none.
_NEGLIGIBLE = 0.01  # In deviance for each sample. No model is replaced for half a percent.
_CLOSE = 0.005  # Of the variance of the misfit. A smaller structure may miss the average by this.


def averaged(
    selection: Selection, best: Candidate, compact: Start, groups: list[list[Start]]
) -> Candidate:
    """Return the model nearest to the average of several, or ``best`` if that is no better.

    They start from a ``compact`` fit, and from the first group, which has the richest structure.
    The last group, of low order, stands in for fits that ring.
    """
    predictor = selection.predictor
    record, n_samples = predictor.record, predictor.counts.sum()
    rings = partial(_rings, n_samples=record.longest_experiment)
    starts = [compact, *_least_squares_fits(selection, groups[0])]
    for group in [compact], groups[0]:
        starts += _free_run_fits(selection, group)
    runs = [_free_run(predictor, start) for start in starts]
    limit = min(run.deviance for run in runs) + _FAR_WORSE * n_samples
    if any(map(rings, runs)):
        runs += [_free_run(predictor, start) for start in _free_run_fits(selection, groups[-1])]
    if not (members := [run for run in runs if run.deviance < limit and not rings(run)]):
        return best
    mean = np.mean([run.prediction.run[: record.n_outputs] for run in members], axis=0)
    target = record.with_outputs(np.where(predictor.is_predicted, mean, record.y))
    reduced = _reduced(target._replace(skipped=None), predictor.start, members)
    ours = _free_run(predictor, best[:2])
    gain = ours.deviance - _free_run(predictor, reduced[:2]).deviance
    return reduced if gain > _NEGLIGIBLE * n_samples or rings(ours) else best


def _rings(run: Estimate, n_samples: int) -> bool:
    """Tell if an oscillation outlasts the record. It may lie where the inputs never excited it."""
    poles = run.candidate.equations.poles()
    is_fast = abs(np.angle(poles)) * n_samples > 2 * np.pi * _SETTLING_TIME
    return bool((abs(poles[is_fast]) > 1 - _SETTLING_TIME / n_samples).any())


def _least_squares_fits(selection: Selection, rich: list[Start]) -> Iterator[Start]:
    """Fit the rich structure, and the still richer one that the AIC leads to from there."""
    record, space = selection.predictor.record, selection.space
    gram = LaggedGram.of(record, space.candidate_lags, record.targets(selection.predictor.start))
    points = gram.select_by_bic(space, space.join(rich[0][0]), 2 / np.log(gram.n_samples))
    yield rich[0][0], least_squares(record, rich[0][0])
    if (richer := space.split(points)).counts.sum() <= _MOST_TERMS:
        yield richer, least_squares(record, richer)


def _free_run_fits(selection: Selection, group: list[Start]) -> Iterator[Start]:
    """Fit the free run with and without its drift, and with room for a slower pole."""
    predictor = selection.predictor
    n_outputs, length = predictor.record.n_outputs, predictor.record.longest_experiment
    white = NoiseModel.white(n_outputs)
    drifting = NoiseModel.drifting(np.full(n_outputs, _DRIFT_RATE))
    # Up to twice the start's time constant. Slower poles are easily spent on the disturbances.
    usual = group[0][1].stabilized().spectral_radius() ** 0.5
    options = [(white, usual), (drifting, max(usual, 1 - _DRIFT_RATE / 2))]
    if (slowest := 1 - _SETTLING_TIME / length) > usual:
        options.append((white, slowest))
    for noise, radius in options:
        start = selection.best_start(
            group, noise, False, float(np.clip(radius, _FASTEST, BARELY_STABLE))
        )
        yield pem.minimize(predictor, start, _STEPS).candidate[:2]


def _reduced(target: Record, start: int, members: list[Estimate]) -> Candidate:
    """Fit one of the members' structures to a run without noise, and prefer the first member's."""
    predictor = Predictor(target, start)
    radius = max(run.candidate.equations.spectral_radius() for run in members)
    radius = float(np.clip(radius, _FASTEST, BARELY_STABLE))
    starts = [run.candidate[:2] for run in members]
    richest = max((structure for structure, _ in starts), key=lambda each: each.counts.sum())
    simulated = target.take(
        [samples[start:] for samples in target.ranges() if len(samples) > start]
    )
    starts.append((richest, least_squares(simulated, richest)))
    runs = [_free_run(predictor, each, radius) for each in starts]
    first = pem.minimize(predictor, runs[0], _STEPS // 2)
    if (first.prediction.variances < _CLOSE * members[0].prediction.variances).all():
        return first.candidate
    nearest = pem.minimize(predictor, min(runs, key=lambda run: run.deviance), _STEPS // 2)
    return min(first, nearest, key=lambda run: run.deviance).candidate


def _free_run(predictor: Predictor, start: Start, radius: float | None = None) -> Estimate:
    structure, equations = start
    equations = pem.centered(predictor, structure, equations.stabilized(radius))
    white = NoiseModel.white(predictor.record.n_outputs)
    return pem.evaluate(predictor, Candidate(structure, equations, white, False, radius))
