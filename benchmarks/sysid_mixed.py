"""Accuracy, intervals and cautions of ARX on simulated logs of every kind.

Usage: python benchmarks/sysid_mixed.py [FIRST_SEED]. Seeds below the default guided the design.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from sysid_logs import closed_loop, mixed, open_loop, response_error
from timing import print_header, print_row

from swarmlearn.sysid import ARX

N_MIXED, N_EACH, N_COVERAGE = 600, 30, 100
GOOD, BAD = 0.1, 0.25


def fit(log, *orders):
    return ARX(*orders, random_state=0).fit(log.u, log.y)


def kinds(first):
    def drawn(make, *options):
        return [make(np.random.default_rng(first + n), *options) for n in range(N_EACH)]

    cases = {
        "Loop with setpoint steps, slow noise": (closed_loop, "second order", "setpoints", "slow"),
        "Integrator in such a loop": (closed_loop, "integrator", "setpoints", "slow"),
        "Single step": (open_loop, "second order", "step", "white"),
        "Integrator": (open_loop, "integrator", "switches", "white"),
        "Oversampled": (open_loop, "oversampled", "switches", "white"),
        "Drift along a ramp": (open_loop, "first order", "switches", "ramp"),
    }
    print_header("Response error, %", "Median", "Nine in ten under")
    for label, case in cases.items():
        errors = [100 * response_error(fit(log), log) for log in drawn(*case, 0.1)]
        print_row(label, *(f"{each:.1f}" for each in np.quantile(errors, [0.5, 0.9])))
    early = drawn(open_loop, "second order", "step", "white", 0.1)
    errors = []
    for log in early:
        start = np.argmax(log.u > log.u[0]) - 2
        gain = ARX(random_state=0).fit(log.u[start:], log.y[start:]).static_gains_.item()
        errors.append(100 * abs(gain * log.a.sum() / log.b.sum() - 1))
    cells = (f"{each:.1f}" for each in np.quantile(errors, [0.5, 0.9]))
    print_row("Gain alone, from a step after two samples", *cells)


def coverage(first):
    """Count the 95% intervals that hold the truth, with the true structure and a searched one."""
    cases = [(kind, "white") for kind in ("first order", "second order", "resonance")]
    print_header(
        "Coverage, %", "Poles' coefficients", "Gain", "Step", "Gain, searched", "Step, searched"
    )
    for kind, noise in [*cases, ("first order", "slow"), ("second order", "slow")]:
        hits = []
        for seed in range(first, first + N_COVERAGE):
            log = open_loop(np.random.default_rng(seed), kind, "switches", noise, 0.1)
            lags = np.flatnonzero(abs(log.b) > 1e-12)
            order, n = len(log.a) - 1, lags[0] + 4 * log.hold
            given = fit(log, order, len(lags), lags[0])
            misses = abs(given.coef_[0, 0, 1 : order + 1] + log.a[1:])
            hits.append([np.mean(misses < 1.96 * given.standard_errors_[0, 0, 1 : order + 1])])
            for model in given, fit(log):
                steps = model.step_response(n).interval[lags[0] :, 0, 0]
                hits[-1].append(covered(model.static_gain_intervals_, log.b.sum() / log.a.sum()))
                hits[-1].append(covered(steps, lfilter(log.b, log.a, np.ones(n))[lags[0] :]))
        print_row(f"{kind}, {noise} noise", *(f"{100 * x:.0f}" for x in np.mean(hits, axis=0)))


def covered(interval, truth):
    return np.mean((interval[..., 0] <= truth) & (truth <= interval[..., 1]))


def cautions(first):
    rows = []
    for log in map(mixed, range(first, first + N_MIXED)):
        if np.ptp(log.u):
            model = fit(log)
            is_warned = "No warning signs" not in model.summary()
            rows.append((response_error(model, log), is_warned))
    errors, is_warned = pd.DataFrame(rows).to_numpy(float).T
    print(f"Of {len(rows)} mixed logs, the median response error is {np.median(errors):.1%}.\n")
    print_header("Response error", "Share of the models, %", "With a caution, %")
    groups = errors < GOOD, (errors >= GOOD) & (errors <= BAD), errors > BAD
    for label, group in zip(["Under 10%", "10 to 25%", "Over 25%"], groups, strict=True):
        print_row(label, f"{100 * group.mean():.1f}", f"{100 * is_warned[group].mean():.1f}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for table in cautions, kinds, coverage:
        table(int(sys.argv[1]) if sys.argv[1:] else 20_000)
        print()
