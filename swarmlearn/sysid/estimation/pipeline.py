"""The path from a user's record to a model: clean, choose the structure, regress, and refine."""

from typing import Any

import numpy as np

from swarmlearn.core.state import spawn_rng
from swarmlearn.sysid.data.reading import read_first
from swarmlearn.sysid.estimation import least_squares, nonlinear
from swarmlearn.sysid.estimation.cleaning import Cleaned, clean, standardize
from swarmlearn.sysid.estimation.refinement import Refined, refine, unrefined
from swarmlearn.sysid.estimation.regressors import clones, fit_copies, is_linear, read_equations
from swarmlearn.sysid.estimation.settings import Settings, order_space
from swarmlearn.sysid.estimation.structure_search import search_structure
from swarmlearn.sysid.estimation.tracking import Identification, ready_to_track
from swarmlearn.sysid.model.narx import NARXModel
from swarmlearn.sysid.model.plant import PlantModel
from swarmlearn.sysid.model.responses import response_errors
from swarmlearn.sysid.model.state import best_state_window
from swarmlearn.sysid.reports import cautions
from swarmlearn.sysid.reports.diagnostics import FitReport
from swarmlearn.utils.validation import is_auto


def identify(
    u: Any, y: Any, settings: Settings, may_be_linear: bool = True
) -> tuple[Identification, list[str]]:
    """Fit a model to a user's record. Also return those of its cautions that deserve a warning."""
    inputs, outputs, log = read_first(u, y, settings.time_step)
    space, to_warn = order_space(settings, log.record, inputs.names)
    linear = may_be_linear and is_linear(settings.regressor)
    rng = spawn_rng(settings.random_state)
    whole, inputs, outputs = standardize(log.record, inputs, outputs, settings.repair_outliers)
    cleaned = clean(whole, space, settings.repair_outliers, linear)
    if linear:
        if (found := _fit_linear(cleaned, settings, rng)) is None:
            return identify(u, y, settings, may_be_linear=False)  # It was linear only on its trial.
        narx, refined = found
    else:
        narx, refined = nonlinear.fit(cleaned.record, cleaned.initial, settings, rng)
    model = PlantModel(inputs, outputs, settings.sample_time_of(log), narx, log.step)

    # Test the model on its training record.
    record = cleaned.repair.without_additive
    outliers = np.argwhere(cleaned.is_outlier.T)
    outliers[:, 0] = log.rows[outliers[:, 0]]
    terms = narx.structure.term_mask
    n_rows = sum(source.n_rows for source in log.sources)
    report = FitReport.untested(terms, n_rows, outliers, float(refined.method != "ARX"))
    if narx.covariance is not None:
        report.standard_errors[terms] = (
            np.sqrt(narx.covariance.diagonal()) * model.unit_factors[terms]
        )
    report = report._replace(
        held_out_fit=refined.held_out_fit,
        method=refined.method,
        has_feedback=cleaned.feedback.is_present,
        response_errors=response_errors(model, refined.alternatives, record.longest_experiment),
    )
    limit = nonlinear.IN_LOOP_SAMPLES if narx.correction == "in_loop" else record.n_samples
    report = report.tested(model, record.most_excited(limit, model.max_lag))
    to_warn += cautions.about_input_outliers(model, record, report.free_run_fit)
    is_present, is_unexcited = cleaned.feedback
    to_warn += cautions.about_feedback(model, is_unexcited & is_present)
    may_be_inverse = is_unexcited & ~is_present & space.largest.delay.any(axis=0)
    notes = [*cautions.about_feedback(model, may_be_inverse)]
    if is_auto(settings.delay):
        to_warn += cautions.about_delays(model, record, space.largest.delay)
    report = report._replace(
        cautions=[*to_warn, *notes, *cautions.about_record(model, record, report)]
    )
    return ready_to_track(model, report, log, record), to_warn


def _fit_linear(
    cleaned: Cleaned, settings: Settings, rng: np.random.Generator
) -> tuple[NARXModel, Refined] | None:
    """Search, regress and refine. Return None if the regressors prove to be nonlinear."""
    repair, initial = cleaned.repair, cleaned.initial
    structure = search_structure(initial, settings, rng)
    training = repair.without_additive.pad_initial_rest(structure.max_lag)
    regressors = clones(settings.regressor, training.n_outputs, rng)
    regressors = fit_copies(regressors, structure.term_mask, training, training.y)
    if (fit := read_equations(regressors, structure.term_mask)) is None:
        return None
    if settings.refine:
        refined = refine(
            repair.without_outliers, (structure, fit), initial, settings.refine is True
        )
    else:
        refined = unrefined((structure, fit), initial)
    structure, equations, _, noise, covariance, *_ = refined
    if covariance is None:
        covariance = least_squares.covariance(training, structure.term_mask, equations)
    narx = NARXModel(structure, equations, regressors, noise=noise, covariance=covariance)
    if narx.has_noisy_outputs and structure.na.any():
        narx = narx._replace(state_window=best_state_window(equations, repair.without_additive))
    return narx, refined
