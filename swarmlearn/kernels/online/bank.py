"""Mixes the robust experts with the `rls` filters, which follow a plant that no line describes.

The robust experts take large errors for outliers. On a real plant with little noise those errors
are its own behaviour, and plain RLS with the right memory predicts far better. So the prediction is
a mean of the robust one, in the first lane, and seven filters'. Each one's share falls as a power
of its fading sum of squared errors, which is Bayes' rule when the noise is unknown. A filter that
is clearly worse on ordinary rows gets no share, so that it cannot win by fitting outliers.

The filters cost several times as much as all the rest, so they sleep while none is of use. They
wake with the robust weights. These fields are the bank's:

``counts.bank_rows``, ``counts.bank_weight``
    The rows until it may sleep, or 0 while it does, and the weight of the rows that it rests on.
``status.bank_error``
    A running mean of the mixture's squared errors, which a large one raises only by degrees.
"""

import numpy as np

from swarmlearn.kernels.online import rls
from swarmlearn.kernels.online.matrices import combine
from swarmlearn.kernels.online.state import N_EXPERTS, StreamState
from swarmlearn.kernels.online.trial import mixed_weight
from swarmlearn.kernels.runtime.jit import inline
from swarmlearn.kernels.runtime.simd import Float64x8, is_positive, load, store, total
from swarmlearn.utils.arrays import Floats

_IS_ROBUST = np.eye(N_EXPERTS)[0]
# The shorter a memory, the noisier the weights, so the more evidence that filter needs.
_PRIOR = np.array([1, 0.3, 0.1, 0.03, 0.01, 0.003, 0.003, 0.003])
_TINY = 1e-200  # A floor under squares, whose ratios then stay finite and are never subnormal.

_CORRELATED = 0.3  # Of `status.agreement`. It is over three times what chance gives.
_VAST = 200.0  # In variances of the noise. The experts soon learn smaller errors by themselves.
_FIRST_ROWS = 1024.0  # How long the filters stay awake in a new stream,
_AWAKE_ROWS = 512.0  # and otherwise.
_CHEAP_TERMS = 40  # With more, the factors leave the fastest cache, so they wake only on a sign.
_USEFUL = 0.98  # A filter with under this share of the robust experts' loss keeps them awake.

_FADING = 0.999  # A long memory, because the rare large errors make up most of the squared error.
_START_ROWS = 20.0  # The losses start equal, as if after this many rows.
_SQUARINGS = 4  # The power is 16. Errors that are correlated are worth fewer rows than they count.
_LEAST_SHARE = 1e-6  # With less, a filter's weights could matter only by being wild.
_ERROR_RATE = 1 / 64  # With the next, a lasting rise in the errors is believed by 1.8 in a row.
_GROSS = 50.0  # In mean squared errors. It is seven standard deviations.
_DECISIVE = 9.0  # A lane that alone predicts a wild row then has a tenth of the others' loss.
_SMALL = 0.09  # Of the target's variance. Smaller errors are learned even if they may be a glitch.

_TYPICAL_RATE = 1 / 32  # A mean of that many squares is well within the factor below.
_WORSE = 2.0  # On ordinary rows, a filter may have this many times the robust experts' error,
_NEGLIGIBLE = 1e-4  # and this share of the target's variance besides.
_RUINED = 1e4  # The most that one row counts, so that a filter that recovers is soon allowed again.
_FAILED = 2  # After a longer run of errors beyond φ, there are no ordinary rows to judge by.


@inline
def wake_if_wanted(state: StreamState, k: int, error: float, is_far: bool, intercept: bool) -> None:
    """Wake at the start, on correlated errors, or on a vast error that comes with far inputs."""
    counts, status = state.counts[0], state.status[k]
    is_first = counts.bank_weight == 0 and len(state.gram) <= _CHEAP_TERMS
    is_suspect = is_far and error**2 > _VAST * status.variance
    if counts.bank_rows == 0 and (is_first or is_suspect or status.agreement > _CORRELATED):
        _wake(state, intercept)


@inline
def _wake(state: StreamState, intercept: bool) -> None:
    counts = state.counts[0]
    counts.bank_rows = _AWAKE_ROWS if counts.bank_weight else _FIRST_ROWS
    rls.start(state, intercept)
    for k in range(len(state.status)):
        for j in range(len(state.gram)):
            store(state.bank_weights[k], j, mixed_weight(state, k, j))
        state.status[k].bank_error = state.status[k].variance + _TINY
        store(state.bank_shares, k, load(_IS_ROBUST, 0))
        store(state.bank_losses, k, _START_ROWS * state.status[k].bank_error)
        store(state.bank_typical, k, 1.0)
        store(state.bank_errors, k, 0.0)


