"""Reasons to doubt a model, in words."""

from collections.abc import Iterator

import numpy as np

from swarmlearn.numerics.robust import central_range
from swarmlearn.sysid.data.record import FEW_MOVES, Record
from swarmlearn.sysid.model.equations import BARELY_STABLE, SETTLING_TIME
from swarmlearn.sysid.model.plant import PlantModel
from swarmlearn.sysid.reports.diagnostics import FitReport, correlate, residual_tests
from swarmlearn.utils.arrays import Flags, Floats, Ints

_MAX_SAMPLES = 8_000  # That a caution reads. It bounds the time that a long record takes.
_LONGEST_DELAY = 500  # That is looked for beyond the search. It bounds the time too.
_CLEAR_CORRELATION = 0.25  # A weaker one is no reason to search again.
_EXCITATION_ORDER = 6  # An input is persistently exciting of this order with three sines.
_SINGULAR = 1e-8  # A ratio of eigenvalues, at half the digits of float64.
_COLLINEAR_CORRELATION = 0.99  # It inflates the variance of a coefficient fiftyfold.
_INPUT_OUTLIER = 5  # In usual ranges from the median: 16 standard deviations of a normal input.
_UNCERTAIN = 0.1  # A response's relative standard error. With less, it is rarely a quarter off.
_PRECISE = 0.06  # With less, a poor fit is the disturbances' doing.
_GOOD_FIT = 80  # Percent. An outlier that the plant did not feel would not allow it.
_LOOP_FIT = 70  # Percent. With more, there is too little noise for feedback to cause a bias.
_POOR_FIT = 40  # Percent. Over a third of the variance is then unexplained.
_UNREADABLE = -1000  # Percent. A lower fit says only that a run has diverged.
_WORRYING_DROP = 15  # Points of fit, on held-out data. A good model loses a few.
_SIGNIFICANT = 2  # Standard errors, the customary test.
_STRICT_LEVEL = 0.001  # For p-values. Strict, as there is one for each pair of signals.


class IdentificationWarning(UserWarning):
    """The fit ended, but the record or the searched range may have kept it from the right model."""


