"""Refinement: from the regressor's equation-error fit to the best prediction-error model."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from swarmlearn.sysid.data.record import FEW_MOVES, Record
from swarmlearn.sysid.estimation import least_squares
from swarmlearn.sysid.estimation import prediction_error as pem
from swarmlearn.sysid.estimation.averaging import averaged
from swarmlearn.sysid.estimation.initial_model import SEARCH_SAMPLES, InitialModel
from swarmlearn.sysid.estimation.integrators import has_slow_pole, with_integrator
from swarmlearn.sysid.estimation.prediction_error import Candidate, Estimate
from swarmlearn.sysid.estimation.selection import MAX_NOISE_ORDER, Selection
from swarmlearn.sysid.estimation.starts import Start, starts
from swarmlearn.sysid.estimation.validation import held_out_fit, leaves_nothing, misses_something
from swarmlearn.sysid.model.equations import Equations
from swarmlearn.sysid.model.noise import NoiseModel
from swarmlearn.sysid.model.predictor import Predictor
from swarmlearn.sysid.model.structure import Structure
from swarmlearn.utils.arrays import Floats

_INTRICATE = 3  # Coefficients of the noise. More may be describing what the plant misses.
_MAX_SAMPLES = 50_000  # In the final fit. It bounds the time that a long record takes.
_SHORTEST_SEGMENT = 1500  # Of an excerpt. In short ones, initial states pass for slow poles.
_MAX_JACOBIAN = 4_000_000  # Values in the final fit, which is 32 MB.
_SEARCH_JACOBIAN = 600_000  # Values in the search, which makes about a hundred of them.


class Refined(NamedTuple):
    """What refinement chose. Without a noise model, it kept the equations that it was given."""

    structure: Structure
    equations: Equations
    held_out_fit: Floats
    noise: NoiseModel | None = None
    covariance: Floats | None = None
    method: str = "ARX"
    alternatives: Sequence[tuple[float, Equations]] = ()
    """Models of other structures that fit nearly as well, each after its odds."""


def refine(record: Record, given: Start, initial: InitialModel, is_forced: bool) -> Refined:
    """Choose between the given equations and prediction-error fits, also of other structures."""
    structure = given[0]
    if not structure.counts.any() and not initial.space.is_searched.any():
        return unrefined(given, initial)
    if not is_forced and leaves_nothing(record, *given):
        return _kept(record, given, initial)
    space, n_outputs = initial.space, record.n_outputs
    start = max(space.largest.max_lag, MAX_NOISE_ORDER)
    excerpt = _excerpt(record, structure, start, _SEARCH_JACOBIAN, SEARCH_SAMPLES)
    if _is_too_short(excerpt, structure, start):
        return _kept(record, given, initial)
    selection = Selection(predictor := Predictor(excerpt, start), space)
    # Only the last group depends on the seed, so it is tried last and must win clearly.
    *groups, searched = starts(excerpt, space, space.split(initial.points), structure)
    searched.append(given)

    # Only a predictor that reads the measured outputs is stable for an unstable plant.
    is_open_loop = not (initial.is_unstable or initial.has_feedback)
    places = [True] * (not initial.is_unstable) + [False] * (not is_open_loop)
    found = [selection.search(groups, is_on_output) for is_on_output in places]
    plain = pem.evaluate(predictor, Candidate(*given, NoiseModel.white(n_outputs, False)))
    rivals = [plain] * (not is_forced)
    rivals += [selection.recoupled(selection.challenged(each, searched)) for each in found]
    if structure.nb.any():  # A noise model can explain any single step away, but should not.
        rivals = [each for each in rivals if each.candidate.structure.nb.any()] or rivals
    chosen = min(rivals, key=selection.criterion)
    best, color = chosen.candidate, found[0].candidate.noise
    if is_open_loop and _is_misfit(selection, found[0], chosen):
        whole = Predictor(_excerpt(record, structure, start, _MAX_JACOBIAN, SEARCH_SAMPLES), start)
        best = averaged(Selection(whole, space), best, found[0].candidate[:2], groups[0])
    has_terms = best.structure.counts.any() or structure.counts.any()
    if best is plain.candidate or not (is_forced or has_terms):
        refined = _kept(record, given, initial)
    else:
        refined = _finish(record, best, None if best is chosen.candidate else color)
    return refined._replace(alternatives=selection.alternatives(chosen))


def _is_too_short(record: Record, structure: Structure, start: int) -> bool:
    n_parameters = structure.counts.sum(axis=1).max() + MAX_NOISE_ORDER
    return bool(len(record.samples(start)) < 2 * n_parameters)


def _is_misfit(selection: Selection, found: Estimate, chosen: Estimate) -> bool:
    """Tell if the plant seems to lie outside the model set. A step test cannot show that."""
    predictor, space = selection.predictor, selection.space
    if predictor.record.count_moves().max() < FEW_MOVES:
        return False
    structure, _, noise, *_ = chosen.candidate
    if len(structure.na) > 1 and noise.is_on_output:
        found = chosen  # With coupled outputs, the seedless search may be what missed something.
    is_long_arx = noise.method == "ARX" and structure.counts.max() > _INTRICATE + 1
    n_noise = sum(found.candidate.noise.orders)
    n_lags = found.candidate.structure.counts.max()
    is_long = is_long_arx or (n_noise > 0 and n_lags > _INTRICATE + 1)
    # Orders that the user gave say nothing of the plant.
    least, most = space.smallest, space.largest
    is_long = is_long and bool((least.na < most.na).any() or (least.nb < most.nb).any())
    return is_long or n_noise > _INTRICATE or misses_something(predictor, found)


def unrefined(given: Start, initial: InitialModel) -> Refined:
    """Keep the regressor's fit. Only a searched model of a stable plant is made stable."""
    structure, equations = given
    is_kept = initial.is_unstable or not initial.space.is_searched.any()
    unknown = np.full(len(structure.na), np.nan)
    return Refined(structure, equations if is_kept else equations.stabilized(), unknown)


