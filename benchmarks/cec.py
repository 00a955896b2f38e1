"""Functions won and lost by the first solver, on the CEC suites as minionpy has them.

python benchmarks/cec.py [--suite 2014] [--dims 10 30] [--budgets 100 1000] [--solvers default jso]

Budgets are evaluations for each variable. A function goes to the lower median error. Errors below
1e-8 tie, and so do those within a millionth of each other.
"""

from itertools import product

import minionpy
from optimizer_peers import parser, solvers, wins_and_losses
from timing import print_header, print_row

from swarmlearn import compare

SUITES = {2014: (minionpy.CEC2014Functions, 30), 2022: (minionpy.CEC2022Functions, 12)}


def problem(function, n_dims):
    optimum = function.get_f_opt()
    given = {"fun": lambda points: function(points.tolist()), "bounds": [(-100, 100)] * n_dims}
    return given | {"batched": True, "optimum": optimum, "loss_goal": optimum + 1e-8}


def run(names, n_dims, budget, n_runs, year):
    suite, size = SUITES[year]
    problems = {f"F{k}": problem(suite(k, n_dims), n_dims) for k in range(1, size + 1)}
    settings = {"max_evals": budget * n_dims, "n_runs": n_runs, "random_state": 0}
    return compare(solvers(names), problems, **settings)


def main():
    arguments = parser(__doc__, ["default", "bipop", "jso", "dual_annealing"], n_runs=5)
    arguments.add_argument("--dims", type=int, nargs="+", default=[10, 30])
    arguments.add_argument("--budgets", type=int, nargs="+", default=[100, 1000, 10_000])
    arguments.add_argument("--suite", type=int, choices=SUITES, default=2014)
    options = arguments.parse_args()
    print_header("Variables", "Evaluations for each", *options.solvers[1:])
    for n_dims, budget in product(options.dims, options.budgets):
        first, *others = run(options.solvers, n_dims, budget, options.runs, options.suite).medians.T
        counts = (wins_and_losses(first, other, 1e-6 * other) for other in others)
        print_row(n_dims, f"{budget:,}", *counts)


if __name__ == "__main__":
    main()
