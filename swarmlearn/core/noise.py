"""Judge how noisy a table is before any model is fitted."""

import numpy as np

from swarmlearn.core.data import Data

_MOST_QUERIES = 512
_MOST_NEIGHBOURS = 4096


def noise_share(data: Data) -> float:
    """Estimate the share of the targets' variance that no model could explain, from 0 to 1.

    It is how much nearest neighbours disagree, as in the Gamma test. Distant neighbours may differ
    because the truth is intricate, so the closer half of each class's pairs counts twice: the
    result is the geometric mean of their disagreement and that of all pairs.
    """
    stride = -(-len(data.X) // _MOST_NEIGHBOURS)
    X, Y = data.X[::stride], data.Y[::stride]
    X = X - X.mean(axis=0)
    X = (X / (np.abs(X).max() or 1)).astype(np.float32)
    queries = np.arange(0, len(X), -(-len(X) // _MOST_QUERIES))
    halved_squares = 0.5 * np.einsum("ij,ij->i", X, X)
    closeness = X[queries] @ X.T
    closeness -= halved_squares
    closeness[np.arange(len(queries)), queries] = -np.inf
    nearest = closeness.argmax(axis=1)
    distances = np.square(X[queries] - X[nearest]).sum(axis=1)

    classes = Y[queries] @ np.arange(1, Y.shape[1] + 1) * (data.task == "classification")
    order = np.lexsort((distances, classes))
    starts, stops = (
        np.searchsorted(classes[order], classes[order], side) for side in ("left", "right")
    )
    closer = order[2 * np.arange(len(order)) < starts + stops]

    Y = Y - Y.mean(axis=0)
    gaps = np.square(Y[queries] - Y[nearest]).sum(axis=1)
    spreads = (np.square(Y[queries]) + np.square(Y[nearest])).sum(axis=1) + 1e-300
    shares = np.array([gaps.sum() / spreads.sum(), gaps[closer].sum() / spreads[closer].sum()])
    # Neighbours that always disagree, as in XOR, are as free of noise as those that always agree.
    return float(np.sqrt(np.abs(np.minimum(shares, 2 - shares)).prod()))
