"""Prepare a record for a fit: its scales, its frozen sensors, its outliers and any feedback."""

from typing import NamedTuple

import numpy as np

from swarmlearn.sysid.data.record import Record, true_runs
from swarmlearn.sysid.data.signals import SignalSpec
from swarmlearn.sysid.estimation import nonlinear
from swarmlearn.sysid.estimation.feedback import Feedback, detect_feedback
from swarmlearn.sysid.estimation.initial_model import (
    InitialModel,
    Repair,
    fit_initial_model,
    replace_spikes,
    usual_range,
)
from swarmlearn.sysid.estimation.order_space import OrderSpace
from swarmlearn.utils.arrays import Flags, Floats

_CLIP_SIGMAS = 1e7  # Repairing a larger outlier would leave only its rounding error.
_FEEDBACK_SAMPLES = 3000  # Enough to show a controller. It bounds the time.
_FROZEN_RUN = 10  # Equal readings in a row. Fewer do little harm.
_UNUSUAL_RUN = 4  # Times the length of nearly all other runs, which a coarse sensor makes too.
_FROZEN_JUMP = 2.5  # Times the usual change, when a frozen sensor wakes to a plant that has moved.


class Cleaned(NamedTuple):
    """A standardised record, and what a first model found in it."""

    record: Record
    """Without the frozen stretches, but with the outliers that ``repair`` takes out."""
    repair: Repair
    is_outlier: Flags
    """By (output, sample) of the whole record, with the frozen readings."""
    initial: InitialModel
    feedback: Feedback


def standardize(
    raw: Record, inputs: SignalSpec, outputs: SignalSpec, repairs: bool
) -> tuple[Record, SignalSpec, SignalSpec]:
    """Scale every signal. A huge outlier must not set the scale."""
    inputs = inputs.standardizing(raw.u)
    outputs = outputs.standardizing(replace_spikes(raw.y, usual_range(raw.y)) if repairs else raw.y)
    signals = np.vstack([outputs.to_signals(raw.y.T), inputs.to_signals(raw.u.T)])
    return (
        raw._replace(signals=np.ascontiguousarray(signals.clip(-_CLIP_SIGMAS, _CLIP_SIGMAS))),
        inputs,
        outputs,
    )


def clean(whole: Record, space: OrderSpace, repairs: bool, is_linear: bool) -> Cleaned:
    """Find what to set aside. For a nonlinear model only gross outliers count."""
    is_outlier = np.array([repairs & _is_frozen(y, whole) for y in whole.y])
    is_kept = is_outlier.sum(axis=0) == 0
    measured = whole
    if not is_kept.all():
        runs = [each[a:b] for each in whole.ranges() for a, b in true_runs(is_kept[each])]
        measured = whole.take(runs)
    if 2 * len(measured.samples(space.largest.max_lag)) < len(whole.samples(space.largest.max_lag)):
        measured = whole  # That is how the sensor works, then.
        is_kept[:], is_outlier[:] = True, False
    record = measured
    if repairs and not is_linear:
        record = nonlinear.remove_gross_outliers(record, space)
    initial = fit_initial_model(record, space, repairs and is_linear)
    # The repairs would take setpoint steps for outliers, if the first model is the controller.
    excerpt = initial.excerpt.most_excited(_FEEDBACK_SAMPLES, space.largest.max_lag)
    excerpt = excerpt.with_outputs(replace_spikes(excerpt.y, usual_range(excerpt.y)))
    feedback = detect_feedback(excerpt, initial.equations)
    if feedback.is_present.any():  # With feedthrough, a search would find the controller.
        space = space.causal(feedback.is_present)
        initial = fit_initial_model(record, space, repairs and is_linear, has_feedback=True)
    repair = initial.repair(record)
    is_outlier[:, is_kept] = repair.is_outlier | (record.y != measured.y)
    return Cleaned(record, repair, is_outlier, initial, feedback)


def _is_frozen(y: Floats, record: Record) -> Flags:
    """Flag the readings that repeat for unusually long, while the plant must have moved."""
    changes = np.diff(y)
    is_frozen = np.zeros(len(y), bool)
    runs = true_runs(changes == 0)
    if not changes.any() or np.diff(runs).max(initial=0) < _FROZEN_RUN:
        return is_frozen
    lengths = np.diff(np.flatnonzero(np.r_[1, changes, 1]))
    shortest = max(_FROZEN_RUN, _UNUSUAL_RUN * np.quantile(lengths, 0.95))
    usual_change = np.median(abs(changes[changes != 0]))
    extremes = y.min(), y.max()  # Where a sensor or a plant saturates.
    for first, last in runs[np.diff(runs).ravel() >= shortest].tolist():
        jumps = last < len(changes) and abs(changes[last]) > _FROZEN_JUMP * usual_change
        n_moves = np.diff(record.u[:, first:last]).any(axis=0).sum()
        is_held = (y == y[first]).sum() > 2 * (last - first)  # A level that it often rests at.
        if (jumps or n_moves > 1) and y[first] not in extremes and first and not is_held:
            is_frozen[first + 1 : last + 1] = True
    return is_frozen
