"""Simulated plants for the sliding-mode example and benchmarks.

y(k) = A·y(k−1) + B·[u₁(k−d₁), u₂(k−d₂), …]ᵀ + noise
"""

from typing import NamedTuple

import numpy as np


class Plant(NamedTuple):
    """``coef`` is [A B]. A plant that drifts or switches goes to ``other``."""

    coef: np.ndarray
    other: np.ndarray
    delays: tuple[int, ...]
    noise: float = 0.1
    hold: int = 5

    def record(self, rng, n_rows, levels=(-3, 3), blend=None):
        """Give regressors and outputs. ``blend`` is each row's share of ``other``."""
        n_outputs, n_inputs, lead = len(self.coef), len(self.delays), max(self.delays)
        steps = rng.uniform(*levels, ((n_rows + lead) // self.hold + 1, n_inputs))
        u = np.repeat(steps, self.hold, axis=0)
        X = np.zeros((n_rows + 1, n_outputs + n_inputs))
        for column, delay in enumerate(self.delays):
            X[:-1, n_outputs + column] = u[lead - delay :][:n_rows, column]
        noise = rng.normal(0, self.noise, (n_rows, n_outputs))
        for k, share in enumerate(np.zeros(n_rows) if blend is None else blend):
            coef = self.coef + share * (self.other - self.coef)
            X[k + 1, :n_outputs] = coef @ X[k] + noise[k]
        return X[:-1], X[1:, :n_outputs].copy()


REFERENCE = Plant(
    np.array([[0.60, 0.20, 0.50, -0.30], [-0.15, 0.70, 0.20, 0.40]]),
    np.array([[0.40, 0.30, 0.90, -0.10], [-0.30, 0.55, -0.10, 0.70]]),
    delays=(10, 8),
)


def random_plant(rng, n_outputs, n_inputs, **options):
    """Draw a plant that is stable all the way to its other form."""

    def draw():
        A = rng.normal(size=(n_outputs, n_outputs))
        A *= rng.uniform(0.5, 0.9) / np.linalg.norm(A, 2)
        return np.hstack([A, rng.uniform(-1, 1, (n_outputs, n_inputs))])

    coef = draw()
    return Plant(coef, (coef + draw()) / 2, tuple(rng.integers(1, 12, n_inputs)), **options)


def with_outliers(rng, Y, share, size=5.0):
    return Y + (rng.random(Y.shape) < share) * rng.normal(0, size, Y.shape)
