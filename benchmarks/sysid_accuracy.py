"""How often ARX finds the delays of coupled plants, and how well its models run free."""

from itertools import product

import numpy as np
from sklearn.linear_model import LinearRegression
from sysid_plants import least_squares, random_plant, respond
from timing import print_header, print_row

from swarmlearn.sysid import ARX
from swarmlearn.sysid.reports.diagnostics import percent_fit

N_PLANTS = 100


def delays():
    print_header("Noise at a tenth of the signal", "All four delays right", "With 5% outliers")
    for label, on_sensor in [("On the sensor", True), ("In the equations", False)]:
        right = []
        for seed in range(N_PLANTS):
            rng = np.random.default_rng(seed)
            u, y, feedback, truth = random_plant(rng, 600)
            noise, wild = y.std(axis=0) * rng.normal(size=(2, *y.shape))
            cases = 0.1 * noise, 0.1 * noise + 3 * wild * (rng.random(y.shape) < 0.05)
            records = [y + (each if on_sensor else respond(feedback, each)) for each in cases]
            found = [ARX(random_state=0).fit(u, each).delays_ for each in records]
            right.append([(each == truth).all() for each in found])
        print_row(label, *(f"{share:.0%}" for share in np.mean(right, axis=0)))


def sensor_noise():
    errors = []
    for seed in range(N_PLANTS // 2):
        rng = np.random.default_rng(seed)
        u, y, feedback, truth = random_plant(rng, 1200)
        noisy = y[:600] + y.std(axis=0) / 3 * rng.normal(size=(600, 2))
        orders = len(feedback), 1, truth
        models = least_squares(*orders), ARX(*orders, random_state=0), ARX(random_state=0)
        runs = [model.fit(u[:600], noisy).predict(u)[600:] for model in models]
        errors.append([100 - percent_fit(y[600:], run).mean() for run in runs])
    labels = "Least squares, true structure", "ARX, true structure", "ARX, automatic"
    print_header("Sensor noise at a third", "Median error, %", "Median ratio", "Worst ratio")
    for label, error in zip(labels, np.transpose(errors), strict=True):
        ratios = error / np.array(errors)[:, 0]
        print_row(
            label, f"{np.median(error):.1f}", f"{np.median(ratios):.2f}", f"{ratios.max():.2f}"
        )


def robust_regressor():
    """Compare the default regressor with least squares, once ARX has removed the outliers."""
    noises = {
        "Normal noise": lambda rng, size: 0.1 * rng.normal(size=size),
        "5% outliers": lambda rng, size: rng.normal(0, np.where(rng.random(size) < 0.05, 3, 0.1)),
        "20% outliers": lambda rng, size: rng.normal(0, np.where(rng.random(size) < 0.2, 3, 0.1)),
        "Student's t, 2 degrees of freedom": lambda rng, size: 0.1 * rng.standard_t(2, size),
    }
    print_header("Median free-run error, %", "Enters", "Default regressor", "Least squares")
    for (label, draw), on_sensor in product(noises.items(), [True, False]):
        errors = []
        for seed in range(N_PLANTS // 4):
            rng = np.random.default_rng(seed)
            u, y, feedback, _ = random_plant(rng, 1200)
            noise = y.std(axis=0) * draw(rng, (600, 2))
            noisy = y[:600] + (noise if on_sensor else respond(feedback, noise))
            models = [ARX(regressor=each, random_state=0) for each in (None, LinearRegression())]
            runs = [model.fit(u[:600], noisy).predict(u)[600:] for model in models]
            errors.append([100 - percent_fit(y[600:], run).mean() for run in runs])
        medians = (f"{error:.2f}" for error in np.median(errors, axis=0))
        print_row(label, "on the sensor" if on_sensor else "in the equations", *medians)


if __name__ == "__main__":
    for table in delays, sensor_noise, robust_regressor:
        table()
        print()
