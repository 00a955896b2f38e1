"""The regression table of an ARX model, for use with any regressor."""

from typing import Any, NamedTuple

import numpy as np

from swarmlearn.core import Floats, require_memory
from swarmlearn.sysid.data.reading import read_first
from swarmlearn.sysid.model.structure import Structure, term_names


class Lagged(NamedTuple):
    """A record as rows for any regressor.

    Parameters
    ----------
    X : ndarray of shape (n_rows, n_terms)
        A column for each lagged output, and then for each lagged input.
    y : ndarray of shape (n_rows,) or (n_rows, n_outputs)
        The outputs that the rows predict.
    names : list of str
        The name of each column of X, such as ``"flow(k-2)"``.
    """

    X: Floats
    y: Floats
    names: list[str]


def make_lags(u: Any, y: Any, na: Any = 1, nb: Any = 1, delay: Any = 1) -> Lagged:
    """Build the regression table of an ARX model. No lag crosses from one experiment to the next.

    Parameters
    ----------
    u, y : array-like or DataFrame, or lists of them
        The inputs and the outputs, as for `ARX.fit`.
    na, nb, delay : int or array-like, default=1
        The orders and delays, as for `ARX`. X has each lag that any output uses.

    Returns
    -------
    Lagged
        X, y and the names of X's columns.

    Examples
    --------
    >>> make_lags([1, 2, 3, 4], [10, 20, 30, 40], na=1, nb=2, delay=0).names
    ['y(k-1)', 'u(k)', 'u(k-1)']
    """
    inputs, outputs, (record, _) = read_first(u, y)
    structure = Structure.given(na, nb, delay, len(record.y), len(record.u))
    if not len(samples := record.samples(structure.max_lag)):
        raise ValueError(f"The record is too short for lags up to {structure.max_lag}.")
    terms = np.asarray(structure.term_mask.any(axis=0))
    require_memory(2.0 * len(samples) * terms.sum(), f"A table of {terms.sum():,} lags")
    X = np.ascontiguousarray(record.lags(terms, samples))
    targets = outputs.to_table(record.y.T[samples].T)
    return Lagged(X, targets, term_names(terms, outputs.names + inputs.names))
