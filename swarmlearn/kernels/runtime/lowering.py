"""Shorter LLVM code for what kernels mostly do: count through a range, and index an array.

Numba copies a whole array or range to the stack to read one field of it. That is a third of the
code that it writes, parses and optimises for a kernel.
"""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.compiler_machinery import register_pass
from numba.core.lowering import Lower
from numba.core.typed_passes import NativeLowering

from swarmlearn.kernels.runtime.pointers import array_field

_RANGE = types.RangeType(types.intp)
_STEP = types.Pair(types.intp, types.boolean)  # A range's next value, and whether it has one.
_ON_ONE_VALUE = "getattr", "getiter", "iternext", "pair_first", "pair_second"


class _Lower(Lower):  # type: ignore[misc]
    def lower_getitem(self, kind: Any, expr: Any, array: Any, index: Any, signature: Any) -> Any:
        if address := self._address(array, index):
            value = self.builder.load(address)
            return self.context.cast(self.builder, value, signature.return_type, kind)
        return super().lower_getitem(kind, expr, array, index, signature)

    def lower_setitem(self, array: Any, index: Any, value: Any, signature: Any) -> Any:
        if address := self._address(array, index):
            return self.builder.store(self._cast_var(value, self.typeof(array.name).dtype), address)
        return super().lower_setitem(array, index, value, signature)

    def lower_expr(self, kind: Any, expr: Any) -> Any:
        builder, operation = self.builder, expr.op
        operands = [expr.value] if operation in _ON_ONE_VALUE else []
        if operation == "call" and expr.vararg is None:
            operation = getattr(self.typeof(expr.func.name), "typing_key", None)
            operands = expr.args
        given = self.typeof(operands[0].name) if operands else None

        if operation is range and kind == _RANGE:
            values = [self._cast_var(each, types.intp) for each in operands]
            start = [cgutils.intp_t(0)] * (len(values) == 1)
            return self._pack(kind, *(*start, *values, cgutils.intp_t(1))[:3])
        if operation == "getiter" and given == _RANGE:
            first, stop, step = cgutils.unpack_tuple(builder, self.loadvar(expr.value.name), 3)
            return self._pack(kind, cgutils.alloca_once_value(builder, first), stop, step)
        if operation == "iternext" and given == _RANGE.iterator_type:
            place, stop, step = cgutils.unpack_tuple(builder, self.loadvar(expr.value.name), 3)
            value, rises = builder.load(place), builder.icmp_signed(">", step, step.type(0))
            builder.store(builder.add(value, step, flags=["nsw"]), place)
            below, above = (builder.icmp_signed(sign, value, stop) for sign in "<>")
            return self._pack(kind, value, builder.select(rises, below, above))
        if operation in ("pair_first", "pair_second") and given == _STEP:
            index = int(operation == "pair_second")
            return builder.extract_value(self.loadvar(expr.value.name), index)
        is_shape = operation == "getattr" and expr.attr == "shape"
        if (is_shape or operation is len) and isinstance(given, types.Array):
            array = self.loadvar(operands[0].name)
            shape = array_field(self.context, builder, given, array, "shape")
            return shape if is_shape else builder.extract_value(shape, 0)
        return super().lower_expr(kind, expr)

    def _pack(self, kind: Any, *fields: Any) -> Any:
        packed = self.context.get_constant_null(kind)
        for index, field in enumerate(fields):
            packed = self.builder.insert_value(packed, field, index)
        return packed

    def _address(self, array: Any, index: Any) -> Any:
        """Point to an element of a contiguous array of numbers, or give None for anything else."""
        kind, by = self.typeof(array.name), types.unliteral(self.typeof(index.name))
        if not (isinstance(kind, types.Array) and isinstance(kind.dtype, types.Number)):
            return None
        is_single = by == types.intp and kind.ndim == 1
        if kind.layout != "C" or not (is_single or by == types.UniTuple(types.intp, kind.ndim)):
            return None
        builder, value, places = self.builder, self.loadvar(array.name), self._cast_var(index, by)
        places = [places] if is_single else cgutils.unpack_tuple(builder, places)
        shape, offset = array_field(self.context, builder, kind, value, "shape"), None
        for axis, place in enumerate(places):
            size, wraps = builder.extract_value(shape, axis), cgutils.is_neg_int(builder, place)
            place = builder.select(wraps, builder.add(place, size), place)
            offset = builder.add(builder.mul(offset, size), place) if axis else place
        return builder.gep(array_field(self.context, builder, kind, value, "data"), [offset])


@register_pass(mutates_CFG=True, analysis_only=False)
class ShortLowering(NativeLowering):  # type: ignore[misc]
    """Numba's lowering pass with these shortcuts. It cannot compile a generator."""

    _name = "swarmlearn_lowering"

    @property
    def lowering_class(self) -> type:
        return _Lower
