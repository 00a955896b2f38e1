"""The error of predict_update on streams, beside padasip's RLS tuned in hindsight.

python benchmarks/stream_accuracy.py

Each learner starts from 200 clean rows. Errors are those of the prediction before each of 2,000
further rows, against the outputs without outliers, as medians over seeds.
"""

import sys
from pathlib import Path

import numpy as np
from padasip.filters import FilterRLS
from timing import print_header, print_row

from swarmlearn import PSOVSLAdalineRegressor

sys.path.append(str(Path(__file__).parents[1] / "examples"))
from sliding_mode_plant import REFERENCE, random_plant, with_outliers

N_SEEDS, N_FIRST, N_ROWS = 30, 200, 2000
FORGETTING = 0.7, 0.8, 0.85, 0.9, 0.95, 0.98, 0.99, 0.995, 0.999, 1.0
STEADY, DRIFT, SWITCHES = np.zeros(N_ROWS), np.linspace(0, 1, N_ROWS), np.arange(N_ROWS) // 250 % 2
PLANTS = {
    "Reference": lambda rng: REFERENCE,
    "1 output, 1 input": lambda rng: random_plant(rng, 1, 1),
    "2 outputs, 2 inputs, little noise": lambda rng: random_plant(rng, 2, 2, noise=0.02),
    "1 output, 4 white inputs, much noise": lambda rng: random_plant(rng, 1, 4, noise=0.4, hold=1),
    "3 outputs, 5 inputs": lambda rng: random_plant(rng, 3, 5),
}
CASES = {
    "Steady": (STEADY, 0),
    "Drift": (DRIFT, 0),
    "Drift, 5% outliers": (DRIFT, 0.05),
    "Fast drift, 5% outliers": (DRIFT[::5], 0.05),
    "Switches": (SWITCHES, 0),
    "Switches, 5% outliers": (SWITCHES, 0.05),
}


def records(plant, blend, outliers):
    """Give inputs, clean outputs and observed outputs, each with the seeds on its first axis."""

    def record(rng):
        X, Y = plant(rng).record(rng, N_FIRST + len(blend), blend=np.r_[np.zeros(N_FIRST), blend])
        return X, Y, np.vstack([Y[:N_FIRST], with_outliers(rng, Y[N_FIRST:], outliers)])

    return map(np.array, zip(*map(record, map(np.random.default_rng, range(N_SEEDS))), strict=True))


def rls_predictions(X, Y, forgetting):
    """Run padasip's recursion for all seeds and outputs at once, and check one against padasip."""
    weights, predictions = np.zeros((len(X), X.shape[2], Y.shape[2])), np.empty_like(Y)
    inverse = np.tile(np.eye(X.shape[2]) / 0.1, (len(X), 1, 1))
    for k in range(X.shape[1]):
        x = X[:, k, :, None]
        predictions[:, k] = (x * weights).sum(axis=1)
        gain = inverse @ x
        scale = forgetting + x.mT @ gain
        inverse = (inverse - gain * gain.mT / scale) / forgetting
        weights += gain / scale * (Y[:, k] - predictions[:, k])[:, None]
    peer = FilterRLS(X.shape[2], mu=forgetting, eps=0.1, w="zeros").run(Y[0, :50, 0], X[0, :50])[0]
    np.testing.assert_allclose(predictions[0, :50, 0], peer, atol=1e-3)
    return predictions[:, N_FIRST:]


def our_predictions(X, Y):
    """Give the predictions of the frozen fit, and of the one that goes on learning."""
    regressor = PSOVSLAdalineRegressor(random_state=0).fit(X[:N_FIRST], Y[:N_FIRST])
    return regressor.predict(X[N_FIRST:]), regressor.predict_update(X[N_FIRST:], Y[N_FIRST:])


def median_error(predictions, Y):
    return np.median(np.mean((np.array(predictions) - Y[:, N_FIRST:]) ** 2, axis=(1, 2)))


def main():
    print_header("Plant", "Stream", "Frozen fit", "Tuned RLS", "swarmlearn", "Over RLS")
    for name, plant in PLANTS.items():
        for case, (blend, outliers) in CASES.items():
            X, Y, observed = records(plant, blend, outliers)
            both = zip(*map(our_predictions, X, observed), strict=True)
            frozen, ours = (median_error(predictions, Y) for predictions in both)
            rls = min(median_error(rls_predictions(X, observed, each), Y) for each in FORGETTING)
            errors = [f"{error:#.3g}" for error in (frozen, rls, ours)]
            print_row(name, case, *errors, f"{ours / rls:.2f}")


if __name__ == "__main__":
    main()
