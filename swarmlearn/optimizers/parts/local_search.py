"""Searches from one point, which finish what a swarm begins. They work by ask and tell."""

from dataclasses import dataclass, field

import numpy as np

from swarmlearn.core import Floats
from swarmlearn.utils.arrays import Ints
from swarmlearn.utils.storage import stored_as

_EPS = float(np.finfo(np.float64).eps)
_FD_SHARE = 0.05  # The differences' step is this share of the last move, so it shrinks with it.
_STEP_LENGTHS = np.array([0.05, 0.25, 0.6, 1.0, 2.0, 8.0])  # Tried at once, around Newton's step.
_SHORTEST_STEP = 1e-13  # Shorter moves in the cube are mostly rounding.
_RESCALE = 1.1  # At most, in an iteration. More lets small ripples undo what BFGS has learnt.
_BENT_SHARE = 0.05  # Of the radius, near each bound. pycma bends about as much.
_MAX_MISSES = 2  # Line searches in a row without gain. The second tries far shorter steps.
_CATCH_UP = 10  # A descent is dropped if this many times its last three gains leave it behind.
_CLEAR = 30  # A second difference of this many rounding steps gives the curvature to a few percent.
_WIDENING, _WIDEST_DIFFERENCE = 8, 0.005  # First differences grow so, while rounding hides them.
_MOST_DIGITS = 12  # Losses would fit a finer step by chance.
_LARGEST_FLOAT32 = float(np.finfo(np.float32).max)
_POINTS_ACROSS = 24  # With eight nearby points, a scan's batch is about the size of a swarm's.


def descent_step_evals(n_dims: int) -> int:
    return 2 * n_dims + 1 + len(_STEP_LENGTHS)


def rounding_step(losses: Floats) -> float:
    """Give the step to which losses were rounded, as decimals or as float32, or else 0."""
    if not 0 < (largest := np.abs(losses).max()) < _LARGEST_FLOAT32:
        return 0.0
    steps = 10.0 ** (np.floor(np.log10(largest)) - np.arange(_MOST_DIGITS))
    counts = losses / steps[:, None]
    fits = (np.abs(counts - counts.round()) <= 4 * _EPS * np.abs(counts)).all(axis=1)
    is_float32 = (losses.astype(np.float32) == losses).all()
    return max(
        float(steps[fits].max(initial=0)), float(is_float32 * np.spacing(np.float32(largest)))
    )


def lags_behind(loss: float, gains: list[float], best_loss: float) -> bool:
    """Tell if a descent gains too slowly to catch up with the best point of the run."""
    return len(gains) >= 3 and _CATCH_UP * sum(gains) < loss - best_loss


@stored_as("bound_transform")
@dataclass(frozen=True)
class BoundTransform:
    """A smooth periodic map of all space into the bounds, so a minimum on a bound has no kink.

    It leaves the interior as it is, and turns back along a parabola near each bound, like
    pycma's ``BoxConstraintsLinQuadTransformation``.
    """

    low: float = -np.inf
    high: float = np.inf

    def forward(self, points: Floats) -> Floats:
        if self.high == np.inf:
            return points
        middle, radius = (self.low + self.high) / 2, (self.high - self.low) / 2
        margin = _BENT_SHARE * radius
        turn = radius + margin
        offsets = points - middle
        offsets -= 4 * turn * np.round(offsets / (4 * turn))
        to_turn = np.abs(turn - np.abs(offsets))
        bent = radius - to_turn**2 / (4 * margin)
        straight = np.where(np.abs(offsets) < turn, np.abs(offsets), turn - to_turn)
        distances = np.where(to_turn < 2 * margin, bent, straight)
        return np.asarray(middle + np.copysign(distances, offsets))

    def inverse(self, point: Floats) -> Floats:
        """Give a point that maps to this one, or near it if on a bound, where slopes vanish."""
        if self.high == np.inf:
            return point
        middle, radius = (self.low + self.high) / 2, (self.high - self.low) / 2
        margin = _BENT_SHARE * radius
        depth = np.maximum(radius - np.abs(point - middle), margin / 100)
        unbent = np.copysign(radius + margin - np.sqrt(4 * margin * depth), point - middle)
        return np.where(depth < margin, middle + unbent, point)


