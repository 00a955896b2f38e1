"""A linear model for a plant that no linear model describes, as most real ones are not.

A noise model then describes the misfit, and the plant's coefficients go to the high frequencies,
so its free runs are poor. A fit of the free run follows the slow disturbances instead. Which errs
less changes from record to record, and cross-validation is too noisy to tell. So the free runs of
several fits are averaged, and one model is fitted to that average.
"""

from collections.abc import Iterator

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
from swarmlearn.utils.arrays import Floats

_STEPS = 8  # Of a fit of the free run. It gains little more later, and mostly from the noise.
_DRIFT_RATE = 0.02  # Of the running mean that some fits leave out of their errors.
_SETTLING_TIME = 5  # In time constants. The record must hold that of the slowest pole allowed.
_FAR_WORSE = 0.7  # In deviance for each sample: twice the best fit's mean square error.
_NEGLIGIBLE = 0.01  # In deviance for each sample. No model is replaced for half a percent.
_CLOSE = 0.005  # Of the variance of the misfit. A smaller structure may miss the average by this.


def averaged(selection: Selection, best: Candidate, compact: Start, rich: list[Start]) -> Candidate:
    """Return the model nearest to the average of several, or ``best`` if that is no better.

    The others start from a ``compact`` structure, and from fits of a ``rich`` one.
    """
    predictor = selection.predictor
    record, n_samples = predictor.record, predictor.counts.sum()
    starts = [
        compact,
        *_least_squares_fits(selection, rich),
        *_free_run_fits(selection, compact, rich),
    ]
    runs = [_free_run(predictor, start) for start in starts]
    lowest = min(run.deviance for run in runs)
    members = [run for run in runs if run.deviance < lowest + _FAR_WORSE * n_samples]
    if not members:
        return best
    mean = np.mean([run.prediction.run[: record.n_outputs] for run in members], axis=0)
    target = record.with_outputs(np.where(predictor.is_predicted, mean, record.y))
    misfit = members[0].prediction.variances
    reduced = _reduced(target._replace(skipped=None), predictor.start, members, misfit)
    is_better = (
        _free_run(predictor, reduced[:2]).deviance
        < _free_run(predictor, best[:2]).deviance - _NEGLIGIBLE * n_samples
    )
    return reduced if is_better else best


def _least_squares_fits(selection: Selection, rich: list[Start]) -> Iterator[Start]:
    """Fit the rich structure, and the still richer one that the AIC leads to from there."""
    record, space = selection.predictor.record, selection.space
    gram = LaggedGram.of(record, space.candidate_lags, record.targets(selection.predictor.start))
    points = gram.select_by_bic(space, space.join(rich[0][0]), 2 / np.log(gram.n_samples))
    for structure in rich[0][0], space.split(points):
        yield structure, least_squares(record, structure)


def _free_run_fits(selection: Selection, compact: Start, rich: list[Start]) -> Iterator[Start]:
    """Fit each free run with and without its drift, and once with room for a slower pole."""
    predictor = selection.predictor
    n_outputs, length = predictor.record.n_outputs, predictor.record.longest_experiment
    white = NoiseModel.white(n_outputs)
    drifting = NoiseModel.drifting(np.full(n_outputs, _DRIFT_RATE))
    options = [(white, 0), (drifting, 1 - _DRIFT_RATE / 2)]
    for group, more in ([compact], []), (rich, [(white, 1 - _SETTLING_TIME / length)]):
        # Up to twice the start's time constant. Slower poles would be spent on the disturbances.
        usual = group[0][1].stabilized().spectral_radius() ** 0.5
        for noise, radius in options + more:
            start = selection.best_start(
                group, noise, False, min(max(usual, radius), BARELY_STABLE)
            )
            yield pem.minimize(predictor, start, _STEPS).candidate[:2]


def _reduced(target: Record, start: int, members: list[Estimate], misfit: Floats) -> Candidate:
    """Fit one of the members' structures to a run without noise, and prefer the first member's."""
    predictor = Predictor(target, start)
    radius = max(run.candidate.equations.spectral_radius() for run in members)
    radius = float(np.clip(radius, 0.5, BARELY_STABLE))
    starts = [run.candidate[:2] for run in members]
    richest = max((structure for structure, _ in starts), key=lambda each: each.counts.sum())
    simulated = target.take(
        [samples[start:] for samples in target.ranges() if len(samples) > start]
    )
    starts.append((richest, least_squares(simulated, richest)))
    runs = [_free_run(predictor, each, radius) for each in starts]
    first = pem.minimize(predictor, runs[0], _STEPS // 2)
    if (first.prediction.variances < _CLOSE * misfit).all():
        return first.candidate
    nearest = pem.minimize(predictor, min(runs, key=lambda run: run.deviance), _STEPS // 2)
    return min(first, nearest, key=lambda run: run.deviance).candidate


def _free_run(predictor: Predictor, start: Start, radius: float | None = None) -> Estimate:
    structure, equations = start
    equations = pem.centered(predictor, structure, equations.stabilized(radius))
    white = NoiseModel.white(predictor.record.n_outputs)
    return pem.evaluate(predictor, Candidate(structure, equations, white, False, radius))
