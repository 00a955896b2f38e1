"""Recursive identification: the regressors learn from a stream, and the structure stays."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from swarmlearn.core.state import spawn_rng
from swarmlearn.numerics.scaling import Scaling
from swarmlearn.sysid.data.reading import Log, Source, read_first
from swarmlearn.sysid.data.record import MSE_FLOOR, Record
from swarmlearn.sysid.estimation.initial_model import SEARCH_SAMPLES
from swarmlearn.sysid.estimation.integrators import with_pole_at_one
from swarmlearn.sysid.estimation.regressors import clones, fit_copies, read_equations
from swarmlearn.sysid.estimation.settings import Settings
from swarmlearn.sysid.estimation.streams import StreamFilter
from swarmlearn.sysid.model.equations import Equations
from swarmlearn.sysid.model.narx import NARXModel
from swarmlearn.sysid.model.plant import PlantModel
from swarmlearn.sysid.model.structure import Structure
from swarmlearn.sysid.reports.diagnostics import FitReport
from swarmlearn.utils.arrays import Floats
from swarmlearn.utils.storage import stored_as

_ROWS_PER_TERM = 10  # With fewer, a regressor is fitted to every row, excited or not.


@stored_as("identification")
class Identification(NamedTuple):
    """A model, what its fit found out, and what it takes to go on learning."""

    model: PlantModel
    report: FitReport
    lag_buffer: Floats
    """The last samples that the regressors saw, which are the first lags of the next ones."""
    before_refinement: Equations
    """The regressors' own equations at the end of the fit."""
    after_refinement: Equations
    stream_filter: StreamFilter | None = None
    last_time: float | None = None
    """Of the last sample, if it had a time."""


def ready_to_track(
    model: PlantModel, report: FitReport, log: Log, record: Record
) -> Identification:
    """Pass a fitted model's record through a `StreamFilter`, as if it had been a stream.

    If refinement changed the model, its regressors are fitted again to what the filter gives.
    """
    narx = model.narx
    record = record.take(record.ranges(max(record.n_samples - SEARCH_SAMPLES, 0)))
    lags = np.empty((len(record.signals), 0))
    stream_filter, rows = _prepared(StreamFilter.of(narx, True), narx, record, lags, True)
    own = narx.equations
    if not narx.correction:
        terms = narx.structure.term_mask
        if narx.noise is not None:
            n_rows = rows.is_measured[:, rows.samples(model.max_lag)].sum(axis=1).min()
            kept = (
                rows if n_rows >= _ROWS_PER_TERM * terms.sum() + 2 else rows._replace(skipped=None)
            )
            narx = narx._replace(regressors=fit_copies(narx.regressors, terms, kept, kept.y))
        own = read_equations(narx.regressors, terms) or own
    lags = narx.training_set(rows)[0].last_lags(model.max_lag)
    end = _span(log.sources[-1])[1]
    return Identification(
        replace(model, narx=narx), report, lags, own, narx.equations, stream_filter, end
    )


def start_stream(u: Any, y: Any, settings: Settings) -> Identification:
    """Make a model of the given structure that has learnt nothing yet."""
    inputs, outputs, log = read_first(u, y, settings.time_step)
    raw = log.record
    # The first row says nothing of scales, so it only centres. The regressor does the scaling.
    inputs = inputs._replace(scaling=Scaling(raw.u[:, 0].copy(), np.ones(len(raw.u))))
    outputs = outputs._replace(scaling=Scaling(raw.y[:, 0].copy(), np.ones(len(raw.y))))
    structure = Structure.given(settings.na, settings.nb, settings.delay, len(raw.y), len(raw.u))
    zeros = Equations.zeros(structure.term_mask)
    regressors = clones(settings.regressor, raw.n_outputs, spawn_rng(settings.random_state))
    narx = NARXModel(structure, zeros, regressors)
    model = PlantModel(
        inputs, outputs, settings.sample_time_of(log), narx, log.step or settings.time_step
    )
    report = FitReport.untested(structure.term_mask, 0, np.empty((0, 2), np.int64), 0.0)
    return Identification(model, report, np.empty((len(raw.signals), 0)), zeros, zeros)


