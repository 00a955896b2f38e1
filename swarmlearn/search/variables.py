"""The entries of a named space. Each is one variable of a box, and maps it to the user's values."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from operator import is_
from typing import Any, ClassVar

import joblib
import numpy as np

from swarmlearn.core import Floats
from swarmlearn.utils.storage import stored_as

# A continuous distribution never draws the end of its support, so users give uniform(0, 1) where 0
# is invalid. The search stays this much probability inside.
_EDGE = 1e-12
_N_DRAWS = 1000  # From an object that can only be sampled. They resolve its quantiles to 0.1%.
_MAX_LEVELS = 2**52  # Beyond this, float64 cannot round to the nearest integer.


@stored_as("continuous_variable")
@dataclass(eq=False)
class Continuous:
    """A continuous distribution, searched by its quantile, so uniform points are draws from it."""

    distribution: Any
    low: float
    high: float
    starts: dict[float, float] = field(default_factory=dict)
    """The values of x0 by their coordinates, which rounding would otherwise change."""

    is_integer: ClassVar[bool] = False
    is_categorical: ClassVar[bool] = False

    def __post_init__(self) -> None:
        self.support = tuple(map(float, self.distribution.support()))
        self._inside = np.nextafter(self.support, self.support[::-1])
        # The commonest case needs no call to SciPy, which costs as much as a cheap objective.
        self._is_uniform = _family(self.distribution) == "uniform"

    def values(self, coordinates: Floats) -> list[Any]:
        if self._is_uniform:
            values = self.support[0] + (self.support[1] - self.support[0]) * coordinates
        else:
            values = _quantiles(self.distribution, coordinates)
        pairs = zip(coordinates.tolist(), values.clip(*self._inside).tolist(), strict=True)
        return [self.starts.get(coordinate, value) for coordinate, value in pairs]

    def column(self, coordinates: Floats) -> np.ndarray:
        return np.array(self.values(coordinates))

    def locate(self, value: Any) -> float | None:
        """Give the coordinate of a value of x0, or None if the variable cannot take it."""
        low, high = self.support
        value = float(value) if isinstance(value, Real) else np.nan
        if not (low <= value <= high and np.isfinite(value)):
            return None
        coordinate = float(np.clip(self.distribution.cdf(value), self.low, self.high))
        while self.starts.setdefault(coordinate, value) != value:  # Two in the same tail.
            coordinate += np.copysign(_EDGE, 0.5 - coordinate)
        return coordinate

    def describe(self) -> str:
        """Give a text that is the same for equal variables, also in another process."""
        return " ".join(f"{q:.9g}" for q in _quantiles(self.distribution, np.linspace(0, 1, 5)))


@stored_as("discrete_variable")
@dataclass(eq=False)
class Discrete:
    """A list, or the values of a discrete distribution, searched by the index."""

    levels: Sequence[Any]
    is_categorical: bool
    distribution: Any = None
    """The probabilities of the levels, unless they are equal."""

    is_integer: ClassVar[bool] = True
    low: ClassVar[float] = 0.0

    @property
    def high(self) -> float:
        return len(self.levels) - 1.0

    def values(self, coordinates: Floats) -> list[Any]:
        return [self.levels[int(index)] for index in coordinates.tolist()]

    def column(self, coordinates: Floats) -> np.ndarray:
        values = self.values(coordinates)
        return np.fromiter(values, object) if self.is_categorical else np.array(values)

    def locate(self, value: Any) -> float | None:
        """Give the coordinate of a value of x0, or None if the variable cannot take it."""
        if isinstance(self.levels, range):
            is_whole = isinstance(value, Real) and float(value).is_integer()
            is_level = is_whole and int(value) in self.levels
            return self.levels.index(int(value)) if is_level else None
        # Identity comes first, because 1 == True. Estimators and arrays have no usable ==.
        for matches in is_, _equal_scalars, _equal_reprs:
            for index, level in enumerate(self.levels):
                if matches(level, value):
                    return index
        return None

    def describe(self) -> str:
        """Give a text that is the same for equal variables, also in another process."""
        return _portable_repr(self.levels)

    def weigh(self, coordinates: Floats) -> Floats:
        """Move uniform coordinates of the cube, so that levels come with their probabilities."""
        if self.distribution is None:
            return coordinates
        drawn = _quantiles(self.distribution, ((coordinates + 1) / 2).clip(_EDGE, 1 - _EDGE))
        if isinstance(self.levels, range):
            indices = drawn - self.levels.start
        else:
            indices = np.interp(drawn, self.levels, range(len(self.levels))).round()
        return np.asarray((2 * indices.clip(0, self.high) + 1) / len(self.levels) - 1)


Variable = Continuous | Discrete


def read_variable(name: object, entry: Any, tail: float) -> Variable:
    """Read one entry of a space. An unbounded side loses ``tail`` of the probability."""
    if hasattr(entry, "support"):
        return _from_distribution(name, entry, tail)
    if hasattr(entry, "rvs"):
        rng = np.random.RandomState(0)
        draws = (entry.rvs(random_state=rng) for _ in range(_N_DRAWS))
        entry = list({joblib.hash(draw): draw for draw in draws}.values())
    # A set has no order that is the same in every process.
    if isinstance(entry, str | bytes | Mapping | set | frozenset) or not np.iterable(entry):
        raise TypeError(
            f"{name!r} must be a scipy.stats distribution or a list of values, not {entry!r}. "
            "To fix a variable, give a list of one value."
        )
    levels = entry if isinstance(entry, range) else list(entry)
    if not levels:
        raise ValueError(f"{name!r} has no values to choose from.")
    if isinstance(levels, range):
        return Discrete(levels, is_categorical=False)
    if all(isinstance(level, Real) and not isinstance(level, bool) for level in levels):
        return Discrete(sorted(levels), is_categorical=False)
    return Discrete(levels, is_categorical=True)


def _from_distribution(name: object, distribution: Any, tail: float) -> Variable:
    try:
        support = np.array(distribution.support(), np.float64)
    except TypeError as error:
        raise TypeError(f"The distribution of {name!r} lacks its parameters.") from error
    if support.shape != (2,) or np.isnan(support).any():
        raise ValueError(
            f"The distribution of {name!r} needs one valid number for each parameter. Note that "
            "uniform takes (low, width), and randint takes (low, high + 1)."
        )
    is_bounded = np.isfinite(support)
    if not _is_discrete(distribution):
        below, above = np.where(is_bounded, _EDGE, tail).tolist()
        return Continuous(distribution, below, 1 - above)

    table = getattr(distribution, "dist", distribution)
    if hasattr(table, "xk"):  # rv_discrete(values=...), whose values need not be consecutive.
        values = (table.xk[table.pk > 0] + (support[0] - table.xk[0])).tolist()
        is_whole = all(float(value).is_integer() for value in values)
        return Discrete([*map(int, values)] if is_whole else values, False, distribution)
    low, high = np.where(is_bounded, support, _quantiles(distribution, np.array([tail, 1 - tail])))
    if not high - low < _MAX_LEVELS:
        raise ValueError(f"{name!r} has more than 2**52 values. Give it a narrower distribution.")
    is_whole = float(low).is_integer()
    levels = range(int(low), int(high) + 1) if is_whole else np.arange(low, high + 0.5).tolist()
    return Discrete(levels, False, None if _family(distribution) == "randint" else distribution)


def _is_discrete(distribution: Any) -> bool:
    """SciPy's classic distributions have a ``pmf`` or a ``pdf``, and its newer ones both."""
    if hasattr(distribution, "pmf") and hasattr(distribution, "pdf"):
        return bool(distribution.pmf(distribution.median()) > 0)
    return hasattr(distribution, "pmf")


def _family(distribution: Any) -> str | None:
    return getattr(getattr(distribution, "dist", None), "name", None)


def _quantiles(distribution: Any, probabilities: Floats) -> Floats:
    """SciPy's classic distributions call this ``ppf``, and its newer ones ``icdf``."""
    inverse_cdf = getattr(distribution, "ppf", None) or distribution.icdf
    return np.asarray(inverse_cdf(probabilities))


def _equal_scalars(first: Any, second: Any) -> bool:
    return np.isscalar(first) and np.isscalar(second) and bool(first == second)


def _equal_reprs(first: Any, second: Any) -> bool:
    return _portable_repr(first) == _portable_repr(second)


def _portable_repr(value: Any) -> str:
    return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))
