"""The tables that the accuracy benchmarks use: scikit-learn's own, and CSV files in a folder.

The folder has ``classification/`` and ``regression/``, and each file ends with its target columns.
"""

from pathlib import Path

import pandas as pd
from sklearn import datasets
from sklearn.model_selection import train_test_split

# No default was tuned on these.
UNSEEN = {"ecoli", "ionosphere", "mammography", "pendigits", "segment", "wine"}
UNSEEN |= {"airfoil", "auto_mpg", "power_plant"}
_BUNDLED = {
    "classification": ["breast_cancer", "digits", "iris", "wine"],
    "regression": ["diabetes"],
}


def load(task, folder):
    """Give a dict from each table's name to X and y."""
    tables = {name: getattr(datasets, f"load_{name}")(return_X_y=True) for name in _BUNDLED[task]}
    for path in Path(folder, task).glob("*.csv"):
        frame = pd.read_csv(path)
        targets = frame.filter(regex="^target")
        X = frame.drop(columns=targets.columns).to_numpy(float)
        tables[path.stem] = X, targets.to_numpy().squeeze()
    return dict(sorted(tables.items()))


def splits(task, X, y, most):
    """Give splits of 3 to 1: ``most`` of a small table, and fewer of a large one."""
    for seed in range(min(max(most * 1000 // len(X), 2), most)):
        yield train_test_split(
            X, y, stratify=y if task == "classification" else None, random_state=seed
        )
