"""The base of every plugin: frozen, validated settings that scikit-learn can clone and search."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Annotated, Any, Self

import numpy as np
from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError, field_validator

from swarmlearn.utils.validation import suggest


def _ordered(interval: tuple[float, float]) -> tuple[float, float]:
    if interval[0] >= interval[1]:
        raise ValueError("an interval is (low, high), with low below high")
    return interval


Interval = Annotated[tuple[float, float], AfterValidator(_ordered)]


class Component(BaseModel):
    """Options, and the algorithm that uses them. It never changes, so it holds no state.

    Declare each option as an annotated class attribute, which pydantic validates. NumPy values
    become plain ones, except for an option that needs an array, which keeps a read-only copy.
    An unknown or invalid option raises ``ValueError``.
    """

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, arbitrary_types_allowed=True
    )

    def __init__(self, /, **options: Any) -> None:
        try:
            super().__init__(**options)
        except ValidationError as error:
            raise ValueError(_explain(error, type(self), options)) from None

    @field_validator("*", mode="wrap")
    @classmethod
    def _plain_if_possible(cls, value: Any, validate: Callable[[Any], Any]) -> Any:
        if isinstance(value, np.generic | np.ndarray):
            with suppress(ValidationError):
                return validate(value.tolist())
            value = np.array(value)
            value.flags.writeable = False
        return validate(value)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """List the options, as scikit-learn's estimators do.

        Parameters
        ----------
        deep : bool, default=True
            Whether to add the options of nested components, as ``outer__inner``.

        Returns
        -------
        dict
            Each option's value, by name.
        """
        params = dict(self)
        for name, value in self:
            if deep and isinstance(value, Component):
                params |= {f"{name}__{key}": inner for key, inner in value.get_params().items()}
        return params

    def replace(self, **changes: Any) -> Self:
        """Make a validated copy with some options changed.

        Parameters
        ----------
        **changes : dict
            The new values, by name. Name an option of a nested component as ``outer__inner``.

        Returns
        -------
        Component
            A new instance of the same class.
        """
        plain, nested = split_nested(changes)
        options = dict(self) | plain
        for name, inner in nested.items():
            if not isinstance(options.get(name), Component):
                raise ValueError(
                    f"{type(self).__name__} has no component {name!r} to take {inner}."
                )
            options[name] = options[name].replace(**inner)
        return type(self)(**options)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Give its default to any option that was added after the component was stored."""
        super().__setstate__(state)
        for name in type(self).model_fields.keys() - vars(self).keys():
            vars(self)[name] = type(self).model_fields[name].get_default(call_default_factory=True)

    def __sklearn_clone__(self) -> Self:
        return self

    def __setattr__(self, name: str, value: Any) -> None:
        if not name.startswith("_"):
            raise ValueError(f"{type(self).__name__} is frozen. Use replace({name}=...).")
        super().__setattr__(name, value)

    def __eq__(self, other: Any) -> bool:
        return self is other or (type(self) is type(other) and _key(self) == _key(other))

    def __hash__(self) -> int:
        return hash(_key(self))

    def __str__(self) -> str:
        return repr(self)  # pydantic's leaves out the name, and so may be empty.

    def __repr_args__(self) -> Iterator[tuple[str, Any]]:
        for name, field in type(self).model_fields.items():
            if _key(vars(self)[name]) != _key(field.get_default(call_default_factory=True)):
                yield name, vars(self)[name]


def _key(value: Any) -> Any:
    """Give something that compares and hashes as the value should, also if it holds arrays."""
    if isinstance(value, Component):
        return type(value), *(_key(vars(value)[name]) for name in type(value).model_fields)
    return (value.shape, *value.ravel().tolist()) if isinstance(value, np.ndarray) else value


def _explain(error: ValidationError, cls: type[Component], options: dict[str, Any]) -> str:
    """Name the first option that was refused, and say what it should be."""
    faults = error.errors()
    if unknown := sorted(options.keys() - cls.model_fields.keys()):
        return (
            f"{error.title} has no option {unknown[0]!r}. {suggest(unknown[0], cls.model_fields)}"
        )
    where = faults[0]["loc"][:1]
    reasons = dict.fromkeys(fault["msg"] for fault in faults if fault["loc"][:1] == where)
    reason = re.sub(r"\w+ should", "it should", ", or ".join(reasons).replace("Value error, ", ""))
    if where and (name := str(where[0])) not in options:
        return f"{error.title} needs the option {name!r}."
    subject = f"{name}={options[name]!r}" if where else "options"
    return f"Invalid {subject} for {error.title}: {reason}."


def split_nested(params: dict[str, Any]) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
    """Separate ``name`` from ``name__option`` parameters, and group the latter by name."""
    plain: dict[str, Any] = {}
    nested: dict[str, dict[str, Any]] = {}
    for key, value in params.items():
        name, separator, option = key.partition("__")
        if separator:
            nested.setdefault(name, {})[option] = value
        else:
            plain[name] = value
    return plain, nested
