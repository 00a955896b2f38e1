"""Time identification beside sysidentpy, and on ever longer records.

Usage: python benchmarks/sysid_speed.py [FOLDER], where FOLDER holds evaporator.csv.
"""

import sys
from functools import partial
from pathlib import Path

import numpy as np
from sysid_plants import measured_plant, reference_plant
from sysidentpy.basis_function import Polynomial
from sysidentpy.model_structure_selection import FROLS
from sysidentpy.parameter_estimation import LeastSquares
from timing import print_header, print_machine, print_row, seconds

from swarmlearn.sysid import ARX

LONGEST_LAG = 20
LONGEST_PEER_RUN = 20_000


def fit(u, y):
    return ARX(random_state=0).fit(u, y)


def peer_tables(u, y):
    """sysidentpy models one output, so the other is a third input to it."""
    return [(np.column_stack([u, y[:, 1 - i]]), y[:, [i]]) for i in range(2)]


def peer_fit(u, y):
    """Search a smaller space than ours: second order, and input lags from 1 to 20."""
    lags = [list(range(1, LONGEST_LAG + 1))] * 2 + [[1, 2]]
    options = {"basis_function": Polynomial(degree=1), "estimator": LeastSquares()}
    return [FROLS(ylag=2, xlag=lags, **options).fit(X=X, y=out) for X, out in peer_tables(u, y)]


def peer_simulate(models, tables):
    for model, (X, out) in zip(models, tables, strict=True):
        model.predict(X=X, y=out[: model.max_lag])


def print_race(job, n_samples, ours, theirs, note=""):
    cells = f"{1e3 * ours:,.3f}", f"{1e3 * theirs:,.1f}{note}", f"{theirs / ours:,.1f}x"
    print_row(job, f"{n_samples:,}", *cells)


def race():
    print_header("Reference plant", "Samples", "ARX, ms", "sysidentpy, ms", "Speed")
    for n in 200, 600, 10_000:
        u, y = reference_plant(n)
        print_race("Automatic fit", n, *seconds(partial(fit, u, y), partial(peer_fit, u, y)))
    past = reference_plant(600)
    plant, peers = fit(*past), peer_fit(*past)
    for n in 100, 10_000, 1_000_000:
        (u, y), shown = reference_plant(n + LONGEST_LAG), min(n, LONGEST_PEER_RUN)
        tables = peer_tables(u[: shown + LONGEST_LAG], y[: shown + LONGEST_LAG])
        ours, theirs = seconds(
            partial(plant.simulate, u[LONGEST_LAG:], u[:LONGEST_LAG], y[:LONGEST_LAG]),
            partial(peer_simulate, peers, tables),
        )
        note = f" (scaled from {shown:,})" if shown < n else ""
        print_race("simulate", n, ours, theirs * n / shown, note)


def growth():
    print_header("Samples", "Automatic fit, s", "partial_fit, ms", "forecast 5 ahead, ms")
    for n in 10_000, 100_000, 1_000_000:
        u, y = reference_plant(n)
        plant = fit(u[:600], y[:600])
        calls = (
            partial(fit, u, y),
            partial(plant.partial_fit, u, y),
            partial(plant.forecast, u, y, 5),
        )
        fitting, *others = seconds(*calls, budget=0.3)
        print_row(f"{n:,}", f"{fitting:.2f}", *(f"{1e3 * each:,.1f}" for each in others))
    (one_row,) = seconds(partial(plant.partial_fit, u[:1], y[:1]))
    print(f"\npartial_fit takes {1e3 * one_row:.2f} ms for one row.")


if __name__ == "__main__":
    print_machine("sysidentpy")
    race()
    print()
    growth()
    for folder in sys.argv[1:]:
        (taken,) = seconds(partial(fit, *measured_plant(Path(folder), "evaporator")))
        print(f"An automatic fit of the whole evaporator record takes {taken:.2f} s.")
