"""From the log of one step test to a tuned PID controller.

ARX finds the plant, its process model gives the SIMC rule's PI settings (S. Skogestad, 2003), and
`minimize` improves on them with the full model, at the same robustness.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.signal import lfilter, ss2tf

from swarmlearn import minimize, plot
from swarmlearn.sysid import ARX

SAMPLE_TIME, N_SAMPLES = 2.0, 300
MAX_SENSITIVITY = 1.6  # The usual limit, which keeps a gain margin of 2.7.
DERIVATIVE_FILTER = 10  # The derivative's gain at high frequencies, over the proportional one.


def log_a_step(rng):
    """Step a heater whose plate has lags of 80 and 15 s, after a dead time of 12 s."""
    heater = np.where(np.arange(N_SAMPLES) < 15, 30.0, 45.0)
    a = np.poly(np.exp(-SAMPLE_TIME / np.array([80, 15])))
    rise = lfilter([0] * 7 + [0.8 * a.sum()], a, heater - 30)
    times = pd.date_range("2026-03-02 09:00", periods=N_SAMPLES, freq=f"{SAMPLE_TIME}s")
    return pd.DataFrame(
        {"heater": heater, "plate": 41 + rise + rng.normal(0, 0.1, N_SAMPLES)}, times
    )


log = log_a_step(np.random.default_rng(0))
plant = ARX(random_state=0).fit(log.heater, log.plate)
print(plant.summary(), end="\n\n")

process = plant.process_model()
gain, lag, dead_time = process.gain.item(), process.time_constant.item(), process.dead_time.item()
print(f"Gain {gain:.3f}, time constant {lag:.0f} s, dead time {dead_time:.0f} s")

system = plant.to_scipy()
(b,), a = ss2tf(system.A, system.B, system.C, system.D)
delays = np.exp(-1j * np.geomspace(1e-3, np.pi, 300))


def close_the_loop(kp, ti, td):
    """Give the plate's response to a unit load on the heater, and the peak of the sensitivity."""
    pole = td / (td + DERIVATIVE_FILTER * SAMPLE_TIME)
    integral = np.array([1 + SAMPLE_TIME / ti, -1])
    derivative = np.array([1, -pole]) + DERIVATIVE_FILTER * pole * np.array([1, -1])
    back = np.convolve(a, np.convolve([1, -1], [1, -pole]))
    loop = back + kp * np.convolve(b, np.convolve(integral, derivative))
    if abs(np.roots(loop)).max() >= 1:
        return np.full(N_SAMPLES, np.inf), np.inf
    load = lfilter(np.convolve(b, [1, -pole]), loop, np.eye(1, N_SAMPLES)[0])
    return load, abs(np.polyval(back[::-1], delays) / np.polyval(loop[::-1], delays)).max()


def cost(settings):
    """Integrate the absolute error, and charge for a loop that is less robust than the limit."""
    load, peak = close_the_loop(*settings)
    return SAMPLE_TIME * abs(load).sum() * (1 + 20 * max(peak - MAX_SENSITIVITY, 0))


simc = [lag / (2 * gain * dead_time), min(lag, 8 * dead_time), 0]
bounds = [(simc[0] / 5, 5 * simc[0]), (dead_time, 2 * lag), (0, dead_time)]
tuned = minimize(cost, bounds, x0=simc, max_evals=1500, random_state=0).x

figure, axes = plt.subplots(2, 2, figsize=(11, 6.5), layout="constrained")
plot.simulation(plant, log.heater, log.plate, axes=axes[0, 0])
plot.bode(plant, axes=axes[:, 1])
for label, settings in {"SIMC PI": simc, "Tuned PID": tuned}.items():
    load, peak = close_the_loop(*settings)
    error = SAMPLE_TIME * abs(load).sum()
    print(f"{label}: Kp, Ti, Td = {np.round(settings, 1)}, IAE {error:.1f}, sensitivity {peak:.2f}")
    axes[1, 0].plot(SAMPLE_TIME * np.arange(N_SAMPLES), load, label=label)
axes[1, 0].set(xlabel="Time since a unit load, s", ylabel="Error of plate")
axes[1, 0].legend()
figure.savefig("tune_pid.png", dpi=110)
