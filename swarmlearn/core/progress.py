"""A progress bar for a run."""

from collections.abc import Iterator
from contextlib import contextmanager

from swarmlearn.core.run import Callback
from swarmlearn.core.state import State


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