@stored_as("finite_difference_bfgs")
@dataclass(eq=False)
class FiniteDifferenceBFGS:
    """BFGS on central differences, taken along the columns of a factor of the inverse Hessian.

    Along those ``directions`` the function is well conditioned, and the same differences give the
    curvature that rescales each, unless they are within 100 rounding errors of the loss.
    Iterations alternate between differences and a line search.
    """

    x: Floats
    """The present point, before the transform."""
    directions: Floats
    transform: BoundTransform
    loss: float = np.inf
    fd_step: float = _FD_SHARE
    gradient: Floats = field(default_factory=lambda: np.empty(0))
    step: Floats | None = None
    in_line_search: bool = False
    n_misses: int = 0
    gains: list[float] = field(default_factory=list)
    done: bool = False
    quantum: float = 0.0
    """The step to which the losses are rounded, beyond what float64 does."""
    rescores: bool = True
    """Whether each batch of differences holds the present point, even if its loss is known."""

    def ask(self, rng: np.random.Generator) -> Floats:
        if self.in_line_search:
            return self.transform.forward(self.x + self._trial_steps() @ self.directions.T)
        offsets = self.fd_step * self.directions.T
        present = [self.x] if self._needs_own_loss else []
        return self.transform.forward(np.vstack([*present, self.x + offsets, self.x - offsets]))

    def tell(self, points: Floats, losses: Floats) -> None:
        with np.errstate(all="ignore"):  # Losses may be inf, which ends the descent.
            if self.in_line_search:
                self._take_step(losses)
                return
            if self._needs_own_loss:
                self.loss, losses = float(losses[0]), losses[1:]
            self.quantum = rounding_step(losses)
            ahead, behind = (losses - self.loss).reshape(2, -1)
            is_hidden = (
                self.step is None and np.median(np.abs(ahead + behind)) < _CLEAR * self.quantum
            )
            if is_hidden and np.abs(self.directions).max() * self.fd_step < _WIDEST_DIFFERENCE:
                self.directions = _WIDENING * self.directions
            else:
                self._update_directions(ahead, behind)

    def is_over(self, best_loss: float) -> bool:
        return self.done or lags_behind(self.loss, self.gains, best_loss)

    @property
    def _needs_own_loss(self) -> bool:
        return self.rescores or self.loss == np.inf

    @property
    def _resolution(self) -> float:
        return max(_EPS * abs(self.loss), self.quantum / _CLEAR)

    def _trial_steps(self) -> Floats:
        backtrack = (_STEP_LENGTHS[0] / _STEP_LENGTHS[-1] / 2) ** self.n_misses
        return np.outer(-backtrack * _STEP_LENGTHS, self.gradient)

    def _update_directions(self, ahead: Floats, behind: Floats) -> None:
        """Update the directions from the changes in the loss along each."""
        gradient = (ahead - behind) / (2 * self.fd_step)
        second_difference = np.abs(ahead + behind)
        if self.step is None:
            # Where there is no curvature, a full step is a hundred directions long.
            scales = np.maximum(second_difference / self.fd_step**2, np.abs(gradient) / 100) ** -0.5
            # A direction that is flat on its better side is an integer, or a constraint blocks it.
            scales[(np.minimum(ahead, behind) == 0) | ~np.isfinite(scales)] = 0.0
        else:
            scales = np.clip(self.fd_step / np.sqrt(second_difference), 1 / _RESCALE, _RESCALE)
            scales = np.where(second_difference > 100 * self._resolution, scales, 1.0)
        gradient = np.where(scales > 0, gradient * scales, 0.0)
        self.directions = self.directions * scales
        if self.step is not None:
            step, change = self.step / scales, gradient - self.gradient * scales
            if (curvature := step @ change) > 0:
                bfgs_update = step / np.linalg.norm(step) / np.sqrt(curvature) - change / curvature
                self.directions += np.outer(self.directions @ step, bfgs_update)
                gradient += bfgs_update * (step @ gradient)
        self.gradient, self.in_line_search = gradient, True
        promising = gradient @ gradient > self._resolution
        self.done = not (promising and np.abs(self.directions @ gradient).max() < 1 / _EPS)

    def _take_step(self, losses: Floats) -> None:
        best = losses.argmin()
        if not losses[best] < self.loss:
            self.n_misses += 1
            self.done = self.n_misses >= _MAX_MISSES
            return
        self.step = step = self._trial_steps()[best]
        self.gains = [*self.gains[-2:], self.loss - float(losses[best])]
        self.x, self.loss = self.x + self.directions @ step, float(losses[best])
        self.in_line_search, self.n_misses = False, 0
        above_rounding = np.sqrt(max(1e3 * _EPS * abs(self.loss), _CLEAR * self.quantum))
        self.fd_step = float(max(_FD_SHARE * np.sqrt(np.mean(step**2)), above_rounding))
        # A step down a cliff, as from an infeasible point, can make the next differences overflow.
        in_range = self.fd_step * np.abs(self.directions).max() < 1 / _EPS
        self.done = not (in_range and np.abs(self.directions @ step).max() >= _SHORTEST_STEP)


@stored_as("coordinate_search")
@dataclass(eq=False)
class CoordinateSearch:
    """Tries values across the whole range of one coordinate at a time, and keeps any gain.

    So it leaves local minima where variables act apart, and finds better integers.
    """

    x: Floats
    loss: float
    low: Floats
    high: Floats
    coordinate: int = 0
    n_levels: Ints | None = None

    def is_over(self, best_loss: float) -> bool:
        return self.coordinate == len(self.x)

    def ask(self, rng: np.random.Generator) -> Floats:
        j = self.coordinate
        width = self.high[j] - self.low[j]
        n_levels = 0 if self.n_levels is None else self.n_levels[j]
        if 0 < n_levels <= _POINTS_ACROSS:
            own = min(int(n_levels * (self.x[j] - self.low[j]) / width), n_levels - 1)
            values = self.low[j] + width * (np.delete(np.arange(n_levels), own) + 0.5) / n_levels
        else:
            across = (np.arange(_POINTS_ACROSS) + rng.random()) / _POINTS_ACROSS
            near = 4.0 ** -(np.arange(2, 6) + rng.random())
            if n_levels:
                near = np.maximum(near, np.arange(4, 0, -1) / n_levels)
            values = np.append(
                self.low[j] + width * across, self.x[j] + np.outer([-width, width], near)
            )
        points = np.tile(self.x, (len(values), 1))
        points[:, j] = values
        return points

    def tell(self, points: Floats, losses: Floats) -> None:
        best = losses.argmin()
        if losses[best] < self.loss:
            self.x, self.loss = points[best].copy(), float(losses[best])
        self.coordinate += 1
