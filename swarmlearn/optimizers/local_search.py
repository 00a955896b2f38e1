"""Searches from one point, which finish what a swarm begins. They work by ask and tell."""

from dataclasses import dataclass, field

import numpy as np

from swarmlearn.core import Floats

_EPS = float(np.finfo(np.float64).eps)
_REACH = 0.05  # Of the differences, as a share of the last step.
_STEP_LENGTHS = np.array([0.05, 0.25, 0.6, 1.0, 2.0, 8.0])
_SHORTEST_STEP = 1e-13
_RESCALE = 1.1  # At most, in an iteration. More lets small ripples undo what BFGS has learnt.
_MARGIN = 0.05
_MISSES = 2  # Line searches in a row without gain, before a descent gives up.
_POINTS_ACROSS = 24


@dataclass(frozen=True)
class Fold:
    """Folds all of space into the walls smoothly, so that a minimum on a wall has no kink.

    It leaves the interior as it is, and turns back along a parabola near each wall.
    """

    low: float = -np.inf
    high: float = np.inf

    def inside(self, points: Floats) -> Floats:
        if self.high == np.inf:
            return points
        middle, radius = (self.low + self.high) / 2, (self.high - self.low) / 2
        margin = _MARGIN * radius
        turn, offsets = radius + margin, points - middle
        offsets = offsets - 4 * turn * np.round(offsets / (4 * turn))
        to_turn = np.abs(turn - np.abs(offsets))
        bent = radius - to_turn**2 / (4 * margin)
        straight = np.where(np.abs(offsets) < turn, np.abs(offsets), turn - to_turn)
        distances = np.where(to_turn < 2 * margin, bent, straight)
        return np.asarray(middle + np.copysign(distances, offsets))

    def outside(self, point: Floats) -> Floats:
        """Give a point that folds onto this one, or near it if on a wall, where slopes vanish."""
        if self.high == np.inf:
            return point
        middle, radius = (self.low + self.high) / 2, (self.high - self.low) / 2
        margin = _MARGIN * radius
        depth = np.maximum(radius - np.abs(point - middle), margin / 100)
        unbent = np.copysign(radius + margin - np.sqrt(4 * margin * depth), point - middle)
        return np.where(depth < margin, middle + unbent, point)


@dataclass(eq=False)
class Descent:
    """BFGS on central differences, taken along the columns of a factor of the inverse Hessian.

    Along those ``directions`` the function is well conditioned, and the same differences give the
    curvature that rescales each. Iterations alternate between differences and a line search.
    """

    x: Floats
    """The present point, before the fold."""
    directions: Floats
    fold: Fold
    loss: float = np.inf
    reach: float = _REACH
    gradient: Floats = field(default_factory=lambda: np.empty(0))
    step: Floats | None = None
    on_a_line: bool = False
    n_misses: int = 0
    gains: list[float] = field(default_factory=list)
    done: bool = False

    def ask(self, rng: np.random.Generator) -> Floats:
        if self.on_a_line:
            return self.fold.inside(self.x + self._trial_steps() @ self.directions.T)
        offsets = self.reach * self.directions.T
        return self.fold.inside(np.vstack([self.x, self.x + offsets, self.x - offsets]))

    def tell(self, points: Floats, losses: Floats) -> None:
        with np.errstate(all="ignore"):  # Losses may be inf, which ends the descent.
            if self.on_a_line:
                self._take_step(losses)
            else:
                self.loss = float(losses[0])
                self._learn(*np.split(losses[1:] - self.loss, 2))

    def lags(self, best_loss: float) -> bool:
        """Tell if it gains too slowly to catch up with a better point found elsewhere."""
        return len(self.gains) >= 3 and 10 * sum(self.gains[-3:]) < self.loss - best_loss

    def _trial_steps(self) -> Floats:
        caution = (_STEP_LENGTHS[0] / _STEP_LENGTHS[-1] / 2) ** self.n_misses
        return np.outer(-caution * _STEP_LENGTHS, self.gradient)

    def _learn(self, ahead: Floats, behind: Floats) -> None:
        """Update the directions from the changes in the loss along each."""
        gradient, bend = (ahead - behind) / (2 * self.reach), np.abs(ahead + behind)
        if self.step is None:
            # Where there is no curvature, a full step is a hundred directions long.
            scales = np.maximum(bend / self.reach**2, np.abs(gradient) / 100) ** -0.5
            # A direction that is flat on its better side is an integer, or a constraint blocks it.
            scales[(np.minimum(ahead, behind) == 0) | ~np.isfinite(scales)] = 0.0
        else:
            resolved = bend > 100 * _EPS * abs(self.loss)
            scales = np.where(
                resolved, np.clip(self.reach / np.sqrt(bend), 1 / _RESCALE, _RESCALE), 1.0
            )
        gradient = np.where(scales > 0, gradient * scales, 0.0)
        self.directions = self.directions * scales
        if self.step is not None:
            step, change = self.step / scales, gradient - self.gradient * scales
            if (curvature := step @ change) > 0:
                twist = step / np.linalg.norm(step) / np.sqrt(curvature) - change / curvature
                self.directions += np.outer(self.directions @ step, twist)
                gradient += twist * (step @ gradient)
        self.gradient, self.on_a_line = gradient, True
        promising = gradient @ gradient > _EPS * abs(self.loss)
        self.done = not (promising and np.abs(self.directions @ gradient).max() < 1 / _EPS)

    def _take_step(self, losses: Floats) -> None:
        best = losses.argmin()
        if not losses[best] < self.loss:
            self.n_misses += 1
            self.done = self.n_misses >= _MISSES
            return
        self.step = step = self._trial_steps()[best]
        self.gains = [*self.gains[-2:], self.loss - float(losses[best])]
        self.x, self.loss = self.x + self.directions @ step, float(losses[best])
        self.on_a_line, self.n_misses = False, 0
        above_rounding = np.sqrt(1e3 * _EPS * abs(self.loss))
        self.reach = float(max(_REACH * np.sqrt(np.mean(step**2)), above_rounding))
        # A step down a cliff, as from an infeasible point, can make the next differences overflow.
        in_range = self.reach * np.abs(self.directions).max() < 1 / _EPS
        self.done = not (in_range and np.abs(self.directions @ step).max() >= _SHORTEST_STEP)


@dataclass(eq=False)
class Scan:
    """Tries values across the whole range of one coordinate at a time, and keeps any gain.

    So it leaves local minima where variables act apart, and finds better integers.
    """

    x: Floats
    loss: float
    low: Floats
    high: Floats
    coordinate: int = 0

    @property
    def done(self) -> bool:
        return self.coordinate == len(self.x)

    def ask(self, rng: np.random.Generator) -> Floats:
        j = self.coordinate
        width = self.high[j] - self.low[j]
        across = self.low[j] + width * (np.arange(_POINTS_ACROSS) + rng.random()) / _POINTS_ACROSS
        near = self.x[j] + np.outer([-width, width], 4.0 ** -(np.arange(2, 6) + rng.random()))
        points = np.tile(self.x, (across.size + near.size, 1))
        points[:, j] = np.append(across, near)
        return points

    def tell(self, points: Floats, losses: Floats) -> None:
        best = losses.argmin()
        if losses[best] < self.loss:
            self.x, self.loss = points[best].copy(), float(losses[best])
        self.coordinate += 1
