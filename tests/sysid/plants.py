"""Plants with known equations."""

import numpy as np
from scipy.signal import lfilter

A = np.array([[0.6, 0.2], [-0.15, 0.7]])
B = np.array([[0.5, -0.3], [0.2, 0.4]])


def levels(n, n_inputs=2, seed=0, hold=5):
    values = np.random.default_rng(seed).uniform(-3, 3, (n // hold + 1, n_inputs))
    return np.repeat(values, hold, axis=0)[:n]


def run(A, B, delays, u, pushes=0.0):
    """y(k) = A·y(k−1) + Σ B[i, j]·uⱼ(k − delays[i, j]) + pushes(k), from rest."""
    y = np.zeros((len(u), len(A))) + pushes
    for (i, j), delay in np.ndenumerate(np.broadcast_to(delays, B.shape)):
        y[delay:, i] += B[i, j] * u[: len(u) - delay, j]
    for k in range(1, len(u)):
        y[k] += A @ y[k - 1]
    return y


def reference(n=600, seed=0, noise=0.1):
    u = levels(n, seed=seed)
    return u, run(A, B, [10, 8], u, np.random.default_rng(seed + 100).normal(0, noise, (n, 2)))


def single(b, a, n=400, seed=0, sensor_noise=0.0):
    rng = np.random.default_rng(seed)
    u = rng.normal(size=n)
    y = lfilter(b, a, u)
    return u, y + sensor_noise * y.std() * rng.normal(size=n)


def relative_error(estimate, truth):
    return np.sqrt(np.mean((estimate - truth) ** 2, axis=0)) / truth.std(axis=0)
