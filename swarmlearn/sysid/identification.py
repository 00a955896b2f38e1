"""The path from a standardised record to a model."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.linear_model import LinearRegression

from swarmlearn.core import Floats, Optimizer, Stopping
from swarmlearn.sysid import nonlinear, refinement, regression
from swarmlearn.sysid.dynamics import Dynamics
from swarmlearn.sysid.equations import Equations
from swarmlearn.sysid.pilot import Pilot, fit_pilot
from swarmlearn.sysid.record import Record
from swarmlearn.sysid.regression import Regression
from swarmlearn.sysid.search import search
from swarmlearn.sysid.settings import Settings
from swarmlearn.sysid.space import Spaces
from swarmlearn.sysid.structure import Flags, Structure

STEPPED_SAMPLES = 4_000
"""The longest record that a fit runs through by calling a regressor for each sample."""

_SEARCH_SAMPLES = 8_000
_REFINEMENT_SAMPLES, _REFINEMENT_VALUES = 50_000, 4_000_000
_PATIENCE = 10


class Identified(NamedTuple):
    """A model, and what its fit found out."""

    structure: Structure
    dynamics: Dynamics
    regression: Regression
    standard_errors: Floats
    """In the order of the terms."""
    refinement: float
    held_out_fit: Floats
    record: Record
    """The record that it was fitted to, without the sensor's spikes."""
    outliers: Flags


class Identification(NamedTuple):
    """The choices that a fit works with."""

    low: Structure
    high: Structure
    settings: Settings
    regressor: Any
    optimizer: Optimizer
    rng: np.random.Generator

    def run(self, record: Record) -> Identified:
        """Repair outliers, choose the structure, regress, and refine."""
        found = self._linear(record, *self._structure(record))
        return found or self._nonlinear(record)

    def _pilot(self, record: Record) -> tuple[Pilot, Spaces, Record]:
        """Give the first model, the structures allowed, and the samples that judge them."""
        spaces = Spaces.between(self.low, self.high)
        depth = spaces.depth
        excerpt = record.rested(depth).awake(depth).excerpt(_SEARCH_SAMPLES, depth)
        return fit_pilot(excerpt, spaces, self.settings.repair_outliers), spaces, excerpt

    def _structure(self, record: Record) -> tuple[Pilot, Structure]:
        pilot, spaces, excerpt = self._pilot(record)
        if not self._searches:
            return pilot, self.low
        stopping = Stopping(max_iter=self.settings.max_iter, n_iter_no_change=_PATIENCE)
        calmed = pilot.repair(excerpt).calmed
        return pilot, search(calmed, spaces, pilot, self.optimizer, stopping, self.rng)

    @property
    def _searches(self) -> bool:
        return not np.array_equal(np.hstack(self.low), np.hstack(self.high))

    def _linear(self, record: Record, pilot: Pilot, structure: Structure) -> Identified | None:
        """Give None if the regressor proves to be nonlinear."""
        rested, shown = record.rested(structure.depth), pilot.repair(record)
        repair = shown if rested is record else pilot.repair(rested)
        used = structure.used
        unfitted = Regression.unfitted(self.regressor, used, self.rng)
        fitted = unfitted.fitted(repair.despiked, repair.despiked.y, repair.flagged)
        if (plain := fitted.equations()) is None:
            return None
        equations, verdict, errors = self._improved(plain, repair.calmed, pilot, structure)
        if errors is None:
            errors = regression.standard_errors(repair.despiked, used, equations, repair.flagged)
        dynamics = Dynamics(equations, used)
        return Identified(
            structure, dynamics, fitted, errors, *verdict, shown.despiked, shown.flagged
        )

    def _improved(
        self, plain: Equations, record: Record, pilot: Pilot, structure: Structure
    ) -> tuple[Equations, refinement.Verdict, Floats | None]:
        """Stabilise and refine, as far as the settings and the plant allow."""
        wish, untested = self.settings.refine, refinement.Verdict.untested(record.n_outputs)
        if pilot.is_unstable or not (n_terms := int(structure.counts.sum())):
            return plain, untested, None
        if not wish:
            return plain.stabilised() if self._searches else plain, untested, None
        affordable = max(_REFINEMENT_VALUES // (record.n_outputs * n_terms), _SEARCH_SAMPLES)
        depth, stable = structure.depth, plain.stabilised()
        excerpt = record.awake(depth).excerpt(min(affordable, _REFINEMENT_SAMPLES), depth)
        # Shrinking the poles spoils the gains, so such a model needs refinement.
        return refinement.refine(excerpt, structure, stable, wish is True or stable is not plain)

    def _nonlinear(self, record: Record) -> Identified:
        wide = self._replace(low=nonlinear.doubled(self.low), high=nonlinear.doubled(self.high))
        spikes = np.zeros(record.y.shape, bool)
        if self.settings.repair_outliers:
            squared = nonlinear.with_squares(record)
            spikes, y = nonlinear.gross_spikes(squared, wide._pilot(squared)[0])
            record = record.with_outputs(y)
        # Whatever else a linear model takes for outliers may be the very thing to learn.
        settings = self.settings.replace(repair_outliers=False)
        base = self._replace(regressor=LinearRegression(), settings=settings)
        pilot, structure = base._structure(record)
        if not self.low.nb.any() and not self.low.delay.any():
            wide = base._replace(low=wide.low, high=wide.high)
            structure = nonlinear.merged(wide._structure(nonlinear.with_squares(record))[1])
        found = base._linear(record, pilot, structure)
        assert found is not None
        unfitted = Regression.unfitted(self.regressor, structure.used, self.rng)
        fed_back, fit = not settings.refine or pilot.is_unstable, np.full(record.n_outputs, np.nan)
        if settings.refine == "auto" and not fed_back:
            excerpt = record.excerpt(STEPPED_SAMPLES, structure.depth)
            fed_back, fit = nonlinear.better_place(found.dynamics, unfitted, excerpt)
        dynamics = nonlinear.corrected(found.dynamics, unfitted, record, fed_back)
        return found._replace(
            dynamics=dynamics,
            regression=unfitted._replace(regressors=dynamics.corrections),
            standard_errors=np.full(structure.used.sum(), np.nan),
            held_out_fit=fit,
            outliers=spikes,
        )
