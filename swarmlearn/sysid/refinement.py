"""How far to move from the regressor's coefficients to those of least free-run error."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import chdtrc

from swarmlearn.core import Floats
from swarmlearn.sysid.diagnostics import correlate, percent_fit
from swarmlearn.sysid.drift import EXACT, Drift
from swarmlearn.sysid.equations import Equations
from swarmlearn.sysid.moments import Moments
from swarmlearn.sysid.output_error import NEGLIGIBLE, OutputError
from swarmlearn.sysid.record import Record
from swarmlearn.sysid.structure import Structure

_SHARES = 0.0, 0.5, 0.75, 1.0

_COLOUR_LAGS, _COLOUR_LEVEL = 4, 0.05


class Verdict(NamedTuple):
    """What held-out data say of refinement."""

    share: float
    """How far to go from the plain coefficients to the refined."""
    fit: Floats
    """Each output's held-out free-run fit at that share, or NaN if the record is too short."""

    @classmethod
    def untested(cls, n_outputs: int) -> Self:
        return cls(0.0, np.full(n_outputs, np.nan))


def refine(
    record: Record, structure: Structure, plain: Equations, surely: bool
) -> tuple[Equations, Verdict, Floats | None]:
    """Give the coefficients to keep, the reason, and their standard errors if they have moved."""
    if not surely and not _could_help(record, plain):
        return plain, _cross_validate(record, structure, Drift.none(record), (0.0,)), None
    # The bias of a plain fit would pass for drift, so find the drift that a refined fit leaves.
    unfiltered = OutputError(record, structure, Drift.none(record)).minimise(plain)
    drift = Drift.suiting(record, unfiltered)
    verdict = _cross_validate(record, structure, drift, (1.0,) if surely else _SHARES)
    if not verdict.share:
        return plain, verdict, None
    objective = OutputError(record, structure, drift)
    best = objective.minimise(plain) if drift.rates.any() else unfiltered
    equations = _blend(plain, best, verdict.share)
    return equations, verdict, objective.standard_errors(equations)


def _could_help(record: Record, plain: Equations) -> bool:
    """Tell if the one-step errors are coloured. If they are white, the plain fit is the best."""
    errors = Record(plain.errors(record), record.edges, record.n_outputs)
    correlations = correlate(errors, _COLOUR_LAGS)[1:]
    statistic = record.edges[-1] * np.square(correlations).sum()
    return bool(chdtrc(correlations.size, statistic) < _COLOUR_LEVEL)


def _cross_validate(
    record: Record, structure: Structure, drift: Drift, shares: tuple[float, ...]
) -> Verdict:
    """Fit without each third of the record, plainly and refined, and run free on that third."""
    depth, n_outputs = structure.depth, record.n_outputs
    if not (folds := record.folds(depth, structure.counts.sum(axis=1).max())):
        return Verdict.untested(n_outputs)._replace(share=shares[0])
    losses, measured, runs = np.zeros(len(shares)), [], []
    for kept, held in folds:
        moments = Moments(kept, structure.reach(), kept.samples(depth))
        plain = moments.equations(structure).stabilised()
        refined = OutputError(kept, structure, drift).minimise(plain) if any(shares) else plain
        blends = [_blend(plain, refined, share) for share in shares]
        losses += [held.edges[-1] * drift.loss(held, each) for each in blends]
        measured.append(held.y[:, held.samples(depth)])
        runs.append([each.free_run(held).y[:, held.samples(depth)] for each in blends])
    losses[0] -= NEGLIGIBLE * n_outputs
    best = int(losses.argmin())
    fit = percent_fit(np.hstack(measured).T, np.hstack([run[best] for run in runs]).T)
    return Verdict(shares[best], fit)


def _blend(plain: Equations, refined: Equations, share: float) -> Equations:
    """Go part of the way, or all of it if the plant would be unstable there."""
    between = Equations(*(a + share * (b - a) for a, b in zip(plain, refined, strict=True)))
    return between if between.radius() < 1 else refined


def carry_over(plain: Equations, refined: Equations, tracked: Equations) -> Equations:
    """Correct tracked coefficients as ``plain`` was, but less as the plant moves away from it."""
    correction = np.square(refined.weights - plain.weights).sum(axis=(1, 2))
    distance = np.square(tracked.weights - plain.weights).sum(axis=(1, 2))
    share = correction / (correction + distance + EXACT**2)
    return Equations(
        tracked.weights + share[:, None, None] * (refined.weights - plain.weights),
        tracked.intercept + share * (refined.intercept - plain.intercept),
    )
