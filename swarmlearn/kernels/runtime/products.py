"""The innermost loop of a matrix product, with its sums blocked to fill the CPU's registers.

It is written in LLVM's instructions, because the number of sums differs from block to block.
"""

from typing import Any

from numba import types
from numba.core import cgutils

from swarmlearn.kernels.runtime import simd

# Each sum takes two registers, and the operands four more. AVX-512 has 32, and AVX2 has 16.
MOST_UNITS = 8 if simd.HAS_AVX512 else 6
_LEAST_SUMS = 4  # Their eight chains of multiply-adds keep both ports busy.


@simd.intrinsic(lambda a, b, c, d, e, f, g, h: types.none(a, b, c, *[types.intp] * 5))
def multiply_block(
    builder: Any,
    weights: Any,
    source: Any,
    out: Any,
    n_in: Any,
    n_out: Any,
    first: Any,
    n_units: Any,
    n_tiles: Any,
) -> None:
    """Do the work of ``affine`` for at most `MOST_UNITS` of its units, from ``first`` on."""
    index, add, mul = n_in.type, builder.add, builder.mul
    stride = add(n_in, index(1))

    def multiply(width: int) -> None:
        rows = [mul(add(first, index(k)), stride) for k in range(width)]
        # A narrow block takes several tiles. At the end it repeats the last one.
        depth, last = -(-_LEAST_SUMS // width), builder.sub(n_tiles, index(1))
        with cgutils.for_range_slice(builder, index(0), n_tiles, index(depth)) as (start, _):
            wanted = (add(start, index(k)) for k in range(depth))
            tiles = [builder.select(builder.icmp_signed("<", t, last), t, last) for t in wanted]
            biases = [simd.splat(builder, weights, add(row, n_in)) for row in rows]
            sums = [[cgutils.alloca_once_value(builder, bias) for _ in tiles] for bias in biases]
            with cgutils.for_range(builder, n_in) as loop:
                inputs = [simd.load(builder, source, add(mul(t, n_in), loop.index)) for t in tiles]
                for row, totals in zip(rows, sums, strict=True):
                    weight = simd.splat(builder, weights, add(row, loop.index))
                    for x, total in zip(inputs, totals, strict=True):
                        term = builder.fmul(x, weight, flags=["contract"])
                        term = builder.fadd(builder.load(total), term, flags=["contract"])
                        builder.store(term, total)
            for k, totals in enumerate(sums):
                for t, total in zip(tiles, totals, strict=True):
                    place = add(mul(t, n_out), add(first, index(k)))
                    simd.store(builder, out, place, builder.load(total))

    for width in range(1, MOST_UNITS + 1):
        with builder.if_then(builder.icmp_signed("==", n_units, index(width))):
            multiply(width)
