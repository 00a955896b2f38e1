"""A user's bounds and integer variables, which optimizers see as the cube [−1, 1]ⁿ."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import Bounds

from swarmlearn import kernels
from swarmlearn.core import Floats
from swarmlearn.search.named import NamedSpace
from swarmlearn.utils.storage import stored_as


@stored_as("box")
@dataclass
class BoxEncoding:
    """Maps between the cube and the user's variables. Fixed variables have no side in the cube."""

    low: Floats
    high: Floats
    is_integer: NDArray[np.bool_]
    exact_starts: list[tuple[Floats, Floats]] = field(default_factory=list)
    """Each point of the cube that rounding keeps from decoding to its row of x0, with that row."""
    space: NamedSpace | None = None
    """With a named space, the variables here are its quantiles and indices."""

    def __post_init__(self) -> None:
        low, high, is_integer = self.low, self.high, self.is_integer
        self.is_a_point = bool((low == high).all())
        self.free = np.flatnonzero((low < high) | self.is_a_point)
        # Half a step beyond each bound gives every integer the same share of the cube.
        centre, radius = low / 2 + high / 2, high / 2 - low / 2 + is_integer / 2
        self.params = np.array([centre, radius, low, high, is_integer]).take(self.free, axis=1)
        self._exact = {point.tobytes(): start for point, start in self.exact_starts}
        self.categorical = np.zeros(len(low), bool)
        """Which variables are unordered categories. Each is an integer: the index in its list."""
        if self.space:
            self.categorical[:] = [each.is_categorical for each in self.space.variables]

    @classmethod
    def from_space(cls, space: NamedSpace) -> Self:
        low, high = np.array([(each.low, each.high) for each in space.variables]).T
        return cls(low, high, np.array([each.is_integer for each in space.variables]), space=space)

    @classmethod
    def from_bounds(cls, bounds: Any, integrality: ArrayLike | None) -> Self:
        """Read limits or a named space."""
        if isinstance(bounds, Mapping | NamedSpace):
            if integrality is not None:
                raise ValueError("A named space takes no integrality. Use scipy.stats.randint.")
            space = bounds if isinstance(bounds, NamedSpace) else NamedSpace.read(bounds)
            return cls.from_space(space)
        low, high = _limits(bounds)
        flags = np.asarray(False if integrality is None else integrality)
        if flags.shape not in ((), (1,), low.shape) or not set(flags.flat) <= {0, 1}:
            raise ValueError(
                f"integrality must be True or False, for all {len(low)} variables or for each."
            )
        is_integer = np.full(len(low), flags, bool)
        low = np.where(is_integer, np.ceil(low) + 0.0, low)  # Adding 0 turns −0 into 0.
        high = np.where(is_integer, np.floor(high), high)
        if len(empty := np.flatnonzero(low > high)):
            raise ValueError(f"The bounds of variable {empty[0]} hold no integer.")
        return cls(low, high, is_integer)

    def __eq__(self, other: Any) -> bool:
        names = "low", "high", "is_integer"
        pairs = ((getattr(self, name), getattr(other, name, ())) for name in names)
        return all(np.array_equal(*pair) for pair in pairs) and self.space == other.space

    def decode(self, points: Floats) -> Floats:
        """Give the user's variables, in a new array, for each point of the cube."""
        decoded = np.empty(points.shape)
        kernels.swarm.box.decode(np.require(points, np.float64, ["C", "W"]), self.params, decoded)
        return self.complete(points, decoded)

    def complete(self, points: Floats, decoded: Floats) -> Floats:
        """Add the fixed variables to the ``decoded`` free ones, and undo the rounding of starts."""
        if len(self.free) < len(self.low):
            free, decoded = decoded, np.tile(self.low, (len(decoded), 1))
            decoded[:, self.free] = free
        if self._exact:
            for row, point in enumerate(points):
                if (start := self._exact.get(point.tobytes())) is not None:
                    decoded[row] = start
        return decoded

    @property
    def no_point(self) -> Any:
        """A result's ``x`` before any point is scored."""
        nothing = np.full(len(self.low), np.nan)
        return dict(zip(self.space.names, nothing, strict=True)) if self.space else nothing

    def as_points(self, decoded: Floats) -> Any:
        """Give decoded points as the user sees them: the same rows, or a dict for each."""
        return self.space.dicts(decoded) if self.space else decoded

    def as_batch(self, decoded: Floats) -> Any:
        """Give decoded points as a batched function takes them: the rows, or a dict of columns."""
        return self.space.columns(decoded) if self.space else decoded

    def encode_starts(self, x0: Any) -> Floats:
        """Give points of the cube that decode to exactly the rows of ``x0``."""
        starts = self.space.rows(x0) if self.space else np.array(x0, np.float64, ndmin=2)
        if starts.shape[1:] != self.low.shape or not len(starts):
            raise ValueError(
                f"x0 must have shape ({len(self.low)},) or (n_points, {len(self.low)}), "
                f"to match the bounds, not {np.shape(x0)}."
            )
        starts = np.where(self.is_integer, np.round(starts), starts)
        if len(outside := np.argwhere(~((self.low <= starts) & (starts <= self.high)))):
            raise ValueError(f"x0 is outside the bounds in variable {outside[0, 1]}.")
        centre, radius = self.params[:2]
        points = np.clip((starts[:, self.free] - centre) / np.where(radius > 0, radius, 1), -1, 1)
        rounded = (self.decode(points) != starts).any(axis=1)
        self.exact_starts = list(zip(points[rounded], starts[rounded], strict=True))
        self.__post_init__()
        return np.asarray(points)


def _limits(bounds: ArrayLike | Bounds) -> Floats:
    pairs = np.column_stack([bounds.lb, bounds.ub]) if isinstance(bounds, Bounds) else bounds
    expected = "bounds must be a (low, high) pair for each variable, or a scipy.optimize.Bounds"
    try:
        limits = np.array(pairs, np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{expected}.") from error
    hint = "For an array of lows and one of highs, pass scipy.optimize.Bounds(low, high)."
    if limits.shape[1:] != (2,) or not len(limits):
        raise ValueError(f"{expected}, not of shape {limits.shape}. {hint}")
    is_two_arrays = isinstance(bounds, tuple) and [*map(type, bounds)] == [np.ndarray] * 2
    if is_two_arrays and limits[0, 1] != limits[1, 0] and (limits[0] < limits[1]).all():
        # This is how pyswarms takes bounds, and with two variables the shape cannot tell.
        warnings.warn(f"Each array in bounds is one variable's (low, high). {hint}", stacklevel=5)
    for variable, (low, high) in enumerate(limits.tolist()):
        if not -np.inf < low <= high < np.inf:
            raise ValueError(
                f"The bounds of variable {variable} must be finite, with low no greater than high, "
                f"not ({low}, {high})."
            )
    return limits.T
