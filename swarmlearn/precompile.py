"""Fill the kernels' cache ahead of time, as for a container image or a cluster's workers.

Run it as ``python -m swarmlearn.precompile``. It does a small job of each kind.
"""

import sys
from collections.abc import Callable

import numpy as np
from scipy.signal import lfilter

from swarmlearn import PSOMLPClassifier, PSOVSLAdalineRegressor, minimize
from swarmlearn.kernels.runtime import cache, compiler
from swarmlearn.sysid import ARX

_ROWS = 1500  # Enough for a classifier's sweeps to sample them.


def networks() -> None:
    X = np.random.default_rng(0).normal(size=(_ROWS, 3))
    y = X[:, 0] * X[:, 1] > 0
    for optimizer in "cooperative_pso", "pso", "lbfgs":
        model = PSOMLPClassifier(4, optimizer=optimizer, max_iter=2, n_iter_no_change=None)
        model.fit(X, y)
    PSOMLPClassifier(4).partial_fit(X, y, classes=[False, True])


def linear_regression() -> None:
    X = np.random.default_rng(0).standard_t(3, size=(_ROWS, 3))
    for initializer in "trimmed_pso", "pso":
        model = PSOVSLAdalineRegressor(initializer=initializer).fit(X[:, 1:], X.sum(axis=1))
    model.partial_fit(X[:, 1:], X.sum(axis=1))


def searches() -> None:
    for optimizer in "adaptive_pso", "pso":
        minimize(lambda x: x @ x, [(-1, 2)] * 3, optimizer=optimizer, max_evals=2000)


def identification() -> None:
    u, noise = np.random.default_rng(0).normal(size=(2, _ROWS))
    y = lfilter([0, 0, 1], [1, -1.5, 0.7], u) + noise  # Output noise calls for refinement.
    plant = ARX(random_state=0).fit(u, y)
    plant.simulate(u)
    plant.forecast(u, y, 3)
    plant.partial_fit(u, y)
    ARX(random_state=0).fit(u, np.column_stack([y, np.roll(y, 1) - noise]))


def main() -> None:
    folder = cache.writable_folder()
    if folder is None:
        sys.exit("No cache folder is writable. Set NUMBA_CACHE_DIR to one that is.")
    compiler.announced.set()
    jobs: list[Callable[[], None]] = [networks, linear_regression, searches, identification]
    for job in jobs:
        print(f"Compiling for {job.__name__.replace('_', ' ')}", flush=True)
        job()
    print(f"The kernels are in {folder}")


if __name__ == "__main__":
    main()
