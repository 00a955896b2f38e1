"""Checks on a prediction-error fit: what its errors depend on, and its held-out free runs."""

import numpy as np

from swarmlearn.sysid.data.record import Record
from swarmlearn.sysid.estimation import prediction_error as pem
from swarmlearn.sysid.estimation.free_run import folds, pooled_fit
from swarmlearn.sysid.estimation.least_squares import least_squares
from swarmlearn.sysid.estimation.prediction_error import Candidate, Estimate
from swarmlearn.sysid.model.predictor import Predictor
from swarmlearn.sysid.model.state import run_from_first_samples
from swarmlearn.sysid.reports.diagnostics import correlate_errors
from swarmlearn.utils.arrays import Floats

_TESTED_LAGS = 10  # Of the signals that the errors must not depend on.
_TEST_LEVEL = 0.01  # For all those tests together.
_FOLD_STEPS = 2  # Of Levenberg-Marquardt in a fold, from the fit to the whole record.


def misses_something(predictor: Predictor, estimate: Estimate) -> bool:
    """Tell if the errors, or their sizes, depend on the inputs, as true noise would not."""
    record, prediction = predictor.record, estimate.prediction
    run = prediction.run[: record.n_outputs]
    errors = prediction.errors * predictor.is_scored / np.sqrt(prediction.variances)[:, None]
    products = (record.u[:, None] * run).reshape(-1, record.n_samples)
    signals = np.vstack([errors, abs(errors), record.u, record.u**2, run, run**2, products])
    tested = Record(signals, record.boundaries, 2 * record.n_outputs)
    p_values = correlate_errors(tested, predictor.start, _TESTED_LAGS).independence_p
    return bool(p_values.min() * p_values.size < _TEST_LEVEL)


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
