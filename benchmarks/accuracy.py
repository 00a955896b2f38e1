"""Accuracy and time of the networks' optimizers on raw tables, beside scikit-learn on scaled ones.

python benchmarks/accuracy.py FOLDER [defaults] [optimizers] [shapes]
"""

import sys
import warnings
from time import perf_counter

import numpy as np
import tables
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import log_loss
from sklearn.multioutput import MultiOutputRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from timing import geometric_mean, print_header, print_machine, print_row

from swarmlearn import PSOMLPClassifier, PSOMLPRegressor

TASKS = "classification", "regression"


def ours(**options):
    def make(task, y, seed):
        kind = PSOMLPClassifier if task == "classification" else PSOMLPRegressor
        return kind(random_state=seed, **options)

    return make


def theirs(**options):
    def make(task, y, seed):
        if task == "classification":
            return make_pipeline(StandardScaler(), MLPClassifier(random_state=seed, **options))
        network = make_pipeline(StandardScaler(), MLPRegressor(random_state=seed, **options))
        return TransformedTargetRegressor(network, transformer=StandardScaler())

    return make


def boosting(task, y, seed):
    if task == "classification":
        return HistGradientBoostingClassifier(random_state=seed)
    trees = HistGradientBoostingRegressor(random_state=seed)
    return trees if y.ndim == 1 else MultiOutputRegressor(trees)


def measure(make, task, X, y, most):
    """Give the mean score, log loss and seconds over the splits."""
    results = []
    for seed, (X_train, X_test, y_train, y_test) in enumerate(tables.splits(task, X, y, most)):
        model, started = make(task, y, seed), perf_counter()
        model.fit(X_train, y_train)
        seconds, loss = perf_counter() - started, np.nan
        if task == "classification":
            loss = log_loss(y_test, model.predict_proba(X_test), labels=model.classes_)
        results.append((model.score(X_test, y_test), loss, seconds))
    return np.mean(results, axis=0)


def side_by_side(label, pairs):
    """Print a row for one table's pair of results, or the mean of several."""
    (score, loss, _), (their_score, their_loss, _) = np.mean(pairs, axis=0)
    speed = geometric_mean([their[2] / our[2] for our, their in pairs])
    losses = ["", ""] if np.isnan(loss) else [f"{loss:.3f}", f"{their_loss:.3f}"]
    lead = f"{100 * (score - their_score):+.1f}"
    print_row(label, f"{score:.3f}", f"{their_score:.3f}", lead, *losses, f"{speed:.1f}")


def print_side_by_side_header():
    print()
    print_header(
        "Table", "Score", "scikit-learn", "Lead, points", "Log loss", "scikit-learn", "Speed-up"
    )


def defaults(loaded):
    for task in TASKS:
        print_side_by_side_header()
        pairs = {}
        for name, (X, y) in loaded[task].items():
            pairs[name] = [
                measure(make, task, X, y, 20 if len(X) < 500 else 8) for make in (ours(), theirs())
            ]
            side_by_side(name + " †" * (name in tables.UNSEEN), [pairs[name]])
        side_by_side("**Mean**", list(pairs.values()))
        side_by_side("**Mean of †**", [pairs[name] for name in pairs.keys() & tables.UNSEEN])


def shapes(loaded):
    print_side_by_side_header()
    task = "classification"
    large = make_classification(
        50_000, 20, n_informative=12, n_classes=3, n_clusters_per_class=4, random_state=0
    )
    side_by_side("50,000 rows", [[measure(make, task, *large, 2) for make in (ours(), theirs())]])
    steps = ours(activation="step"), theirs()
    side_by_side(
        "digits, step activation",
        [[measure(make, task, *loaded[task]["digits"], 8) for make in steps]],
    )
    for task in TASKS:
        deep = ours(hidden_layer_sizes=(64, 32)), theirs(hidden_layer_sizes=(64, 32))
        pairs = [[measure(make, task, X, y, 4) for make in deep] for X, y in loaded[task].values()]
        side_by_side(f"Layers of 64 and 32, {task}", pairs)
        print_row(
            "The worst table",
            "",
            "",
            f"{100 * min(our[0] - their[0] for our, their in pairs):+.1f}",
            "",
            "",
            "",
        )


def optimizers(loaded):
    contenders = {
        "`cooperative_pso`": ours(),
        "`pso`": ours(optimizer="pso", n_jobs=-1),
        "`lbfgs`": ours(optimizer="lbfgs"),
        '`lbfgs`, `initializer="pso"`': ours(optimizer="lbfgs", initializer="pso", n_jobs=-1),
        "`adaptive_bp`": ours(optimizer="adaptive_bp"),
        "scikit-learn's adam": theirs(),
        "scikit-learn's lbfgs": theirs(solver="lbfgs"),
        "HistGradientBoosting": boosting,
    }
    results = {
        name: [
            np.array(
                [measure(make, task, X, y, 3) for X, y in loaded[task].values() if len(X) < 6000]
            )
            for task in TASKS
        ]
        for name, make in contenders.items()
    }
    default = np.vstack(results["`cooperative_pso`"])
    print(f"\n{len(default)} tables of under 6,000 rows\n")
    print_header(
        "Trainer", "Accuracy", "Log loss", "R²", "Time", "Tables won by over a point", "Lost"
    )
    for name, (classes, targets) in results.items():
        score, _, seconds = np.vstack([classes, targets]).T
        print_row(
            name,
            *(f"{each.mean():.3f}" for each in (classes[:, 0], classes[:, 1], targets[:, 0])),
            f"{geometric_mean(seconds / default[:, 2]):.1f}",
            np.sum(score > default[:, 0] + 0.01),
            np.sum(score < default[:, 0] - 0.01),
        )


def main(folder, *parts):
    warnings.simplefilter("ignore")  # scikit-learn's MLP often stops at its limit.
    print_machine("scikit-learn")
    loaded = {task: tables.load(task, folder) for task in TASKS}
    for options in {}, {"optimizer": "lbfgs", "initializer": "pso"}:  # Compile first.
        PSOMLPClassifier(**options).fit(*loaded["classification"]["iris"])
    for part in defaults, shapes, optimizers:
        if not parts or part.__name__ in parts:
            part(loaded)


if __name__ == "__main__":
    main(*sys.argv[1:])
