"""Timing and printing, shared by the benchmarks."""

import platform
from importlib.metadata import version
from time import perf_counter

import joblib
import numpy as np


def seconds(*calls, budget=1.0, most=30):
    """Time calls in turn, so that they share the machine's moods, and give each one's median.

    The first round warms up, and counts only if it took ten budgets. Compile such calls first.
    """
    rounds, started = [], perf_counter()
    while len(rounds) <= most:
        rounds.append([_once(call) for call in calls])
        spent = perf_counter() - started
        if spent > budget and (len(rounds) > 3 or sum(rounds[-1]) > 10 * budget):
            break
    return np.median(rounds[1:] or rounds, axis=0)


def speed_up(our_call, their_call):
    """Time one call after the other, since BLAS leaves threads spinning when it returns."""
    return seconds(their_call, budget=0.4)[0] / seconds(our_call, budget=0.4)[0]


def _once(call):
    started = perf_counter()
    call()
    return perf_counter() - started


def geometric_mean(ratios):
    return float(np.exp(np.mean(np.log(ratios))))


def print_machine(*packages):
    versions = ", ".join(f"{name} {version(name)}" for name in ("numpy", "numba", *packages))
    machine = f"{platform.machine()}, {joblib.cpu_count()} cores"
    print(f"{machine}, Python {platform.python_version()}, {versions}\n")


def print_header(*columns):
    print_row(*columns)
    print_row(*["---"] * len(columns))


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
