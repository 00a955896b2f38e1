"""Axes and labels."""

from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray


def one_axes(ax: Axes | None) -> Axes:
    return ax or plt.subplots(layout="constrained")[1]


def grid(axes: Any, n_rows: int, n_columns: int, width: float = 3.6) -> NDArray[Any]:
    """Give axes of this shape: new ones, or the user's."""
    if axes is None:
        size = 0.8 + width * n_columns, 0.7 + 2.1 * n_rows
        _, axes = plt.subplots(n_rows, n_columns, sharex=True, figsize=size, layout="constrained")
    if np.size(axes) != n_rows * n_columns:
        raise ValueError(f"This plot needs {n_rows} × {n_columns} axes, and got {np.size(axes)}.")
    return np.reshape(np.array(axes, object), (n_rows, n_columns))


def literal(text: object) -> str:
    """Keep matplotlib from reading a user's text as mathematics."""
    return str(text).replace("$", r"\$")


def legend(ax: Axes, lines: Sequence[Any], names: Sequence[object]) -> None:
    """Name the lines afterwards, since matplotlib hides a label that starts with "_"."""
    for text, name in zip(ax.legend(lines, ["-"] * len(lines)).get_texts(), names, strict=True):
        text.set_text(literal(name))


def named(things: Any) -> Mapping[Any, Any]:
    """Take a dict as it is, and name one thing or a list of them by the optimizer or by number."""
    if isinstance(things, Mapping) and "fun" not in things:  # A result of minimize is a dict too.
        return things
    things = things if isinstance(things, list | tuple) else [things]
    names = [
        type(each.optimizer_).__name__ if hasattr(each, "optimizer_") else "" for each in things
    ]
    if "" in names or len(set(names)) < len(names):
        names = [f"{name} {number}".strip() for number, name in enumerate(names, 1)]
    return dict(zip(names, things, strict=True))
