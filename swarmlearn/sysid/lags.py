"""The lag builder on its own."""

from typing import Any, NamedTuple

import numpy as np

from swarmlearn.core import Floats, require_memory
from swarmlearn.sysid.reading import layouts, read_record
from swarmlearn.sysid.settings import given_structure
from swarmlearn.sysid.structure import Flags


class Lagged(NamedTuple):
    """A record as rows for any regressor."""

    X: Floats
    """A column for each lagged output, and then for each lagged input."""
    y: Floats
    """The outputs that the rows lead up to."""
    names: list[str]
    """The name of each column of X, such as ``"flow(k-2)"``."""


def make_lags(u: Any, y: Any, na: Any = 1, nb: Any = 1, delay: Any = 1) -> Lagged:
    """Build the regression table of an ARX model. No lag crosses from one experiment to the next.

    Parameters
    ----------
    u, y : array-like or DataFrame, or lists of them
    na, nb, delay : int or array-like
        As for `ARX`. X has each lag that any output uses.

    Returns
    -------
    Lagged
        X, y and the names of X's columns.

    Examples
    --------
    >>> make_lags([1, 2, 3, 4], [10, 20, 30, 40], na=1, nb=2, delay=0).names
    ['y(k-1)', 'u(k)', 'u(k-1)']
    """
    inputs, outputs = layouts(u, y)
    record = read_record(u, y, inputs, outputs)
    structure = given_structure(na, nb, delay, len(outputs.names), len(inputs.names))
    if not len(samples := record.samples(structure.depth)):
        raise ValueError(f"The record is too short for lags up to {structure.depth}.")
    used, targets = np.asarray(structure.used.any(axis=0)), record.y.T[samples]
    require_memory(2.0 * len(samples) * used.sum(), f"A table of {used.sum():,} lags")
    return Lagged(
        np.ascontiguousarray(record.lags(used, samples)),
        targets[:, 0] if outputs.is_flat else targets,
        term_names(used, outputs.names + inputs.names),
    )


def term_names(used: Flags, names: list[str]) -> list[str]:
    """Name each ``used[signal, lag]``."""
    return [f"{names[signal]}(k{-lag or ''})" for signal, lag in np.argwhere(used).tolist()]
