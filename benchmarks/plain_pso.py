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

# Rows, layer sizes, particles, iterations. The fifth to the ninth are ragged on purpose.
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
    # No kernel was tuned on these.
    (190, (13, 10, 3), 25, 250),
    (1200, (8, 20, 4), 36, 100),
    (4100, (27, 14, 2), 30, 70),
    (23_000, (15, 12, 5), 24, 40),
]
REAL_TABLES = {75: load_iris, 569: load_breast_cancer, 1797: load_digits}  # By their rows.


def network(sizes, n_particles, n_iter, n_jobs=-1):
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
        n_jobs=n_jobs,
        random_state=0,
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
        "On random labels",
        "Gain from threads",
        "pyswarms, ms",
        "GFLOP/s",
    )
    ratios = []
    for n_rows, sizes, *budget in WORKLOADS:
        X, y, Y = table(n_rows, sizes)
        shuffled = np.random.default_rng(0).permutation(y)
        # One library after another: each leaves threads spinning for a while when it returns.
        ours, at_random, alone = seconds(
            partial(network(sizes, *budget).fit, X, y),
            partial(network(sizes, *budget).fit, X, shuffled),
            partial(network(sizes, *budget, n_jobs=1).fit, X, y),
        )
        gflops = kernel_gflops(X, Y, sizes)
        evosax = evosax_seconds(X, Y, sizes, *budget)  # It does the same work for any labels.
        (pyswarms,) = seconds(pyswarms_run(X, Y, sizes, *budget))
        ratios.append((evosax / ours, evosax / at_random))
        print_row(
            f"{n_rows:,}, {'-'.join(map(str, sizes))}, {budget[0]} × {budget[1]}",
            *(f"{each:.1f}" for each in (1e3 * ours, 1e3 * evosax, *ratios[-1])),
            f"{alone / ours:.2f}",
            f"{1e3 * pyswarms:.0f}",
            f"{gflops:.0f}",
        )
    means = (f"{geometric_mean(each):.1f}" for each in zip(*ratios, strict=True))
    print_row("**Geometric mean**", "", "", *means, "", "", "")
    square = np.ones((2000, 2000), np.float32)
    peak = 2 * len(square) ** 3 / seconds(lambda: square @ square)[0] / 1e9
    print(f"\nThe machine's float32 matrix product: {peak:.0f} GFLOP/s")


if __name__ == "__main__":
    main()
