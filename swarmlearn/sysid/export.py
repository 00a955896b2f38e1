"""Difference equations as a state-space system."""

import numpy as np

from swarmlearn.core import Floats


def state_space(weights: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Give A, B, C and D in observer form: a chain of states for each output's pending terms."""
    n_outputs = len(weights)
    lengths = np.array([row.any(axis=0).nonzero()[0].max(initial=1) for row in weights])
    padded = np.pad(weights, [(0, 0), (0, 0), (0, 1)])
    pending = np.vstack([row.T[1 : n + 1] for row, n in zip(padded, lengths, strict=True)])
    heads = np.cumsum(lengths) - lengths
    shift = np.eye(len(pending), k=1)
    shift[:, heads] = 0
    C, D = np.eye(len(pending))[heads], weights[:, n_outputs:, 0]
    from_outputs, from_inputs = pending[:, :n_outputs], pending[:, n_outputs:]
    return shift + from_outputs @ C, from_inputs + from_outputs @ D, C, D
