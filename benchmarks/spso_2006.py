"""PSO, set up as Standard PSO 2006, beside the table of Clerc and Kennedy's reference program.

python benchmarks/spso_2006.py
"""

import numpy as np
from scipy.optimize import rosen
from timing import print_header, print_row

from swarmlearn import compare
from swarmlearn.optimizers import PSO

N_DIMS, N_EVALS, N_RUNS = 30, 30_000, 50
PULL = 0.5 + np.log(2)
STANDARD = PSO(n_particles=20, inertia=1 / (2 * np.log(2)), c1=PULL, c2=PULL, topology="random")


def sphere(X):
    return (X**2).sum(axis=1)


def griewank(X):
    return 1 + sphere(X) / 4000 - np.cos(X / np.sqrt(np.arange(1, N_DIMS + 1))).prod(axis=1)


def rosenbrock(X):
    return rosen(X.T)


def rastrigin(X):
    return sphere(X) + 10 * (1 - np.cos(2 * np.pi * X)).sum(axis=1)


def ackley(X):
    ripples = np.exp(np.cos(2 * np.pi * X).mean(axis=1))
    return 20 + np.e - 20 * np.exp(-0.2 * np.sqrt(sphere(X) / N_DIMS)) - ripples


# Function, half-width of the box, published mean and standard deviation.
PUBLISHED = [
    (sphere, 100, 0, 0),
    (griewank, 600, 0.018, 0.024),
    (rosenbrock, 30, 50.16, 36.9),
    (rastrigin, 5.12, 48.35, 14.43),
    (ackley, 32, 1.12, 0.85),
]


def main():
    print_header(
        "Function", "Mean", "SD", "Published mean", "Published SD", "Standard errors above"
    )
    for function, edge, mean, deviation in PUBLISHED:
        problem = {"fun": function, "bounds": [(-edge, edge)] * N_DIMS, "batched": True}
        values = compare(STANDARD, problem, max_evals=N_EVALS, n_runs=N_RUNS, random_state=0).values
        ours, spread = np.mean(values), np.std(values, ddof=1)
        errors = (ours - mean) / np.hypot(spread, deviation) * np.sqrt(N_RUNS)
        cells = f"{ours:.3g}", f"{spread:.3g}", mean, deviation, f"{errors:.1f}" if mean else "–"
        print_row(function.__name__.title(), *cells)


if __name__ == "__main__":
    main()
