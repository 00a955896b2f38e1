"""The true error at the returned point, when the values are noisy or rounded.

python benchmarks/noise.py [--dims 10] [--budget 500] [--runs 7]

The budget is evaluations for each variable.
"""

from itertools import product

import numpy as np
from optimizer_peers import parser, solvers
from scipy.optimize import rosen
from timing import print_header, print_row

from swarmlearn import compare

FUNCTIONS = {
    "Sphere": lambda X: ((X - 1) ** 2).sum(axis=-1),
    "Cumulative sums": lambda X: (np.cumsum(X - 1, axis=-1) ** 2).sum(axis=-1),
    "Ellipsoid": lambda X: np.cumsum(X - 1, axis=-1) ** 2 @ np.logspace(0, 4, X.shape[-1]),
    "Absolute values": lambda X: np.abs(np.cumsum(X - 1, axis=-1)).sum(axis=-1),
    "Rosenbrock": lambda X: rosen(X.T),
}
FAULTS = {
    "+ 0.01·N(0, 1)": lambda values, rng: values + 0.01 * rng.normal(size=len(values)),
    "+ N(0, 1)": lambda values, rng: values + rng.normal(size=len(values)),
    "× (1 + 0.1·N(0, 1))": lambda values, rng: values * (1 + 0.1 * rng.normal(size=len(values))),
    "+ 1, to six digits": lambda values, rng: np.array([float(f"{1 + v:.6g}") for v in values]),
}


def problem(truth, fault, n_dims):
    rng = np.random.default_rng(0)
    given = {"fun": lambda X: fault(truth(X), rng), "bounds": [(-5, 5)] * n_dims}
    return given | {"batched": True, "truth": truth}


def main():
    arguments = parser(__doc__, ["default", "pycma"], n_runs=7)
    arguments.add_argument("--dims", type=int, default=10)
    arguments.add_argument("--budget", type=int, default=500)
    options = arguments.parse_args()
    settings = {"max_evals": options.budget * options.dims, "n_runs": options.runs}
    print_header("Values", "Function", *options.solvers)
    for fault, name in product(FAULTS, FUNCTIONS):
        given = problem(FUNCTIONS[name], FAULTS[fault], options.dims)
        result = compare(solvers(options.solvers), [given], random_state=0, **settings)
        print_row(fault, name, *(f"{median:.1e}" for median in result.medians[0]))


if __name__ == "__main__":
    main()
