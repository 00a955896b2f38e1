"""From a noisy log with outliers to a validated model of a two-input, two-output plant.

A heated tank: steam and feed act on its temperature and level, each after a delay of its own.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression

from swarmlearn.sysid import ARX

N_SAMPLES, N_TRAINING, SAMPLE_TIME = 1200, 800, 2.0


def log_the_plant(rng):
    """Give the inputs, the true outputs, and what the sensors made of those."""
    steam, feed = np.repeat(rng.uniform(-1, 1, (2, N_SAMPLES // 8)), 8, axis=1)
    temperature, level = np.zeros((2, N_SAMPLES))
    for k in range(12, N_SAMPLES):
        level[k] = 0.85 * level[k - 1] + 0.06 * feed[k - 2]
        heat = 1.2 * steam[k - 12] - 0.7 * feed[k - 5] - 1.5 * level[k - 1]
        temperature[k] = 0.9 * temperature[k - 1] + heat
    u = pd.DataFrame({"steam": 3 + steam, "feed": 20 + feed})
    truth = pd.DataFrame({"temperature": 80 + temperature, "level": 1.5 + level})
    spikes = rng.normal(0, 3, truth.shape) * (rng.random(truth.shape) < 0.02)
    return u, truth, truth + truth.std().to_numpy() * (rng.normal(0, 0.15, truth.shape) + spikes)


u, truth, y = log_the_plant(np.random.default_rng(0))
past, u_new = (u[:N_TRAINING], y[:N_TRAINING]), u[N_TRAINING:]

plant = ARX(sample_time=SAMPLE_TIME, random_state=0).fit(*past)
print(plant.summary(), end="\n\n")

# Plain least squares, even when it is told the structure, is biased by noise on the sensors.
structure = plant.na_, plant.nb_, plant.delays_.clip(0)
plain = ARX(*structure, regressor=LinearRegression(), refine=False, repair_outliers=False)
models = {"ARX": plant, "least squares": plain.fit(*past)}

figure, axes = plt.subplots(2, 2, figsize=(11, 6), width_ratios=[3, 1], layout="constrained")
time, steps = SAMPLE_TIME * u_new.index, plant.step_response()
for i, (name, (run_axes, step_axes)) in enumerate(zip(y, axes, strict=True)):
    run_axes.plot(time, y[name][N_TRAINING:], ".", color="0.6", markersize=3, label="measured")
    for label, model in models.items():
        run = model.simulate(u_new, *past)[:, i]
        error = np.sqrt(np.mean((run - truth[name][N_TRAINING:]) ** 2))
        print(f"{name}, {label}: free-run RMSE {error:.3g} against the true output")
        run_axes.plot(time, run, label=label)
    run_axes.set_ylabel(name)
    step_axes.plot(steps.time, steps.response[:, i], label=steps.input_names)
for column, title in zip(axes.T, ["Free runs on unseen inputs", "Unit steps"], strict=True):
    column[0].set_title(title)
    column[0].legend()
    column[1].set_xlabel("time, s")
figure.savefig("identify_plant.png", dpi=120)
