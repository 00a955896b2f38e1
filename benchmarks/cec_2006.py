"""Runs solved on the constrained problems of CEC 2006, as pygmo has them, beside restarted SLSQP.

python benchmarks/cec_2006.py [--runs 3] [--max-evals 5000] [--problems 1 2 3]

Problems 20 and 22 are left out, as is usual. A run is solved by a point within 1e-4 of the best
known value, or within that share of it if that is more. Equalities must hold to the suite's 1e-4.
SLSQP starts again from a random point whenever it ends, and may score infeasible points.
"""

import argparse
from contextlib import suppress

import numpy as np
import pygmo
from scipy import optimize
from timing import print_header, print_row

from swarmlearn import compare

TOLERANCE = 1e-4


class Problem:
    """Counts the calls of the constraints."""

    def __init__(self, number):
        suite = pygmo.cec2006(number)
        self.pygmo, self.n_calls = pygmo.problem(suite), 0
        self.bounds = np.column_stack(self.pygmo.get_bounds())
        best = self.fun(suite.best_known())
        self.goal = best + TOLERANCE * max(abs(best), 1)
        self.is_equality = np.arange(self.pygmo.get_nc()) < self.pygmo.get_nec()
        low = np.where(self.is_equality, 0.0, -np.inf)
        self.constraint = optimize.NonlinearConstraint(self.values, low, 0.0)

    def fun(self, x):
        return self.pygmo.fitness(x)[0]

    def values(self, x):
        self.n_calls += 1
        return self.pygmo.fitness(x)[1:]

    def is_solved_by(self, x):
        loss, *values = self.pygmo.fitness(x)
        gaps = np.where(self.is_equality, np.abs(values) - TOLERANCE, values)
        return loss <= self.goal and gaps.max() <= 1e-8  # SLSQP ends on either side of a limit.


def ours(problem, handling, max_evals, n_runs):
    given = {"fun": problem.fun, "bounds": problem.bounds, "constraints": problem.constraint}
    given |= {"equality_tol": TOLERANCE, "loss_goal": problem.goal, "constraint_handling": handling}
    result = compare("auto", [given], max_evals=max_evals, n_runs=n_runs, random_state=0)
    return int(np.sum(result.values <= problem.goal))


def slsqp(problem, max_evals, seed):
    """Tell if it solves the problem. It takes constraints, so it cannot go through `compare`."""
    rng, n_evals, latest = np.random.default_rng(seed), 0, {}

    def fun(x):
        nonlocal n_evals
        n_evals += 1
        if n_evals > max_evals:
            raise TimeoutError
        return problem.fun(x)

    def values(x):  # Equalities and inequalities share one call at each point.
        if (key := x.tobytes()) not in latest:
            latest[key] = problem.values(x)
        return latest[key]

    constraints = [
        {"type": "eq", "fun": lambda x: values(x)[problem.is_equality]},
        {"type": "ineq", "fun": lambda x: -values(x)[~problem.is_equality]},
    ]
    settings = {
        "bounds": problem.bounds,
        "constraints": constraints,
        "method": "SLSQP",
        "tol": 1e-10,
    }
    with suppress(TimeoutError), np.errstate(all="ignore"):
        while not problem.is_solved_by(
            optimize.minimize(fun, rng.uniform(*problem.bounds.T), **settings).x
        ):
            latest.clear()
        return True
    return False


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--max-evals", type=int, default=5000)
    parser.add_argument("--problems", type=int, nargs="+", default=[*range(1, 20), 21, 23, 24])
    parser.add_argument("--solvers", nargs="+", default=["repair", "rank", "slsqp"])
    options = parser.parse_args()
    print_header(
        "Problem", *(f"{name}: solved, calls of the constraints" for name in options.solvers)
    )
    totals = np.zeros((len(options.solvers), 2), int)
    for number in options.problems:
        row = []
        for name in options.solvers:
            problem = Problem(number)
            if name == "slsqp":
                solved = sum(
                    slsqp(problem, options.max_evals, seed) for seed in range(options.runs)
                )
            else:
                solved = ours(problem, name, options.max_evals, options.runs)
            row.append((solved, problem.n_calls))
        totals += row
        print_row(f"g{number:02}", *(f"{solved}, {calls:,}" for solved, calls in row))
    print_row("All", *(f"{solved}, {calls:,}" for solved, calls in totals))


if __name__ == "__main__":
    main()
