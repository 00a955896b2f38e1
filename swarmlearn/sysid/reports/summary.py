"""A fitted model as text."""

from collections.abc import Iterator, Sequence
from textwrap import fill

import numpy as np

from swarmlearn.sysid.data.record import Record
from swarmlearn.sysid.model.equations import BARELY_STABLE
from swarmlearn.sysid.model.plant import PlantModel
from swarmlearn.sysid.model.responses import (
    settling_samples,
    small_steps,
    static_gain_intervals,
    static_gains,
)
from swarmlearn.sysid.reports.cautions import all_cautions, percent
from swarmlearn.sysid.reports.diagnostics import FitReport

_WIDTH = 100  # Characters, which fit a notebook's cell.


class Summary(str):
    """Text that shows as it is at a prompt and in a notebook."""

    def __repr__(self) -> str:
        return str(self)


def summary(model: PlantModel, report: FitReport, record: Record | None) -> Summary:
    """Describe a model, and judge it on a record, or else by the report of its fit."""
    if record:
        report = report.tested(model, record)._replace(held_out_fit=np.full(len(record.y), np.nan))
    sections = _heading(model, report), _equations(model, report), _effects(model), _poles(model)
    parts = map(
        "\n".join,
        [*sections, _fits(report, record is None), _cautions(model, report, record is None)],
    )
    return Summary("\n\n".join(filter(None, parts)))


def _heading(model: PlantModel, report: FitReport) -> Iterator[str]:
    kind = "Nonlinear ARX model" if model.narx.correction else "ARX model"
    yield f"{kind} from {report.n_samples:,} samples, {model.sample_time:g} apart"
    source = type(model.narx.regressors[0]).__name__
    if model.narx.correction:
        place = "the equations" if model.narx.correction == "in_loop" else "their free run"
        yield f"Linear equations, with a correction f by {source} that is added to {place}"
    elif report.refinement:
        yield f"Coefficients by the {report.method or 'output-error'} method"
    else:
        yield f"Coefficients by {source}"
    if report.has_feedback is not None and report.has_feedback.any():
        names = ", ".join(np.compress(report.has_feedback, model.inputs.names))
        yield f"Logged in closed loop, with feedback to {names}"
    if len(report.outliers):
        yield f"{len(report.outliers):,} outlier(s) set aside"


def _equations(model: PlantModel, report: FitReport) -> Iterator[str]:
    yield "Equations, with standard errors"
    correction = " + f(the terms below)" if model.narx.correction else ""
    for i, (name, terms) in enumerate(model.terms.items()):
        yield f"{name}(k) = {model.intercept[i]:.5g}{correction}"
        errors = report.standard_errors[i, model.narx.structure.term_mask[i]]
        rows = [
            (f"{value:+.5g}", term, "" if np.isnan(error) else f"± {error:.2g}")
            for (term, value), error in zip(terms.items(), errors, strict=True)
        ]
        yield from ("    " + line for line in _table(rows))


def _effects(model: PlantModel) -> Iterator[str]:
    structure = model.narx.structure
    gains, intervals = static_gains(model), static_gain_intervals(model)
    has_intervals = model.narx.covariance is not None
    rows = [("Effect", "Delay", "Static gain", "95% interval" * has_intervals)]
    ramps = np.zeros(gains.shape, bool)
    if not model.narx.correction and model.narx.equations.has_integrator:
        slopes = np.diff(small_steps(model, settling_samples(model))[-2:], axis=0)[0]
        ramps = abs(slopes) > abs(gains) * (1 - BARELY_STABLE) / 2
    for (i, j), gain in np.ndenumerate(gains):
        pair = f"{model.inputs.names[j]} -> {model.outputs.names[i]}"
        route = str(structure.delay[i, j]) if structure.nb[i, j] else "through other outputs"
        cells = route, f"{gain:.4g}", "{:.4g} to {:.4g}".format(*intervals[i, j]) * has_intervals
        if not structure.has_effect[i, j]:
            cells = "no effect", "", ""
        elif ramps[i, j]:
            cells = route, f"integrates, by {slopes[i, j] / model.sample_time:.4g} in unit time", ""
        rows.append((pair, *cells))
    return _table(rows)


def _poles(model: PlantModel) -> Iterator[str]:
    if not model.narx.correction:
        poles = [pole for pole in model.poles if pole.imag >= 0]
        texts = [f"{pole.real:.4g}" + (f"±{pole.imag:.4g}j" if pole.imag else "") for pole in poles]
        state = "stable" if (np.abs(poles) < 1).all() else "unstable"
        line = f"Poles ({state}): {', '.join(texts) or 'none'}"
        yield fill(line, _WIDTH, subsequent_indent="    ")


def _fits(report: FitReport, is_training: bool) -> Iterator[str]:
    if not (tests := report.residual_tests):
        return
    title = "the training record" if is_training else "the record given"
    yield f"Fit in % and residual tests, on {title}"
    held_out = {"Held-out free run": report.held_out_fit} if is_training else {}
    fits = {"Free run": report.free_run_fit, **held_out, "One step": report.one_step_fit}
    rows = [("Output", *fits, "Whiteness p", "Least independence p")]
    for i, name in enumerate(tests.output_names):
        p_values = tests.whiteness_p[i], tests.independence_p[i].min()
        percents = (percent(fit[i], 1) for fit in fits.values())
        rows.append((name, *percents, *(f"{p:.3f}" for p in p_values)))
    yield from _table(rows)


def _cautions(model: PlantModel, report: FitReport, is_training: bool) -> Iterator[str]:
    yield "How far to trust it"
    for text in all_cautions(model, report, is_training) or [
        "No warning signs. Check it on a record that it has not seen."
    ]:
        yield fill(text, _WIDTH, initial_indent="- ", subsequent_indent="  ")


def _table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
