"""Explicit SIMD types for Numba, which leaves most of the speed unused when it vectorises loops.

A ``Vec`` holds ``LANES`` float32 values, and a ``Float64x8`` holds eight float64 values. `load`
gives the type that matches its array or pointer. There are also four float32 values, a `pair` of
vectors, and a ``Vec`` in float64. All support ``+ - * /``, ``min`` and ``max``, with scalars
broadcast. LLVM lowers them to whatever the CPU has.

A function marked ``@intrinsic`` emits LLVM code. Kernels call it without its first argument.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.core.typeconv import Conversion
from numba.extending import lower_builtin, lower_cast, models, register_model, type_callable

from swarmlearn.kernels.runtime.pointers import array_field, require_contiguous

_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
HAS_AVX512 = "+avx512f" in _FEATURES
# Two registers wide: four running sums then give the eight chains that keep both FMA ports busy.
LANES = 32 if HAS_AVX512 else 16

Vec: TypeAlias = Any
Float64x8: TypeAlias = Any
_Function: TypeAlias = Callable[..., Any]

_BITS = ir.VectorType(ir.IntType(32), LANES)


class _VectorType(types.Type):  # type: ignore[misc]
    """The Numba type of ``lanes`` values of one floating-point type."""

    def __init__(self, dtype: Any, element: Any, lanes: int) -> None:
        super().__init__(f"{dtype}x{lanes}")
        self.dtype = dtype
        self.llvm = ir.VectorType(element, lanes)

    def can_convert_from(self, context: Any, other: Any) -> Any:
        return Conversion.safe if isinstance(other, types.Number) else None


register_model(_VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.llvm))
_vec = _VectorType(types.float32, ir.FloatType(), LANES)
_float64x8 = _VectorType(types.float64, ir.DoubleType(), 8)
_float32x4 = _VectorType(types.float32, ir.FloatType(), 4)
_wide = _VectorType(types.float64, ir.DoubleType(), LANES)
_PAIRS = {
    each: _VectorType(types.float32, ir.FloatType(), 2 * each.llvm.count)
    for each in (_vec, _float32x4)
}
_VECTORS = _vec, _float64x8, _float32x4, _wide, *_PAIRS.values()


def _broadcast(builder: Any, scalar: Any, vector: Any) -> Any:
    first = builder.insert_element(vector(ir.Undefined), scalar, ir.IntType(32)(0))
    lane_zero = ir.VectorType(ir.IntType(32), vector.count)([0] * vector.count)
    return builder.shuffle_vector(first, first, lane_zero)


@lower_cast(types.Number, _VectorType)  # type: ignore[untyped-decorator]
def _from_scalar(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    return _broadcast(builder, context.cast(builder, value, source, target.dtype), target.llvm)


def _define(function: Any, typer: _Function, emit: _Function, *kinds: Any) -> None:
    """Teach Numba ``function``: ``emit`` gets a builder and the arguments, arrays as pointers."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        plain = [
            array_field(context, builder, kind, value, "data")
            if isinstance(kind, types.Array)
            else value
            for kind, value in zip(signature.args, values, strict=True)
        ]
        result = emit(builder, *plain)
        return context.get_dummy_value() if result is None else result

    type_callable(function)(lambda _: typer)
    lower_builtin(function, *kinds)(lower)


def intrinsic(typer: _Function) -> Callable[[_Function], _Function]:
    """Make a function callable from kernels. ``typer`` gives its signature, or None to refuse."""

    def register(emit: _Function) -> _Function:
        _define(emit, typer, emit, types.VarArg(types.Any))
        return emit

    return register


def _binary(function: Any, emit: _Function) -> None:
    def typer(a: Any, b: Any) -> Any:
        return next((kind(kind, kind) for kind in _VECTORS if kind in (a, b)), None)

    _define(function, typer, emit, _VectorType, _VectorType)


def _arithmetic(instruction: str) -> _Function:
    return lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"])


def _vec_to_vec(value: Any) -> Any:
    return _vec(_vec) if value == _vec else None


def _bitwise(builder: Any, value: Any, *steps: tuple[str, int]) -> Any:
    """Apply integer instructions, each with its operand, to the bits of every float32 lane."""
    bits = builder.bitcast(value, _BITS)
    for instruction, operand in steps:
        bits = getattr(builder, instruction)(bits, _BITS([operand] * LANES))
    return builder.bitcast(bits, _vec.llvm)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _binary(getattr(operator, _name), _arithmetic(_instruction))
    _binary(getattr(operator, f"i{_name}"), _arithmetic(_instruction))

