"""Importance sampling of the rows that a sweep trains on."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from swarmlearn.core import Floats, ModelProblem
from swarmlearn.utils.memory import row_blocks
from swarmlearn.utils.parallel import map_blocks

_FIRST_SIZE = 32_000  # A sweep gains nearly as much on these as on all, and they stay in cache.
_ROWS_WORTH_SAMPLING = 1000  # With fewer, a classifier's sweep is quick on all of them.
_CHANCE_BY_ERROR = 4  # A row whose error is a quarter or more is always kept.
_LEAST_CHANCE, _LEAST_KEPT = 0.1, 500  # Which bound the variance that the other rows add.
_LEAST_ERROR = 1e-30  # A perfect fit has none.
_ARRAYS_IN_A_BLOCK = 4  # That `draw` holds at once.


class Sample(NamedTuple):
    """Some rows, with their weights raised so that sums over them estimate those over all."""

    rows: NDArray[np.intp]
    weights: Floats
    is_limited: bool
    """Whether it leaves out more than rows that are classified with confidence."""


def first_size(problem: ModelProblem) -> int | None:
    """Give the limit on a sample's size to begin with, or None if the table needs no limit."""
    return _FIRST_SIZE if len(problem.shares) > 2 * _FIRST_SIZE else None


def needs_sample(problem: ModelProblem, size: int | None) -> bool:
    """Tell if `importance_sample` would leave rows out."""
    n_rows = len(problem.shares)
    is_classified = problem.head.loss == "log_loss" and n_rows > _ROWS_WORTH_SAMPLING
    return is_classified or (size is not None and size < n_rows)


def importance_sample(
    problem: ModelProblem, errors: Floats, size: int | None, rng: Generator
) -> Sample:
    """Draw rows by their errors, and on average no more than ``size`` of them."""
    shares, n_rows = problem.shares, len(errors)
    mean_error = max(float(shares @ errors), _LEAST_ERROR)
    # A row's chance is its share times (slope·error + base), but at most 1.
    slope, base = _CHANCE_BY_ERROR * float(n_rows), max(_LEAST_CHANCE * n_rows, _LEAST_KEPT)
    is_limited = False
    if size and (problem.head.loss != "log_loss" or slope * mean_error + base > size):
        # Half of the sample ignores the errors, so that no row gets a huge weight.
        slope, base, is_limited = size / 2 / mean_error, size / 2, True
    offset = rng.random()

    def draw(block: slice) -> tuple[NDArray[np.intp], Floats]:
        chances = errors[block] * slope
        chances += base
        chances *= shares[block]
        np.minimum(chances, 1, out=chances)
        # Systematic sampling: keep a row if the running sum of the chances passes a whole number.
        ticks = np.floor(chances.cumsum() + offset)
        kept = np.flatnonzero(np.diff(ticks, prepend=0) > 0)
        return kept + block.start, shares[block][kept] / chances[kept]

    rows, weights = zip(*map_blocks(draw, row_blocks(n_rows, _ARRAYS_IN_A_BLOCK)), strict=True)
    return Sample(np.concatenate(rows), np.concatenate(weights), is_limited)
