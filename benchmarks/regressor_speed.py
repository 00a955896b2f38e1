"""PSOVSLAdalineRegressor's speed beside its peers: fit, predict and partial_fit.

python benchmarks/regressor_speed.py
"""

import tracemalloc
from functools import partial

import numpy as np
from padasip.filters import FilterNLMS
from sklearn.linear_model import HuberRegressor, LinearRegression, SGDRegressor
from timing import print_header, print_machine, print_row, seconds

from swarmlearn import PSOVSLAdalineRegressor

FITS = (100, 5), (100, 20), (10_000, 5), (10_000, 100), (1_000_000, 20)
WIDTHS = 4, 8, 20, 50
BLOCK_ROWS, SINGLE_ROWS = 20_000, 200


def table(n_rows, n_features):
    """Draw correlated columns, and a target with 5% outliers."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_features)) + rng.normal(size=(n_rows, 1))
    noise = rng.normal(0, np.where(rng.random(n_rows) < 0.05, 5, 0.1))
    return X, X @ rng.normal(size=n_features) + noise


def peak_memory(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def row_by_row(method, *tables):
    for row in range(SINGLE_ROWS):
        method(*(each[row : row + 1] for each in tables))


def compare(label, ours, peer, unit, *more):
    times = seconds(ours, peer)
    print_row(
        label, *(f"{time / unit:,.3g}" for time in times), f"{times[1] / times[0]:.1f}", *more
    )


def main():
    print_machine("scikit-learn", "padasip")
    regressor = partial(PSOVSLAdalineRegressor, random_state=0)
    regressor().fit(*table(100, 2))
    print_header(
        "fit", "swarmlearn, ms", "HuberRegressor, ms", "Speed-up", "Memory over the data's"
    )
    for n_rows, n_features in FITS:
        X, y = table(n_rows, n_features)
        ours, huber = partial(regressor().fit, X, y), HuberRegressor(max_iter=1000)
        memory = f"{peak_memory(ours) / (X.nbytes + y.nbytes):.1f}"
        compare(f"{n_rows:,} × {n_features}", ours, partial(huber.fit, X, y), 1e-3, memory)

    print()
    print_header("partial_fit, a block", "swarmlearn, ns a row", "padasip NLMS, ns", "Speed-up")
    for n_features in WIDTHS:
        X, y = table(BLOCK_ROWS, n_features)
        ours, nlms = regressor().fit(X, y).partial_fit, FilterNLMS(n_features, mu=0.1, w="zeros")
        calls = partial(ours, X, y), partial(nlms.run, y, X)
        compare(f"{n_features} features", *calls, 1e-9 * BLOCK_ROWS)

    print()
    print_header("One row of 8 features", "swarmlearn, µs", "Peer, µs", "Speed-up")
    X, y = table(SINGLE_ROWS, 8)
    ours = regressor().fit(X, y)
    calls = [partial(row_by_row, each.partial_fit, X, y) for each in (ours, SGDRegressor())]
    compare("partial_fit, beside SGDRegressor", *calls, 1e-6 * SINGLE_ROWS)
    calls = [partial(row_by_row, each.predict, X) for each in (ours, LinearRegression().fit(X, y))]
    compare("predict, beside LinearRegression", *calls, 1e-6 * SINGLE_ROWS)

    print()
    print_header("predict", "swarmlearn, ms", "LinearRegression, ms", "Speed-up")
    for n_rows, n_features in FITS[2:]:
        X, y = table(n_rows, n_features)
        fits = regressor().fit(X[:1000], y[:1000]), LinearRegression().fit(X[:1000], y[:1000])
        compare(f"{n_rows:,} × {n_features}", *(partial(fit.predict, X) for fit in fits), 1e-3)


if __name__ == "__main__":
    main()