@inline
def predict(state: StreamState, k: int, z: Floats, robust: float) -> float:
    """Give an output's prediction, from that of its robust experts."""
    if state.counts[0].bank_rows == 0:
        return robust
    return _mean(state, k, _with_robust(combine(state.bank_weights[k], z, 0), robust))


@inline
def weight(state: StreamState, k: int, j: int) -> float:
    """Give the weight that an output's prediction has for a term."""
    robust = mixed_weight(state, k, j)
    if state.counts[0].bank_rows == 0:
        return robust
    return _mean(state, k, _with_robust(load(state.bank_weights[k], j), robust))


@inline
def score(
    state: StreamState, k: int, z: Floats, y: float, robust: float, beyond: bool, is_far: bool
) -> None:
    """Note an output's errors for `learn`, and update its shares.

    ``beyond`` tells if the ``robust`` prediction's error is beyond φ, and ``is_far`` if the row has
    much leverage. Such a row may be the only one in its direction, so it is learned in full.
    """
    status, is_filter = state.status[k], 1.0 - load(_IS_ROBUST, 0)
    errors = y - _with_robust(combine(state.bank_weights[k], z, 0), robust)
    square, bound = _mean(state, k, errors) ** 2, _GROSS * status.bank_error
    is_run = status.wait_rows > 0 and status.outlier_run > 0
    may_be_glitch = is_run and square > _SMALL * status.usual_y
    if may_be_glitch and is_far:  # The rows of one glitch predict each other, which proves nothing.
        store(state.bank_errors, k, errors * is_filter)
        return
    if not may_be_glitch:
        status.bank_error += _ERROR_RATE * (min(square, bound) - status.bank_error) + _TINY
    if not is_far:  # Only a row that nothing has predicted is an outlier.
        store(state.bank_errors, k, errors * errors)
        least = np.inf
        for lane in range(N_EXPERTS):
            least = min(least, state.bank_errors[k, lane])
        errors *= min(bound / least, 1.0)
    store(state.bank_errors, k, errors * is_filter * (0.0 if may_be_glitch else 1.0))
    squares = errors * errors + _TINY
    if is_far and square > max(bound, status.usual_y):  # The old losses say nothing any more.
        losses = _START_ROWS * status.bank_error * (1.0 + _DECISIVE * min(squares / square, 2.0))
    else:
        losses = _FADING * load(state.bank_losses, k) + squares
    store(state.bank_losses, k, losses)
    _set_shares(state, k, losses, _allowed(state, k, squares, beyond))


@inline
def learn(state: StreamState, z: Floats, share: float, gain: Floats) -> None:
    """Let the filters learn a row that has been scored, with ``gain`` as a buffer."""
    counts, losses = state.counts[0], state.bank_losses
    rls.update(state, z, share, gain)
    counts.bank_rows -= 1
    if counts.bank_rows == 0:
        for k in range(len(losses)):
            is_useful = is_positive(_USEFUL * losses[k, 0] - load(losses, k))
            if total(is_useful * load(state.bank_shares, k)) > 0:
                counts.bank_rows = _AWAKE_ROWS


@inline
def _allowed(state: StreamState, k: int, squares: Float64x8, beyond: bool) -> Float64x8:
    """Count a row's squared errors if it is ordinary, and give 1 for each lane that may share."""
    status, typical = state.status[k], load(state.bank_typical, k)
    variance = status.variance + _TINY
    if not beyond:
        excess = max(squares - _NEGLIGIBLE * status.usual_y * (1.0 - load(_IS_ROBUST, 0)), _TINY)
        typical += _TYPICAL_RATE * (min(excess / variance, _RUINED) - typical) + _TINY
        store(state.bank_typical, k, typical)
    has_failed = beyond and status.outlier_run >= _FAILED
    return is_positive((np.inf if has_failed else _WORSE * state.bank_typical[k, 0]) - typical)


@inline
def _set_shares(state: StreamState, k: int, losses: Float64x8, allowed: Float64x8) -> None:
    shares = min(state.bank_losses[k, 0] / losses, 1 / _LEAST_SHARE**2) * allowed
    shares *= is_positive(shares - _LEAST_SHARE)  # So that no power is subnormal, or slow.
    for _ in range(_SQUARINGS):
        shares *= shares
    shares *= load(_PRIOR, 0)
    shares *= is_positive(shares - _LEAST_SHARE * total(shares))
    store(state.bank_shares, k, shares * (1 / total(shares)))


@inline
def _with_robust(values: Float64x8, robust: float) -> Float64x8:
    return values * (1.0 - load(_IS_ROBUST, 0)) + robust * load(_IS_ROBUST, 0)


@inline
def _mean(state: StreamState, k: int, values: Float64x8) -> float:
    return float(total(load(state.bank_shares, k) * values))
