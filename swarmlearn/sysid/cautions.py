"""Reasons to doubt a model, in words."""

from collections.abc import Iterator

import numpy as np

from swarmlearn.core import Floats
from swarmlearn.sysid.diagnostics import ResidualTests, correlate
from swarmlearn.sysid.pilot import usual_ranges
from swarmlearn.sysid.record import FEW_MOVES, Record
from swarmlearn.sysid.structure import Flags, Structure

_LONGEST_DELAY_SOUGHT = 500
_SAMPLES_TO_SEEK_IN = 8_000
_RICH_LAGS, _NO_POWER = 6, 1e-8  # That many lags of a rich input are far from dependent.
_LOCKSTEP = 0.99
_STRICT_LEVEL = 0.001
_GLITCH = 5  # In usual ranges, from an input's median.
_GOOD_FIT = 80


class IdentificationWarning(UserWarning):
    """The fit ended, but the record or the searched range may have kept it from the right model."""


def about_delays(
    found: Structure, high: Structure, residuals: Record, outputs: list[str], inputs: list[str]
) -> Iterator[str]:
    """Name searched delays that lie at the edge of their range, or seem to lie beyond it."""
    at_edge: Flags = (found.delay == high.delay) & (found.nb > 0) & (high.delay > 0)
    for i, j in np.argwhere(at_edge):
        yield (
            f"The delay from {inputs[j]} to {outputs[i]} is {found.delay[i, j]}, at the edge of "
            "the searched range. Raise max_delay."
        )
    excerpt = residuals.excerpt(_SAMPLES_TO_SEEK_IN, _LONGEST_DELAY_SOUGHT // 2)
    longest = min(_LONGEST_DELAY_SOUGHT, int(np.diff(excerpt.edges).max()) // 4)
    tests = ResidualTests.of(excerpt, max(longest, 1), outputs, inputs)
    sizes = abs(tests.cross_correlation)
    clear = sizes.max(axis=0) > np.maximum(2 * tests.cross_correlation_bound, 0.25)
    for i, j in np.argwhere(clear & (sizes.argmax(axis=0) > high.delay) & ~at_edge):
        yield (
            f"{inputs[j]} seems to act on {outputs[i]} after about {sizes[:, i, j].argmax()} "
            f"samples, beyond the edge of the searched range, {high.delay[i, j]}. Raise max_delay."
        )


def about_inputs(record: Record, inputs: list[str]) -> Iterator[str]:
    """Name inputs that tell little."""
    excerpt = record.excerpt(_SAMPLES_TO_SEEK_IN, _RICH_LAGS)
    samples = excerpt.samples(_RICH_LAGS)
    for name, count, u in zip(inputs, record.count_moves(), excerpt.u, strict=True):
        if 0 < count < FEW_MOVES:
            yield f"{name} moves only {count} time(s), so its delays and gains are uncertain."
        elif count and len(samples) > _RICH_LAGS:
            powers = np.linalg.eigvalsh(np.cov(u[samples - np.arange(_RICH_LAGS)[:, None]]))
            if powers[0] < _NO_POWER * powers[-1]:
                yield f"{name} holds few frequencies, so other delays and orders may fit as well."
    alike = abs(correlate(record, 0)[0, record.n_outputs :, record.n_outputs :]) > _LOCKSTEP
    for a, b in np.argwhere(np.triu(alike, 1)):
        yield f"{inputs[a]} and {inputs[b]} move together, so their effects cannot be told apart."


def about_glitches(record: Record, free_run_fit: Floats, inputs: list[str]) -> Iterator[str]:
    """Name wild values of the inputs, unless a good fit shows that the plant felt them."""
    if free_run_fit.min() >= _GOOD_FIT:
        return
    for name, u, usual in zip(inputs, record.u, usual_ranges(record.u), strict=True):
        if (distances := abs(u - np.median(u))).max() > _GLITCH * usual:
            yield (
                f"{name} is far outside its usual range at sample {distances.argmax()}. Inputs are "
                "taken as exact, so if that is a glitch, it hides their effect: mend it or cut it."
            )


def about_poles(radius: float, n_samples: int) -> Iterator[str]:
    if radius >= 1:
        yield f"The model is unstable, with a pole of size {radius:.4g}, so free runs diverge."
    elif radius > np.exp(-5 / n_samples):
        yield (
            f"The slowest time constant, {-1 / np.log(radius):.3g} samples, is long for a record "
            f"of {n_samples}, so the static gains are uncertain."
        )


def about_residuals(tests: ResidualTests) -> Iterator[str]:
    for i, j in np.argwhere(tests.independence_p < _STRICT_LEVEL):
        yield (
            f"The errors of {tests.output_names[i]} correlate with {tests.input_names[j]}, so the "
            "model misses part of that effect."
        )
