"""ARX's parameters, validated, and the structures that they allow."""

from datetime import timedelta
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, StrictBool

from swarmlearn.core import Component, Initializer, Optimizer
from swarmlearn.sysid.data.reading import Log
from swarmlearn.sysid.data.record import Record
from swarmlearn.sysid.estimation.order_space import OrderSpace
from swarmlearn.sysid.model.structure import Structure
from swarmlearn.utils.validation import is_auto

_MAX_ORDER = 10  # For max_order="auto". Few plants need more, and each order costs time.
_MAX_DELAYS = 24, 40  # For max_delay="auto". The cost of a search grows with its square.
_SAMPLES_PER_TERM = 4  # Of an equation with the automatic limits. Fewer would overfit.
_FEWEST_TO_SEARCH = 12  # Samples. With fewer, some structure fits any record exactly.


class Settings(Component, title="ARX"):
    """The parameters of one fit, with the regressor and the plugins resolved."""

    na: Any  # The orders and delays are checked against the record's shape.
    nb: Any
    delay: Any
    regressor: Any
    refine: StrictBool | Literal["auto"]
    repair_outliers: StrictBool
    max_order: PositiveInt | Literal["auto"]
    max_delay: NonNegativeInt | Literal["auto"]
    optimizer: Optimizer
    initializer: Initializer
    max_iter: PositiveInt
    sample_time: (
        PositiveFloat | Literal["auto"] | Annotated[timedelta, Field(strict=True, gt=timedelta(0))]
    )
    random_state: NonNegativeInt | np.random.Generator | np.random.RandomState | None

    @property
    def time_step(self) -> float | None:
        """The seconds between the samples that a log with times is to be resampled at."""
        return self.sample_time.total_seconds() if isinstance(self.sample_time, timedelta) else None

    def sample_time_of(self, log: Log) -> float:
        """Return the time between samples that results show. A number sets the unit of time."""
        if isinstance(self.sample_time, float):
            return self.sample_time
        return self.time_step or log.step or 1.0


def order_space(
    settings: Settings, record: Record, names: list[str]
) -> tuple[OrderSpace, list[str]]:
    """Set the limits of the search. Each constant input is left out, with a warning to give."""
    smallest, largest = _order_limits(settings, record)
    is_constant = (np.ptp(record.u, axis=1) == 0) & largest.nb.any(axis=0)
    messages = []
    for j in np.flatnonzero(is_constant):
        message = f"The input {names[j]} never moves, so its effect is unknown."
        if smallest.nb[:, j].any() or is_constant.all():
            raise ValueError(f"{message} Leave it out, or give a record in which it varies.")
        messages.append(f"{message} It is left out.")
    largest = Structure(largest.na, largest.nb * ~is_constant, largest.delay)
    return OrderSpace(smallest, largest), messages


def _order_limits(settings: Settings, record: Record) -> tuple[Structure, Structure]:
    """Return the smallest and the largest structure allowed, or refuse a record too short."""
    n_outputs, n_inputs = len(record.y), len(record.u)
    lengths = np.diff(record.boundaries)
    length = int(lengths @ lengths) // record.n_samples  # Of the experiment that a sample lies in.
    # Lags use up the start of each experiment, so they may take only a fraction of it.
    affordable = record.n_samples // (_SAMPLES_PER_TERM * (2 * n_outputs + n_inputs))
    order = max(min(_MAX_ORDER, length // 8, affordable), 1)
    delay = min(int(np.clip(length // 20, *_MAX_DELAYS)), length // 3)
    order = order if is_auto(settings.max_order) else int(settings.max_order)
    delay = delay if is_auto(settings.max_delay) else int(settings.max_delay)

    given = settings.na, settings.nb, settings.delay

    def fill(*limits: int) -> Structure:
        na, nb, delay = (a if is_auto(b) else b for a, b in zip(limits, given, strict=True))
        return Structure.given(na, nb, delay, n_outputs, n_inputs)

    largest = fill(order, order, delay)
    needed = int(largest.counts.sum(axis=1).max()) + 2  # An intercept, and an error to measure.
    if any(map(is_auto, given)):
        needed = max(2 * needed, _FEWEST_TO_SEARCH)
    if (usable := len(record.samples(largest.max_lag))) < needed:
        raise ValueError(
            f"The record is too short for the orders: lags up to {largest.max_lag} leave {usable} "
            f"of its {record.n_samples} samples, and {needed} are needed. Give more data, or lower "
            "na, nb, delay, max_order or max_delay."
        )
    return fill(0, 0, 0), largest
