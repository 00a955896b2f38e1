"""The points of a discrete space that were scored, so that none is scored twice."""

from dataclasses import dataclass, field

import numpy as np

from swarmlearn import kernels
from swarmlearn.core import Floats
from swarmlearn.optimizers.parts.domain import Domain
from swarmlearn.utils.arrays import Ints
from swarmlearn.utils.storage import stored_as

# How many variables change in each try to replace a repeat. Near points are tried first.
_CHANGES = np.repeat([1, 2, 3, 4, 6], [8, 4, 2, 1, 1])
_UNIFORM_TRIES = 64  # If all of these are repeats too, so little is left that it can be listed.


@stored_as("visited")
@dataclass(eq=False)
class Visited:
    """Replaces each repeat by a point nearby that is new. A point is known by a 64-bit hash."""

    domain: Domain
    keys: set[int] = field(default_factory=set)
    unseen: Ints | None = None
    """Once few points are left, their indices in the grid, in a random order."""

    @property
    def is_exhausted(self) -> bool:
        return len(self.keys) >= self.domain.size

    def add(self, points: Floats) -> None:
        self.keys.update(self._keys(points))

    def renew(self, points: Floats, rng: np.random.Generator) -> Floats:
        """Give the points without repeats. The last are left out if the space has too few."""
        points = np.array(self.domain.repair(points))
        taken = set()
        repeats = []
        for row, key in enumerate(self._keys(points)):
            if key in self.keys or key in taken:
                repeats.append(row)
            else:
                taken.add(key)
        if not repeats:
            return points
        neighbours = self._neighbours(points[repeats], rng)
        if self.domain.is_combinatorial:  # Gains often need two changes at once, as in a swap.
            firsts = rng.integers(len(_CHANGES), size=(len(repeats), 1))
            order = (firsts - np.arange(len(_CHANGES))) % len(_CHANGES)
            neighbours = np.take_along_axis(neighbours, order[:, :, None], axis=1)
        keys = self._keys(neighbours.reshape(-1, self.domain.n_dims))
        for place, row in enumerate(repeats):
            own_keys = keys[place * len(_CHANGES) : (place + 1) * len(_CHANGES)]
            new = self._first_new(neighbours[place], own_keys, taken)
            if new is None and (new := self._anywhere(taken, rng)) is None:
                return np.delete(points, repeats[place:], axis=0)
            points[row] = new
        return points

    def _keys(self, points: Floats) -> list[int]:
        return list(kernels.hashing.row_hashes(self.domain.snap(points)).tolist())

    def _first_new(self, points: Floats, keys: list[int], taken: set[int]) -> Floats | None:
        for row, key in enumerate(keys):
            if key not in self.keys and key not in taken:
                taken.add(key)
                return np.asarray(points[row])
        return None

    def _neighbours(self, points: Floats, rng: np.random.Generator) -> Floats:
        """Change some variables: an integer by a step or two, and a category to any other."""
        domain = self.domain
        shape = (len(points), _CHANGES.sum())
        tries = np.arange(len(_CHANGES)).repeat(_CHANGES)
        rows = np.arange(len(points))[:, None]
        columns = rng.integers(len(domain.discrete), size=shape)
        j = domain.discrete[columns]
        old = domain.levels(points)[rows, columns]
        counts = domain.n_levels[j]
        draws = rng.random(shape)
        steps = np.where(draws < 0.5, -1, 1) * rng.geometric(0.7, shape)
        stepped = np.where((old + steps < 0) | (old + steps >= counts), old - steps, old + steps)
        other = (old + 1 + (draws * (counts - 1)).astype(np.int64)) % counts
        new = np.where(domain.categorical[j] | (counts == 2), other, stepped.clip(0, counts - 1))
        neighbours = points[:, None].repeat(len(_CHANGES), axis=1)
        neighbours[rows, tries, j] = domain.low[j] + (new + 0.5) * 2 * domain.radius[j] / counts
        return neighbours

    def _anywhere(self, taken: set[int], rng: np.random.Generator) -> Floats | None:
        domain = self.domain
        while self.unseen is None:
            points = domain.sample_uniform(_UNIFORM_TRIES, rng)
            if (new := self._first_new(points, self._keys(points), taken)) is not None:
                return new
            if domain.size <= 2 * (len(self.keys) + len(taken)):
                self.unseen = rng.permutation(int(domain.size))
        levels = np.column_stack(np.unravel_index(self.unseen, domain.n_levels))
        points = domain.at_levels(np.empty(levels.shape), levels)
        keys = self._keys(points)
        self.unseen = self.unseen[[key not in self.keys for key in keys]]
        return self._first_new(points, keys, taken)
