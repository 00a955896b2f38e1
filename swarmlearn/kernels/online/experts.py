"""NLMS experts with fixed-share mixing, which follow a plant however fast it drifts.

Each output has eight linear predictors, one in each SIMD lane. The first has a gain that falls as
in recursive least squares (RLS). Six are normalised least mean squares (NLMS) filters with fixed
gains, and four of those also learn a trend in the weights, so that they do not lag behind a drift.
The last expert belongs to the change detector. The robust prediction is the experts' mean, weighted
by how likely each has made the recent rows: the fixed-share algorithm of Herbster and Warmuth.
"""

import numpy as np

from swarmlearn.kernels.online.state import (
    DETECTOR_EXPERT,
    N_EXPERTS,
    RLS_EXPERT,
    OutputState,
)
from swarmlearn.kernels.runtime.jit import inline
from swarmlearn.kernels.runtime.simd import Float64x8, is_positive, load, store, total
from swarmlearn.numerics.linalg import TINY
from swarmlearn.utils.arrays import Floats

IS_RLS, IS_DETECTOR = np.eye(N_EXPERTS)[[RLS_EXPERT, DETECTOR_EXPERT]]
_GAINS = np.array([0.0, 0.02, 0.03, 0.08, 0.2, 0.5, 1.0, 0.0])  # From slow drifts to one-row fits.
_TREND_GAINS = 0.3 * _GAINS * np.array([0, 0, 1, 1, 1, 1, 0, 0])  # Near critical damping.
_TREND_DECAY = 0.998  # A trend fades, or it would run on for ever while the inputs are idle.
_FIXED_SHARE = 2e-4  # The chance, on each row, that a given expert has just become the best.
_FIXED_SHARES = _FIXED_SHARE * (1 - IS_DETECTOR)
_WEAK = 6 * _FIXED_SHARE  # An expert with less lives on the fixed share alone.
_DEGREES_OF_FREEDOM = 3  # Tails so heavy that one outlier cannot decide between the experts.


@inline
def mean_weight(output: OutputState, term: int) -> float:
    """Give one weight of the mixture."""
    return float(total(load(output.mixture, 0) * load(output.weights, term)))


@inline
def step_sizes(share: float, leverage: float, n_terms: int, rls_gain: float) -> Float64x8:
    """Give each expert's α / max(‖z‖², d), short of overshooting. Whitened, d is ``n_terms``."""
    sizes = load(_GAINS, 0) * (share / max(leverage, n_terms)) + load(IS_RLS, 0) * rls_gain
    return min(sizes, 1 / max(leverage, TINY))


@inline
def nlms_step(output: OutputState, direction: Floats, steps: Float64x8) -> None:
    """Move each expert by its step along ``direction``, and by its trend."""
    trend_steps = steps * load(_TREND_GAINS, 0) * (1 / len(output.weights))
    for j in range(np.uintp(len(output.weights))):
        trend = _TREND_DECAY * load(output.trends, j) + direction[j] * trend_steps
        store(output.trends, j, trend)
        store(output.weights, j, load(output.weights, j) + trend + direction[j] * steps)


@inline
def update_mixture(output: OutputState, errors: Float64x8, error: float) -> Float64x8:
    """Apply the fixed share and then Bayes' rule, given the experts' and the mixture's errors.

    Return the square root of each expert's likelihood over the mixture's, under Student's t.
    """
    # The two bounds keep the square of a ratio finite, also where there is no noise.
    noise = _DEGREES_OF_FREEDOM * output.status[0].variance + 1e-200
    ratios = min((noise + error**2) / (noise + errors * errors), 1e50)
    # The fixed share comes first, so that a hopeless expert has no part in the next prediction.
    posterior = (load(output.mixture, 0) + load(_FIXED_SHARES, 0)) * ratios * ratios
    store(output.mixture, 0, posterior * (1 / total(posterior)))
    return ratios


@inline
def reset_weak_experts(output: OutputState) -> None:
    """Move the experts that have lost their share to the mean, so that they can compete again."""
    weak = is_positive(_WEAK - load(output.mixture, 0))
    for j in range(len(output.weights)):
        kept = (1.0 - weak) * load(output.weights, j)
        store(output.weights, j, kept + weak * mean_weight(output, j))
        store(output.trends, j, (1.0 - weak) * load(output.trends, j))
