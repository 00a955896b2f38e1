"""Which lags each equation uses."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, Self

import numpy as np

from swarmlearn.utils.arrays import Flags, Ints
from swarmlearn.utils.storage import stored_as


@stored_as("structure")
@dataclass(frozen=True, eq=False)
class Structure:
    """Orders and delays as in MATLAB's ``arx``, with a row for each output's equation."""

    na: Ints
    nb: Ints
    delay: Ints

    @classmethod
    def given(cls, na: Any, nb: Any, delay: Any, n_outputs: int, n_inputs: int) -> Self:
        """Validate a user's orders and delays, and broadcast numbers and rows to matrices."""
        return cls(
            _matrix("na", na, (n_outputs, n_outputs)),
            _matrix("nb", nb, (n_outputs, n_inputs)),
            _matrix("delay", delay, (n_outputs, n_inputs)),
        )

    @property
    def first_lags(self) -> Ints:
        """The first lag of each signal, outputs before inputs."""
        return np.concatenate([np.ones_like(self.na), self.delay], axis=1)

    @property
    def counts(self) -> Ints:
        """How many lags of each signal are used."""
        return np.concatenate([self.na, self.nb], axis=1)

    @cached_property
    def max_lags(self) -> Ints:
        """The longest lag of each signal, in any equation."""
        return np.asarray(np.where(self.counts, self.first_lags + self.counts - 1, 0).max(axis=0))

    @cached_property
    def max_lag(self) -> int:
        return int(self.max_lags.max())

    @cached_property
    def term_mask(self) -> Flags:
        """Whether each (output, signal, lag) is a term."""
        steps = np.arange(self.max_lag + 1) - self.first_lags[..., None]
        return (steps >= 0) & (steps < self.counts[..., None])

    @property
    def has_effect(self) -> Flags:
        """Whether each input reaches each output, directly or through other outputs."""
        links = (self.na > 0) | np.eye(len(self.na), dtype=bool)
        return np.asarray(np.linalg.matrix_power(links, len(links)) @ (self.nb > 0))

    def candidate_lags(self, shortest_delay: Ints) -> Flags:
        """Flag each (signal, lag) up to the longest: outputs from 0, inputs from these delays."""
        lags = np.arange(self.max_lag + 1)
        input_starts = np.where(self.nb, shortest_delay, len(lags)).min(axis=0)
        starts = np.r_[np.zeros(self.na.shape[1]), input_starts]
        return np.asarray((lags >= starts[:, None]) & (lags <= self.max_lags[:, None]))


def term_names(terms: Flags, names: list[str]) -> list[str]:
    """Name each ``terms[signal, lag]``, as in "flow(k-2)"."""
    return [f"{names[signal]}(k{-lag or ''})" for signal, lag in np.argwhere(terms).tolist()]


def _matrix(name: str, value: Any, shape: tuple[int, int]) -> Ints:
    matrix = np.array(value, object)
    # Below 2⁶², a delay plus an order still fits an int64.
    if not all(isinstance(n, Real) and 0 <= float(n) < 2**62 and n % 1 == 0 for n in matrix.flat):
        raise ValueError(f"{name} must hold whole numbers from 0 up, but is {value!r}.")
    if matrix.shape not in [(), shape] and (name == "na" or matrix.shape != shape[1:]):
        raise ValueError(
            f"{name} must be a number or a matrix of shape {shape}, with a row for each output, "
            f"but has shape {matrix.shape}."
        )
    return np.array(np.broadcast_to(matrix, shape), np.int64, order="C")
