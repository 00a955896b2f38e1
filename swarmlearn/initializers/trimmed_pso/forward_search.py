"""A forward search, which grows the rows of a trimmed fit until it comes to a gap in the errors."""

import numpy as np
from scipy.special import ndtr, stdtrit

from swarmlearn.core import Floats
from swarmlearn.initializers.trimmed_pso.criterion import Sample, invert_root
from swarmlearn.numerics.robust import CURVED

_AGREES = ndtr(3.0)  # A row agrees with a fit if its error is as likely as 3σ.
_WIDER = 2.2  # The factor on the interval of a curved relation.
_MOST_LEVERAGE = 100.0  # Or one in a hundred rows of junk inputs would join by chance.
_MOST_ROUNDS = 30  # It bounds the time if rows keep joining one by one.
_ROUNDING = 1e-6  # A square that the inputs explain but for this share is one of them.


def forward_search(sample: Sample, coef: Floats, scale: float) -> Floats:
    """Fit the rows that lie within the fit's prediction interval, until no more join them.

    A fit to the closest half matches their noise. It knows nothing of directions in which they do
    not vary, where the interval is therefore wide. And if the relation is curved, that half is
    only its straightest part, so a wider gap must set the other rows apart.
    """
    inputs = sample.table[:-1]
    kept, widening = np.abs(sample.errors(coef)) <= scale, 1.0
    # With few rows for each term, the closest ones understate the noise even as more join them.
    overfit = len(kept) / max(len(kept) - sample.rank, 1)
    for _ in range(_MOST_ROUNDS):
        weights, n_kept = sample.shares * kept, int(kept.sum())
        if not n_kept:
            break
        (coef,), (root,) = sample.fit(weights[None])
        if n_kept == len(kept):
            break
        errors, spare = sample.errors(coef), max(n_kept - sample.rank, 1)
        variance = float(weights @ errors**2) / spare  # Of a row's error, times a row's share.
        whitening = invert_root(root[:-1, :-1])
        others = whitening @ inputs.compress(~kept, axis=1)
        leverages = np.minimum(np.einsum("ij,ij->j", others, others), _MOST_LEVERAGE * n_kept)
        bounds = stdtrit(spare, _AGREES) * np.sqrt(variance * (n_kept / weights.sum() + leverages))
        bounds *= overfit
        sizes = np.abs(errors[~kept])
        if widening == 1 and not (sizes <= bounds).any() and (sizes <= _WIDER * bounds).any():
            inverse = whitening.T @ whitening
            curves = _is_curved(inputs * kept, weights, inverse, coef, errors * kept, variance)
            widening = _WIDER if curves else 1.0
        if not (joins := sizes <= widening * bounds).any():
            break
        kept[~kept] = joins
    return coef


def _is_curved(
    inputs: Floats, weights: Floats, inverse: Floats, coef: Floats, errors: Floats, variance: float
) -> bool:
    """Test if the square of an input or of the prediction improves the fit (Ramsey's RESET)."""
    squares = np.vstack([inputs, coef @ inputs]) ** 2
    news = squares - (squares * weights) @ inputs.T @ inverse @ inputs
    sizes = news**2 @ weights + _ROUNDING * squares**2 @ weights
    return bool(((news @ (weights * errors)) ** 2 > CURVED**2 * variance * sizes).any())
