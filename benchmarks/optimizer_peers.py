"""Other libraries' optimizers, and the default without each part, as `compare` takes them."""

import argparse

import numpy as np
from scipy.optimize import dual_annealing

from swarmlearn.optimizers import AdaptivePSO


def bipop(fun, bounds, max_evals, seed):
    """modcma's active BIPOP-CMA-ES, from random centres with steps of a fifth of the range."""
    from modcma import c_maes

    c_maes.utils.set_seed(seed)
    modules = c_maes.parameters.Modules()
    modules.active = True
    modules.restart_strategy = c_maes.options.RestartStrategy.BIPOP
    modules.bound_correction = c_maes.options.CorrectionMethod.SATURATE
    modules.center_placement = c_maes.options.CenterPlacement.UNIFORM
    low, high = bounds.T
    settings = c_maes.parameters.Settings(
        dim=len(bounds),
        modules=modules,
        sigma0=float(np.mean(high - low)) / 5,
        budget=10 * max_evals,  # The comparison ends the run.
        lb=low,
        ub=high,
        x0=_inner_point(bounds, seed),
    )
    c_maes.ModularCMAES(c_maes.Parameters(settings)).run(fun)


def jso(fun, bounds, max_evals, seed):
    import minionpy

    pairs, options = list(map(tuple, bounds)), {"x_tol": 0.0}
    search = minionpy.jSO(
        lambda points: fun(points).tolist(), pairs, maxevals=max_evals, seed=seed, options=options
    )
    search.optimize()


def annealing(fun, bounds, max_evals, seed):
    dual_annealing(fun, bounds, maxiter=max_evals, rng=seed)


def pycma(fun, bounds, max_evals, seed):
    """One run of pycma. It returns its mean, which is what it advises under noise."""
    import cma

    options = {"bounds": bounds.T.tolist(), "seed": seed, "verbose": -9}
    sigma = float(np.ptp(bounds, axis=1).mean()) / 5
    strategy = cma.CMAEvolutionStrategy(_inner_point(bounds, seed), sigma, options)
    while not strategy.stop() and strategy.countevals + strategy.popsize <= max_evals:
        points = strategy.ask()
        strategy.tell(points, fun(np.array(points)).tolist())
    return np.array(strategy.result.xfavorite)


def pygmo_pso(fun, bounds, max_evals, seed):
    import pygmo

    class Wrapped:
        def fitness(self, x):
            return (fun(x),)

        def get_bounds(self):
            return tuple(bounds.T)

    swarm = pygmo.algorithm(pygmo.pso(max_evals // 40 - 1, seed=seed))
    swarm.evolve(pygmo.population(Wrapped(), 40, seed=seed))


def one_plus_one(fun, bounds, max_evals, seed):
    """The (1+1) evolutionary algorithm on bits. It does not score an unchanged copy."""
    rng, n_bits = np.random.default_rng(seed), len(bounds)
    bits = rng.random(n_bits) < 0.5
    loss = fun(bits)
    while True:
        flips = rng.random(n_bits) < 1 / n_bits
        if flips.any() and (trial := fun(bits ^ flips)) <= loss:
            bits, loss = bits ^ flips, trial


def _inner_point(bounds, seed):
    low, high = bounds.T
    return low + (high - low) * np.random.default_rng(seed).uniform(0.1, 0.9, len(bounds))


SOLVERS = {
    "default": "auto",
    "no_local": AdaptivePSO(local_share=0),
    "no_models": AdaptivePSO(models=False),
    "no_grouping": AdaptivePSO(grouping=False),
    "no_differential": AdaptivePSO(differential=False),
    "swarms_alone": AdaptivePSO(local_share=0, models=False, grouping=False),
    "bipop": bipop,
    "jso": jso,
    "dual_annealing": annealing,
    "pycma": pycma,
    "pygmo_pso": pygmo_pso,
    "one_plus_one": one_plus_one,
}


def parser(description, solvers, n_runs):
    """Make a parser of the options that the benchmarks of optimizers share."""
    parser = argparse.ArgumentParser(description=description)
    known = f"{', '.join(SOLVERS)}, or any optimizer's name"
    parser.add_argument("--solvers", nargs="+", default=solvers, help=known)
    parser.add_argument("--runs", type=int, default=n_runs)
    return parser


def solvers(names):
    return {name: SOLVERS.get(name, name) for name in names}


def wins_and_losses(ours, theirs, tie):
    """Count the problems on which our median is lower, and higher, by more than ``tie``."""
    return f"{np.sum(ours < theirs - tie)}–{np.sum(ours > theirs + tie)}"
