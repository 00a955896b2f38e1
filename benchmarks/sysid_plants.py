"""Simulated and measured plants, shared by the identification benchmarks."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from sklearn.linear_model import LinearRegression

from swarmlearn.sysid import ARX


def levels(rng, n_samples, hold):
    return np.repeat(rng.uniform(-3, 3, (n_samples // hold + 1, 2)), hold, axis=0)[:n_samples]


def respond(feedback, pushes):
    """Solve y(k) = Σ feedback[l]·y(k − 1 − l) + pushes(k) from rest."""
    # The inverse of a 2 × 2 matrix of polynomials is its adjugate over its determinant.
    (a, b), (c, d) = np.concatenate([np.eye(2)[None], -feedback]).transpose(1, 2, 0)
    determinant = np.convolve(a, d) - np.convolve(b, c)
    parts = [
        [lfilter(p, determinant, x) for p, x in zip(row, pushes.T, strict=True)]
        for row in [(d, -b), (-c, a)]
    ]
    return np.sum(parts, axis=1).T


def delayed(gains, delays, u):
    pushes = np.zeros_like(u)
    for (i, j), delay in np.ndenumerate(delays):
        pushes[delay:, i] += gains[i, j] * u[: len(u) - delay, j]
    return pushes


def reference_plant(n_samples):
    """Two coupled outputs, with input delays of 10 and 8."""
    rng = np.random.default_rng(0)
    u, gains = levels(rng, n_samples, 5), np.array([[0.5, -0.3], [0.2, 0.4]])
    pushes = delayed(gains, np.array([[10, 8], [10, 8]]), u) + rng.normal(0, 0.1, u.shape)
    return u, respond(np.array([[[0.6, 0.2], [-0.15, 0.7]]]), pushes)


def random_plant(rng, n_samples):
    """Give u, the noise-free y, the feedback and the delays of a stable 2 × 2 plant.

    It is of first or second order, and its inputs are held for 1 or 5 samples.
    """
    order, radius = rng.integers(1, 3), 1
    while radius > 0.95:
        feedback = rng.uniform(-0.4, 0.4, (order, 2, 2))
        feedback[0] += np.diag(rng.uniform(0.2, 0.9, 2))
        companion = np.vstack([np.hstack(feedback), np.eye(2 * order)[:-2]])
        radius = abs(np.linalg.eigvals(companion)).max()
    gains, delays = (
        rng.uniform(0.3, 1, (2, 2)) * rng.choice([-1, 1], (2, 2)),
        rng.integers(0, 16, (2, 2)),
    )
    u = levels(rng, n_samples, rng.choice([1, 5]))
    return u, respond(feedback, delayed(gains, delays, u)), feedback, delays


def measured_plant(folder, name):
    table = pd.read_csv(folder / f"{name}.csv")
    return table.filter(regex="^u").to_numpy(), table.filter(regex="^y").to_numpy()


def least_squares(na, nb, delay):
    return ARX(na, nb, delay, regressor=LinearRegression(), refine=False, repair_outliers=False)


def least_squares_by_bic(u, y):
    """Fit least squares with the order, from 1 to 8, and the delay, to 10, of lowest BIC."""

    def bic(order, delay):
        start, n = 18, len(y) - 18
        lags = [y[start - lag : -lag] for lag in range(1, order + 1)]
        lags += [u[start - lag : len(u) - lag] for lag in range(delay, delay + order)]
        table = np.column_stack([*lags, np.ones(n)])
        errors = y[start:] - table @ np.linalg.lstsq(table, y[start:])[0]
        return np.sum(n * np.log(errors.var(axis=0)) + np.log(n) * table.shape[1])

    order, delay = min(((o, d) for o in range(1, 9) for d in range(11)), key=lambda c: bic(*c))
    return least_squares(order, order, delay).fit(u, y)
