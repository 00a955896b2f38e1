"""Check what an objective returns."""

from typing import Any

import numpy as np

from swarmlearn.core import Floats


def batch_values(answer: Any, n_points: int) -> Floats:
    """Read one number for each point."""
    values = np.asarray(answer)
    if values.shape != (n_points,):
        raise ValueError(
            f"Expected one value for each point, in shape ({n_points},), not {values.shape}. "
            "The points are the rows."
        )
    values = values if values.dtype.kind in "fiub" else point_values(values.tolist())
    is_masked = isinstance(answer, np.ma.MaskedArray)
    return np.where(answer.mask, np.nan, values) if is_masked else values


def point_values(answers: list[Any]) -> Floats:
    """Read the answers to single points. As in SciPy, an array of one value will do."""
    if set(map(type, answers)) <= {float, np.float64}:
        return np.fromiter(answers, np.float64, len(answers))
    return np.array([_number(answer) for answer in answers])


def _number(answer: Any) -> float:
    value = np.asarray(answer)
    if value.size != 1:
        raise ValueError(f"The objective must return one number, in shape (), not {value.shape}.")
    if value.dtype.kind == "c" or not hasattr(value.item(), "__float__"):
        raise TypeError(f"The objective must return a real number, not {answer!r}.")
    return np.nan if np.ma.is_masked(answer) else float(value.item())
