"""Finds groups of variables whose effects add up, so that each can be searched by itself.

This is differential grouping: Omidvar, Li, Mei and Yao, "Cooperative co-evolution with differential
grouping for large scale optimization", 2014.
"""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from swarmlearn.core import INFEASIBLE, Floats, State
from swarmlearn.optimizers.parts.domain import Domain
from swarmlearn.optimizers.parts.local_schedule import MAX_DIMS
from swarmlearn.utils.arrays import Flags, Ints
from swarmlearn.utils.storage import stored_as

_FEWEST_DIMS = 4  # Fewer variables are as easily searched together.
_FEWEST_EVALS = 9  # For each variable. With a smaller allowance, groups get too little to search.
_ROUNDING = 1e-14  # Of the losses in a test: some tens of rounding errors.
_CHECKS = 8  # Each exposes a maximum over the variables about one time in two.
_SHIFT = (0.3, 0.5)  # Of the range, wrapping around. Long shifts make weak interactions show.


@stored_as("grouping")
@dataclass(eq=False)
class Grouping:
    """A variable interacts with a set if shifting the set changes the effect of shifting it.

    The first batch tests each variable against all the others. Those that interact are then
    gathered, one group at a time. A last batch checks the groups at other points, since variables
    may interact only in places. If it fails, there are no groups.
    """

    base: Floats
    base_loss: float
    shifted: Floats
    elsewhere: Floats
    """Two points, for the last check."""
    evals_left: int
    effects: Floats | None = None
    """The change in the loss from shifting each variable alone."""
    growing: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    untested: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    groups: list[Ints] = field(default_factory=list)
    check: Floats | None = None
    """Pairs of points that share out the same two values of each group."""
    has_ended: bool = False

    @classmethod
    def start(cls, domain: Domain, state: State, max_evals: int) -> Self | None:
        """Begin at the best point. Give None if the domain or the budget is not suited."""
        most = min(MAX_DIMS, max_evals / _FEWEST_EVALS)
        is_suited = _FEWEST_DIMS <= domain.n_dims <= most and not len(domain.discrete)
        if not (is_suited and state.best_loss < INFEASIBLE):
            return None
        base = state.best_x
        width = 2 * domain.radius
        shifts = state.rng.uniform(*_SHIFT, domain.n_dims) * width
        shifted = domain.low + (base - domain.low + shifts) % width
        return cls(base, state.best_loss, shifted, domain.sample_uniform(2, state.rng), max_evals)

    def ask(self) -> Floats:
        """Give a point, and then that point with one variable changed in each row."""
        n_dims = len(self.base)
        if self.check is not None:
            return self.check
        if self.effects is None:
            alone = np.eye(n_dims, dtype=bool)
            is_shifted = np.concatenate([np.ones((1, n_dims), bool), alone, ~alone])
        else:
            is_shifted = np.zeros((len(self.untested) + 1, n_dims), bool)
            is_shifted[:, self.growing] = True
            is_shifted[np.arange(1, len(is_shifted)), self.untested] = True
            is_shifted = is_shifted[int(len(self.growing) == 1) :]  # That one's effect is known.
        return np.where(is_shifted, self.shifted, self.base)

    def tell(self, points: Floats, losses: Floats, rng: np.random.Generator) -> None:
        if not (losses.max() < INFEASIBLE and np.array_equal(points, self.ask())):
            self.groups = []  # A repair or a failure spoils the test.
            self.has_ended = True
            return
        if self.check is not None:
            sums = losses.reshape(2, -1).sum(axis=0)
            is_flat = losses.min() == losses.max()
            self.groups = (
                [] if is_flat or self._differ(sums, sums[0], losses).any() else self.groups
            )
            self.has_ended = True
            return
        self.evals_left -= len(points)
        if self.effects is None:
            self._find_separable(losses)
        else:
            self._grow(self.effects, losses)
        if not len(self.growing):
            self.growing = self.untested[:1]
            self.untested = self.untested[1:]
        if not 0 < len(self.untested) < self.evals_left:
            groups = [*self.groups, np.sort(np.append(self.growing, self.untested))]
            self.groups = [group for group in groups if len(group)]
            self.has_ended = len(self.groups) == 1
            self.check = self._mixtures(rng)

    def _mixtures(self, rng: np.random.Generator) -> Floats:
        """Give mixtures of the groups of two other points, and then their complements."""
        n_pairs = min(_CHECKS, 2 ** (len(self.groups) - 1))
        is_first = np.zeros((n_pairs, len(self.base)), bool)
        for index, group in enumerate(self.groups):
            counts_in_binary = 2**index < n_pairs  # So that no two pairs are the same.
            bits = (
                np.arange(n_pairs) >> index if counts_in_binary else rng.integers(2, size=n_pairs)
            )
            is_first[:, group] = bits[:, None] & (index < len(self.groups) - 1)
        first, second = self.elsewhere
        return np.asarray(np.where(np.concatenate([is_first, ~is_first]), first, second))

    def _find_separable(self, losses: Floats) -> None:
        alone, all_but = losses[1:].reshape(2, -1)
        self.effects = alone - self.base_loss
        interacts = self._differ(self.effects, losses[0] - all_but, losses)
        self.untested = np.flatnonzero(interacts)
        self.groups = list(np.flatnonzero(~interacts)[:, None])

    def _grow(self, effects: Floats, losses: Floats) -> None:
        is_alone = len(self.growing) == 1
        group_loss = self.base_loss + effects[self.growing[0]] if is_alone else losses[0]
        losses = losses if is_alone else losses[1:]
        joins = self._differ(effects[self.untested], losses - group_loss, losses)
        self.growing = np.append(self.growing, self.untested[joins])
        self.untested = self.untested[~joins]
        if not joins.any():
            self.groups.append(np.sort(self.growing))
            self.growing = self.growing[:0]

    def _differ(self, effects: Floats, others: Floats, losses: Floats) -> Flags:
        rounding = _ROUNDING * max(np.abs(losses).max(), abs(self.base_loss))
        return np.abs(effects - others) > rounding
