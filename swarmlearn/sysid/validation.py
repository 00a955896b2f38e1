"""Judging a fitted model on a record."""

from operator import index
from typing import Any

import numpy as np
from sklearn.metrics import r2_score

from swarmlearn.core import Floats
from swarmlearn.sysid.description import Description
from swarmlearn.sysid.diagnostics import Comparison, ResidualTests
from swarmlearn.sysid.record import Record
from swarmlearn.sysid.structure import Ints
from swarmlearn.sysid.summary import Summary, summarise


class Validation(Description):
    """The part of `ARX` that says how good a model is."""

    free_run_fit_: Floats
    one_step_fit_: Floats
    held_out_fit_: Floats
    residual_tests_: ResidualTests | None

    def compare(self, u: Any, y: Any) -> Comparison:
        """Run the model free, and one step ahead, from each experiment's first samples."""
        return self._compare(self._read(u, y))

    def score(self, u: Any, y: Any) -> float:
        """Give the mean R² of the free run in `compare`, or −inf if that diverges."""
        comparison = self.compare(u, y)
        if not (abs(comparison.simulated) < 1e100).all():
            return -np.inf
        return float(r2_score(comparison.measured, comparison.simulated))

    def residual_tests(self, u: Any, y: Any, max_lag: int | None = None) -> ResidualTests:
        """Correlate the one-step errors with themselves and the inputs, by default to lag 25."""
        return self._test(self._residuals(self._read(u, y)), max_lag)

    def summary(self, u: Any = None, y: Any = None) -> Summary:
        """Describe the model, and judge it on a record: by default, the one it was fitted to."""
        self._require_fit()
        if u is None and y is None:
            fits = {
                "Free run": self.free_run_fit_,
                "Held-out free run": self.held_out_fit_,
                "One step": self.one_step_fit_,
            }
            return summarise(self, "the training record", fits, self.residual_tests_)
        comparison = self.compare(u, y)
        fits = {"Free run": comparison.free_run_fit, "One step": comparison.one_step_fit}
        return summarise(self, "the record given", fits, self.residual_tests(u, y))

    def _samples(self, record: Record) -> Ints:
        if len(samples := record.samples(self._depth)) < 2:
            raise ValueError(
                f"The record is too short: its first {self._depth} samples only start the model, "
                "and at least 2 must follow."
            )
        return samples

    def _compare(self, record: Record) -> Comparison:
        samples = self._samples(record)
        accounts = record.y, self.dynamics_.free_run(record).y, self.dynamics_.forecast(record, 1)
        measured, simulated, one_step = (
            self._shaped(each[:, samples]).reshape(len(samples), -1) for each in accounts
        )
        time = self.sample_time * samples.astype(np.float64)
        return Comparison(time, measured, simulated, one_step, self.output_names_)

    def _residuals(self, record: Record) -> Record:
        self._samples(record)
        errors = record.with_outputs(record.y - self.dynamics_.forecast(record, 1))
        pieces = [errors.signals[:, start:stop] for start, stop in record.spans(self._depth)]
        return Record.joined(pieces, record.n_outputs)

    def _test(self, residuals: Record, max_lag: int | None = None) -> ResidualTests:
        n_samples = int(residuals.edges[-1])
        if max_lag is None:
            max_lag = max(min(max(25, self._depth + 5), n_samples // 4), 1)
        if not 0 < index(max_lag) < n_samples:
            raise ValueError(f"max_lag must be from 1 to {n_samples - 1}, but is {max_lag}.")
        return ResidualTests.of(residuals, max_lag, self.output_names_, self.input_names_)
