"""Searches on integers, on bits, and on a few hyperparameters.

python benchmarks/discrete.py mixint [--dims 10] [--budget 2000]
python benchmarks/discrete.py bits
python benchmarks/discrete.py tiny
"""

from itertools import product

import numpy as np
from optimizer_peers import parser, solvers, wins_and_losses
from scipy.stats import randint, uniform
from timing import print_header, print_row

from swarmlearn import compare
from swarmlearn.core import Optimizer


def mixint(options):
    """The 24 functions of COCO's bbob-mixint, where four variables in five are integers."""
    import cocoex

    names = options.solvers or ["default", "jso"]
    print_header("Variables", "Evaluations for each", *names[1:])
    for n_dims, budget in product(options.dims, options.budgets):
        suite = cocoex.Suite("bbob-mixint", "", f"dimensions:{n_dims} instance_indices:1")
        problems = {}
        for fun in map(suite.get_problem, range(len(suite))):
            is_integer = np.arange(n_dims) < fun.number_of_integer_variables
            # Half a step more gives a peer, which only rounds, equal room for each integer.
            slack = 0.499 * is_integer
            bounds = np.c_[fun.lower_bounds - slack, fun.upper_bounds + slack]
            problems[fun.id] = {"fun": fun, "bounds": bounds, "integrality": is_integer}
        settings = {"max_evals": budget * n_dims, "n_runs": options.runs, "random_state": 0}
        first, *others = compare(solvers(names), problems, **settings).medians.T
        print_row(n_dims, f"{budget:,}", *(wins_and_losses(first, other, 1e-8) for other in others))


def bit_problems(n_bits):
    rng = np.random.default_rng(0)
    target, edges = rng.integers(2, size=n_bits), rng.integers(n_bits, size=(2, 3 * n_bits))
    links = (
        np.arange(n_bits)[:, None] + rng.integers(1, n_bits, (n_bits, 4)) * [0, 1, 1, 1]
    ) % n_bits
    table, (weights, worths) = rng.random((n_bits, 16)), rng.integers(10, 100, (2, n_bits))

    def knapsack(bits):
        excess = bits @ weights - weights.sum() // 2
        return np.where(excess > 0, excess, -bits @ worths)

    return {
        "OneMax": lambda bits: (bits != target).sum(axis=1),
        "LeadingOnes": lambda bits: n_bits - (bits == target).cumprod(axis=1).sum(axis=1),
        "Ising ring": lambda bits: (bits != np.roll(bits, 1, axis=1)).sum(axis=1),
        "Maximum cut": lambda bits: (bits[:, edges[0]] == bits[:, edges[1]]).sum(axis=1),
        "NK landscape": lambda bits: table[
            np.arange(n_bits), bits[:, links].astype(int) @ [1, 2, 4, 8]
        ].sum(axis=1),
        "Knapsack": knapsack,
    }


def bits(options):
    names = options.solvers or ["default", "one_plus_one"]
    for n_bits, max_evals in (36, 300), (36, 3000), (100, 3000):
        common = {"bounds": [(0, 1)] * n_bits, "integrality": True, "batched": True}
        problems = {name: common | {"fun": fun} for name, fun in bit_problems(n_bits).items()}
        settings = {"max_evals": max_evals, "n_runs": options.runs, "random_state": 0}
        print(f"{n_bits} bits, {max_evals:,} evaluations\n")
        print(compare(solvers(names), problems, **settings), end="\n\n")


class RandomSearch(Optimizer):
    def ask(self, state):
        return state.rng.uniform(-1, 1, (59, len(state.x)))


def tuning_problem(n_dims, seed):
    """A bowl that levels off, whose variables differ in kind and in importance, with ripples."""
    rng = np.random.default_rng(seed)
    kinds = [uniform(), randint(0, 9), uniform(), list("abcd")]
    space = {f"x{j}": kinds[j % 4] for j in range(n_dims)}
    costs, best = rng.random((n_dims, 4)), rng.uniform(0.1, 0.9, n_dims)
    mixing = np.diag(rng.lognormal(size=n_dims)) @ (
        np.eye(n_dims) + rng.normal(0, 0.3, (n_dims,) * 2)
    )

    def loss(x):
        gaps = np.zeros(n_dims)
        for j, value in enumerate(x.values()):
            if j % 4 == 3:
                gaps[j] = costs[j, "abcd".index(value)] - costs[j].min()
            else:
                gaps[j] = value / (8 if j % 4 == 1 else 1) - best[j]
        return np.tanh(np.sum((mixing @ gaps) ** 2)) + 0.002 * np.sin(1e3 * gaps.sum())

    return loss, space


def tiny(options):
    print_header("Variables", "Problems where the median beats random search's best quartile")
    for n_dims in 2, 4, 6, 8:
        problems = [tuning_problem(n_dims, seed) for seed in range(6)]
        settings = {"max_evals": 60, "random_state": 0}
        ours = compare("auto", problems, n_runs=options.runs, **settings).medians[:, 0]
        random = compare(RandomSearch(), problems, n_runs=100, **settings).values[:, 0]
        print_row(n_dims, f"{np.sum(ours < np.quantile(random, 0.25, axis=1))} of {len(problems)}")


def main():
    benchmarks = {each.__name__: each for each in (mixint, bits, tiny)}
    arguments = parser(__doc__, None, n_runs=7)
    arguments.add_argument("benchmark", choices=benchmarks)
    arguments.add_argument("--dims", type=int, nargs="+", default=[10])
    arguments.add_argument("--budgets", type=int, nargs="+", default=[200, 2000])
    options = arguments.parse_args()
    benchmarks[options.benchmark](options)


if __name__ == "__main__":
    main()
