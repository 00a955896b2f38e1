"""Estimators, spaces and small tables on which to compare hyperparameter searches."""

from functools import cache
from typing import Any, NamedTuple

import tables
from scipy.stats import loguniform, randint, uniform
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import SGDClassifier
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsRegressor
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

MOST_ROWS = 300  # For the search. Up to 1,000 more are held out.

SVC_SPACE = {"C": loguniform(1e-2, 1e3), "gamma": loguniform(1e-4, 10)}
SVR_SPACE = SVC_SPACE | {"epsilon": loguniform(1e-3, 1)}
TREE_SPACE = {
    "max_depth": randint(1, 21),
    "min_samples_leaf": randint(1, 31),
    "max_features": uniform(0.1, 0.9),
    "ccp_alpha": loguniform(1e-5, 0.1),
    "splitter": ["best", "random"],
}
MODELS = {
    "SVC": (SVC(), SVC_SPACE | {"kernel": ["rbf", "sigmoid"], "class_weight": [None, "balanced"]}),
    "SVR": (SVR(max_iter=5000), SVR_SPACE),
    "Kernel ridge": (
        KernelRidge(),
        {
            "alpha": loguniform(1e-6, 100),
            "gamma": loguniform(1e-4, 10),
            "kernel": ["rbf", "laplacian", "linear"],
        },
    ),
    "Regression tree": (DecisionTreeRegressor(random_state=0), TREE_SPACE),
    "Classification tree": (
        DecisionTreeClassifier(random_state=0),
        TREE_SPACE | {"criterion": ["gini", "entropy"]},
    ),
    "Boosting": (
        GradientBoostingRegressor(n_estimators=15, random_state=0),
        {
            "learning_rate": loguniform(0.01, 1),
            "max_depth": randint(1, 8),
            "min_samples_leaf": randint(1, 41),
            "subsample": uniform(0.3, 0.7),
            "max_features": uniform(0.1, 0.9),
        },
    ),
    "SGD": (
        SGDClassifier(max_iter=20, tol=None, random_state=0),
        {
            "loss": ["hinge", "log_loss", "modified_huber"],
            "penalty": ["l2", "l1", "elasticnet"],
            "alpha": loguniform(1e-6, 1),
            "learning_rate": ["constant", "invscaling", "optimal"],
            "eta0": loguniform(1e-4, 1),
        },
    ),
    "Neighbours": (
        KNeighborsRegressor(algorithm="brute"),
        {"n_neighbors": randint(1, 61), "weights": ["uniform", "distance"], "p": [1, 2]},
    ),
}
# The default of SwarmSearchCV was chosen on these.
TUNED_ON = [
    ("SVR", "regression", "concrete"),
    ("SVC", "classification", "sonar"),
    ("Kernel ridge", "regression", "yacht"),
    ("Regression tree", "regression", "concrete"),
    ("Classification tree", "classification", "vehicle"),
    ("Boosting", "regression", "diabetes"),
    ("SGD", "classification", "pima"),
]
UNSEEN = [
    ("SVR", "regression", "airfoil"),
    ("SVC", "classification", "vehicle"),
    ("Kernel ridge", "regression", "auto_mpg"),
    ("Regression tree", "regression", "power_plant"),
    ("Classification tree", "classification", "segment"),
    ("Boosting", "regression", "concrete"),
    ("SGD", "classification", "ionosphere"),
    ("Neighbours", "regression", "abalone"),
]


load_tables = cache(tables.load)


class Task(NamedTuple):
    """The scores are accuracy and R²."""

    name: str
    estimator: Any
    space: dict
    train: tuple
    test: tuple


@cache
def load(model, kind, table, folder):
    X, y = load_tables(kind, folder)[table]
    X_train, X_test, y_train, y_test = train_test_split(
        X,
        y,
        train_size=min(MOST_ROWS, 2 * len(X) // 3),
        stratify=y if kind == "classification" else None,
        random_state=0,
    )
    scale = StandardScaler().fit(X_train).transform
    if kind == "regression":
        y_train, y_test = ((each - y_train.mean()) / y_train.std() for each in (y_train, y_test))
    test = scale(X_test[:1000]), y_test[:1000]
    return Task(f"{model}, {table}", *MODELS[model], (scale(X_train), y_train), test)