def _excerpt(record: Record, structure: Structure, start: int, values: int, most: int) -> Record:
    """Keep the samples that a Jacobian of so many values has room for."""
    affordable = values // (record.n_outputs * (structure.counts.sum() + 1))
    n_samples = int(np.clip(affordable, most // 4, most))
    record = record.pad_initial_rest(start).drop_idle(start)
    return record.most_excited(n_samples, start, _SHORTEST_SEGMENT)


def _finish(record: Record, candidate: Candidate, color: NoiseModel | None) -> Refined:
    """Fit the chosen candidate to as much of the record as its own lags allow.

    An average of models is left as it is. It comes with a start for its noise model, ``color``.
    """
    structure = candidate.structure
    start = max(structure.max_lag, MAX_NOISE_ORDER)
    excerpt = _excerpt(record, structure, start, _MAX_JACOBIAN, _MAX_SAMPLES)
    predictor = Predictor(excerpt, start)
    candidate = candidate._replace(at_rest=candidate.at_rest and predictor.may_be_at_rest)
    best = colored = pem.evaluate(predictor, candidate)
    if color is None:
        best = colored = pem.minimize(predictor, best)
    else:
        colored = pem.evaluate(predictor, best.candidate._replace(noise=color, max_radius=None))
        colored = pem.minimize(predictor, colored, only_noise=True)
    covariance = pem.covariance(predictor, best, None if color is None else colored)
    fit = held_out_fit(excerpt.most_excited(SEARCH_SAMPLES, start), best.candidate, start)
    equations = best.candidate.equations
    if candidate.noise.is_on_output:
        equations = with_integrator(structure, equations, covariance, excerpt.longest_experiment)
        equations = pem.centered(predictor, structure, equations)
    else:
        equations = _with_equation_integrator(excerpt, (structure, equations), covariance)
    noise = colored.candidate.noise
    method = noise.method if color is None else "averaging"
    method = "least-squares" if method == "ARX" else method
    return Refined(structure, equations, fit, noise, covariance, method)


def _kept(record: Record, given: Start, initial: InitialModel) -> Refined:
    structure, equations = given
    if initial.is_unstable:
        return unrefined(given, initial)
    plain = Candidate(*given, NoiseModel.white(record.n_outputs, is_on_output=False))
    excerpt = record.most_excited(SEARCH_SAMPLES, structure.max_lag)
    covariance = least_squares.covariance(excerpt, structure.term_mask, equations)
    equations = _with_equation_integrator(excerpt, given, covariance).stabilized()
    return Refined(structure, equations, held_out_fit(excerpt, plain, structure.max_lag))


def _with_equation_integrator(record: Record, fit: Start, covariance: Floats) -> Equations:
    """Apply `with_integrator` to a fit with noise in its equations, whose mean must stay zero."""
    structure, equations = fit
    if not has_slow_pole(equations, record.longest_experiment):
        return equations
    moved = with_integrator(structure, equations, covariance, record.longest_experiment)
    shifts = (moved.errors(record) - equations.errors(record))[:, record.samples(structure.max_lag)]
    return moved._replace(intercept=moved.intercept + shifts.mean(axis=1))
