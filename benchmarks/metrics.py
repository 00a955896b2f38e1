"""What training for a metric gains on held-out rows.

python benchmarks/metrics.py FOLDER
"""

import sys

import numpy as np
import tables
from sklearn.metrics import (
    get_scorer,
    make_scorer,
    mean_pinball_loss,
    precision_score,
    recall_score,
)
from sklearn.model_selection import TunedThresholdClassifierCV
from timing import geometric_mean, print_header, print_row

from swarmlearn import PSOMLPClassifier, PSOMLPRegressor

MOST_ROWS = 12_000
SOLVED = 0.02  # A table whose default cost for each row is below this leaves nothing to gain.


def minus_cost(y_true, y_pred):
    """Missing a 1, the rarer class, costs ten times as much as a false alarm."""
    return -np.mean(10 * (y_true > y_pred) + (y_true < y_pred))


def recall_at_precision(y_true, y_pred):
    precision = precision_score(y_true, y_pred, zero_division=0)
    return recall_score(y_true, y_pred) - 5 * max(0.8 - precision, 0)


METRICS = {
    "classification": ["accuracy", "balanced_accuracy", "f1_macro", "neg_log_loss"],
    "two classes": ["f1", "roc_auc", make_scorer(recall_at_precision)],
    "regression": [
        "r2",
        "neg_mean_absolute_error",
        "neg_mean_absolute_percentage_error",
        make_scorer(mean_pinball_loss, alpha=0.9, greater_is_better=False),
    ],
}


def held_out(task, X, y, scorer, *estimators, most=6):
    """Give each estimator's mean score over the same splits."""
    scores = [
        [scorer(make(seed).fit(X_train, y_train), X_test, y_test) for make in estimators]
        for seed, (X_train, X_test, y_train, y_test) in enumerate(tables.splits(task, X, y, most))
    ]
    return np.mean(scores, axis=0)


def costs(two_classes):
    scorer, ratios = make_scorer(minus_cost), []
    print_header("Table", "Default cost", "metric=", "TunedThresholdClassifierCV")
    for name, (X, y) in two_classes.items():
        default, *tuned = -held_out(
            "classification",
            X,
            y,
            scorer,
            lambda seed: PSOMLPClassifier(random_state=seed),
            lambda seed: PSOMLPClassifier(metric=minus_cost, random_state=seed),
            lambda seed: TunedThresholdClassifierCV(
                PSOMLPClassifier(random_state=seed), scoring=scorer
            ),
        )
        if default > SOLVED:
            ratios.append(tuned / default)
            print_row(name, f"{default:.3f}", *(f"{ratio:.2f}" for ratio in ratios[-1]))
    print_row(
        "Geometric mean", "", *(f"{geometric_mean(each):.2f}" for each in np.transpose(ratios))
    )


def gains(kind, chosen):
    task = "regression" if kind == "regression" else "classification"
    network = PSOMLPRegressor if kind == "regression" else PSOMLPClassifier
    for metric in METRICS[kind]:
        makers = [
            lambda seed, each=each: network(metric=each, random_state=seed)
            for each in (None, metric)
        ]
        default, tuned = np.transpose(
            [held_out(task, X, y, get_scorer(metric), *makers, most=3) for X, y in chosen.values()]
        )
        # Errors in the targets' units differ too much between tables to average as they are.
        change = (tuned - default) / (
            np.abs(default) if kind == "regression" and metric != "r2" else 1
        )
        name = metric if isinstance(metric, str) else metric._score_func.__name__
        print_row(
            name, len(change), *(f"{100 * f(change):+.2f}" for f in (np.mean, np.min, np.max))
        )


def main(folder):
    classes = {
        name: each
        for name, each in tables.load("classification", folder).items()
        if len(each[0]) < MOST_ROWS
    }
    two_classes = {
        name: (X, 1 * (y == min(set(y), key=lambda label: np.sum(y == label))))
        for name, (X, y) in classes.items()
        if len(set(y)) == 2
    }
    costs(two_classes)
    print()
    print_header("Metric", "Tables", "Mean gain, points or %", "Worst", "Best")
    # Log loss cannot score test rows that lack a class, as ecoli's do.
    gains("classification", {name: each for name, each in classes.items() if name != "ecoli"})
    gains("two classes", two_classes)
    gains("regression", tables.load("regression", folder))


if __name__ == "__main__":
    main(sys.argv[1])
