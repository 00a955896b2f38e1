"""A linear model for a plant that no linear model describes, as most real ones are not.

A noise model then describes the misfit, and the plant's coefficients go to the high frequencies,
so its free runs are poor. A fit of the free run follows the slow disturbances instead. A
regularised fit of high order does neither, but shrinks the gains. Which errs least changes from
record to record, and cross-validation is too noisy to tell. So the free runs of several fits are
averaged, and one model is fitted to that average.
"""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from swarmlearn.sysid.estimation import prediction_error as pem
from swarmlearn.sysid.estimation.integrators import has_slow_pole
from swarmlearn.sysid.estimation.least_squares import least_squares
from swarmlearn.sysid.estimation.order_space import OrderSpace
from swarmlearn.sysid.estimation.prediction_error import Candidate, Estimate
from swarmlearn.sysid.estimation.regularization import regularized_least_squares
from swarmlearn.sysid.estimation.selection import Selection
from swarmlearn.sysid.estimation.starts import Start
from swarmlearn.sysid.model.equations import BARELY_STABLE, SETTLING_TIME
from swarmlearn.sysid.model.noise import NoiseModel
from swarmlearn.sysid.model.predictor import Predictor
from swarmlearn.sysid.model.structure import Structure

_STEPS = 8  # Of a fit of the free run. It gains little more later, and mostly from the noise.
_DRIFT_RATE = 0.02  # Of the running mean that some fits leave out of their errors.
_FADING_TIME = 2  # In place of SETTLING_TIME, for a plant that is lightly damped in every fit.
_FAR_WORSE = 0.7  # In deviance for each sample: twice the best fit's mean square error.
_LONG_ORDER = 30  # Of the regularised fit. Its prior has faded by then.
_MOST_TERMS = 180  # In an equation of that fit, whose time grows with their cube.
_LONG_SHARE = 3  # The other fits that it counts for, since those make much the same errors.
_REDUCED_ORDERS = 3, 6  # An average has the poles of all its members, but few of them matter.
_FASTEST = 0.5  # The least limit on the poles, for a start that has none.
_NEGLIGIBLE = 0.01  # In deviance for each sample. No model is replaced for half a percent.
_SLIGHTLY_WORSE = 0.05  # The same. An average may follow the record's disturbances less closely.
_CLOSE = 0.01  # Of the variance of the misfit. A smaller structure may miss the average by this.


def averaged(selection: Selection, best: Candidate, compact: Start, rich: list[Start]) -> Candidate:
    """Return the model nearest to the average of several, or ``best`` if that is no better.

    They start from a ``compact`` fit, and from some fits of one ``rich`` structure.
    """
    predictor, structure = selection.predictor, rich[0][0]
    record, n_samples = predictor.record, predictor.counts.sum()
    length = record.longest_experiment
    ours = _free_run(predictor, best[:2])
    long = _free_run(predictor, _long_fit(selection))
    if all(has_slow_pole(run.candidate.equations, length) for run in (ours, long)):
        return best  # An integrator. The fits of the free run would lose it.
    starts = [
        next(_free_run_fits(selection, [compact])),
        *_free_run_fits(selection, rich),
        (structure, least_squares(record, structure)),
    ]
    runs = [_free_run(predictor, start) for start in starts]
    if not (members := _members(predictor, runs + [long] * _LONG_SHARE)):
        return best
    mean = np.mean([run.prediction.run[: record.n_outputs] for run in members], axis=0)
    target = record.with_outputs(np.where(predictor.is_predicted, mean, record.y))
    towards_mean = Predictor(target._replace(skipped=None), predictor.start)
    rings = _rings(ours, length, SETTLING_TIME)
    if not rings and _miss(_free_run(towards_mean, best[:2]), ours) < _CLOSE:
        return best
    # The long fit may have more lags than the user allows.
    first = next((run for run in members if run is not long), runs[0])
    radius = max(run.candidate.equations.spectral_radius() for run in members)
    reduced = _reduced(towards_mean, first, _wider(selection.space, best.structure), radius)
    gain = ours.deviance - _free_run(predictor, reduced[:2]).deviance
    needed = -_SLIGHTLY_WORSE * n_samples
    if best.noise.method == "output-error":  # No disturbance shows, so more lags must pay.
        n_added = reduced.structure.counts.sum() - best.structure.counts.sum()
        needed = max(_NEGLIGIBLE * n_samples, selection.price * n_added)
    return reduced if gain > needed or rings else best


