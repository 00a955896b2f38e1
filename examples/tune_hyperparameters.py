"""Tune a support vector machine by a swarm and by random search, with 60 candidates each."""

from scipy.stats import loguniform, randint
from sklearn.datasets import make_friedman1
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.model_selection import RandomizedSearchCV, train_test_split
from sklearn.pipeline import Pipeline
from sklearn.svm import SVR

from swarmlearn import SwarmSearchCV

X, y = make_friedman1(800, noise=0.5, random_state=0)
X_train, X_test, y_train, y_test = train_test_split(X, y, train_size=200, random_state=0)

pipeline = Pipeline([("select", SelectKBest(f_regression)), ("svr", SVR())])
space = {
    "select__k": randint(1, 11),
    "svr__C": loguniform(1e-2, 1e3),
    "svr__gamma": loguniform(1e-3, 1e2),
    "svr__epsilon": loguniform(1e-2, 10),
}
for kind in SwarmSearchCV, RandomizedSearchCV:
    search = kind(pipeline, space, n_iter=60, cv=3, random_state=0).fit(X_train, y_train)
    held_out = search.score(X_test, y_test)
    print(f"{kind.__name__}: R² {search.best_score_:.3f} in the folds, {held_out:.3f} held out")
    print("   ", ", ".join(f"{name}={value:.3g}" for name, value in search.best_params_.items()))
