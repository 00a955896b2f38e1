"""Least squares for many structures, at a cost that does not depend on the record's length."""

from functools import partial
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import block_diag

from swarmlearn import kernels
from swarmlearn.core import require_memory
from swarmlearn.numerics.linalg import PSDSolver, weighted_gram
from swarmlearn.sysid.data.record import MSE_FLOOR, Record
from swarmlearn.sysid.estimation.order_space import OrderSpace, hill_climb
from swarmlearn.sysid.model.equations import Equations
from swarmlearn.sysid.model.structure import Structure
from swarmlearn.utils.arrays import Flags, Floats, Ints


class LaggedGram(NamedTuple):
    """The centred Gram matrix of some lagged signals, from which any subset of them is fitted."""

    gram: Floats
    means: Floats
    """By (signal, lag). Rows after the first ``n_signals`` belong to the noise."""
    offsets: Ints
    """Signal j at some lag is column ``offsets[j] + lag``."""
    n_signals: int
    n_samples: int

    @classmethod
    def of(cls, record: Record, mask: Flags, samples: Ints, noise: Floats | None = None) -> Self:
        """Sum the products of the lags in ``mask[signal, lag]`` over ``samples``.

        Given the one-step errors of an earlier fit as ``noise``, each lag of an output brings the
        same lag of its noise into the regression. That removes the bias that sensor noise causes
        (the Hannan-Rissanen method).
        """
        n_signals = len(mask)
        if noise is not None:
            record = record._replace(signals=np.concatenate([record.signals, noise]))
            mask = np.concatenate([mask, mask[: len(noise)]])
        n_columns = int(mask.sum())
        require_memory(2 * n_columns * (n_columns + len(samples)), f"Trying {n_columns:,} lags")
        lags = record.lags(mask, samples)
        means = np.zeros(mask.shape)
        means[mask] = lags.mean(axis=0)
        gram = weighted_gram(lags, None, means[mask])
        return cls(gram, means, _offsets(mask), n_signals, len(samples))

    @classmethod
    def from_products(cls, gram: Floats, mask: Flags) -> Self:
        """Take the products of any columns that stand for the lags in ``mask``."""
        return cls(gram, np.zeros(mask.shape), _offsets(mask), len(mask), 1)

    def without_noise(self) -> Self:
        """Return ordinary least squares on the same samples."""
        kept = slice(self.n_signals)
        return self._replace(means=self.means[kept], offsets=self.offsets[kept])

    def fit(self, output: int, candidates: Structure) -> tuple[Equations, Floats]:
        """Fit each row of ``candidates`` as one output's equation, with its mean square error."""
        firsts, counts = candidates.first_lags, candidates.counts
        if n_noises := len(self.means) - self.n_signals:
            firsts, counts = (np.hstack([each, each[:, :n_noises]]) for each in (firsts, counts))
        size = counts.sum(axis=1).max() + 1
        work = np.zeros((size, size)), np.empty(size, np.int64)
        rows = np.zeros((len(counts), *self.means.shape))
        rss = np.empty(len(counts))
        kernels.arx.fit_subsets(self.gram, output, (self.offsets, firsts, counts), work, rows, rss)
        intercepts = self.means[output, 0] - rows.reshape(len(rows), -1) @ self.means.ravel()
        weights = np.ascontiguousarray(rows[:, : self.n_signals])
        return Equations(weights, intercepts), np.maximum(rss, 0) / self.n_samples

    def equations(self, structure: Structure) -> Equations:
        """Fit every output."""
        na, nb, delay = structure.na, structure.nb, structure.delay
        fits = [self.fit(i, Structure(na[[i]], nb[[i]], delay[[i]]))[0] for i in range(len(na))]
        return Equations(*map(np.concatenate, zip(*fits, strict=True)))

    def select_by_bic(self, space: OrderSpace, starts: Ints, penalty: float) -> Ints:
        """Hill-climb from each equation's start, on the BIC with ``penalty`` times its penalty."""

        def bic(output: int, points: Ints) -> Floats:
            _, mse = self.fit(output, space.split(points))
            size = penalty * np.log(self.n_samples) * space.n_parameters(points)
            return np.asarray(self.n_samples * np.log(mse + MSE_FLOOR) + size)

        points = starts.copy()
        for i in np.flatnonzero(space.is_searched).tolist():
            points[i] = hill_climb(partial(bic, i), partial(space.wide_neighbors, i), starts[i])
        return points


def least_squares(record: Record, structure: Structure) -> Equations:
    """Fit one structure by ordinary least squares."""
    mask = structure.candidate_lags(structure.delay)
    return LaggedGram.of(record, mask, record.targets(structure.max_lag)).equations(structure)


def covariance(record: Record, terms: Flags, equations: Equations) -> Floats:
    """Return the covariance of least squares, in the order of ``terms``."""
    samples = record.samples(equations.max_lag)
    blocks = []
    for output, errors in enumerate(equations.errors(record)):
        kept = samples[record.is_measured[output, samples]]
        lags = record.lags(terms[output], kept)
        gram = weighted_gram(lags, None, lags.mean(axis=0))
        variance = np.square(errors[kept]).sum() / max(len(kept) - len(gram) - 1, 1)
        inverse = PSDSolver(gram, MSE_FLOOR, MSE_FLOOR * len(kept)).solve(np.eye(len(gram)))
        blocks.append(variance * inverse)
    return np.asarray(block_diag(*blocks))


def _offsets(mask: Flags) -> Ints:
    counts = mask.sum(axis=1)
    return np.asarray(np.cumsum(counts) - counts - mask.argmax(axis=1))
