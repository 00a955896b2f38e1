"""A fitted model as text."""

from collections.abc import Iterable, Iterator, Sequence
from textwrap import fill

import numpy as np

from swarmlearn.core import Floats
from swarmlearn.sysid import cautions
from swarmlearn.sysid.description import Description
from swarmlearn.sysid.diagnostics import ResidualTests

_WIDTH = 100
_SIGNIFICANT = 3  # Standard errors.
_POOR_FIT, _WORRYING_DROP = 50, 15


class Summary(str):
    """Text that shows as it is at a prompt and in a notebook."""

    def __repr__(self) -> str:
        return str(self)


def summarise(
    model: Description, title: str, fits: dict[str, Floats], tests: ResidualTests | None
) -> Summary:
    """Describe a model. ``fits`` and ``tests`` come from the record that ``title`` names."""
    sections = [_heading(model), _equations(model), _effects(model)]
    if model.is_linear_:
        sections.append(_poles(model))
    doubts = [*model.cautions_, *_about_first_terms(model), *_about_fits(model.output_names_, fits)]
    if tests:
        sections.append(_fits(model, title, fits, tests))
        doubts += cautions.about_residuals(tests)
    else:
        doubts.append("The model has learnt from a stream. Judge it with summary(u, y).")
    doubts = doubts or ["No warning signs. Check it on a record that it has not seen."]
    bullets = (fill(each, _WIDTH, initial_indent="- ", subsequent_indent="  ") for each in doubts)
    sections.append(iter(["How far to trust it", *bullets]))
    return Summary("\n\n".join("\n".join(section) for section in sections))


def _heading(model: Description) -> Iterator[str]:
    kind = "ARX model" if model.is_linear_ else "Nonlinear ARX model"
    yield f"{kind} from {model.n_samples_seen_:,} samples, {model.sample_time:g} apart"
    source = type(model.regressors_[0]).__name__
    if not model.is_linear_:
        yield f"Least-squares coefficients, with a correction f by {source}"
    elif model.refinement_:
        yield f"Coefficients by {source}, refined {model.refinement_:.0%} on free-run error"
    else:
        yield f"Coefficients by {source}"
    if len(model.outliers_):
        yield f"{len(model.outliers_):,} outlier(s) set aside"


def _equations(model: Description) -> Iterator[str]:
    yield "Equations, with standard errors"
    errors = iter(model.standard_errors_[model.structure_.used])
    for (name, terms), intercept in zip(model.terms_.items(), model.intercept_, strict=True):
        yield f"{name}(k) = {intercept:.5g}" + ("" if model.is_linear_ else " + f(the terms below)")
        rows = [
            (f"{value:+.5g}", term, "" if np.isnan(error) else f"± {error:.2g}")
            for (term, value), error in zip(terms.items(), errors, strict=False)
        ]
        yield from ("    " + line for line in _table(rows))


def _effects(model: Description) -> Iterator[str]:
    rows, gains = [("Effect", "Delay", "Static gain")], model.static_gains_
    for (i, j), delay in np.ndenumerate(model.delays_):
        pair = f"{model.input_names_[j]} -> {model.output_names_[i]}"
        if model.has_effect_[i, j]:
            route = str(delay) if delay >= 0 else "through other outputs"
            rows.append((pair, route, f"{gains[i, j]:.4g}"))
        else:
            rows.append((pair, "no effect", ""))
    return _table(rows)


def _poles(model: Description) -> Iterator[str]:
    poles = [
        f"{pole.real:.4g}" + (f"±{pole.imag:.4g}j" if pole.imag else "")
        for pole in model.poles_
        if pole.imag >= 0
    ]
    state = "stable" if model.is_stable_ else "unstable"
    yield fill(f"Poles ({state}): {', '.join(poles) or 'none'}", _WIDTH, subsequent_indent="    ")


def _fits(
    model: Description, title: str, fits: dict[str, Floats], tests: ResidualTests
) -> Iterator[str]:
    yield f"Fit in % and residual tests, on {title}"
    rows = [("Output", *fits, "Whiteness p", "Least independence p")]
    for i, name in enumerate(model.output_names_):
        p_values = tests.whiteness_p[i], tests.independence_p[i].min()
        percents = ("-" if np.isnan(fit[i]) else f"{fit[i]:.1f}" for fit in fits.values())
        rows.append((name, *percents, *(f"{p:.3f}" for p in p_values)))
    yield from _table(rows)


def _about_first_terms(model: Description) -> Iterator[str]:
    weak = abs(model.coef_) < _SIGNIFICANT * model.standard_errors_
    for (i, j), delay in np.ndenumerate(model.delays_):
        if delay >= 0 and weak[i, len(weak) + j, delay]:
            yield (
                f"The delay from {model.input_names_[j]} to {model.output_names_[i]} may not be "
                f"{delay}: its first coefficient is within {_SIGNIFICANT} standard errors of zero."
            )


def _about_fits(names: list[str], fits: dict[str, Floats]) -> Iterator[str]:
    for i, name in enumerate(names if fits else []):
        seen, held_out = fits["Free run"][i], fits.get("Held-out free run", fits["Free run"])[i]
        if held_out < seen - _WORRYING_DROP:
            yield (
                f"The free-run fit of {name} falls from {seen:.0f}% to {held_out:.0f}% on held-out "
                "parts of the record: the plant drifts, or the record says too little."
            )
        elif seen < _POOR_FIT:
            yield f"A free run fits {name} to only {seen:.0f}%: much of it is unexplained."


def _table(rows: Iterable[Sequence[str]]) -> Iterator[str]:
    rows = list(rows)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(map(str.ljust, row, widths)).rstrip()
