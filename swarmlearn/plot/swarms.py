"""How swarms move."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.animation import FuncAnimation
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from scipy.optimize import Bounds, OptimizeResult

from swarmlearn.core import State
from swarmlearn.optimizers.pso import PSOState
from swarmlearn.plot.canvas import legend, named, one_axes
from swarmlearn.search import minimize
from swarmlearn.search.workers import bind

_GRID = 120  # Points on each side of the contour plot: smooth at a figure's usual size.


class Diversity:
    """A callback that notes the particles' mean distance from their centre, after each iteration.

    It suits `~swarmlearn.minimize` with any optimizer, and estimators with ``optimizer="pso"``.

    Parameters
    ----------
    population : callable or None, default=None
        For an estimator with another optimizer: a function that finds the points, one in each row,
        in the optimizer's ``state.memory``.

    Attributes
    ----------
    curve : list of float
        The distance after each iteration.
    """

    population: Callable[[Any], ArrayLike] | None = None  # For a stored one that lacks it.

    def __init__(self, population: Callable[[Any], ArrayLike] | None = None) -> None:
        self.population = population
        self.curve: list[float] = []

    def __call__(self, progress: State | OptimizeResult) -> None:
        if isinstance(progress, OptimizeResult):
            points = progress.population
            if isinstance(points, list):
                raise ValueError("Diversity needs bounds, since a named space has no distances.")
        elif self.population:
            points = np.asarray(self.population(progress.memory))
        elif isinstance(progress.memory, PSOState):
            points = progress.memory.swarm.position
        else:
            raise ValueError(
                "Diversity needs one swarm over all weights: optimizer='pso', or a function that "
                "finds the points in the optimizer's memory, as in "
                "Diversity(lambda memory: memory['points'])."
            )
        self.curve.append(float(np.linalg.norm(points - points.mean(axis=0), axis=1).mean()))


def diversity(recorded: Any, ax: Axes | None = None) -> Axes:
    """Plot the particles' mean distance from their centre, by iteration.

    Parameters
    ----------
    recorded : Diversity, list or dict
        A callback that has watched a run, a list of them, or a dict from labels to them.
    ax : Axes or None, default=None
        Where to draw. None makes new axes.

    Returns
    -------
    Axes
        The axes drawn on.
    """
    ax, recorded = one_axes(ax), named(recorded)
    lines = [ax.plot(range(1, len(each.curve) + 1), each.curve)[0] for each in recorded.values()]
    ax.set(xlabel="Iteration", ylabel="Mean distance from the centre", yscale="log")
    legend(ax, lines, list(recorded))
    return ax


def animate_swarm(
    fun: Callable[..., Any], bounds: ArrayLike | Bounds, ax: Axes | None = None, **options: Any
) -> FuncAnimation:
    """Minimise a function of two variables, and animate the swarm on its contours.

    Parameters
    ----------
    fun : callable
        The function, as `~swarmlearn.minimize` takes it.
    bounds : sequence of two (low, high), or scipy.optimize.Bounds
        The region to search and to draw.
    ax : Axes or None, default=None
        Where to draw. None makes new axes.
    **options : dict
        Further arguments for `~swarmlearn.minimize`. The default is 40 iterations of "pso".

    Returns
    -------
    FuncAnimation
        Keep a reference to it, and ``save`` or show it.
    """
    box = np.c_[bounds.lb, bounds.ub] if isinstance(bounds, Bounds) else np.array(bounds)
    if box.shape != (2, 2):
        raise ValueError(f"An animation needs bounds for two variables, not of shape {box.shape}.")
    frames: list[OptimizeResult] = []
    options = {"optimizer": "pso", "max_iter": 40, **options}
    minimize(fun, box, callback=frames.append, **options)

    x, y = np.meshgrid(*(np.linspace(low, high, _GRID) for low, high in box))
    points = np.column_stack([x.ravel(), y.ravel()])
    function = bind(fun, options.get("args", ()))
    values = function(points) if options.get("batched") else [function(each) for each in points]
    heights = np.reshape(values, x.shape)
    ax = one_axes(ax)
    # By rank, so that a function of any range shows its detail.
    ranks = np.searchsorted(np.sort(heights, axis=None), heights)
    ax.contourf(x, y, np.where(np.isfinite(heights), ranks, np.nan), 20, cmap="Blues_r")
    (swarm,) = ax.plot([], [], "o", color="C1", markeredgecolor="white")
    (best,) = ax.plot([], [], "*", color="C3", markersize=15, markeredgecolor="white")
    ax.set(xlabel="x[0]", ylabel="x[1]", xlim=box[0], ylim=box[1])

    def draw(frame: int) -> list[Artist]:
        swarm.set_data(*frames[frame].population.T)
        best.set_data(*frames[frame].x[:, None])
        return [swarm, best, ax.set_title(f"Iteration {frame + 1}: best {frames[frame].fun:.4g}")]

    draw(0)
    return FuncAnimation(ax.figure.figure, draw, len(frames), interval=120)
