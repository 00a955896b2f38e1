"""The share of targets reached on the 24 BBOB functions of COCO (Hansen et al.).

python benchmarks/bbob.py [--dims 2 10 40] [--instances 5] [--solvers default pso ...]

A run has 2,000 evaluations for each dimension, and 51 targets from 1e2 to 1e-8 above the optimum.
"""

from itertools import product

import cocoex
import numpy as np
from optimizer_peers import parser, solvers
from timing import print_header, print_row

from swarmlearn import compare

TARGETS = np.logspace(2, -8, 51)
GROUPS = {
    "Separable": slice(0, 5),
    "Moderate": slice(5, 9),
    "Ill-conditioned": slice(9, 14),
    "Many minima": slice(14, 19),
    "Weak structure": slice(19, 24),
}


def problem(function, instance, n_dims):
    fun = cocoex.BareProblem("bbob", function + 1, n_dims, instance + 1)
    optimum = fun.best_value()
    limits = {"max_evals": 2000 * n_dims, "loss_goal": optimum + TARGETS[-1] / 2}
    return {"fun": fun, "bounds": [(-5, 5)] * n_dims, "batched": True, "optimum": optimum} | limits


def main():
    arguments = parser(__doc__, ["default", "pso"], n_runs=1)
    arguments.add_argument("--dims", type=int, nargs="+", default=[10])
    arguments.add_argument("--instances", type=int, default=5)
    options = arguments.parse_args()
    print_header("Dimensions", "Solver", "All", *GROUPS)
    for n_dims, name in product(options.dims, options.solvers):
        errors = []
        for instance in range(options.instances):  # Each has seeds of its own.
            problems = {str(k): problem(k, instance, n_dims) for k in range(24)}
            result = compare(solvers([name]), problems, n_runs=options.runs, random_state=instance)
            errors.append(result.values)
        reached = np.concatenate(errors, axis=1)[..., None] <= TARGETS
        parts = [reached, *(reached[group] for group in GROUPS.values())]
        print_row(n_dims, name, *(f"{part.mean():.2f}" for part in parts))


if __name__ == "__main__":
    main()
