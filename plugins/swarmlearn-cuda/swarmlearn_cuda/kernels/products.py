"""Matrix products of any size, at float32 accuracy whatever PyTorch's global settings are."""

import triton
import triton.language as tl

from swarmlearn_cuda.kernels.elementary import activate

# Sizes are not specialised on, since the live units change in number from sweep to sweep.


@triton.jit(
    do_not_specialize=["n_rows", "n_inputs", "n_units", "row_step", "inputs_step", "weights_step"],
    do_not_specialize_on_alignment=["inputs", "weights"],
)
def layer(
    inputs: tl.tensor,
    weights: tl.tensor,
    signals: tl.tensor,
    n_rows: tl.tensor,
    n_inputs: tl.tensor,
    n_units: tl.tensor,
    row_step: tl.tensor,
    inputs_step: tl.tensor,
    weights_step: tl.tensor,
    ACTIVATION: tl.constexpr,
    ROWS: tl.constexpr,
    UNITS: tl.constexpr,
    CHUNK: tl.constexpr,
) -> None:
    """Compute a tile of one particle's layer. Each unit's weights end with its bias."""
    tile, particle = tl.program_id(0).to(tl.int64), tl.program_id(1).to(tl.int64)
    n_across = tl.cdiv(n_units, UNITS)
    rows = (tile // n_across * ROWS + tl.arange(0, ROWS))[:, None]
    units = (tile % n_across * UNITS + tl.arange(0, UNITS))[None, :]
    inputs += particle * inputs_step + rows * row_step
    weights += particle * weights_step + units * (n_inputs + 1)
    sums = tl.zeros((ROWS, UNITS), tl.float32)
    for first in range(0, n_inputs, CHUNK):
        chunk = first + tl.arange(0, CHUNK)
        real = chunk < n_inputs
        left = tl.load(inputs + chunk[None, :], (rows < n_rows) & real[None, :], 0.0)
        right = tl.load(weights + chunk[:, None], real[:, None] & (units < n_units), 0.0)
        sums = tl.dot(left, right, sums, input_precision="tf32x3")
    sums += tl.load(weights + n_inputs, units < n_units, 0.0)
    signals += (particle * n_rows + rows) * n_units + units
    tl.store(signals, activate(sums, ACTIVATION), (rows < n_rows) & (units < n_units))


@triton.jit
def _then_ones(
    rows: tl.tensor, inside: tl.tensor, columns: tl.tensor, n_columns: tl.tensor
) -> tl.tensor:
    """Load a tile of a table that has a column of ones after its last."""
    values = tl.load(rows[:, None] + columns, inside[:, None] & (columns < n_columns), 0.0)
    return tl.where(columns == n_columns, 1.0, values)


@triton.jit(
    do_not_specialize=["n_rows", "n_left", "n_right", "left_step", "right_step"],
    do_not_specialize_on_alignment=["left", "right", "shares"],
)
def moments(
    left: tl.tensor,
    right: tl.tensor,
    shares: tl.tensor,
    partial_sums: tl.tensor,
    n_rows: tl.tensor,
    n_left: tl.tensor,
    n_right: tl.tensor,
    left_step: tl.tensor,
    right_step: tl.tensor,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """Add up a tile of share · [left, 1]ᵀ[right, 1], over some of the rows."""
    down = tl.program_id(0) * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    across = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    span = tl.program_id(2).to(tl.int64)
    sums = tl.zeros((COLUMNS, COLUMNS), tl.float32)
    for first in range(span * ROWS, n_rows, tl.num_programs(2) * ROWS):
        rows = first + tl.arange(0, ROWS).to(tl.int64)
        inside = rows < n_rows
        weighted = _then_ones(left + rows * left_step, inside, down, n_left)
        weighted *= tl.load(shares + rows, inside, 0.0)[:, None]
        plain = _then_ones(right + rows * right_step, inside, across, n_right)
        sums = tl.dot(tl.trans(weighted), plain, sums, input_precision="tf32x3")
    down = tl.trans(down)
    partial_sums += (span * (n_left + 1) + down) * (n_right + 1) + across
    tl.store(partial_sums, sums, (down <= n_left) & (across <= n_right))
