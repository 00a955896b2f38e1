"""Experiments laid end to end, so that no lag crosses a join."""

from itertools import pairwise
from math import ceil
from typing import NamedTuple, Self

import numpy as np
from scipy.ndimage import maximum_filter1d

from swarmlearn.utils.arrays import Flags, Floats, Ints

MSE_FLOOR = 1e-12
"""A mean square error of standardised signals below which only rounding is left."""
FEW_MOVES = 10
"""An input that changes fewer times than this counts as a step test."""

_IDLE_KEPT = 50  # Samples, beyond the longest lag. They show the level that the plant rests at.
_SEGMENTS = 8  # In an excerpt. Several let each input have a segment in which it moves.


def true_runs(flags: Flags) -> Ints:
    """Return the (start, stop) of each run of true values."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)


class Record(NamedTuple):
    """The measured signals of one or more experiments."""

    signals: Floats
    """A row for each output and then each input, and a column for each sample."""
    boundaries: Ints
    """Where each experiment starts, and where the last one ends."""
    n_outputs: int
    skipped: Flags | None = None
    """By (output, sample), the values that were filled in. They are lags, but never targets."""

    @classmethod
    def joined(cls, pieces: list[Floats], n_outputs: int) -> Self:
        boundaries = np.cumsum([0] + [piece.shape[1] for piece in pieces])
        return cls(np.ascontiguousarray(np.concatenate(pieces, axis=1)), boundaries, n_outputs)

    @property
    def y(self) -> Floats:
        return self.signals[: self.n_outputs]

    @property
    def u(self) -> Floats:
        return self.signals[self.n_outputs :]

    @property
    def n_samples(self) -> int:
        return int(self.signals.shape[1])

    @property
    def longest_experiment(self) -> int:
        return int(np.diff(self.boundaries).max())

    @property
    def firsts(self) -> Ints:
        """For each sample, the first sample of its experiment."""
        return np.repeat(self.boundaries[:-1], np.diff(self.boundaries))

    @property
    def is_measured(self) -> Flags:
        return np.ones(self.y.shape, bool) if self.skipped is None else ~self.skipped

    def take(self, experiments: list[Ints]) -> Self:
        """Make a record with an experiment for each list of samples."""
        samples = np.concatenate(experiments)
        return type(self)(
            self.signals.take(samples, axis=1),
            np.cumsum([0, *map(len, experiments)]),
            self.n_outputs,
            None if self.skipped is None else self.skipped.take(samples, axis=1),
        )

    def ranges(self, start: int = 0, stop: int | None = None) -> list[Ints]:
        """List the samples of each experiment, or of those parts between two samples."""
        return [np.arange(*ends) for ends in pairwise(np.unique(self.boundaries.clip(start, stop)))]

    def within(self, spans: Ints) -> Flags:
        """Flag the samples from each start to its stop."""
        flags = np.zeros(self.n_samples, bool)
        for start, stop in spans.tolist():
            flags[start:stop] = True
        return flags

    def with_outputs(self, y: Floats) -> Self:
        return self._replace(signals=np.concatenate([y, self.u]))

    def spans(self, max_lag: int) -> Ints:
        """Return each experiment's (start, stop), without its first ``max_lag`` samples."""
        ends = pairwise(self.boundaries.tolist())
        spans = [(start + max_lag, stop) for start, stop in ends if start + max_lag < stop]
        return np.array(spans, np.int64).reshape(-1, 2)

    def samples(self, max_lag: int) -> Ints:
        """List the samples in the `spans`: those that have all their lags."""
        ranges = [np.arange(*span) for span in self.spans(max_lag).tolist()]
        return np.concatenate([np.arange(0), *ranges])

    def targets(self, max_lag: int) -> Ints:
        """List the `samples` at which every output was measured, or all if those are few."""
        samples = self.samples(max_lag)
        if self.skipped is None:
            return samples
        measured = samples[~self.skipped[:, samples].any(axis=0)]
        return measured if 2 * len(measured) > len(samples) else samples

    def pieces(self) -> list[Floats]:
        """Return the signals of each experiment."""
        return [self.signals[:, start:stop] for start, stop in pairwise(self.boundaries)]

    def lags(self, terms: Flags, samples: Ints) -> Floats:
        """Return a row for each of ``samples`` and a column for each ``terms[signal, lag]``."""
        signal, lag = terms.nonzero()
        places = (signal * self.n_samples - lag)[:, None] + samples
        return np.asarray(self.signals.take(places).T)

    def last_lags(self, max_lag: int) -> Floats:
        """Return up to ``max_lag`` samples from the end of the last experiment."""
        return self.signals[:, max(self.boundaries[-2], self.n_samples - max_lag) :].copy()

    def count_moves(self) -> Ints:
        """Count how often each input changes."""
        moves = [np.diff(piece[self.n_outputs :]) != 0 for piece in self.pieces()]
        return np.asarray(np.hstack(moves).sum(axis=1))

    def pad_initial_rest(self, max_lag: int) -> Self:
        """Pad step tests with their first values, so that long lags do not hide an early step."""
        stepped = self.u[self.count_moves() < FEW_MOVES]
        ranges = self.ranges()
        early = [np.diff(stepped[:, samples[: max_lag + 1]]).any() for samples in ranges]
        if not any(early):
            return self
        pairs = zip(ranges, early, strict=True)
        return self.take(
            [np.pad(samples, (max_lag if pads else 0, 0), "edge") for samples, pads in pairs]
        )

    def drop_idle(self, max_lag: int) -> Self:
        """Cut out long stretches in which no signal moves, which would count as evidence."""
        kept = []
        for first, whole in zip(self.boundaries, self.pieces(), strict=False):
            moved = np.diff(whole, prepend=whole[:, :1]).any(axis=0)
            near = maximum_filter1d(moved, 2 * (max_lag + _IDLE_KEPT) + 1)
            kept += [np.arange(*run) for run in first + true_runs(near)]
        return self.take(kept) if 0 < sum(map(len, kept)) < self.n_samples else self

    def most_excited(self, n_samples: int, max_lag: int, shortest: int = 0) -> Self:
        """Keep about ``n_samples``, in the segments where each input in turn varies most."""
        if self.n_samples <= n_samples or self.longest_experiment <= max_lag:
            return self
        # Lags use up at most about a quarter of a segment.
        length = max(n_samples // _SEGMENTS, 4 * max_lag, shortest)
        segments = [
            segment
            for whole in self.ranges()
            if len(whole) > max_lag
            for segment in np.array_split(whole, ceil(len(whole) / length))
        ]
        movement = np.array([self.u[:, s[0] : s[-1] + 1].var(axis=1) * len(s) for s in segments])
        ranks = np.argsort(np.argsort(-movement, axis=0, kind="stable"), axis=0)
        order = np.argsort(np.where(movement > 0, ranks, len(segments)).min(axis=1), kind="stable")
        totals = np.cumsum([len(segments[i]) - max_lag for i in order])
        kept = np.concatenate(
            [segments[i] for i in sorted(order[: totals.searchsorted(n_samples) + 1])]
        )
        # Neighbouring segments stay joined, since a slow plant shows only in a long stretch.
        is_cut = (np.diff(kept) > 1) | np.isin(kept[1:], self.boundaries)
        return self.take(np.split(kept, np.flatnonzero(is_cut) + 1))
