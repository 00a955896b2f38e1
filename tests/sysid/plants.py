"""Plants with known equations."""

import numpy as np
from scipy.signal import cont2discrete, lfilter

from swarmlearn.sysid import ARX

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


def switches(rng, n, hold):
    return np.repeat(rng.choice([-1.0, 1.0], n // hold + 1), hold)[:n]


def lagged(time_constants, dead_time):
    """Give b and a of lags in series, with a gain of 1 and an input held between samples."""
    b, a, _ = cont2discrete(
        ([1], np.prod(time_constants) * np.poly(-1 / np.array(time_constants))), 1
    )
    return np.r_[np.zeros(dead_time), b.ravel()], a


def loop(rng, setpoint):
    """Log 0.1·q⁻³ / (1 − 0.9·q⁻¹) under PI control, with a slow disturbance and sensor noise."""
    pushes, noise = rng.normal(size=(2, len(setpoint)))
    disturbance = lfilter([0.09], [1, -0.95], pushes) + 0.05 * noise
    b, a, law = [0, 0, 0, 0.1], [1, -0.9], [1.1, -1]
    closed = np.convolve(b, law) + np.r_[np.convolve(a, [1, -1]), 0, 0]
    u = lfilter(np.convolve(a, law), closed, setpoint - disturbance)
    return u, lfilter(b, a, u) + disturbance


def response_error(model, b, a, hold):
    """Give the relative error of a model's response to a new input."""
    u = switches(np.random.default_rng(99), 1500, hold)
    ours = np.convolve(np.diff(u, prepend=0), model.step_response(1500).response[:, 0, 0])[:1500]
    return np.linalg.norm(ours - lfilter(b, a, u)) / np.linalg.norm(lfilter(b, a, u))


def relative_error(estimate, truth):
    return np.sqrt(np.mean((estimate - truth) ** 2, axis=0)) / truth.std(axis=0)


def random_record(kind, seed, n=500):
    """Give u and y of a random plant, and then a new input with its noise-free response.

    The kinds: "coupled" has two inputs and two outputs, "slow" is oversampled, and "single" is of
    an order up to 4. "short" has 100 samples, "spiky" has 15% outliers, and "rounded" has a sensor
    so coarse that most of its readings repeat.
    """
    rng = np.random.default_rng(seed)
    n = 100 if kind == "short" else n
    if kind == "coupled":
        feedback = rng.uniform(-0.25, 0.25, (2, 2)) + np.diag(rng.uniform(0.3, 0.7, 2))
        u = levels(2 * n, 2, seed, hold=rng.choice([1, 5]))
        truth = run(feedback, rng.uniform(-1, 1, (2, 2)), rng.integers(0, 16, (2, 2)), u)
    else:
        is_slow = kind in ("slow", "rounded")
        poles = rng.uniform(0.85, 0.97, 2) if is_slow else rng.uniform(0, 0.9, rng.integers(1, 3))
        if kind == "single" and rng.random() < 0.5:
            poles = [*poles, *0.9 * np.exp(np.array([1j, -1j]) * rng.uniform(0.2, 1.5))]
        b = np.r_[np.zeros(rng.integers(12)), 1, rng.uniform(-1, 1, rng.integers(4))]
        u = levels(2 * n, 1, seed, hold=40 if is_slow else rng.choice([1, 5]))
        truth = lfilter(b, np.poly(poles), u, axis=0)
    noise = rng.choice([0.03, 0.1, 0.3]) * rng.normal(size=truth.shape)
    if kind == "spiky":
        noise += rng.normal(0, 3, noise.shape) * (rng.random(noise.shape) < 0.15)
    y = truth / truth.std(axis=0)
    measured = np.round(4 * y) / 4 if kind == "rounded" else y + noise
    return u[:n], measured[:n], u, y


def new_input_error(u, y, all_u, truth, **options):
    """Fit a `random_record`, and run free on the inputs that follow it."""
    n = len(u)
    run = ARX(random_state=0, **options).fit(u, y).simulate(all_u[n:], u, truth[:n])
    return relative_error(run, truth[n:]).mean()
