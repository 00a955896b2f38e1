"""Every public operation beside its nearest peer. A speed-up below 1 is a loss.

python benchmarks/operations.py [networks] [features] [plain_pso] [regressor_speed] ...
"""

import runpy
import sys
import warnings
from functools import partial

from plain_pso import network, table
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from swarm_peers import evosax_seconds
from timing import print_header, print_machine, print_row, seconds, speed_up

from swarmlearn import PSOMLPClassifier
from swarmlearn.optimizers import BP

# Rows, features, and the iterations of the optimizers that are timed for each iteration.
SIZES = [(100, 10, 200), (100, 100, 200), (10_000, 10, 30), (10_000, 100, 30)]
SIZES += [(1_000_000, 10, 3), (1_000_000, 50, 3)]
SCRIPTS = "features", "plain_pso", "regressor_speed", "sysid_speed", "minimize_overhead"
ours = partial(PSOMLPClassifier, n_jobs=-1, random_state=0)


def theirs(**options):
    return make_pipeline(StandardScaler(), MLPClassifier(random_state=0, **options))


def for_each_iteration(X, y, n_iter, optimizer, **peer_options):
    """Compare at the peer's penalty, since choosing one is no part of an iteration."""
    model = ours(alpha=1e-4, optimizer=optimizer, max_iter=n_iter, n_iter_no_change=None)
    peer = theirs(max_iter=n_iter, n_iter_no_change=n_iter, tol=0, **peer_options)
    ratio = speed_up(partial(model.fit, X, y), partial(peer.fit, X, y))
    return ratio * model.n_iter_ / peer[-1].n_iter_


def speed_ups(n_rows, n_features, n_iter):
    sizes = n_features, 16, 3
    X, y, Y = table(n_rows, sizes)
    model, peer = ours(), theirs()
    ours().fit(X[:2000], y[:2000])  # Compile first.
    yield "`fit` with defaults", speed_up(partial(model.fit, X, y), partial(peer.fit, X, y))
    evosax = evosax_seconds(X, Y, sizes, 20, n_iter)
    yield (
        "`pso`, beside evosax",
        evosax / seconds(partial(network(sizes, 20, n_iter).fit, X, y), budget=0.4)[0],
    )
    batches = BP(learning_rate=0.001, momentum=0.9, batch_size=200)
    yield "`bp` in batches, beside sgd", for_each_iteration(X, y, n_iter, batches, solver="sgd")
    whole = {"solver": "sgd", "batch_size": n_rows, "learning_rate": "adaptive"}
    yield (
        "`adaptive_bp`, beside full-batch sgd",
        for_each_iteration(X, y, n_iter, "adaptive_bp", **whole),
    )
    yield (
        "`lbfgs`, beside lbfgs",
        for_each_iteration(X, y, min(n_iter, 30), "lbfgs", solver="lbfgs"),
    )
    yield (
        "`predict`, one row, beside the bare MLP",
        speed_up(partial(model.predict, X[:1]), partial(peer[-1].predict, X[:1])),
    )
    yield (
        "`predict_proba`, all rows",
        speed_up(partial(model.predict_proba, X), partial(peer.predict_proba, X)),
    )
    linear = ours(encoding="linear").fit(X[:20_000], y[:20_000])
    yield (
        'The same with `encoding="linear"`',
        speed_up(partial(linear.predict_proba, X), partial(peer.predict_proba, X)),
    )
    if n_rows <= 10_000:
        search = partial(GridSearchCV, cv=2, n_jobs=2, refit=False)
        searches = (
            search(model, {"alpha": [0.3, 3]}),
            search(peer, {"mlpclassifier__alpha": [0.001, 1]}),
        )
        yield "A grid search", speed_up(*(partial(each.fit, X, y) for each in searches))


def networks():
    warnings.simplefilter("ignore")  # scikit-learn's MLP often stops at its limit.
    print_machine("scikit-learn", "evosax")
    columns = [dict(speed_ups(*size)) for size in SIZES]
    print_header("Speed-up", *(f"{n_rows:,} × {n_features}" for n_rows, n_features, _ in SIZES))
    for name in columns[0]:
        print_row(name, *(f"{each[name]:.1f}" if name in each else "" for each in columns))


if __name__ == "__main__":
    parts, sys.argv[1:] = sys.argv[1:] or ["networks", *SCRIPTS], []
    for part in parts:
        networks() if part == "networks" else runpy.run_module(part, run_name="__main__")
        print()