def track(
    state: Identification, u: Any, y: Any, new_experiment: bool, finds_step: bool
) -> Identification:
    """Learn from more samples. ``state`` is not changed.

    With ``finds_step``, a stream that began with a single timed row takes its sample time now.
    """
    model, report = state.model, state.report
    log = model.read(u, y)
    record = log.record
    first, last = _span(log.sources[0])
    if (
        first is not None
        and last is not None
        and state.last_time is not None
        and not new_experiment
    ):
        step = model.time_step or log.step or max(first - state.last_time, 0) or None
        if step != model.time_step:
            model = replace(
                model,
                time_step=step,
                sample_time=step if finds_step and step else model.sample_time,
            )
        n_missed = round((first - state.last_time) / (step or 1)) - 1
        if n_missed < 0 and last >= state.last_time:  # Rows that were sent again.
            if -n_missed >= record.n_samples:
                return state
            record = record.take(record.ranges(-n_missed))
        else:
            new_experiment = n_missed != 0
    stream_filter = state.stream_filter or StreamFilter.of(model.narx, False)._replace(
        recent=state.lag_buffer
    )
    stream_filter, rows = _prepared(
        stream_filter, model.narx, record, state.lag_buffer, new_experiment
    )
    n_samples = report.n_samples + record.n_samples
    signals, targets = model.narx.training_set(rows)
    if rows.is_measured[:, rows.samples(model.max_lag)].any():
        model = replace(model, narx=_updated(state, rows, signals, targets))
        terms = model.narx.structure.term_mask
        fresh = FitReport.untested(terms, n_samples, report.outliers, report.refinement)
        report = fresh._replace(method=report.method, has_feedback=report.has_feedback)
    return state._replace(
        model=model,
        report=report._replace(n_samples=n_samples),
        lag_buffer=signals.last_lags(model.max_lag),
        stream_filter=stream_filter,
        last_time=_span(log.sources[-1])[1],
    )


def _span(source: Source) -> tuple[float | None, float | None]:
    """Return the times of an experiment's first and last samples, if it has times."""
    if source.times is None or source.times.labels is None:
        return None, None
    first, last = source.times.origin + source.times.offsets[source.rows[[0, -1]]]
    return float(first), float(last)


def _prepared(
    stream_filter: StreamFilter, narx: NARXModel, record: Record, lags: Floats, is_new: bool
) -> tuple[StreamFilter, Record]:
    pieces = []
    ranges = record.ranges()
    for number, samples in enumerate(ranges):
        piece = record if len(ranges) == 1 else record.take([samples])
        stream_filter, piece = stream_filter.prepare(narx, piece, lags, is_new or number > 0)
        pieces.append(piece)
    joined = Record.joined([piece.signals for piece in pieces], record.n_outputs)
    return stream_filter, joined._replace(skipped=~np.hstack([p.is_measured for p in pieces]))


def _updated(state: Identification, rows: Record, signals: Record, targets: Floats) -> NARXModel:
    """Train the regressors on the lags of ``signals``, and read the new equations off them."""
    narx = state.model.narx
    terms = narx.structure.term_mask
    if narx.output_limits is not None:
        values = np.hstack([narx.output_limits, rows.y])
        narx = narx._replace(output_limits=np.column_stack([values.min(1), values.max(1)]))
    regressors = fit_copies(narx.regressors, terms, signals, targets, online=True)
    narx = narx._replace(regressors=regressors, covariance=None)
    if narx.correction:
        return narx
    if (tracked := read_equations(regressors, terms)) is None:  # They are the whole model, then.
        return narx._replace(equations=Equations.zeros(terms), correction="in_loop")
    equations = _reapply_refinement(state, tracked)
    if state.after_refinement.has_integrator:  # It is in the plant's nature, and does not drift.
        equations = _integrating(narx.structure, equations, rows)
    return narx._replace(equations=equations)


def _integrating(structure: Structure, equations: Equations, rows: Record) -> Equations:
    """Put the slowest pole back at 1, and keep the equations' value at the last sample learnt."""
    moved = with_pole_at_one(structure, equations, np.eye(structure.counts.sum()))
    last = rows.signals[:, np.flatnonzero(rows.is_measured.any(axis=0))[-1]]
    shift = (equations.weights - moved.weights).sum(axis=2) @ last
    return moved._replace(intercept=moved.intercept + shift).stabilized()


def _reapply_refinement(state: Identification, tracked: Equations) -> Equations:
    """Correct tracked coefficients as refinement did, but less as the plant moves from the fit."""
    before, after = state.before_refinement, state.after_refinement
    correction = np.square(after.weights - before.weights).sum(axis=(1, 2))
    distance = np.square(tracked.weights - before.weights).sum(axis=(1, 2))
    share = correction / (correction + distance + MSE_FLOOR**2)
    return Equations(
        tracked.weights + share[:, None, None] * (after.weights - before.weights),
        tracked.intercept + share * (after.intercept - before.intercept),
    )
