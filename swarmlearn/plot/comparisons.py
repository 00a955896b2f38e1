"""How the optimizers of a comparison converged."""

import math
from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from numpy.typing import NDArray

from swarmlearn.comparison import Comparison
from swarmlearn.plot.canvas import grid, legend, literal

_N_COUNTS = 200  # Along the axis of evaluations: smooth at a figure's usual size.
_LINE_STYLES = "-", "--", ":"  # One for each round of matplotlib's ten colours.


def convergence(
    comparison: Comparison, problems: str | Sequence[str] | None = None, axes: Any = None
) -> NDArray[Any]:
    """Plot each optimizer's median best value by evaluation, in a band from quartile to quartile.

    Parameters
    ----------
    comparison : swarmlearn.comparison.Comparison
        What `~swarmlearn.compare` returned.
    problems : str, list of str or None, default=None
        The names of the problems to show. None shows all.
    axes : Axes, array of Axes or None, default=None
        Where to draw, with one for each problem. None makes new axes.

    Returns
    -------
    ndarray of Axes, of shape (n_problems,)
        The axes drawn on.
    """
    names = [problems] if isinstance(problems, str) else problems or comparison.problems
    budgets = dict(zip(comparison.problems, comparison.max_evals, strict=True))
    counts = [np.geomspace(1, budgets.get(name, 1), _N_COUNTS).round() for name in names]
    curves = list(map(comparison.curves, names, counts))
    axes = grid(_panels(len(names)) if axes is None else axes, 1, len(names))[0]
    for ax, name, evaluations, values in zip(axes, names, counts, curves, strict=True):
        lines = _draw_bands(ax, evaluations, values)
        ax.set(title=literal(name), xlabel="Evaluations", ylabel="Best value", xscale="log")
        if ax is axes[0]:
            legend(ax, lines, comparison.optimizers)
    return np.asarray(axes)


def _panels(n_panels: int) -> list[Axes]:
    n_columns = n_panels if n_panels <= 3 else math.ceil(math.sqrt(n_panels))
    n_rows = math.ceil(n_panels / n_columns)
    figure = plt.figure(figsize=(0.8 + 3.8 * n_columns, 0.4 + 3 * n_rows), layout="constrained")
    return [figure.add_subplot(n_rows, n_columns, index + 1) for index in range(n_panels)]


def _draw_bands(ax: Axes, evaluations: NDArray[Any], values: NDArray[Any]) -> list[Line2D]:
    # Interpolating between runs would give NaN wherever one of them is still at inf.
    low = np.quantile(values, 0.25, axis=1, method="lower")
    high = np.quantile(values, 0.75, axis=1, method="higher")
    lines = []
    for index, median in enumerate(np.median(values, axis=1)):
        style = _LINE_STYLES[index // 10 % len(_LINE_STYLES)]
        lines += ax.plot(evaluations, median, style, color=f"C{index}")
        ax.fill_between(evaluations, low[index], high[index], color=f"C{index}", alpha=0.2, lw=0)
    if low.min() >= 0 and np.any((low > 0) & (low < np.inf)):
        ax.set_yscale("log")  # A value of exactly 0 leaves by the bottom edge.
    return lines
