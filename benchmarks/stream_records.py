"""The one-step error of predict_update on real records, beside RLS tuned in hindsight.

python benchmarks/stream_records.py FOLDER...

A record is a CSV file with a row for each sample. Its outputs are named "temp" or start with "y",
and its other numeric columns are inputs. X holds some lags of every signal. Each learner starts
from 200 rows, and is scored on up to 8,000 more. RLS gets standardised columns, an intercept and,
for each output, the best of ten forgetting factors and three first covariances. The last column is
for fit alone on the first half of those rows: its MSE on the rest, over that of least squares.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.linear_model import LinearRegression
from timing import print_header, print_row

from swarmlearn import PSOVSLAdalineRegressor

N_FIRST, N_ROWS = 200, 8000
STREAMS = {  # The lags, and the share of the record that is skipped.
    "1 lag": (1, 0),
    "2 lags": (2, 0),
    "4 lags": (4, 0),
    "8 lags": (8, 0),
    "3 lags, from a quarter of the way": (3, 0.25),
}
FORGETTING = np.array([0.7, 0.8, 0.85, 0.9, 0.95, 0.98, 0.99, 0.995, 0.999, 1.0])
PRIORS = 1.0, 1e3, 1e6


def lagged(path, n_lags, skipped=0):
    frame = pd.read_csv(path).select_dtypes("number")
    frame = frame[int(skipped * len(frame)) :][: N_FIRST + N_ROWS]
    signals, outputs = frame.to_numpy(float), frame.filter(regex="^y|^temp").to_numpy(float)
    X = np.hstack([signals[n_lags - lag : -lag] for lag in range(1, n_lags + 1)])
    return X, outputs[n_lags:]


def rls_errors(X, Y):
    """Give each output's least mean squared error. A filter that diverges does not count."""
    X, Y = X[:, np.ptp(X, axis=0) > 0], Y - Y.mean(axis=0)
    Z = np.c_[(X - X.mean(axis=0)) / X.std(axis=0), np.ones(len(X))]
    factors, priors = (each.reshape(-1, 1, 1) for each in np.meshgrid(FORGETTING, PRIORS))
    weights = np.zeros((len(factors), Z.shape[1], Y.shape[1]))
    inverse = priors * np.eye(Z.shape[1])
    errors = np.empty((len(Z), len(factors), Y.shape[1]))
    with np.errstate(all="ignore"):
        for k, (z, y) in enumerate(zip(Z, Y, strict=True)):
            errors[k] = y - z @ weights
            gain = inverse @ z[:, None]
            scale = factors + z[None] @ gain
            inverse = (inverse - gain * gain.mT / scale) / factors
            weights += gain / scale * errors[k][:, None]
        return np.nanmin(np.mean(errors[N_FIRST:] ** 2, axis=0), axis=0)


def our_errors(X, Y):
    regressor = PSOVSLAdalineRegressor(random_state=0).fit(X[:N_FIRST], Y[:N_FIRST])
    return np.mean((regressor.predict_update(X[N_FIRST:], Y[N_FIRST:]) - Y[N_FIRST:]) ** 2, axis=0)


def fit_ratio(X, Y):
    half = len(X) // 2
    fits = PSOVSLAdalineRegressor(random_state=0), LinearRegression(tol=0)
    errors = [each.fit(X[:half], Y[:half]).predict(X[half:]) - Y[half:] for each in fits]
    return gmean(np.divide(*np.mean(np.square(errors), axis=1)))


def main(*folders):
    print_header("Record", *STREAMS, "fit, 4 lags")
    ratios = []
    for path in sorted(path for folder in folders for path in Path(folder).glob("*.csv")):
        tables = [lagged(path, *each) for each in STREAMS.values()]
        ratios.append([gmean(our_errors(*table) / rls_errors(*table)) for table in tables])
        ratios[-1].append(fit_ratio(*lagged(path, 4)))
        print_row(path.stem, *(f"{ratio:.2f}" for ratio in ratios[-1]))
    print_row("Geometric mean", *(f"{ratio:.3f}" for ratio in gmean(ratios)))


if __name__ == "__main__":
    main(*sys.argv[1:])
