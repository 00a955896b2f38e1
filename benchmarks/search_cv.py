"""SwarmSearchCV beside RandomizedSearchCV and Optuna's TPE, at 60 candidates and 3 folds.

python benchmarks/search_cv.py FOLDER [--tasks unseen tuned_on] [--seeds 21] [--cache FOLDER]

"Best" is the highest mean score over the folds, and "held out" that candidate's score on other
rows. Cells are medians over the seeds. A peer is marked + if it is significantly better than
SwarmSearchCV, - if it is worse and = otherwise, by the tests of swarmlearn.compare.
"""

import argparse
import warnings

import numpy as np
import tuning_tasks
from joblib import Memory
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import RandomizedSearchCV, cross_val_score
from timing import print_header, print_row

from swarmlearn import SwarmSearchCV
from swarmlearn.comparison import Comparison, Trial

N_ITER = 60
N_FOLDS = 3
MARKS = {1: "+", 0: "=", -1: "-"}


def scores_of(search_class, task, seed, **options):
    search = search_class(
        task.estimator, task.space, n_iter=N_ITER, cv=N_FOLDS, random_state=seed, **options
    )
    return search.fit(*task.train).best_score_, search.score(*task.test)


def suggest(trial, name, entry):
    if isinstance(entry, list):
        return trial.suggest_categorical(name, entry)
    if entry.dist.name == "randint":
        return trial.suggest_int(name, *map(int, entry.support()))
    return trial.suggest_float(name, *entry.support(), log=entry.dist.name == "loguniform")


def tpe_scores(task, seed):
    import optuna

    def objective(trial):
        params = {name: suggest(trial, name, entry) for name, entry in task.space.items()}
        estimator = clone(task.estimator).set_params(**params)
        return cross_val_score(estimator, *task.train, cv=N_FOLDS).mean()

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed))
    study.optimize(objective, n_trials=N_ITER)
    best = clone(task.estimator).set_params(**study.best_params).fit(*task.train)
    return study.best_value, best.score(*task.test)


def peer_scores(key, folder, seed):
    task = tuning_tasks.load(*key, folder)
    return scores_of(RandomizedSearchCV, task, seed), tpe_scores(task, seed)


def marks(scores):
    """Set each peer against SwarmSearchCV, for scores of shape (n_tasks, 3, n_seeds)."""
    trials = [[[Trial(-score) for score in runs] for runs in row] for row in scores]
    tasks, seeds = list(map(str, range(len(scores)))), list(range(scores.shape[2]))
    table = Comparison(["swarm", "random", "tpe"], tasks, trials, [N_ITER] * len(tasks), seeds)
    return [["", *(f" {MARKS[each]}" for each in row[1:, 0])] for row in table.outcomes]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--tasks", nargs="+", default=["unseen", "tuned_on"])
    parser.add_argument("--seeds", type=int, default=21)
    parser.add_argument("--optimizer", default="auto")
    parser.add_argument("--cache", help="a folder that keeps the peers' results")
    options = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    peers = Memory(options.cache, verbose=0).cache(peer_scores)
    keys = [key for name in options.tasks for key in getattr(tuning_tasks, name.upper())]
    tasks = [tuning_tasks.load(*key, options.folder) for key in keys]
    scores = np.empty((len(keys), 3, options.seeds, 2))
    for index, seed in np.ndindex(len(keys), options.seeds):
        ours = scores_of(SwarmSearchCV, tasks[index], seed, optimizer=options.optimizer)
        scores[index, :, seed] = ours, *peers(keys[index], options.folder, seed)
    scores = scores.round(10)  # Equal accuracies are summed in different orders.

    methods = "swarm", "random", "TPE"
    best, held_out = ([f"{kind}: {each}" for each in methods] for kind in ("Best", "Held out"))
    print_header("Task", "Random's upper quartile", *best, *held_out)
    all_marks = np.hstack([marks(scores[..., 0]), marks(scores[..., 1])])
    for task, runs, row_marks in zip(tasks, scores, all_marks, strict=True):
        medians = np.median(runs, axis=1).T.ravel()
        cells = (f"{median:.4f}{mark}" for median, mark in zip(medians, row_marks, strict=True))
        print_row(task.name, f"{np.quantile(runs[1, :, 0], 0.75):.4f}", *cells)


if __name__ == "__main__":
    main()
