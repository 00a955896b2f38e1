"""Checks on a fit: what its errors depend on, and its held-out free runs."""

import numpy as np

from swarmlearn.sysid.data.record import MSE_FLOOR, Record
from swarmlearn.sysid.estimation import prediction_error as pem
from swarmlearn.sysid.estimation.free_run import folds, pooled_fit
from swarmlearn.sysid.estimation.initial_model import SEARCH_SAMPLES
from swarmlearn.sysid.estimation.least_squares import least_squares
from swarmlearn.sysid.estimation.prediction_error import Candidate, Estimate
from swarmlearn.sysid.model.equations import Equations
from swarmlearn.sysid.model.predictor import Predictor
from swarmlearn.sysid.model.state import run_from_first_samples
from swarmlearn.sysid.model.structure import Structure
from swarmlearn.sysid.reports.diagnostics import correlate_errors
from swarmlearn.utils.arrays import Floats

_TESTED_LAGS = 10  # Sensor noise, bias and a missed effect all show within them.
_TEST_LEVEL = 0.01  # For all of one check's tests together.
_PLAIN_ORDER = 2  # An equation with more lags of a signal may be modelling its noise with them.
_TELLING_MOVES = 30  # Of an input. With fewer, the tests pass a biased model too.
_FOLD_STEPS = 2  # Of Levenberg-Marquardt in a fold, from the fit to the whole record.


def leaves_nothing(record: Record, structure: Structure, equations: Equations) -> bool:
    """Tell if the equation errors are white and independent of the inputs, so that ARX is right."""
    errors = equations.errors(record) * record.is_measured
    if errors.var(axis=1).max() < MSE_FLOOR:
        return True
    is_plain = structure.counts.max() <= _PLAIN_ORDER and structure.na.diagonal().all()
    if not is_plain or record.count_moves().max() < _TELLING_MOVES:
        return False
    excerpt = record.with_outputs(errors).most_excited(SEARCH_SAMPLES, structure.max_lag)
    tests = correlate_errors(excerpt, structure.max_lag, _TESTED_LAGS)
    return _bonferroni(np.r_[tests.whiteness_p, tests.independence_p.ravel()]) > _TEST_LEVEL


def misses_something(predictor: Predictor, estimate: Estimate) -> bool:
    """Tell if the errors, or their sizes, depend on the inputs, as true noise would not."""
    record, prediction = predictor.record, estimate.prediction
    run = prediction.run[: record.n_outputs]
    errors = prediction.errors * predictor.is_scored / np.sqrt(prediction.variances)[:, None]
    products = (record.u[:, None] * run).reshape(-1, record.n_samples)
    signals = np.vstack([errors, abs(errors), record.u, record.u**2, run, run**2, products])
    tested = Record(signals, record.boundaries, 2 * record.n_outputs)
    p_values = correlate_errors(tested, predictor.start, _TESTED_LAGS).independence_p
    return _bonferroni(p_values) < _TEST_LEVEL


def held_out_fit(record: Record, candidate: Candidate, start: int) -> Floats:
    """Fit again without each third of the record, and run free on that third."""
    runs = []
    structure = candidate.structure
    for training, held_out in folds(record, structure, start):
        if not training.count_moves().any():
            return np.full(record.n_outputs, np.nan)
        if candidate.noise.method == "ARX":
            equations = least_squares(training, structure).stabilized()
        else:
            predictor = Predictor(training, start)
            estimate = pem.evaluate(predictor, candidate._replace(at_rest=False))
            fitted = pem.minimize(predictor, estimate, _FOLD_STEPS).candidate
            equations = pem.centered(predictor, structure, fitted.equations.stabilized())
        runs.append((held_out, run_from_first_samples(equations, held_out, start)))
    return pooled_fit(runs, start, record.n_outputs)


def _bonferroni(p_values: Floats) -> float:
    """Return the least p-value, adjusted for their number."""
    return float(p_values.min() * p_values.size)
