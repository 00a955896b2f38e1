"""The time that minimize adds to the objective's own, and its whole time, beside its peers.

python benchmarks/minimize_overhead.py
"""

import contextlib
import logging
import tempfile
from functools import partial
from itertools import product
from time import process_time

import numpy as np
import pygmo
from scipy.optimize import differential_evolution, rosen
from timing import print_header, print_machine, print_row, seconds

from swarmlearn import minimize
from swarmlearn.optimizers import PSO

# Variables, particles, iterations.
WORKLOADS = [(30, 40, 1000), (2, 10, 10), (2, 40, 200), (1000, 40, 100), (10, 1000, 100)]
# Variables and evaluations. Above 100 variables pycma is run with a diagonal covariance.
DEFAULT_WORKLOADS = [(2, 2000), (10, 1000), (10, 20_000), (30, 3000), (30, 60_000), (100, 50_000)]
DEFAULT_WORKLOADS += [(1000, 20_000), (10_000, 3000)]
PYCMA_EVALS = 3000  # Its time for each evaluation changes little after these.
INERTIA, PULL = 0.7298, 1.49618


def sphere(x):
    return x.dot(x)


def spheres(points):
    return np.einsum("ij,ij->i", points, points)


class Sphere:
    """The problem as pygmo takes it."""

    def __init__(self, n_dims):
        self.n_dims = n_dims

    def fitness(self, x):
        return (x.dot(x),)

    def get_bounds(self):
        return [-5] * self.n_dims, [5] * self.n_dims


def ours(n_dims, n_particles, n_iter, batched):
    optimizer, bounds = PSO(n_particles=n_particles), [(-5, 5)] * n_dims
    function = spheres if batched else sphere
    minimize(function, bounds, optimizer=optimizer, batched=batched, max_iter=n_iter)


def with_pyswarms(n_dims, n_particles, n_iter):
    from pyswarms.single import GlobalBestPSO  # Importing it writes a log file.

    options, bounds = {"w": INERTIA, "c1": PULL, "c2": PULL}, np.outer([-5, 5], np.ones(n_dims))
    swarm = GlobalBestPSO(n_particles, n_dims, options, tuple(bounds))
    swarm.optimize(spheres, n_iter + 1, verbose=False)


def with_pygmo(n_dims, n_particles, n_iter):
    pygmo.algorithm(pygmo.pso(n_iter)).evolve(pygmo.population(Sphere(n_dims), n_particles))


def calls_alone(function, argument, n_calls):
    for _ in range(n_calls):
        function(argument)


def textbook_rows(n_dims, n_particles, n_iter):
    points, workload = np.ones((n_particles, n_dims)), (n_dims, n_particles, n_iter)
    for batched, name, peer in (True, "pyswarms", with_pyswarms), (False, "pygmo", with_pygmo):
        alone = (spheres, points, n_iter + 1)
        if not batched:
            alone = sphere, points[0], n_particles * (n_iter + 1)
        *totals, objective = seconds(
            partial(ours, *workload, batched),
            partial(peer, *workload),
            partial(calls_alone, *alone),
        )
        own, peers = 1e3 * (np.array(totals) - objective)
        label = f"{n_dims:,}, {n_particles:,} × {n_iter:,}"
        way = f"{name}, {'batched' if batched else 'point by point'}"
        print_row(label, way, f"{own:.2f}", f"{peers:.2f}", f"{own / peers:.2f}")


def default_row(n_dims, n_iter=100):
    bounds, n_members = [(-5, 5)] * n_dims, 15 * n_dims
    n_evals = n_members * (n_iter + 1)
    own, peers = 1e3 * seconds(
        partial(minimize, sphere, bounds, max_evals=n_evals),
        partial(differential_evolution, sphere, bounds, maxiter=n_iter, atol=-1, polish=False),
    )
    print_row(f"{n_dims}, {n_evals:,}", f"{own:.0f}", f"{peers:.0f}", f"{own / peers:.2f}")


def own_microseconds(n_dims, n_evals, function):
    """Give the processor time for each evaluation, beyond the function's, of ours and of pycma."""
    import cma

    def timed(search):
        inside, count = 0.0, 0

        def fun(points):
            nonlocal inside, count
            started = process_time()
            values = function(np.asarray(points))
            inside, count = inside + process_time() - started, count + len(values)
            return values

        started = process_time()
        search(fun)
        return 1e6 * (process_time() - started - inside) / count

    def with_pycma(fun):
        options = {"bounds": [-5, 5], "seed": 1, "verbose": -9, "CMA_diagonal": n_dims > 100}
        strategy = cma.CMAEvolutionStrategy(np.full(n_dims, 2.0), 2, options)
        while strategy.countevals < min(n_evals, PYCMA_EVALS) and not strategy.stop():
            points = strategy.ask()
            strategy.tell(points, fun(points).tolist())

    options = {"bounds": [(-5, 5)] * n_dims, "batched": True, "random_state": 0}
    minimize(function, max_evals=300, **options)  # Loads the kernels.
    return timed(partial(minimize, max_evals=n_evals, **options)), timed(with_pycma)


def pycma_rows():
    print("\nThe default, beyond the objective's own time, in µs for each evaluation\n")
    print_header("Variables, evaluations", "Function", "swarmlearn", "pycma", "Ratio")
    functions = {"Sphere": spheres, "Rosenbrock": lambda points: rosen(points.T)}
    for (n_dims, n_evals), name in product(DEFAULT_WORKLOADS, functions):
        own, peers = own_microseconds(n_dims, n_evals, functions[name])
        print_row(
            f"{n_dims:,}, {n_evals:,}", name, f"{own:.1f}", f"{peers:.0f}", f"{own / peers:.2f}"
        )


def main():
    print_machine("pyswarms", "pygmo", "scipy", "cma")
    print("The textbook swarm, beyond the objective's own time\n")
    print_header("Variables, particles × iterations", "Peer", "swarmlearn, ms", "Peer, ms", "Ratio")
    logging.disable()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for workload in WORKLOADS:
            textbook_rows(*workload)
    print("\nThe default, point by point, in all\n")
    print_header("Variables, evaluations", "swarmlearn, ms", "SciPy's DE, ms", "Ratio")
    for n_dims in 2, 10, 40:
        default_row(n_dims)
    pycma_rows()


if __name__ == "__main__":
    main()
