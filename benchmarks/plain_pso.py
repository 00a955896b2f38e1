"""Plain PSO through fit(), beside warm evosax and pyswarms, on all cores.

python benchmarks/plain_pso.py
"""

from functools import partial

import numpy as np
from joblib import cpu_count
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, make_classification
from sklearn.preprocessing import scale
from swarm_peers import evosax_seconds, pyswarms_run
from timing import geometric_mean, print_header, print_machine, print_row, seconds

from swarmlearn import PSOMLPClassifier
from swarmlearn.backends import CPU
from swarmlearn.core import Data
from swarmlearn.initializers import RandomRange
from swarmlearn.optimizers import PSO

# Rows, layer sizes, particles, iterations. The last five are ragged on purpose.
WORKLOADS = [
    (75, (4, 6, 3), 20, 500),
    (569, (30, 16, 2), 40, 200),
    (1797, (64, 32, 10), 40, 100),
    (50_000, (20, 16, 2), 40, 20),
    (131, (7, 5, 3), 13, 400),
    (333, (101, 9, 5), 27, 150),
    (2501, (3, 37, 2), 31, 60),
    (1013, (17, 13, 11, 7), 50, 80),
    (9973, (11, 3, 4), 23, 50),
]
REAL_TABLES = {75: load_iris, 569: load_breast_cancer, 1797: load_digits}  # By their rows.


def network(sizes, n_particles, n_iter, **options):
    return PSOMLPClassifier(
        sizes[1:-1],
        "logistic",
        output_activation="logistic",
        loss="squared_error",
        alpha=0,
        optimizer=PSO(n_particles=n_particles),
        initializer=RandomRange(interval=(-1, 1)),
        max_iter=n_iter,
        n_iter_no_change=None,
        n_jobs=-1,
        random_state=0,
        **options,
    )


def table(n_rows, sizes):
    """Give scaled features, labels and one-hot targets."""
    if n_rows in REAL_TABLES:
        X, y = (each[:: len(each) // n_rows] for each in REAL_TABLES[n_rows](return_X_y=True))
    else:
        shape = {"n_informative": min(sizes[0], 10), "n_redundant": 0, "n_classes": sizes[-1]}
        X, y = make_classification(n_rows, sizes[0], **shape, random_state=0)
    return scale(X), y, np.eye(sizes[-1])[y]


def kernel_gflops(X, Y, sizes):
    """Time scoring alone. In a fit, a particle that cannot beat its own best skips some rows."""
    model = network(sizes, 1, 1).fit(X, Y.argmax(axis=1)).model_
    problem = CPU().problem(
        model, Data(X, Y, np.ones(len(X)), "classification", len(X)), cpu_count()
    )
    points = np.random.default_rng(0).uniform(-1, 1, (80, problem.n_dims))
    return 2 * len(X) * points.size / seconds(partial(problem.losses, points), budget=0.2)[0] / 1e9


def main():
    print_machine("evosax", "jax", "pyswarms")
    print_header(
        "Rows, shape, particles × iterations",
        "swarmlearn, ms",
        "evosax, ms",
        "Speed-up",
        "pyswarms, ms",
        "GFLOP/s",
    )
    ratios = []
    for n_rows, sizes, *budget in WORKLOADS:
        X, y, Y = table(n_rows, sizes)
        # One library after another: each leaves threads spinning for a while when it returns.
        (ours,) = seconds(partial(network(sizes, *budget).fit, X, y))
        evosax = evosax_seconds(X, Y, sizes, *budget)
        (pyswarms,) = seconds(pyswarms_run(X, Y, sizes, *budget))
        ratios.append(evosax / ours)
        print_row(
            f"{n_rows:,}, {'-'.join(map(str, sizes))}, {budget[0]} × {budget[1]}",
            f"{1e3 * ours:.1f}",
            f"{1e3 * evosax:.1f}",
            f"{ratios[-1]:.1f}",
            f"{1e3 * pyswarms:.0f}",
            f"{kernel_gflops(X, Y, sizes):.0f}",
        )
    square = np.ones((2000, 2000), np.float32)
    peak = 2 * len(square) ** 3 / seconds(lambda: square @ square)[0] / 1e9
    print(
        f"\nSpeed-up: {geometric_mean(ratios):.1f} as a geometric mean, {min(ratios):.1f} at least"
    )
    print(f"The machine's float32 matrix product: {peak:.0f} GFLOP/s")


if __name__ == "__main__":
    main()