def about_delays(model: PlantModel, record: Record, max_delay: Ints) -> Iterator[str]:
    """Name searched delays that lie at the edge of their range, or seem to lie beyond it."""
    found, inputs, outputs = model.narx.structure, model.inputs.names, model.outputs.names
    at_edge = (found.delay == max_delay) & (found.nb > 0) & (max_delay > 0)
    for i, j in np.argwhere(at_edge):
        yield (
            f"The delay from {inputs[j]} to {outputs[i]} is {found.delay[i, j]}, at the edge of "
            "the searched range. Raise max_delay."
        )
    excerpt = record.most_excited(_MAX_SAMPLES, _LONGEST_DELAY // 2 + model.max_lag)
    longest = min(_LONGEST_DELAY, (excerpt.longest_experiment - model.max_lag) // 4)
    tests = residual_tests(model, excerpt, max(longest, 1))
    sizes = abs(tests.cross_correlation)
    clear = sizes.max(axis=0) > np.maximum(2 * tests.cross_correlation_bound, _CLEAR_CORRELATION)
    for i, j in np.argwhere(clear & (sizes.argmax(axis=0) > max_delay) & ~at_edge):
        yield (
            f"{inputs[j]} seems to act on {outputs[i]} after about {sizes[:, i, j].argmax()} "
            f"samples, beyond the edge of the searched range, {max_delay[i, j]}. Raise max_delay."
        )


def about_feedback(model: PlantModel, is_unexcited: Flags) -> Iterator[str]:
    """Name inputs that nothing but a controller moved."""
    for j in np.flatnonzero(is_unexcited):
        yield (
            f"{model.inputs.names[j]} follows the outputs almost exactly, as under feedback with a "
            "fixed setpoint. Such a log shows the controller, and cannot identify the plant. Log "
            "some setpoint steps, or give the delay if there was no controller."
        )


def about_record(model: PlantModel, record: Record, report: FitReport) -> Iterator[str]:
    """Name what in the record, or in the model's poles, leaves the model in doubt."""
    errors = report.response_errors
    is_unsure = errors is None or not (errors <= _UNCERTAIN).all()
    yield from _about_inputs(model, record, is_unsure)
    yield from _about_poles(model, record, is_unsure)


def _about_inputs(model: PlantModel, record: Record, is_unsure: bool) -> Iterator[str]:
    inputs = model.inputs.names
    excerpt = record.most_excited(_MAX_SAMPLES, _EXCITATION_ORDER)
    samples = excerpt.samples(_EXCITATION_ORDER)
    for name, count, u in zip(inputs, record.count_moves(), excerpt.u, strict=True):
        if 0 < count < FEW_MOVES and is_unsure:
            yield f"{name} moves only {count} time(s), so its delays and gains are uncertain."
        elif count >= FEW_MOVES and len(samples) > _EXCITATION_ORDER:
            powers = np.linalg.eigvalsh(np.cov(u[samples - np.arange(_EXCITATION_ORDER)[:, None]]))
            if powers[0] < _SINGULAR * powers[-1]:
                yield f"{name} holds few frequencies, so other delays and orders may fit as well."
    correlations = correlate(record._replace(signals=record.u), 0)[0]
    for a, b in np.argwhere(np.triu(abs(correlations) > _COLLINEAR_CORRELATION, 1)):
        yield f"{inputs[a]} and {inputs[b]} move together, so their effects cannot be told apart."


def about_input_outliers(model: PlantModel, record: Record, free_run_fit: Floats) -> Iterator[str]:
    """Name outliers in the inputs, unless a good fit shows that the plant felt them."""
    if free_run_fit.min() >= _GOOD_FIT:
        return
    for name, u in zip(model.inputs.names, record.u, strict=True):
        low, median, high = central_range(u, tail=0.05)
        if (distances := abs(u - median)).max() > _INPUT_OUTLIER * (high - low) > 0:
            yield (
                f"{name} is far outside its usual range at sample {distances.argmax()}. Inputs are "
                "taken as exact, so if that is a glitch, it hides their effect: mend it or cut it."
            )


def _about_poles(model: PlantModel, record: Record, is_unsure: bool) -> Iterator[str]:
    radius = 0 if model.narx.correction else model.narx.equations.spectral_radius()
    if radius >= 1:
        yield f"The model is unstable, with a pole of size {radius:.4g}, so free runs diverge."
    elif is_unsure and BARELY_STABLE**2 > radius > np.exp(
        -SETTLING_TIME / record.longest_experiment
    ):
        yield (
            f"The slowest time constant, {-1 / np.log(radius):.3g} samples, is long for a record "
            f"of {record.longest_experiment}, so the static gains are uncertain."
        )


def all_cautions(model: PlantModel, report: FitReport, is_training: bool = True) -> list[str]:
    """List every reason to doubt a model: those that the fit noted, and those in its figures."""
    if not report.residual_tests:
        return [
            *report.cautions,
            "The model has learnt from a stream. Judge it with summary(u, y).",
        ]
    # Disturbances spoil the free runs of a right model too. Its own precision tells the two apart.
    errors = report.response_errors
    is_precise = (
        errors is not None and bool((errors < _PRECISE).all()) and not model.narx.correction
    )
    is_excused = is_training and is_precise and report.method != "averaging"
    fits = () if is_excused and model.narx.structure.nb.any() else _about_fits(model, report)
    return [*report.cautions, *_about_precision(model, report), *fits, *_about_tests(model, report)]


def _about_precision(model: PlantModel, report: FitReport) -> Iterator[str]:
    structure, inputs, outputs = model.narx.structure, model.inputs.names, model.outputs.names
    for i in np.flatnonzero(~structure.has_effect.any(axis=1)):
        yield f"No input has an effect on {outputs[i]} that stands out from its noise."
    errors = (
        np.zeros(structure.nb.shape) if report.response_errors is None else report.response_errors
    )
    for i, j in np.argwhere(errors > _UNCERTAIN):
        size = f"about {errors[i, j]:.0%}" if errors[i, j] < 1 else "more than its own size"
        is_loop = report.has_feedback is not None and report.has_feedback[j]
        cure = "Under feedback, log more setpoint steps" if is_loop else "Log more or larger moves"
        yield f"The response of {outputs[i]} to {inputs[j]} is uncertain by {size}. {cure}."
    weak = abs(model.coef) < _SIGNIFICANT * report.standard_errors
    for i, j in np.argwhere(structure.nb):
        if weak[i, len(outputs) + j, delay := structure.delay[i, j]]:
            yield (
                f"The delay from {inputs[j]} to {outputs[i]} may not be {delay}: its first "
                f"coefficient is within {_SIGNIFICANT} standard errors of zero."
            )


def _about_fits(model: PlantModel, report: FitReport) -> Iterator[str]:
    outputs = model.outputs.names
    for name, seen, held_out in zip(outputs, report.free_run_fit, report.held_out_fit, strict=True):
        if seen < _POOR_FIT:
            fit = f"to only {seen:.0f}%" if seen > _UNREADABLE else "far worse than its mean does"
            yield f"A free run fits {name} {fit}: much of it is unexplained."
        elif held_out < seen - _WORRYING_DROP:
            yield (
                f"The free-run fit of {name} falls from {seen:.0f}% to {percent(held_out, 0)}% on "
                "held-out parts of the record: the plant drifts, or the record says too little."
            )


def _about_tests(model: PlantModel, report: FitReport) -> Iterator[str]:
    inputs, outputs = model.inputs.names, model.outputs.names
    if (
        report.method == "ARX"
        and report.has_feedback is not None
        and report.has_feedback.any()
        and report.free_run_fit.min() < _LOOP_FIT
    ):
        yield (
            "The log has feedback and much noise, and no noise model was found for it, so the "
            "model may be biased. Log larger setpoint steps."
        )
    p_values = report.residual_tests.independence_p if report.residual_tests else np.ones((0, 0))
    for i, j in np.argwhere(p_values < _STRICT_LEVEL):
        yield (
            f"The errors of {outputs[i]} correlate with {inputs[j]}, so the model misses part of "
            "that effect."
        )


def percent(fit: float, decimals: int) -> str:
    """Write a fit so that it can be read, even after a run has diverged."""
    return (
        "-"
        if np.isnan(fit)
        else f"{fit:.{decimals}f}"
        if fit > _UNREADABLE
        else f"under {_UNREADABLE}"
    )
