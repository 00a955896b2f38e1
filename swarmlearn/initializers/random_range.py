"""Uniform random starts."""

from typing import Literal

from swarmlearn.core import Floats, Initializer, Interval, Run


class RandomRange(Initializer):
    """Draws every weight uniformly from an interval.

    Parameters
    ----------
    interval : (float, float) or "auto", default="auto"
        "auto" takes the range that the model suggests for each weight.

    Examples
    --------
    >>> RandomRange(interval=(-1, 1))
    RandomRange(interval=(-1.0, 1.0))
    """

    interval: Interval | Literal["auto"] = "auto"

    def propose(self, run: Run, n_points: int) -> Floats:
        size = n_points, run.problem.n_dims
        if self.interval == "auto":
            return run.state.rng.uniform(-1, 1, size) * run.problem.start_scale
        return run.state.rng.uniform(*self.interval, size)
