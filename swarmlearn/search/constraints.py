"""A search's constraints: how far points break them, and moving points onto them."""

from dataclasses import dataclass
from time import perf_counter
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array, diags_array, issparse, vstack

from swarmlearn.core import Floats, LinearLimits
from swarmlearn.optimizers.parts.projection import MAX_DENSE_DIMS, shortest_step
from swarmlearn.search.box import BoxEncoding
from swarmlearn.search.constraint_ranges import RangeConstraint
from swarmlearn.utils.memory import row_blocks
from swarmlearn.utils.storage import stored_as

_NEWTON_STEPS = 8  # Near a smooth constraint, each doubles the correct digits.
_FD_STEP = 1e-7  # In the cube: near the root of the rounding error, as suits forward differences.
_MARGIN = 1e-12  # Aim this far inside an inequality, in the cube, so that rounding cannot break it.
_ROUNDING = 1e-15  # As a share of an equality's limit. It can be met no more closely than this.
_WIDE = 1e-6  # In the cube. An equality whose tolerance is this wide counts as two inequalities.


@stored_as("constraint_set")
@dataclass(eq=False)
class ConstraintSet:
    """Equalities must hold to within ``tolerance``, and inequalities exactly.

    Where inequalities leave no room between them, a repair that ends within rounding of them all
    counts as feasible.
    """

    ranges: list[RangeConstraint]
    box: BoxEncoding
    tolerance: float
    repairs: bool = True

    def __post_init__(self) -> None:
        self.deadline = np.inf
        self.movable = np.flatnonzero(~self.box.is_integer[self.box.free])
        self._repaired = np.empty((0, len(self.box.free))), np.empty(0)
        self._sizes: list[int] = []
        self._linear_parts: dict[int, tuple[Any, Floats]] = {}

    @classmethod
    def from_scipy(
        cls, given: Any, box: BoxEncoding, tolerance: float, repairs: bool
    ) -> Self | None:
        """Read one of SciPy's constraints or a list of them. Give None if there are none."""
        listed = given if isinstance(given, list | tuple) else [given] if given else []
        ranges = [RangeConstraint.from_scipy(each, len(box.low)) for each in listed]
        return cls(ranges, box, tolerance, repairs) if ranges else None

    @property
    def can_repair(self) -> bool:
        return self.repairs and bool(len(self.movable))

    @property
    def calls(self) -> tuple[tuple[int, int], ...]:
        """For each constraint, the calls of its function and of its ``jac``."""
        return tuple((each.n_calls, each.n_jac_calls) for each in self.ranges)

    def count_from(self, calls: tuple[tuple[int, int], ...]) -> None:
        for each, counts in zip(self.ranges, calls, strict=False):
            each.n_calls, each.n_jac_calls = counts

    def violations(self, points: Floats) -> Floats:
        """Add up what each point of the cube breaks beyond the tolerance. 0 is feasible."""
        repaired, violations = self._repaired
        if np.array_equal(points, repaired[: len(points)]):
            return violations[: len(points)].copy()
        return self._total_violations(self._measure(points))

    def largest_violation(self, point: Floats) -> float:
        """Measure a point for the result. The calls are not the search's, so they do not count."""
        calls = self.calls
        values = self._measure(point[None])
        self.count_from(calls)
        return float(np.abs(_gaps(values, *self._limits)).max(initial=0))

    def repair(self, points: Floats) -> Floats:
        """Move infeasible points by the shortest Newton steps. Integers stay where they are."""
        if not self.can_repair:
            return points
        points = points.copy()
        values = self._measure(points)
        violations = self._total_violations(values)
        rows = np.flatnonzero((violations > 0) & np.isfinite(values).all(axis=1))
        for _ in range(_NEWTON_STEPS):
            moved = []
            targets = []
            for row in rows:
                if perf_counter() >= self.deadline:
                    break
                target = self._newton_step(points[row], values[row])
                if target is None:
                    violations[row] = 0.0
                elif not np.array_equal(target, points[row]):
                    moved.append(row)
                    targets.append(target)
            if not moved:
                break
            new_values = self._measure(np.array(targets))
            is_finite = np.isfinite(new_values).all(axis=1)
            rows = np.array(moved)[is_finite]
            points[rows] = np.array(targets)[is_finite]
            values[rows] = new_values[is_finite]
            violations[rows] = self._total_violations(values[rows])
            rows = rows[violations[rows] > 0]
        self._repaired = points.copy(), violations
        return points

    def linearize(self, point: Floats, values: Floats | None = None) -> LinearLimits:
        """Give the limits on a step of the continuous variables, in distances of the cube."""
        values = self._measure(point[None])[0] if values is None else values
        normals, lengths = self._normals(point, values)
        low, high = self._limits
        # No step can change a constraint that has no slope.
        usable = (lengths > 0) & np.isfinite(values)
        lengths = np.where(usable, lengths, 1.0)
        values = np.where(usable, values, 0.0)
        slack = np.where(self._allowed > _WIDE * lengths, self._allowed, 0.0)
        least = np.where(usable, (low - slack - values) / lengths, -np.inf)
        most = np.where(usable, (high + slack - values) / lengths, np.inf)
        return LinearLimits(normals, least, most)

    def _newton_step(self, point: Floats, values: Floats) -> Floats | None:
        """Give the nearest point that the linearised constraints allow.

        Give None if they leave no interior, and this point is as near to them as rounding allows.
        """
        normals, least, most = limits = self.linearize(point, values)
        room = -1 - point[self.movable], 1 - point[self.movable]
        margins = np.where(most - least > 2 * _MARGIN, _MARGIN, 0.0)
        step = shortest_step(LinearLimits(normals, least + margins, most - margins), *room)
        if step is None or (most - least <= 2 * _MARGIN).all():
            is_broken = np.abs(_gaps(values, *self._limits)) > self._allowed
            has_slope = np.isfinite(least) | np.isfinite(most)
            is_near = has_slope & (np.maximum(least, -most) <= _MARGIN)
            if (is_near & (self._allowed == 0))[is_broken].all():
                return None
        if step is None:
            step = shortest_step(
                LinearLimits(normals, least - margins / 4, most + margins / 4), *room
            )
        if step is None:  # No step meets them all, so make for the broken ones.
            needs = np.maximum(limits.least, 0) + np.minimum(limits.most, 0)
            step = needs @ normals / max(np.count_nonzero(needs), 1)
        target = point.copy()
        target[self.movable] = np.clip(point[self.movable] + step, -1, 1)
        return target

    def _measure(self, points: Floats) -> Floats:
        """Give every constraint's value at each point."""
        decoded = self.box.decode(points)
        parts = [each.values(decoded, self.deadline) for each in self.ranges]
        if (sizes := [part.shape[1] for part in parts]) != self._sizes:
            pairs = zip(self.ranges, sizes, strict=True)
            low, high = self._limits = np.hstack([each.limits(size) for each, size in pairs])
            tolerances = np.maximum(self.tolerance, _ROUNDING * np.abs(low))
            self._sizes = sizes
            self._allowed = np.where(low == high, tolerances, 0.0)
        return np.concatenate(parts, axis=1)

    def _total_violations(self, values: Floats) -> Floats:
        beyond = np.maximum(np.abs(_gaps(values, *self._limits)) - self._allowed, 0.0)
        return np.asarray(beyond.sum(axis=1))

    def _normals(self, point: Floats, values: Floats) -> tuple[Any, Floats]:
        """Give the direction and the length of each value's gradient in the cube."""
        parts = []
        start = 0
        for index, (each, size) in enumerate(zip(self.ranges, self._sizes, strict=True)):
            if each.function is None:
                if index not in self._linear_parts:
                    jacobian = self._in_cube(each.linear_jacobian(len(self.box.low)))
                    self._linear_parts[index] = _unit_rows(jacobian)
                parts.append(self._linear_parts[index])
            elif each.jac:
                jacobian = each.given_jacobian(each.jac, self.box.decode(point[None])[0], size)
                parts.append(_unit_rows(self._in_cube(jacobian)))
            else:
                parts.append(
                    _unit_rows(self._differences(each, point, values[start : start + size]))
                )
            start += size
        if len(parts) == 1:
            return parts[0]
        normals, lengths = zip(*parts, strict=True)
        if any(map(issparse, normals)):
            return vstack(list(map(csr_array, normals)), "csr"), np.concatenate(lengths)
        return np.concatenate(normals), np.concatenate(lengths)

    def _in_cube(self, jacobian: Any) -> Any:
        """Turn derivatives by the user's variables into those by the cube's continuous ones."""
        columns = self.box.free[self.movable]
        radii = self.box.high[columns] / 2 - self.box.low[columns] / 2
        if not issparse(jacobian):
            return jacobian[:, columns] * radii
        scaled = jacobian[:, columns] @ diags_array(radii)
        return scaled.toarray() if len(columns) <= MAX_DENSE_DIMS else scaled

    def _differences(self, constraint: RangeConstraint, point: Floats, values: Floats) -> Floats:
        """Take forward differences towards the centre, a block of variables at a time."""
        steps = -np.copysign(_FD_STEP, point[self.movable])
        nearby = []
        for block in row_blocks(len(steps), len(point)):
            nudged = point[None].repeat(len(steps[block]), axis=0)
            nudged[np.arange(len(nudged)), self.movable[block]] += steps[block]
            nearby.append(constraint.values(self.box.decode(nudged), self.deadline))
        with np.errstate(invalid="ignore", over="ignore"):
            return np.asarray((np.concatenate(nearby) - values).T / steps)


def _unit_rows(jacobian: Any) -> tuple[Any, Floats]:
    """Scale each row to length 1, and give the lengths. A slope that is not finite counts as 0."""
    if issparse(jacobian):
        lengths = np.sqrt(jacobian.power(2).sum(axis=1))
        return csr_array(diags_array(1 / np.where(lengths, lengths, 1.0)) @ jacobian), lengths
    jacobian = np.where(np.isfinite(jacobian), jacobian, 0.0)
    lengths = np.hypot.reduce(jacobian, axis=1, initial=0.0)
    return jacobian / np.where(lengths, lengths, 1.0)[:, None], lengths


def _gaps(values: Floats, low: Floats, high: Floats) -> Floats:
    """Give the change that would bring each value within its limits. It is inf for NaN."""
    nearest = np.clip(values, low, high)
    gaps = np.subtract(nearest, values, out=np.zeros(values.shape), where=nearest != values)
    return np.where(np.isnan(gaps), np.inf, gaps)
