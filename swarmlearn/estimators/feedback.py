"""What a fit tells the user: a progress bar, and a warning when it was cut short."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from sklearn.exceptions import ConvergenceWarning

from swarmlearn.core import Callback, State


@contextmanager
def progress_bar(
    shown: bool, label: str, max_iter: int | None, done: int
) -> Iterator[Callback | None]:
    """Give a function that moves a bar to a state. ``done`` iterations belong to earlier fits."""
    if not shown:
        yield None
        return
    from tqdm.auto import tqdm  # Slow to import in a notebook.

    with tqdm(total=max_iter, desc=label) as bar:

        def show(state: State) -> None:
            bar.set_postfix_str(f"best loss {state.best_loss:.4g}", refresh=False)
            bar.update(state.n_iter - done - bar.n)
            if state.stop_reason:
                bar.total = bar.n

        yield show


def warn_if_cut_short(state: State) -> None:
    """Warn if the last third of the iterations gained much, of the loss left and of the first."""
    curve = state.validation_curve or [state.first_loss, *state.loss_curve]
    gain = curve[-min(2 + state.n_iter // 3, len(curve))] - curve[-1]
    if state.stop_reason == "max_iter" and gain > max(0.1 * curve[-1], 0.02 * curve[0]):
        warnings.warn(
            f"The loss was still falling fast after {state.n_iter} iterations. Raise max_iter.",
            ConvergenceWarning,
            stacklevel=4,
        )
