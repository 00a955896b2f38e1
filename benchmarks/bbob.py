"""The share of targets reached on the 24 BBOB functions of COCO (Hansen et al.).

python benchmarks/bbob.py [--dims 2 10 40] [--instances 5] [--solvers default pso ...]

A run has 2,000 evaluations for each dimension, and 51 targets from 1e2 to 1e-8 above the optimum.
"""

import argparse
from functools import partial

import cocoex
import numpy as np
from timing import print_header, print_row

from swarmlearn import minimize
from swarmlearn.optimizers import PrincipalAxesPSO

TARGETS = np.logspace(2, -8, 51)
GROUPS = {
    "Separable": slice(0, 5),
    "Moderate": slice(5, 9),
    "Ill-conditioned": slice(9, 14),
    "Many minima": slice(14, 19),
    "Weak structure": slice(19, 24),
}


def ours(optimizer, problem, n_dims, n_evals, seed):
    limits = {"max_evals": n_evals, "loss_goal": problem.best_value() + TARGETS[-1] / 2}
    bounds = [(-5, 5)] * n_dims
    return minimize(
        problem, bounds, optimizer=optimizer, batched=True, random_state=seed, **limits
    ).fun


def pygmo_pso(problem, n_dims, n_evals, seed):
    import pygmo

    class Wrapped:
        def fitness(self, x):
            return (problem(x),)

        def get_bounds(self):
            return [-5] * n_dims, [5] * n_dims

    swarm = pygmo.algorithm(pygmo.pso(n_evals // 40 - 1, seed=seed))
    return swarm.evolve(pygmo.population(Wrapped(), 40, seed=seed)).champion_f[0]


SOLVERS = {
    "default": partial(ours, "auto"),
    "no_finish": partial(ours, PrincipalAxesPSO(local_share=0)),
    "pygmo_pso": pygmo_pso,
}


def shares(solver, n_dims, n_instances):
    """Give the share reached for each function and instance."""
    reached = np.empty((24, n_instances))
    for function, instance in np.ndindex(reached.shape):
        problem = cocoex.BareProblem("bbob", function + 1, n_dims, instance + 1)
        lowest = solver(problem, n_dims, 2000 * n_dims, 100 * function + instance)
        reached[function, instance] = np.mean(lowest - problem.best_value() <= TARGETS)
    return reached


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dims", type=int, nargs="+", default=[10])
    parser.add_argument("--instances", type=int, default=5)
    parser.add_argument(
        "--solvers",
        nargs="+",
        default=[*SOLVERS, "pso", "comprehensive_pso"],
        help=f"{', '.join(SOLVERS)}, or any optimizer's name",
    )
    options = parser.parse_args()
    print_header("Dimensions", "Solver", "All", *GROUPS)
    for n_dims in options.dims:
        for name in options.solvers:
            reached = shares(SOLVERS.get(name) or partial(ours, name), n_dims, options.instances)
            parts = [reached, *(reached[group] for group in GROUPS.values())]
            print_row(n_dims, name, *(f"{part.mean():.2f}" for part in parts))


if __name__ == "__main__":
    main()
