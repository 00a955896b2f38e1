"""Eight exact recursive least squares (RLS) filters with different memories, one in each SIMD lane.

Each keeps the covariance of its weights, over the noise's variance, as U·D·Uᵀ with U unit upper
triangular and D diagonal, and updates the factors by Bierman's method. That is stable however
nearly collinear the inputs are. All outputs share the factors. They are packed by columns, with D
in place of U's ones, and the last term comes first so that an intercept can move by itself.

A filter forgets by letting D grow. In directions that the rows do not take, it would grow without
end and give those directions arbitrary weights. So no weight may get more uncertain than it was
before any row: by the target's standard deviation over the input's.
"""

import numpy as np

from swarmlearn.kernels.online.matrices import UNSEEN
from swarmlearn.kernels.online.state import IS_IDLE, USUAL, StreamState
from swarmlearn.kernels.online.whitening import damped
from swarmlearn.kernels.runtime.jit import inline
from swarmlearn.kernels.runtime.simd import full64, load, store
from swarmlearn.numerics.linalg import TINY
from swarmlearn.utils.arrays import Floats

# The first filter only gives the unit of D: its value for one row. The last forgets as a Kalman
# filter does whose weights walk at random, by this many units in a row.
FORGETTING = np.array([1, 1, 0.995, 0.98, 0.93, 0.8, 0.5, 1])
WALK = np.array([0, 0, 0, 0, 0, 0, 0, 10.0])
_GROWTH = 1 / FORGETTING
_LEAST = 1e-10  # Of a moment. A smaller pivot is rounding.
_MOST_UNITS = 1e4  # A second bound on D, which also holds for an intercept.


@inline
def start(state: StreamState, intercept: bool) -> None:
    """Give each filter the covariance that its memory has for rows like the Gram matrix's.

    The Gram matrix is factored as L·Δ·Lᵀ. Then U is the inverse of Lᵀ, and D that of Δ.
    """
    counts, factors, n_terms = state.counts[0], state.bank_factors, len(state.gram)
    counts.bank_weight = weight = max(counts.gram_weight, 1.0)
    for j in range(n_terms):
        term, row = _term(state, j), factors[_column(j) :, 0]
        diagonal = damped(state, term, state.gram[term, term] / weight, intercept)
        for i in range(j + 1):
            rest = state.gram[term, _term(state, i)] / weight if i < j else diagonal
            for m in range(i):
                rest -= row[m] * factors[_column(i) + m, 0] * factors[_column(m) + m, 0]
            row[i] = rest / factors[_column(i) + i, 0] if i < j else max(rest, _LEAST * diagonal)
    for j in range(n_terms):
        column = _column(j)
        for i in range(j):
            u = -factors[column + i, 0]
            for m in range(i + 1, j):
                u -= factors[column + m, 0] * factors[_column(m) + i, 0]
            store(factors, column + i, u)
        pivot = factors[column + j, 0]  # A term that has always been zero keeps its weight.
        unit = 1 / pivot if pivot > 2 * UNSEEN else 0.0
        store(factors, column + j, unit * max(1.0 - load(FORGETTING, 0), 1 / weight))


@inline
def update(state: StreamState, z: Floats, share: float, gain: Floats) -> None:
    """Learn a row from the errors in ``bank_errors``, and clear them. ``gain`` is a buffer."""
    counts, factors, usual = state.counts[0], state.bank_factors, state.recent[USUAL]
    last = len(state.gram) - 1
    counts.bank_weight += share
    innovation = full64(1 / share)
    inverse = full64(share)
    for j in range(last + 1):
        column, term = _column(j), _term(state, j)
        f = full64(z[term])  # Uᵀz
        length = full64(usual[term])  # Of U's column, squared and for standardised inputs.
        for i in range(j):
            u, other = load(factors, column + i), np.uintp(i - 1 if i else last)
            f += u * z[other]
            length += u * u * usual[other]
        unit = factors[column + j, 0] * counts.bank_weight
        most = unit if state.recent[IS_IDLE, term] else _MOST_UNITS * unit
        d = load(factors, column + j) * load(_GROWTH, 0) + load(WALK, 0) * unit
        d = min(d, min(1 / (length * counts.noise_ratio + TINY), most))
        v, pull = d * f, f * inverse
        d *= innovation
        innovation += f * v
        inverse = 1 / innovation
        store(factors, column + j, d * inverse)
        for i in range(j):
            u, g = load(factors, column + i), load(gain, i)
            store(factors, column + i, u - pull * g)
            store(gain, i, g + u * v)
        store(gain, j, v)
    for k in range(len(state.status)):
        steps, weights = load(state.bank_errors, k) * inverse, state.bank_weights[k]
        store(state.bank_errors, k, 0.0)
        for j in range(last + 1):
            term = _term(state, j)
            store(weights, term, load(weights, term) + steps * load(gain, j))


@inline
def _term(state: StreamState, j: int) -> int:
    """Give the term that has the factors' column j."""
    return j - 1 if j else len(state.gram) - 1


@inline
def _column(j: int) -> int:
    """Give the place at which the factors' column j starts."""
    return j * (j + 1) >> 1
