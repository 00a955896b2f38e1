"""PSOVSLAdalineRegressor's test error beside least squares and Huber's, as medians over seeds.

python benchmarks/regressor_accuracy.py [folder of regression tables]

A table is a CSV file with a header, whose target columns have names that start with "target".
"""

import sys
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import HuberRegressor, LinearRegression
from sklearn.model_selection import train_test_split
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from timing import print_header, print_row

from swarmlearn import PSOVSLAdalineRegressor

sys.path.append(str(Path(__file__).parents[1] / "examples"))
from sliding_mode_plant import REFERENCE, random_plant, with_outliers

N_SEEDS = 30


def plant(rng, shape=None, n_rows=200):
    source = random_plant(rng, *shape) if shape else REFERENCE
    X, Y = source.record(rng, n_rows)
    X_test, Y_test = source.record(rng, 1000, (-4, 5))
    return X, X_test, Y, Y_test


def halves(X, y):
    return train_test_split(X, y.reshape(len(y), -1), train_size=len(y) // 5, shuffle=False)


def lagged(rng, n_lags, n_rows):
    """A finite impulse response to a smooth input, whose lags are strongly correlated."""
    u = np.convolve(rng.normal(size=5 * n_rows + n_lags + 49), 0.9 ** np.arange(50), "valid")
    X = np.lib.stride_tricks.sliding_window_view(u, n_lags)[: 5 * n_rows]
    return halves(X, X @ rng.normal(size=n_lags) + rng.normal(0, 0.1, len(X)))


def skewed(rng, target):
    X = rng.normal(size=(5000, 5))
    return halves(X, target(rng, X @ np.full(5, 0.3)))


def rare_effect(rng):
    X = np.column_stack([rng.normal(size=(5000, 4)), np.arange(5000) % 200 == 0])
    return halves(X, X @ [1, -1, 0.5, 2, 30] + rng.normal(0, 0.1, len(X)))


def mostly_idle(rng, idle_noise):
    active = np.arange(5000) % 200 < 20
    X = rng.uniform(0, 4, (5000, 3)) * active[:, None]
    return halves(X, X @ [1, -2, 0.5] + rng.normal(0, np.where(active, 0.3, idle_noise)))


def table(rng, frame):
    targets = frame.filter(regex="^target")
    X = frame.drop(columns=targets.columns).to_numpy(float)
    return train_test_split(X, targets.to_numpy(float), random_state=rng.integers(2**31))


LINEAR = {
    "Reference plant": plant,
    "Random plants, 1 output, 1 input": partial(plant, shape=(1, 1)),
    "Random plants, 3 outputs, 5 inputs": partial(plant, shape=(3, 5), n_rows=500),
    "20 correlated lags, 400 rows": partial(lagged, n_lags=20, n_rows=400),
    "50 correlated lags, 1,000 rows": partial(lagged, n_lags=50, n_rows=1000),
}
AWKWARD = {
    "50 correlated lags, 150 rows": partial(lagged, n_lags=50, n_rows=150),
    "Counts": partial(skewed, target=lambda rng, z: rng.poisson(np.exp(z))),
    "Exponential noise": partial(skewed, target=lambda rng, z: z + rng.exponential(size=len(z))),
    "Lognormal noise": partial(skewed, target=lambda rng, z: z + rng.lognormal(size=len(z))),
    "Lognormal target": partial(skewed, target=lambda rng, z: rng.lognormal(1.5 * z, 0.5)),
    "An effect in 1 row of 200": rare_effect,
    "Idle 90% of the time, and silent": partial(mostly_idle, idle_noise=0),
    "Idle 90% of the time, and quiet": partial(mostly_idle, idle_noise=0.01),
}
SPOILERS = {
    "N(0, 5²)": lambda rng, Y: with_outliers(rng, Y, 0.2),
    "N(0, 1)": lambda rng, Y: with_outliers(rng, Y, 0.2, size=1),
    "abs(N(0, 5²))": lambda rng, Y: Y + np.abs(with_outliers(rng, 0 * Y, 0.2)),
    "+10": lambda rng, Y: Y + 10 * (rng.random(Y.shape) < 0.2),
}


def median_ratios(draw, spoil=None):
    """Give the test MSE of each regressor, over that of least squares on the clean rows."""
    huber = make_pipeline(StandardScaler(), MultiOutputRegressor(HuberRegressor()))
    ratios = []
    for seed in range(N_SEEDS):
        rng = np.random.default_rng(seed)
        X, X_test, Y, Y_test = draw(rng)
        spoilt = spoil(rng, Y) if spoil else Y
        fits = [LinearRegression().fit(X, Y), LinearRegression().fit(X, spoilt)]
        fits += [huber.fit(X, spoilt), PSOVSLAdalineRegressor(random_state=seed).fit(X, spoilt)]
        clean, *errors = [np.mean((fit.predict(X_test) - Y_test) ** 2, axis=0) for fit in fits]
        ratios.append(np.mean(np.array(errors) / clean, axis=1))
    return [f"{ratio:.3f}" for ratio in np.median(ratios, axis=0)]


def main(folder=None):
    warnings.filterwarnings("ignore", category=ConvergenceWarning, module="sklearn")
    paths = sorted(Path(folder).glob("*.csv")) if folder else []
    tables = {path.stem: partial(table, frame=pd.read_csv(path)) for path in paths}
    print_header("Clean data", "Huber", "swarmlearn")
    for name, draw in (LINEAR | AWKWARD | tables).items():
        print_row(name, *median_ratios(draw)[1:])
    print()
    print_header("Data", "Added to 20% of y", "Least squares", "Huber", "swarmlearn")
    for name, draw in LINEAR.items():
        for kind, spoil in SPOILERS.items():
            if kind == "N(0, 5²)" or draw is plant:
                print_row(name, kind, *median_ratios(draw, spoil))
    for name, draw in tables.items():
        wild = lambda rng, Y: with_outliers(rng, Y, 0.2, size=10 * Y.std(axis=0))  # noqa: E731
        print_row(name, "N(0, (10 sd)²)", *median_ratios(draw, wild))


if __name__ == "__main__":
    main(*sys.argv[1:])
