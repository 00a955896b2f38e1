"""A Numba type that passes a NamedTuple by reference.

Numba passes a tuple as all the fields of all its arrays. Those are hundreds of values, for which
every call takes long to compile.
"""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr, lower_getattr_generic, models, register_model


class Reference(types.Type):  # type: ignore[misc]
    """The Numba type of a pointer to a NamedTuple, whose fields can be read by name."""

    def __init__(self, target: Any) -> None:
        super().__init__(f"&{target}")
        self.target = target

    @property
    def key(self) -> Any:
        return self.target


@register_model(Reference)  # type: ignore[untyped-decorator]
def _pointer(manager: Any, kind: Reference) -> Any:
    return models.PrimitiveModel(manager, kind, manager[kind.target].get_value_type().as_pointer())


def as_passed(kind: Any) -> Any:
    """Give the type in which a callee gets an argument, or a field of one."""
    return Reference(kind) if isinstance(kind, types.BaseNamedTuple) else kind


@infer_getattr
class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = Reference

    def generic_resolve(self, kind: Reference, name: str) -> Any:
        return as_passed(kind.target[kind.target.fields.index(name)])


@lower_getattr_generic(Reference)  # type: ignore[untyped-decorator]
def _field(context: Any, builder: Any, kind: Reference, pointer: Any, name: str) -> Any:
    index = kind.target.fields.index(name)
    address = cgutils.gep_inbounds(builder, pointer, 0, index)
    return (
        address if isinstance(as_passed(kind.target[index]), Reference) else builder.load(address)
    )
