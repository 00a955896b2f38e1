"""The CUDA backend through fit(), transfers included, beside warm evosax and the CPU backend.

PYTHONPATH=benchmarks python plugins/swarmlearn-cuda/benchmark.py [pso] [classifier] [memory]
"""

import argparse
import os
from functools import partial

import jax
import numpy as np
import torch
from plain_pso import network, table
from scipy.special import expit
from sklearn.base import clone
from swarm_peers import evosax_run
from timing import geometric_mean, print_header, print_machine, print_row, seconds

from swarmlearn import PSOMLPClassifier

# JAX reads this at its first use, and would otherwise take most of the device's memory.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

# Rows, layer sizes and particles. The last four are ragged on purpose.
WORKLOADS = [
    (100_000, (20, 16, 2), 256),
    (100_000, (64, 32, 10), 256),
    (1_000_000, (20, 32, 2), 128),
    (77_777, (7, 5, 3), 201),
    (50_021, (101, 37, 5), 99),
    (200_003, (17, 13, 11, 7), 77),
    (30_011, (33, 100, 70, 4), 50),
]
N_ITER = 500
CLASSIFIER_ROWS = [3_000, 10_000, 30_000, 100_000, 300_000, 1_000_000]
CLASSIFIER_SIZES = [(20, 2), (54, 7)]  # Features and classes.
HELD_OUT_ROWS = 50_000
MEMORY_ROWS, MEMORY_PARTICLES = [100_000, 1_000_000], [64, 1024]


def warm_seconds(call):
    """Leave compilation out even where one call is too long to be repeated often."""
    call()
    return seconds(call)[0]


def float64_loss(model, X, Y):
    for coef, intercept in zip(model.coefs_, model.intercepts_, strict=True):
        X = expit(X @ coef + intercept)
    return np.mean((X - Y) ** 2) / 2


def pso():
    print_header(
        f"Rows, shape, particles × {N_ITER}", "cuda, s", "evosax, s", "Speed-up", "Loss error"
    )
    ratios = []
    for n_rows, sizes, n_particles in WORKLOADS:
        X, y, Y = table(n_rows, sizes)
        model = network(sizes, n_particles, N_ITER, backend="cuda")
        ours = warm_seconds(partial(model.fit, X, y))
        evosax = min(
            warm_seconds(evosax_run(X, Y, sizes, n_particles, N_ITER, features_first))
            for features_first in (False, True)
        )
        ratios.append(evosax / ours)
        print_row(
            f"{n_rows:,}, {'-'.join(map(str, sizes))}, {n_particles}",
            f"{ours:.2f}",
            f"{evosax:.2f}",
            f"{ratios[-1]:.1f}",
            f"{abs(model.loss_ / float64_loss(model, X, Y) - 1):.0e}",
        )
    print(f"\nSpeed-up: {geometric_mean(ratios):.1f} as a geometric mean\n")


def classifier():
    columns = "cuda, s", "cpu, s", "Speed-up", "Accuracy, cuda", "Accuracy, cpu", "Repeats exactly"
    print_header("Rows, features, classes", *columns)
    for sizes in CLASSIFIER_SIZES:
        X, y, _ = table(HELD_OUT_ROWS + max(CLASSIFIER_ROWS), sizes)
        held_out = X[-HELD_OUT_ROWS:], y[-HELD_OUT_ROWS:]
        for n_rows in CLASSIFIER_ROWS:
            rows = X[:n_rows], y[:n_rows]
            models = [
                PSOMLPClassifier(backend=backend, n_jobs=-1, random_state=0)
                for backend in ("cuda", "cpu")
            ]
            first = clone(models[0]).fit(*rows)
            ours, cpu = (warm_seconds(partial(model.fit, *rows)) for model in models)
            print_row(
                f"{n_rows:,}, {sizes[0]}, {sizes[1]}",
                f"{ours:.2f}",
                f"{cpu:.2f}",
                f"{cpu / ours:.1f}",
                *(f"{model.score(*held_out):.4f}" for model in models),
                np.array_equal(first.weights_, models[0].weights_),
            )
    print()


def memory():
    print_header("Rows, shape", *(f"Peak with {count} particles, MB" for count in MEMORY_PARTICLES))
    for sizes in [(20, 32, 2), (33, 100, 70, 4)]:
        for n_rows in MEMORY_ROWS:
            X, y, _ = table(n_rows, sizes)
            peaks = []
            for n_particles in MEMORY_PARTICLES:
                torch.cuda.reset_peak_memory_stats()
                network(sizes, n_particles, 2, backend="cuda").fit(X, y)
                peaks.append(f"{torch.cuda.max_memory_allocated() / 1e6:.0f}")
            print_row(f"{n_rows:,}, {'-'.join(map(str, sizes))}", *peaks)
    print()


def main():
    parts = {part.__name__: part for part in (pso, classifier, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    chosen = [parts[name] for name in parser.parse_args().parts]
    print(torch.cuda.get_device_name(), f"(evosax runs on {jax.devices()[0].device_kind})")
    print_machine("torch", "triton", "evosax", "jax")
    for part in chosen:
        part()


if __name__ == "__main__":
    main()