# Like the hardware's, these return their second argument when either is NaN.
_binary(max, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
_binary(min, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
_define(operator.neg, _vec_to_vec, lambda builder, a: builder.fneg(a), _VectorType)
_define(abs, _vec_to_vec, lambda builder, a: _bitwise(builder, a, ("and_", 2**31 - 1)), _VectorType)


def _vector_in(array: Any) -> Any:
    """Give the vector type that an array holds."""
    require_contiguous(array)
    return next(kind for kind in _VECTORS if kind.dtype == array.dtype)


def _address(builder: Any, array: Any, index: Any, vector: Any = None) -> Any:
    vector = vector or next(
        kind.llvm for kind in _VECTORS if kind.llvm.element == array.type.pointee
    )
    return builder.gep(builder.bitcast(array, vector.as_pointer()), [index], inbounds=True)


@intrinsic(lambda array, index: _vector_in(array)(array, types.intp))
def load(builder: Any, array: Any, index: Any) -> Any:
    """Read the ``index``-th vector of a C-contiguous array."""
    return builder.load(_address(builder, array, index), align=4)


@intrinsic(lambda like, array, index: like(like, array, types.intp))
def load_like(builder: Any, like: Any, array: Any, index: Any) -> Any:
    """Read the ``index``-th vector of the type of ``like``."""
    return builder.load(_address(builder, array, index, like.type), align=4)


def _store_signature(array: Any, index: Any, value: Any) -> Any:
    usual = _vector_in(array)
    is_given = value in _VECTORS and value.dtype == usual.dtype
    return types.none(array, types.intp, value if is_given else usual)


@intrinsic(_store_signature)
def store(builder: Any, array: Any, index: Any, value: Any) -> None:
    """Write the ``index``-th vector of a C-contiguous array."""
    builder.store(value, _address(builder, array, index, value.type), align=4)


@intrinsic(lambda array, index: _vector_in(array)(array, types.intp))
def splat(builder: Any, array: Any, index: Any) -> Any:
    """Fill every lane with ``array.flat[index]``."""
    vector = _address(builder, array, index).type.pointee
    return _broadcast(builder, builder.load(builder.gep(array, [index])), vector)


def _lanes(start: int, stop: int, step: int = 1) -> Any:
    indices = list(range(start, stop, step))
    return ir.VectorType(ir.IntType(32), len(indices))(indices)


@intrinsic(lambda low, high: _PAIRS[low](low, low))
def pair(builder: Any, low: Any, high: Any) -> Any:
    """Join two float32 vectors into one of twice the lanes. ``high`` may be a scalar."""
    return builder.shuffle_vector(low, high, _lanes(0, 2 * low.type.count))


@intrinsic(lambda value: next(half(value) for half in _PAIRS if _PAIRS[half] == value))
def add_halves(builder: Any, value: Any) -> Any:
    """Add the two vectors of a `pair`."""
    n = value.type.count // 2
    return builder.fadd(*(builder.shuffle_vector(value, value, _lanes(i, i + n)) for i in (0, n)))


@intrinsic(lambda first, second: _vec(_vec, _vec))
def even_lanes(builder: Any, first: Any, second: Any) -> Any:
    """Keep lanes 0, 2, 4 and so on of two vectors in a row."""
    return builder.shuffle_vector(first, second, _lanes(0, 2 * LANES, 2))


@intrinsic(lambda first, second: _vec(_vec, _vec))
def odd_lanes(builder: Any, first: Any, second: Any) -> Any:
    """Keep lanes 1, 3, 5 and so on of two vectors in a row."""
    return builder.shuffle_vector(first, second, _lanes(1, 2 * LANES, 2))


@intrinsic(lambda value: _float32x4(_float32x4))
def full4(builder: Any, value: Any) -> Any:
    """Fill four float32 lanes with ``value``."""
    return value


@intrinsic(lambda value: _vec(_vec))
def full(builder: Any, value: Any) -> Any:
    """Fill every lane of a ``Vec`` with ``value``."""
    return value


@intrinsic(lambda value: _float64x8(_float64x8))
def full64(builder: Any, value: Any) -> Any:
    """Fill every lane of a ``Float64x8`` with ``value``."""
    return value


@intrinsic(lambda value: types.float64(value) if value in _VECTORS else None)
def total(builder: Any, value: Any) -> Any:
    """Add up the lanes, pairwise, and return a float64."""
    lane = value.type.element
    name = f"llvm.vector.reduce.fadd.v{value.type.count}{lane.intrinsic_name}"
    signature = ir.FunctionType(lane, [lane, value.type])
    add = cgutils.get_or_insert_function(builder.module, signature, name)
    result = builder.call(add, [lane(-0.0), value], fastmath=("reassoc",))
    return builder.fpext(result, ir.DoubleType())


@intrinsic(lambda value: _wide(_vec))
def widen(builder: Any, value: Any) -> Any:
    """Convert a ``Vec`` to float64, in which the order of a sum hardly matters."""
    return builder.fpext(value, _wide.llvm)


@intrinsic(lambda value: value(value) if value in _VECTORS else None)
def is_positive(builder: Any, value: Any) -> Any:
    """Give 1 in the lanes above zero, and 0 in the rest."""
    zeros, ones = (value.type([each] * value.type.count) for each in (0.0, 1.0))
    return builder.select(builder.fcmp_ordered(">", value, zeros), ones, zeros)


@intrinsic(_vec_to_vec)
def low_bits_as_exponent(builder: Any, value: Any) -> Any:
    """Give the power of two whose biased exponent is the low bits of ``value``."""
    return _bitwise(builder, value, ("shl", 23))


@intrinsic(_vec_to_vec)
def biased_exponent(builder: Any, value: Any) -> Any:
    """Give 127 + floor(log2(value)) for positive lanes."""
    exponents = builder.bitcast(_bitwise(builder, value, ("lshr", 23)), _BITS)
    return builder.sitofp(exponents, _vec.llvm)


@intrinsic(_vec_to_vec)
def mantissa(builder: Any, value: Any) -> Any:
    """Scale positive lanes by a power of two into [1, 2)."""
    return _bitwise(builder, value, ("and_", 0x007FFFFF), ("or_", 0x3F800000))
