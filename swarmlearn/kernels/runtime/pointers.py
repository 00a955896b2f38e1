"""Pointers into C-contiguous arrays, which kernels index as flat arrays.

A pointer is quicker than a slice to make, to pass and to compile, and its type does not depend on
the array's dimensions. A negative index does not wrap around.
"""

from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

Pointer: TypeAlias = Any


def require_contiguous(kind: Any) -> None:
    """Refuse the Numba type of an array that cannot be read as a flat one."""
    if isinstance(kind, types.Array) and kind.layout != "C":
        raise TypeError("Only a C-contiguous array can be read or written as a flat one.")


def array_field(context: Any, builder: Any, kind: Any, array: Any, name: str) -> Any:
    """Emit a read of an array's field. Numba's ``make_array`` would copy all of them first."""
    return builder.extract_value(array, context.data_model_manager[kind].get_field_position(name))


@intrinsic  # type: ignore[untyped-decorator]
def at(_: Any, array: Any, index: Any) -> Any:
    """Point to the first value of ``array[index]``."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data, strides = (
            array_field(context, builder, array, args[0], name) for name in ("data", "strides")
        )
        offset = builder.mul(args[1], builder.extract_value(strides, 0))
        first = builder.bitcast(data, ir.IntType(8).as_pointer())
        return builder.bitcast(builder.gep(first, [offset], inbounds=True), data.type)

    require_contiguous(array)
    return types.CPointer(array.dtype)(array, types.intp), lower


@intrinsic  # type: ignore[untyped-decorator]
def shifted(_: Any, pointer: Any, offset: Any) -> Any:
    """Point to the value that lies ``offset`` values further on."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return cgutils.gep_inbounds(builder, *args)

    return pointer(pointer, types.intp), lower
