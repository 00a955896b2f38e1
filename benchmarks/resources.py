"""The costs of starting, and how time and memory grow with the rows. Each runs in a new process.

python benchmarks/resources.py [starting] [growing] [boosters]
"""

import os
import subprocess
import sys
import tempfile
from time import perf_counter

import numpy as np
from timing import print_header, print_machine, print_row

FIRST_FIT = """
from sklearn.datasets import load_iris
import swarmlearn
swarmlearn.{model}.fit(*load_iris(return_X_y=True))
"""
STARTS = [
    "PSOMLPClassifier()",
    'PSOMLPClassifier(6, optimizer="pso")',
    'PSOMLPClassifier(6, optimizer="pso", alpha=0.1)',
    'PSOMLPClassifier(6, optimizer="lbfgs")',
    "PSOVSLAdalineRegressor()",
]
N_REPEATS = 3

GROWING = """
import resource
from time import perf_counter
import numpy as np
from sklearn.datasets import make_classification
{imports}
rng, n_rows = np.random.default_rng(0), {n_rows} + 50_000
if {table!r} == "clusters":
    shape = dict(n_informative=12, n_classes=3, n_clusters_per_class=4)
    X, y = make_classification(n_rows, {n_columns}, **shape, random_state=0)
else:
    X = rng.normal(size=(n_rows, {n_columns}))
    signal = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + X[:, 3] * rng.random(n_rows)
    y = np.digitize(signal, [-0.5, 0.5])
model = {model}
model.fit(X[:2000], y[:2000])  # Compile first.
times = []
while sum(times) < 4:  # Short fits are repeated.
    started = perf_counter()
    model.fit(X[:-50_000], y[:-50_000])
    times.append(perf_counter() - started)
seconds, peak = min(times), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
print(seconds, peak, np.mean(np.ravel(model.predict(X[-50_000:])) == y[-50_000:]))
"""
MODELS = {
    "swarmlearn": ("PSOMLPClassifier", "n_jobs={}, random_state=0"),
    "lightgbm": ("LGBMClassifier", "n_jobs={}, verbose=-1"),
    "catboost": ("CatBoostClassifier", "thread_count={}, verbose=0, allow_writing_files=False"),
}


def process_seconds(script, **environment):
    started = perf_counter()
    subprocess.run(
        [sys.executable, "-W", "ignore", "-c", script], env=os.environ | environment, check=True
    )
    return perf_counter() - started


def fit(package, n_threads, table, n_rows, n_columns=20):
    """Give a fit's seconds, the process's peak memory in GB, and the held-out accuracy."""
    name, options = MODELS[package]
    script = GROWING.format(
        imports=f"from {package} import {name}",
        model=f"{name}({options.format(n_threads)})",
        table=table,
        n_rows=n_rows,
        n_columns=n_columns,
    )
    return [float(each) for each in subprocess.check_output([sys.executable, "-c", script]).split()]


def starting():
    print_header(
        "Model", "First process, s", "Over the import", "Later process, s", "Over the import"
    )
    for model in STARTS:
        times, script = [], FIRST_FIT.format(model=model)
        for _ in range(N_REPEATS):
            with tempfile.TemporaryDirectory() as cache:
                scripts = "import sklearn", script, script, "import sklearn"
                times.append([process_seconds(each, NUMBA_CACHE_DIR=cache) for each in scripts])
        times = np.array(times)
        imported, (first, later) = np.median(times[:, [0, 3]]), np.median(times[:, 1:3], axis=0)
        print_row(
            f"`{model}`",
            *(f"{each:.1f}" for each in (first, first / imported, later, later / imported)),
        )


def growing():
    print_header("Table", "Rows × columns", "One thread, s", "Two, s", "Gain", "Peak, GB")
    sizes = (1000, 20), (10_000, 20), (100_000, 20), (100_000, 60), (1_000_000, 20)
    for table in "clusters", "curves":
        for n_rows, n_columns in sizes:
            (one, _, _), (two, peak, _) = (
                fit("swarmlearn", n, table, n_rows, n_columns) for n in (1, 2)
            )
            figures = (f"{each:.2f}" for each in (one, two, one / two, peak))
            print_row(table, f"{n_rows:,} × {n_columns}", *figures)


def boosters():
    print_header("500,000 × 20", "Threads", "Clusters, s", "Accuracy", "Curves, s", "Accuracy")
    for package, n_threads in ("swarmlearn", 1), *((each, 2) for each in MODELS):
        results = (fit(package, n_threads, table, 500_000) for table in ("clusters", "curves"))
        cells = (
            cell for seconds, _, score in results for cell in (f"{seconds:.1f}", f"{score:.3f}")
        )
        print_row(package, n_threads, *cells)


if __name__ == "__main__":
    print_machine("scikit-learn", "lightgbm", "catboost")
    for part in starting, growing, boosters:
        if not sys.argv[1:] or part.__name__ in sys.argv[1:]:
            part()
            print()
