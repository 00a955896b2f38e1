"""The rest of the networks' features, and the searches, each beside the nearest in its peers.

python benchmarks/features.py
"""

import pickle
import warnings
from functools import partial

import numpy as np
import optuna
import pandas as pd
import polars as pl
from scipy.optimize import differential_evolution
from scipy.stats import loguniform, randint
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris
from sklearn.impute import SimpleImputer
from sklearn.inspection import permutation_importance
from sklearn.model_selection import RandomizedSearchCV, TunedThresholdClassifierCV
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from timing import print_header, print_machine, print_row, speed_up

from swarmlearn import PSOMLPClassifier, PSOMLPRegressor, Search, SwarmSearchCV, minimize

SIZES = 300, 20_000
NUMBERS, TEXTS = [f"x{j}" for j in range(12)], ["town", "kind", "grade"]


def frame(n_rows):
    """Draw a frame of numbers with gaps and of text, and a signal that depends on both."""
    rng = np.random.default_rng(0)
    X, codes = rng.normal(size=(n_rows, 12)), rng.integers([40, 6, 3], size=(n_rows, 3))
    signal = X[:, 0] * X[:, 1] + np.abs(X[:, 2]) + np.sin(codes[:, 0]) + 0.5 * codes[:, 2] - 1.3
    X[rng.random(X.shape) < 0.02] = np.nan
    texts = {
        name: np.char.add(name, each.astype(str)) for name, each in zip(TEXTS, codes.T, strict=True)
    }
    return pd.DataFrame(X, columns=NUMBERS).assign(**texts), signal + rng.normal(0, 0.3, n_rows)


def encoder():
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    texts = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    return make_column_transformer((numbers, NUMBERS), (texts, TEXTS))


def network_rows(n_rows):
    X, signal = frame(n_rows)
    y, polars = signal > 0, pl.DataFrame({name: X[name].tolist() for name in X})
    ours = partial(PSOMLPClassifier, n_jobs=-1, random_state=0)
    regressor = partial(PSOMLPRegressor, n_jobs=-1, random_state=0)

    def theirs(kind=MLPClassifier, **options):
        return make_pipeline(encoder(), kind(random_state=0, **options))

    def fits(model, peer, *data):
        return speed_up(partial(model.fit, *data), partial(peer.fit, *data))

    yield "`fit`, a polars frame", fits(ours(), theirs(), polars, y)
    model, peer = ours(), theirs()
    yield "`fit`, a pandas frame", fits(model, peer, X, y)
    yield "`fit`, three labels", fits(ours(), theirs(), X, signal[:, None] > [-1, 0, 1])
    yield "`fit`, regression", fits(regressor(), theirs(MLPRegressor), X, signal)
    counts = np.random.default_rng(0).poisson(np.exp(signal / 2))
    poisson = regressor(loss="poisson"), theirs(MLPRegressor, loss="poisson")
    yield '`loss="poisson"`', fits(*poisson, X, counts)
    quantile = regressor(loss="quantile", quantile=0.9), theirs(MLPRegressor)
    yield '`loss="quantile"`, beside squared error', fits(*quantile, X, signal)
    tuned = ours(metric="f1"), TunedThresholdClassifierCV(theirs(), scoring="f1", cv=3)
    yield "`metric=`, beside a tuned threshold", fits(*tuned, X, y)
    for label, rows in ("one row", X[:1]), ("all rows", X):
        calls = (partial(each.predict_proba, rows) for each in (model, peer))
        yield f"`predict_proba`, {label}", speed_up(*calls)
    importances = partial(permutation_importance, peer, X[:2000], y[:2000], n_repeats=1)
    yield (
        "`feature_importances_`, beside one permutation",
        speed_up(lambda: model.feature_importances_, importances),
    )
    calls = (partial(lambda it: pickle.loads(pickle.dumps(it)), each) for each in (model, peer))
    yield "Storing and loading", speed_up(*calls)
    stream, batch = ours().partial_fit(X, y, [False, True]), (X[:200], y[:200])
    yield (
        "`partial_fit`, 200 rows",
        speed_up(
            partial(stream.partial_fit, *batch),
            lambda: peer[-1].partial_fit(peer[0].transform(batch[0]), batch[1]),
        ),
    )


def search_rows():
    X, y = load_iris(return_X_y=True)
    space = {"C": loguniform(1e-2, 1e3), "degree": randint(1, 5), "kernel": ["rbf", "linear"]}
    searches = (kind(SVC(), space, n_iter=60) for kind in (SwarmSearchCV, RandomizedSearchCV))
    label = "`SwarmSearchCV` of 60 small fits, beside `RandomizedSearchCV`"
    yield label, speed_up(*(partial(each.fit, X, y) for each in searches))

    def loss(C, degree, kernel):
        return np.log(C) ** 2 + degree + (kernel == "rbf")

    def trial_loss(trial):
        C = trial.suggest_float("C", 1e-2, 1e3, log=True)
        kernel = trial.suggest_categorical("kernel", space["kernel"])
        return loss(C, trial.suggest_int("degree", 1, 4), kernel)

    yield (
        "`minimize`, 200 points of a named space, beside Optuna",
        speed_up(
            partial(minimize, lambda x: loss(**x), space, max_evals=200),
            lambda: optuna.create_study().optimize(trial_loss, 200),
        ),
    )

    def ask_and_tell():
        search = Search([(-5, 5)] * 10, max_evals=15_150)
        while search.active:
            search.tell([x @ x for x in search.ask()])

    scipys = partial(differential_evolution, maxiter=100, tol=0, polish=False)
    label = "`Search`, 15,150 points, beside SciPy's DE"
    yield label, speed_up(ask_and_tell, partial(scipys, lambda x: x @ x, [(-5, 5)] * 10))

    model = PSOMLPClassifier(6, alpha=0.1, max_evals=20_000, random_state=0)
    plugin, fused = (
        partial(clone(model).set_params(optimizer=each).fit, X, y) for each in ("de", "pso")
    )
    print(f"\nThe DE plugin on 51 weights takes {speed_up(fused, plugin):.1f} times PSO's time")


def main():
    warnings.simplefilter("ignore")  # scikit-learn's MLP often stops at its limit.
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    print_machine("scikit-learn", "optuna")
    columns = [dict(network_rows(n_rows)) for n_rows in SIZES]
    print_header("Speed-up", *(f"{n_rows:,} rows" for n_rows in SIZES))
    for name in columns[0]:
        print_row(name, *(f"{each[name]:.1f}" for each in columns))
    print()
    print_header("Search", "Speed-up")
    for name, ratio in search_rows():
        print_row(name, f"{ratio:.1f}")


if __name__ == "__main__":
    main()
