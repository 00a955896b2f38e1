"""Choose which parameters to cross-validate next, and never the same ones twice."""

import math
from collections.abc import Callable, Iterator, Mapping
from itertools import product
from numbers import Number
from typing import Any

import numpy as np

from swarmlearn.core import Floats
from swarmlearn.search import Search
from swarmlearn.search.named import NamedSpace
from swarmlearn.search.variables import Discrete, Variable, read_variable

Params = dict[str, Any]

# The probability left out on an unbounded side. Random search seldom draws beyond it, and one
# value from there, such as a number of trees, can cost more than all the others.
_TAIL = 1e-3
_IDLE_BATCHES = 10  # A search that only repeats itself for this long has converged.
_IDLE_SEARCHES = 100  # If this many in a row find nothing new, hardly anything is left.
# The loss of a failed candidate. A Search would raise if no loss were finite, whereas
# scikit-learn's error says why the fits failed.
_FAILED = 1e100
_BRANCH = "dict"  # The variable that chooses among a list of dicts. The others' names are tuples.


class ParameterSpace:
    """A dict or a list of dicts, as one named space in which a variable chooses the dict."""

    def __init__(self, distributions: Any) -> None:
        dicts = [distributions] if isinstance(distributions, Mapping) else distributions
        if not dicts or not all(isinstance(each, Mapping) for each in dicts):
            raise TypeError(
                f"param_distributions must be a dict or a list of dicts, not {distributions!r}."
            )
        # Dicts that hold the very same entry share its variable, and so what is learnt about it.
        self._keys = [[(name, id(each[name])) for name in sorted(each)] for each in dicts]
        self._variables: dict[Any, Variable] = {_BRANCH: Discrete(range(len(dicts)), True)}
        for each, keys in zip(dicts, self._keys, strict=True):
            self._variables |= {key: read_variable(key[0], each[key[0]], _TAIL) for key in keys}
        self.named = NamedSpace(list(self._variables), list(self._variables.values()))

    def params(self, point: Mapping[Any, Any]) -> Params:
        """Give the estimator's parameters at a point of the named space."""
        return {key[0]: point[key] for key in self._keys[point[_BRANCH]]}

    def grid(self, most: int) -> list[Params] | None:
        """List every combination, or give None if there are more than ``most``."""
        grids = []
        for keys in self._keys:
            variables = {key[0]: self._variables[key] for key in keys}
            grid = {name: v.levels for name, v in variables.items() if isinstance(v, Discrete)}
            if len(grid) < len(variables):
                return None
            grids.append(grid)
        if sum(math.prod(map(len, grid.values())) for grid in grids) > most:
            return None
        return [
            dict(zip(grid, row, strict=True)) for grid in grids for row in product(*grid.values())
        ]


def run_search(
    space: ParameterSpace,
    losses_of: Callable[[list[Params]], Floats],
    n_candidates: int,
    options: dict[str, Any],
) -> None:
    """Pass ``n_candidates`` distinct candidates to ``losses_of`` in batches, or all that there are.

    ``options`` are those of each `Search`. One is enough, unless it converges early.
    """
    known: dict[tuple[Any, ...], float] = {}

    def score(batch: list[Params]) -> list[float]:
        keys = list(map(_key, batch))
        unseen = {key: params for key, params in zip(keys, batch, strict=True) if key not in known}
        if new := list(unseen)[: n_candidates - len(known)]:
            known.update(zip(new, losses_of([unseen[key] for key in new]), strict=True))
        return [known.get(key, np.nan) for key in keys]

    def searches() -> Iterator[Search]:
        """Repeats may use up a search's budget, so one that still finds candidates is resumed."""
        n_idle = 0
        resume = None
        while len(known) < n_candidates and n_idle < _IDLE_SEARCHES:
            n_before = len(known)
            search = Search(space.named, max_evals=n_candidates, resume=resume, **options)
            yield search
            n_idle = 0 if len(known) > n_before else n_idle + 1
            resume = None if n_idle or search.active else search.result

    if grid := space.grid(most=n_candidates):
        score(grid)
        return
    for search in searches():
        n_idle = 0
        while search.active and len(known) < n_candidates and n_idle < _IDLE_BATCHES:
            n_before = len(known)
            losses = score([space.params(point) for point in search.ask()])
            n_idle = 0 if len(known) > n_before else n_idle + 1
            search.tell(np.nan_to_num(losses, nan=_FAILED, posinf=_FAILED, neginf=_FAILED))


def _key(params: Params) -> tuple[Any, ...]:
    """Tell numbers and strings apart by value, and other objects, which lists hold, by identity."""
    return tuple(
        (name, type(value), value if isinstance(value, Number | str) else id(value))
        for name, value in params.items()
    )