def _members(predictor: Predictor, runs: list[Estimate]) -> list[Estimate]:
    """Keep the good fits that do not ring. If those are all poor, let the ringing last longer."""
    length, margin = predictor.record.longest_experiment, _FAR_WORSE * predictor.counts.sum()
    lowest = min(run.deviance for run in runs)
    settled = [run for run in runs if not _rings(run, length, SETTLING_TIME)]
    if (reached := min((run.deviance for run in settled), default=np.inf)) < lowest + 2 * margin:
        return [run for run in settled if run.deviance < reached + margin]
    good = (run for run in runs if run.deviance < lowest + margin)
    return [run for run in good if not _rings(run, length, _FADING_TIME)]


def _miss(to_mean: Estimate, to_record: Estimate) -> float:
    """Return the variance by which a fit misses the average, as a share of the misfit's."""
    return float(np.mean(to_mean.prediction.variances / to_record.prediction.variances))


def _rings(run: Estimate, n_samples: int, time_constants: float) -> bool:
    """Tell if an oscillation outlasts the record. It may lie where the inputs never excited it."""
    poles = run.candidate.equations.poles()
    is_fast = abs(np.angle(poles)) * n_samples > 2 * np.pi * SETTLING_TIME
    return bool((abs(poles[is_fast]) > 1 - time_constants / n_samples).any())


def _long_fit(selection: Selection) -> Start:
    """Fit many lags of every signal that the search may use, with a prior on their weights."""
    predictor, largest = selection.predictor, selection.space.largest
    order = min(_LONG_ORDER, predictor.start, _MOST_TERMS // len(predictor.record.signals))
    delay = selection.space.smallest.delay
    nb = np.minimum(order, predictor.start + 1 - delay) * (largest.nb > 0)
    structure = Structure(order * (largest.na > 0), nb, delay)
    return structure, regularized_least_squares(predictor.record, structure)


def _free_run_fits(selection: Selection, group: list[Start]) -> Iterator[Start]:
    """Fit the free run with and without its drift, and with room for a slower pole."""
    predictor = selection.predictor
    n_outputs, length = predictor.record.n_outputs, predictor.record.longest_experiment
    white = NoiseModel.white(n_outputs)
    drifting = NoiseModel.drifting(np.full(n_outputs, _DRIFT_RATE))
    # Up to twice the start's time constant. Slower poles are easily spent on the disturbances.
    usual = group[0][1].stabilized().spectral_radius() ** 0.5
    options = [(white, usual), (drifting, max(usual, 1 - _DRIFT_RATE / 2))]
    if (slowest := 1 - SETTLING_TIME / length) > usual:
        options.append((white, slowest))
    for noise, radius in options:
        start = selection.best_start(
            group, noise, False, float(np.clip(radius, _FASTEST, BARELY_STABLE))
        )
        yield pem.minimize(predictor, start, _STEPS).candidate[:2]


def _wider(space: OrderSpace, best: Structure) -> Iterator[Structure]:
    """Give ``best`` more lags of every signal. Its delays stay."""
    delay = np.where(best.nb, best.delay, space.smallest.delay)
    for order in _REDUCED_ORDERS:
        points = np.hstack([np.maximum(best.counts, order), delay])
        yield space.split(points.clip(space.low, space.high))


def _reduced(
    predictor: Predictor, first: Estimate, structures: Iterator[Structure], radius: float
) -> Candidate:
    """Fit ``first`` and then each structure to a noise-free run. Take the first that is close."""
    target, start = predictor.record, predictor.start
    radius = float(np.clip(radius, _FASTEST, BARELY_STABLE))
    simulated = target.take(
        [samples[start:] for samples in target.ranges() if len(samples) > start]
    )
    wider = ((each, least_squares(simulated, each)) for each in structures)
    fits, misses = [], []
    for each in chain([first.candidate[:2]], wider):
        fits.append(pem.minimize(predictor, _free_run(predictor, each, radius), _STEPS // 2))
        misses.append(_miss(fits[-1], first))
        if misses[-1] < _CLOSE:
            break
    # Else more lags would copy the noise in the long fit.
    return fits[np.argmax(np.array(misses) < min(misses) + _CLOSE)].candidate


def _free_run(predictor: Predictor, start: Start, radius: float | None = None) -> Estimate:
    structure, equations = start
    equations = pem.centered(predictor, structure, equations.stabilized(radius))
    white = NoiseModel.white(predictor.record.n_outputs)
    return pem.evaluate(predictor, Candidate(structure, equations, white, False, radius))
