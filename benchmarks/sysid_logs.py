"""Simulated logs of one input and one output: random plants, experiments and disturbances."""

from typing import NamedTuple

import numpy as np
from scipy.signal import cont2discrete, lfilter

NOISES = "white", "slow", "equation", "ramp", "walk", "spikes", "rounded"


class Log(NamedTuple):
    u: np.ndarray
    y: np.ndarray
    b: np.ndarray
    a: np.ndarray
    hold: int
    """Of the new input that a model is judged on."""
    label: str


def switches(rng, n, hold):
    return np.repeat(rng.choice([-1.0, 1.0], n // hold + 1), hold)[:n]


def plant(rng, kind):
    """Give b, a and the time scale in samples. Dead times are not whole samples."""
    lag = np.exp(rng.uniform(*np.log((60, 200) if kind == "oversampled" else (3, 30))))
    short = lag * rng.uniform(0.1, 0.7)
    numerator, denominator = {
        "first order": ([1], [lag, 1]),
        "second order": ([1], np.polymul([lag, 1], [short, 1])),
        "oversampled": ([1], np.polymul([lag, 1], [short, 1])),
        "third order": ([1], np.polymul([lag, 1], [short**2, 2 * short, 1])),
        "resonance": ([1], [lag**2 / 4, lag * rng.uniform(0.05, 0.4), 1]),
        "inverse response": ([-short, 1], np.polymul([lag, 1], [lag / 2, 1])),
        "lead": ([1.5 * lag, 1], np.polymul([lag, 1], [short, 1])),
        "integrator": ([1], [lag, 0]),
        "lagged integrator": ([1], [lag * short, lag, 0]),
    }[kind]
    b, a, _ = cont2discrete((numerator, denominator), 1)
    fraction = rng.choice([0, rng.random()])
    b = np.convolve(b.ravel(), [1 - fraction, fraction])
    delay = rng.integers(0, 25 if kind == "oversampled" else 10)
    return np.r_[np.zeros(delay), b] * rng.choice([-1, 1]) * rng.uniform(0.5, 3), a, lag


def disturbance(rng, kind, n, a):
    """Give noise of about unit size."""
    white, other = rng.normal(size=(2, n))
    if kind == "slow":
        pole = rng.uniform(0.9, 0.99)
        return lfilter([(1 - pole**2) ** 0.5], [1, -pole], other) + 0.3 * white
    if kind == "equation":
        return (noise := lfilter([1], a, white)) / noise.std()
    if kind == "ramp":
        return np.linspace(0, 10, n) + white
    if kind == "walk":
        return 3 * np.cumsum(other) / n**0.5 + 0.5 * white
    return white + (kind == "spikes") * 20 * other * (rng.random(n) < 0.03)


def open_loop(rng, kind, experiment, noise, level):
    b, a, lag = plant(rng, kind)
    hold = max(int(lag), 2)
    n = int(30 * lag) if kind == "oversampled" else rng.choice([500, 1000, 2000])
    if experiment == "step":
        before = rng.choice([2, 5, 20, 100])
        n = before + len(b) + max(int(lag * rng.uniform(7, 15)), 100)
        u = 1.0 * (np.arange(n) >= before)
        x = lfilter(b, a, u)
    else:  # The log starts while the plant is moving.
        n = 150 if experiment == "short" else n
        u = {
            "white": rng.normal(size=2 * n),
            "smooth": lfilter([1], [1, -np.exp(-2 / lag)], rng.normal(size=2 * n)),
            "few steps": np.repeat(rng.normal(size=12), n // 6 + 1)[: 2 * n],
        }.get(experiment, switches(rng, 2 * n, hold))
        u, x = u[n:], lfilter(b, a, u)[n:]
    size = level * (abs(x).max() / 3 if experiment == "step" else x.std())
    y = x + size * disturbance(rng, noise, n, a)
    y = np.round(y / (3 * size)) * 3 * size if noise == "rounded" else y
    return Log(u + 5, y + 20, b, a, hold, f"{kind}, {experiment}, {noise}")


def closed_loop(rng, kind, experiment, noise, level):
    """Log a plant under PI control, with the gain lowered until the loop is well damped."""
    b, a, lag = plant(rng, kind)
    n = rng.choice([1000, 2000])
    is_integrator = "integrator" in kind
    reset = 8 * (lag + len(b)) if is_integrator else lag
    gain = rng.uniform(0.5, 2) * (np.sign(b.sum()) if is_integrator else a.sum() / b.sum())
    while True:
        control = gain * np.array([1 + 1 / reset, -1])
        forward, back = np.convolve(b, control), np.convolve(a, [1, -1])
        loop, doubled = (np.polynomial.polynomial.polyadd(back, k * forward) for k in (1, 2))
        if max(abs(np.roots(each)).max() for each in (loop, doubled)) < 1:
            break
        gain /= 1.5
    setpoint = switches(rng, n, int(rng.uniform(60, 150))) * (experiment == "setpoints")
    v = level * disturbance(rng, noise, n, a)
    u = lfilter(np.convolve(a, control), loop, setpoint - v)
    return Log(
        u + 5, lfilter(b, a, u) + v + 20, b, a, max(int(lag), 2), f"{kind}, {experiment}, {noise}"
    )


def mixed(seed):
    """Draw a log of any kind. A fifth are loops, and a quarter of those have no excitation."""
    rng = np.random.default_rng(seed)
    kinds = ["first order", "second order", "third order", "resonance", "inverse response"]
    kinds += ["first order", "second order", "integrator"]
    level = rng.choice([0.03, 0.1, 0.3, 1], p=[0.3, 0.35, 0.25, 0.1])
    if rng.random() < 0.2:
        experiment = rng.choice(["setpoints", "regulation"], p=[0.75, 0.25])
        noise = rng.choice(["white", "slow", "walk"])
        return closed_loop(rng, rng.choice(kinds), experiment, noise, min(level, 0.3))
    kind = rng.choice([*kinds, "oversampled", "lead", "lagged integrator"])
    experiments = ["switches", "switches", "white", "smooth", "few steps", "step", "short"]
    return open_loop(rng, kind, rng.choice(experiments), rng.choice(NOISES), level)


def response_error(model, log):
    """Give the relative error of the response to a new input, against the noise-free plant's."""
    u = switches(np.random.default_rng(99), 1500, log.hold)
    truth = lfilter(log.b, log.a, u)
    with np.errstate(all="ignore"):
        ours = np.convolve(np.diff(u, prepend=0), model.step_response(1500).response[:, 0, 0])
        return np.fmin(np.linalg.norm(ours[:1500] - truth) / np.linalg.norm(truth), 1e3)
