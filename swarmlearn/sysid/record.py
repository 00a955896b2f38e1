"""Experiments laid end to end, so that no lag crosses a join."""

from itertools import pairwise
from math import ceil
from typing import NamedTuple, Self

import numpy as np
from scipy.ndimage import maximum_filter1d

from swarmlearn.core import Floats
from swarmlearn.sysid.structure import Flags, Ints

FEW_MOVES = 10
"""An input that changes less often than this is a step test."""

_FOLDS = 3
_IDLE_KEPT = 50
_PIECES_IN_AN_EXCERPT = 8


def runs(flags: Flags) -> Ints:
    """Give the (start, stop) of each run of true values."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)


class Record(NamedTuple):
    """Measured signals."""

    signals: Floats
    """A row for each output and then each input, and a column for each sample."""
    edges: Ints
    """Where each experiment starts, and where the last one ends."""
    n_outputs: int

    @classmethod
    def joined(cls, pieces: list[Floats], n_outputs: int) -> Self:
        edges = np.cumsum([0] + [piece.shape[1] for piece in pieces])
        return cls(np.ascontiguousarray(np.concatenate(pieces, axis=1)), edges, n_outputs)

    @property
    def y(self) -> Floats:
        return self.signals[: self.n_outputs]

    @property
    def u(self) -> Floats:
        return self.signals[self.n_outputs :]

    def with_outputs(self, y: Floats) -> Self:
        return self._replace(signals=np.concatenate([y, self.u]))

    def spans(self, depth: int) -> Ints:
        """Give the (start, stop) of each run of samples that have ``depth`` samples before them."""
        ends = pairwise(self.edges.tolist())
        spans = [(start + depth, stop) for start, stop in ends if start + depth < stop]
        return np.array(spans, np.int64).reshape(-1, 2)

    def samples(self, depth: int) -> Ints:
        """List the samples in those spans."""
        return np.concatenate(
            [np.arange(0), *(np.arange(*span) for span in self.spans(depth).tolist())]
        )

    def lags(self, used: Flags, samples: Ints) -> Floats:
        """Give a row for each of ``samples`` and a column for each ``used[signal, lag]``."""
        signal, lag = used.nonzero()
        places = (signal * self.signals.shape[1] - lag)[:, None] + samples
        return np.asarray(self.signals.take(places).T)

    @property
    def experiments(self) -> list[Floats]:
        return [self.signals[:, start:stop] for start, stop in pairwise(self.edges)]

    def cut(self, start: int, stop: int) -> list[Floats]:
        """Give the parts of the experiments between two samples."""
        edges = np.unique(np.clip(self.edges, start, stop))
        return [self.signals[:, first:last] for first, last in pairwise(edges)]

    def folds(self, depth: int, n_terms: int) -> list[tuple[Self, Self]]:
        """Pair the rest with each third of the record, unless the model is too large for it."""
        samples, end = self.samples(depth), self.edges[-1]
        if len(samples) < _FOLDS * (n_terms + depth + 3):
            return []
        cuts = [*(part[0] for part in np.array_split(samples, _FOLDS)), end]
        return [
            (
                self.joined(self.cut(0, start) + self.cut(stop - depth, end), self.n_outputs),
                self.joined(self.cut(start - depth, stop), self.n_outputs),
            )
            for start, stop in pairwise(cuts)
        ]

    def count_moves(self) -> Ints:
        """Count how often each input changes."""
        pieces = self.experiments
        return np.asarray(
            sum((np.diff(each[self.n_outputs :]) != 0).sum(axis=1) for each in pieces)
        )

    def rested(self, depth: int) -> Self:
        """Take a step test to start at rest, or long lags would leave no sample near its step."""
        stepped, pieces = self.count_moves() < FEW_MOVES, self.experiments
        early = [np.diff(piece[self.n_outputs :, : depth + 1][stepped]).any() for piece in pieces]
        padded = [
            np.pad(piece, [(0, 0), (depth, 0)], "edge") if pad else piece
            for piece, pad in zip(pieces, early, strict=True)
        ]
        return self.joined(padded, self.n_outputs) if any(early) else self

    def awake(self, depth: int) -> Self:
        """Cut long stretches in which no signal moves. They would count as evidence."""
        pieces, kept = [], depth + _IDLE_KEPT
        for whole in self.experiments:
            moved = np.diff(whole, prepend=whole[:, :1]).any(axis=0)
            near = maximum_filter1d(moved, 2 * kept + 1)
            pieces += [whole[:, start:stop] for start, stop in runs(near)]
        return self.joined(pieces, self.n_outputs) if pieces else self

    def excerpt(self, n_samples: int, depth: int) -> Self:
        """Keep about ``n_samples``, in the pieces where each input in turn moves most."""
        if self.edges[-1] <= n_samples:
            return self
        longest = max(n_samples // _PIECES_IN_AN_EXCERPT, 4 * depth)
        pieces = [
            piece
            for whole in self.experiments
            if whole.shape[1] > depth
            for piece in np.array_split(whole, ceil(whole.shape[1] / longest), axis=1)
        ]
        if not pieces:
            return self
        movement = np.array([piece[self.n_outputs :].var(1) * piece.shape[1] for piece in pieces])
        ranks = np.argsort(np.argsort(-movement, axis=0, kind="stable"), axis=0)
        order = np.argsort(np.where(movement > 0, ranks, len(pieces)).min(axis=1), kind="stable")
        n_pieces = (
            np.searchsorted(np.cumsum([pieces[i].shape[1] - depth for i in order]), n_samples) + 1
        )
        return self.joined([pieces[i] for i in sorted(order[:n_pieces])], self.n_outputs)
