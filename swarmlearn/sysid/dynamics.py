"""A fitted model's free runs and forecasts, on standardised signals."""

from collections import deque
from typing import Any, NamedTuple

import numpy as np

from swarmlearn.core import Floats
from swarmlearn.sysid.equations import Equations
from swarmlearn.sysid.record import Record
from swarmlearn.sysid.structure import Flags, Ints


class Dynamics(NamedTuple):
    """Linear equations and, in a nonlinear model, a regressor that corrects each."""

    equations: Equations
    used: Flags
    corrections: tuple[Any, ...] = ()
    fed_back: bool = False
    """Whether the corrections join the equations, or are added to those equations' free run."""
    ranges: Floats | None = None
    """The lowest and highest values of a nonlinear model's outputs."""

    def lessons(self, record: Record) -> tuple[Record, Floats]:
        """Give the signals whose lags the corrections read, and what they should predict."""
        if self.fed_back:
            return record, self.equations.errors(record)
        run = self.equations.free_run(record)
        return run, record.y - run.y

    def free_run(self, record: Record) -> Record:
        """Replace the outputs, after each experiment's first samples, with simulated ones."""
        if not self.corrections:
            return self.equations.free_run(record)
        if not self.fed_back:
            run, added = self._beside(record)
            return record.with_outputs(self._confined(run.y + added))
        run = record.with_outputs(record.y)
        terms = [used.nonzero() for used in self.used]
        for k in record.samples(self.equations.depth):
            for output, (signal, lag) in enumerate(terms):
                run.signals[output, k] = self._step(output, run.signals[signal, k - lag][None])[0]
        return run

    def forecast(self, record: Record, horizon: int) -> Floats:
        """Predict each output from the measured ones up to ``horizon`` samples before it."""
        depth = self.equations.depth
        if horizon >= np.diff(record.edges).max() - depth:
            return self.free_run(record).y
        if self.corrections and not self.fed_back:
            linear, (_, added) = Dynamics(self.equations, self.used), self._beside(record)
            ahead = linear.forecast(record.with_outputs(record.y - added), horizon)
            return self._confined(ahead + added)
        # known[lag - 1] holds the outputs that stand at that lag: predicted, or else measured.
        known, samples = deque([record.y] * max(depth, 1), max(depth, 1)), record.samples(depth)
        for _ in range(horizon):
            predicted = record.y.copy()
            for output, used in enumerate(self.used):
                lags = np.empty((used.sum(), len(samples)))
                for row, (signal, lag) in zip(lags, np.argwhere(used), strict=True):
                    source = known[lag - 1] if signal < record.n_outputs else record.signals
                    row[:] = source[signal].take(samples - lag)
                predicted[output, samples] = self._step(output, lags.T)
            known.appendleft(predicted)
        return known[0]

    def _step(self, output: int, lags: Floats) -> Floats:
        weights, intercept = self.equations
        values: Floats = lags @ weights[output, self.used[output]] + intercept[output]
        if self.corrections and lags.size:
            values += np.ravel(self.corrections[output].predict(lags))
        return values if self.ranges is None else values.clip(*self.ranges[output])

    def _beside(self, record: Record) -> tuple[Record, Floats]:
        """Give the linear free run, and the corrections to add to it."""
        depth, added = self.equations.depth, np.zeros_like(record.y)
        starts, samples = record.spans(depth)[:, 0], record.samples(depth)
        # The measured start already holds a correction, which the linear run must not repeat.
        first = self._corrections(record, starts)
        added[:, starts[:, None] - np.arange(1, depth + 1)] = first[..., None]
        run = self.equations.free_run(record.with_outputs(record.y - added))
        added[:, samples] = self._corrections(run, samples)
        return run, added

    def _corrections(self, record: Record, samples: Ints) -> Floats:
        values = np.zeros((record.n_outputs, len(samples)))
        for row, used, regressor in zip(values, self.used, self.corrections, strict=True):
            if (lags := record.lags(used, samples)).size:
                row[:] = np.ravel(regressor.predict(lags))
        return values

    def _confined(self, y: Floats) -> Floats:
        return y if self.ranges is None else y.clip(*self.ranges.T[..., None])
