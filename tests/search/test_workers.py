import os
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from threading import Lock

import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster
from scipy.optimize import rosen
from scipy.stats import loguniform
from search.functions import BOX, outcome
from sklearn.datasets import load_iris
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV

from swarmlearn import PSOMLPClassifier, SwarmSearchCV, compare, minimize
from swarmlearn.optimizers import PSO

OPTIONS = {"max_evals": 130, "random_state": 0}


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture(scope="module", params=["joblib", "threads", "dask"])
def workers(request):
    if request.param == "dask":
        yield request.getfixturevalue("client").get_executor()
    elif request.param == "threads":
        with ThreadPoolExecutor(2) as executor:
            yield executor
    else:
        yield 2


@pytest.mark.parametrize("batched", [False, True])
@pytest.mark.parametrize("optimizer", ["auto", "pso"])
def test_results_equal_the_serial_ones(workers, batched, optimizer):
    def distance(x, centre):
        return abs(x - centre).sum(axis=-1)

    options = OPTIONS | {"batched": batched, "optimizer": optimizer, "args": 2}
    parallel = minimize(distance, BOX, workers=workers, **options)
    assert outcome(parallel) == outcome(minimize(distance, BOX, **options))


def test_a_pool_of_processes_and_its_map():
    serial = outcome(minimize(rosen, BOX, **OPTIONS))
    with ProcessPoolExecutor(1, get_context("spawn")) as executor:
        for workers in executor, executor.map:
            assert outcome(minimize(rosen, BOX, workers=workers, **OPTIONS)) == serial


def test_a_workers_exception_arrives_with_the_same_best_point(workers):
    def fragile(x):
        return x @ x if x @ x > 0.5 else 1 / 0

    results = []
    for each in workers, 1:
        with pytest.raises(ZeroDivisionError) as caught:
            minimize(fragile, BOX, workers=each, optimizer="pso", random_state=0)
        results.append(caught.value.result)
    assert outcome(results[0]) == outcome(results[1])
    assert results[0].nit > 0


def test_a_grid_search_on_dask_equals_the_serial_one(client):
    model = PSOMLPClassifier(3, optimizer="pso", max_iter=20, n_iter_no_change=None, random_state=0)
    grid, data = {"optimizer__n_particles": [5, 10]}, load_iris(return_X_y=True)
    serial = GridSearchCV(model, grid, cv=2).fit(*data)
    with joblib.parallel_config(backend="dask"):
        spread = GridSearchCV(model, grid, cv=2, n_jobs=-1, error_score="raise").fit(*data)
    np.testing.assert_array_equal(
        *(each.cv_results_["mean_test_score"] for each in (serial, spread))
    )


def test_a_swarm_search_and_a_comparison_on_dask_equal_the_serial_ones(client):
    def results(n_jobs):
        options = {"n_jobs": n_jobs, "random_state": 0}
        space, data = {"alpha": loguniform(0.1, 100)}, load_iris(return_X_y=True)
        search = SwarmSearchCV(RidgeClassifier(), space, n_iter=6, cv=2, **options).fit(*data)
        table = compare("pso", (rosen, BOX), max_evals=50, n_runs=3, **options)
        return search.cv_results_["params"], search.best_score_, table.values.tolist()

    serial = results(1)
    with joblib.parallel_config(backend="dask"):
        assert results(-1) == serial


def test_a_dask_worker_that_dies_midway_changes_nothing(client, tmp_path):
    options, seen = OPTIONS | {"optimizer": PSO(n_particles=10)}, []
    serial = minimize(rosen, BOX, callback=seen.append, **options)
    fatal, grave = seen[5].population[3], tmp_path / "died"

    def deadly(x):
        if (x == fatal).all() and not grave.exists():
            grave.touch()
            os._exit(1)
        return rosen(x)

    result = minimize(deadly, BOX, workers=client, **options)
    assert grave.exists()
    assert outcome(result) == outcome(serial)


@pytest.mark.parametrize("has_a_lock", [False, True])
def test_an_exception_that_pickle_cannot_rebuild_keeps_its_class_and_message(has_a_lock):
    class MeshError(Exception):
        def __init__(self, code, part="mesh"):
            super().__init__(f"code {code} in the {part}")
            self.code = code
            self.lock = Lock() if has_a_lock else None

    def simulate(x):
        raise MeshError(7, "nozzle")

    with pytest.raises(MeshError, match="in simulate") as caught:
        minimize(simulate, BOX, workers=2, **OPTIONS)
    assert (str(caught.value), caught.value.code) == ("code 7 in the nozzle", 7)


def test_large_args_can_be_written_to(workers):
    def uses_scratch(x, scratch):
        scratch[-1] = 1.0
        return x @ x

    options = {"args": np.zeros(2_000_000), "max_evals": 4, "random_state": 0}
    parallel = minimize(uses_scratch, BOX, workers=workers, **options)
    assert outcome(parallel) == outcome(minimize(uses_scratch, BOX, **options))


def test_args_that_are_already_on_a_dask_cluster(client):
    def distance(x, centre, options):
        return options["norm"][0](x - centre - options["shift"])

    centre, options = np.ones(len(BOX)), {"norm": (np.linalg.norm, 2), "shift": 0.5}
    serial = minimize(distance, BOX, args=(centre, options), **OPTIONS)
    args = client.scatter(centre), options | {"shift": client.scatter(0.5)}
    assert outcome(minimize(distance, BOX, args=args, workers=client, **OPTIONS)) == outcome(serial)


def test_args_go_to_a_dask_cluster_once(client):
    sendings = []

    class Table:
        def __reduce__(self):
            sendings.append(1)
            return dict, ()

    counts = []
    for max_iter in 1, 5:
        minimize(lambda x, table: x @ x, BOX, args=Table(), workers=client, max_iter=max_iter)
        counts.append(len(sendings))
    assert counts[1] == 2 * counts[0]


def test_a_named_space(workers):
    space = {"a": loguniform(0.1, 10), "shape": [(2, 3), (abs, 1)], "norm": [abs, np.square]}

    def loss(x):
        return x["norm"](x["a"] - x["shape"][1])

    options = {"max_evals": 30, "random_state": 0}
    assert minimize(loss, space, workers=workers, **options).x == minimize(loss, space, **options).x
