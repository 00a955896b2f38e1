"""The layers of a multilayer perceptron, forward and backward, on values in tiles."""

from typing import NamedTuple

from swarmlearn.kernels.runtime.jit import inline, subroutine
from swarmlearn.kernels.runtime.pointers import Pointer
from swarmlearn.kernels.runtime.products import MOST_UNITS, multiply_block
from swarmlearn.kernels.runtime.simd import full, load, store, total
from swarmlearn.kernels.runtime.vecmath import EXP, LOGISTIC, RELU, STEP, TANH, activate
from swarmlearn.utils.arrays import Floats, Ints


class Network(NamedTuple):
    """A network's shape and objective. Each unit's weights are a row that ends with its bias."""

    sizes: Ints
    activation: int
    output_activation: int
    loss: int
    quantile: float
    penalized: Floats
    penalty: float


@inline
def copy_vectors(values: Pointer, n_vectors: int, out: Pointer) -> None:
    for k in range(n_vectors):
        store(out, k, load(values, k))


@subroutine
def affine(weights: Pointer, n_in: int, n_out: int, n: int, source: Pointer, out: Pointer) -> None:
    """Compute a layer's sums on ``n`` tiles, from (tile, input, lane) to (tile, unit, lane)."""
    first = 0
    while first < n_out:
        left = n_out - first
        # The last two blocks share their units evenly, since a narrow one is slower.
        n_units = left if left <= MOST_UNITS else min(MOST_UNITS, (left + 1) >> 1)
        multiply_block(weights, source, out, n_in, n_out, first, n_units, n)
        first += n_units


@subroutine
def activate_all(units: Pointer, n_units: int, activation: int) -> None:
    """Turn sums into outputs, in place, for any activation but softmax."""
    # One loop for each common case, so that no branch is left inside.
    if activation == LOGISTIC:
        for unit in range(n_units):
            store(units, unit, activate(load(units, unit), LOGISTIC))
    elif activation == RELU:
        for unit in range(n_units):
            store(units, unit, activate(load(units, unit), RELU))
    elif activation in (TANH, STEP, EXP):
        for unit in range(n_units):
            store(units, unit, activate(load(units, unit), activation))


@subroutine
def add_products(
    deltas: Pointer, inputs: Pointer, n_in: int, n_out: int, n: int, is_lower: bool, out: Pointer
) -> None:
    """Add Σ delta·input over ``n`` tiles to ``out``, which is laid out as a layer's weights.

    With ``is_lower``, only the biases and the lower triangle are sure to be done.
    """
    for u0 in range(0, n_out, 2):  # Two units by two inputs. An odd one is repeated.
        u1 = min(u0 + 1, n_out - 1)
        w0, w1 = u0 * (n_in + 1), u1 * (n_in + 1)
        for i0 in range(0, min(n_in, u1 + 1) if is_lower else n_in, 2):
            i1 = min(i0 + 1, n_in - 1)
            sum00 = sum01 = sum10 = sum11 = full(0.0)
            for t in range(n):
                d0, d1 = load(deltas, t * n_out + u0), load(deltas, t * n_out + u1)
                x0, x1 = load(inputs, t * n_in + i0), load(inputs, t * n_in + i1)
                sum00 += d0 * x0
                sum01 += d0 * x1
                sum10 += d1 * x0
                sum11 += d1 * x1
            # Every entry is read before any is written, so a repeat does not count twice.
            first = out[w0 + i0] + total(sum00), out[w0 + i1] + total(sum01)
            second = out[w1 + i0] + total(sum10), out[w1 + i1] + total(sum11)
            out[w0 + i0], out[w0 + i1] = first
            out[w1 + i0], out[w1 + i1] = second
    for unit in range(n_out):
        bias = full(0.0)
        for t in range(n):
            bias += load(deltas, t * n_out + unit)
        out[unit * (n_in + 1) + n_in] += total(bias)
