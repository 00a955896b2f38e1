"""Threads, forks, signals and the state of the process."""

import logging
import os
import random
import re
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import make_classification
from threadpoolctl import threadpool_info, threadpool_limits

import swarmlearn
from swarmlearn import PSOMLPClassifier
from swarmlearn.estimators import config
from swarmlearn.optimizers.principal_axes_pso.covariance import CovarianceEstimate

X, y = make_classification(3000, 20, n_informative=8, n_classes=3, random_state=0)
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


def weights(optimizer, n_jobs):
    model = PSOMLPClassifier(
        12, optimizer=optimizer, max_iter=4, n_iter_no_change=None, n_jobs=n_jobs, random_state=0
    )
    return model.fit(X, y).weights_.tobytes()


def run(script, **environment):
    command = [sys.executable, "-c", textwrap.dedent(script)]
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=400, env=os.environ | environment
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


@pytest.mark.parametrize("optimizer", ["cooperative_pso", "pso"])
def test_a_seed_gives_one_model_at_any_thread_count_and_from_concurrent_callers(optimizer):
    expected, blas = weights(optimizer, None), [each["num_threads"] for each in threadpool_info()]
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(weights, [optimizer] * 8, [1, 2, 5, -1] * 2)) == {expected}
    assert [each["num_threads"] for each in threadpool_info()] == blas


def test_a_seed_gives_one_model_on_any_number_of_blas_threads():
    with threadpool_limits(1, "blas"):
        expected = weights("cooperative_pso", None)
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(1) as pool:
        assert weights("cooperative_pso", None) == expected
        assert pool.submit(weights, "cooperative_pso", None).result() == expected


def test_a_swarm_finds_the_same_axes_on_any_number_of_blas_threads():
    def axes(n_threads):
        estimate = CovarianceEstimate(np.zeros(100), np.eye(100), np.eye(100), np.ones(100))
        with threadpool_limits(n_threads, "blas"):
            for points in np.random.default_rng(0).normal(size=(12, 40, 100)):
                estimate.update(points)
        return estimate.axes.tobytes()

    assert axes(1) == axes(2)


def test_global_state_is_left_alone(tmp_path, monkeypatch):
    def snapshot():
        return np.random.get_state()[1].tobytes(), random.getstate(), list(logging.root.handlers)  # noqa: NPY002

    monkeypatch.chdir(tmp_path)
    before = snapshot()
    PSOMLPClassifier(5).fit(X, y)
    assert snapshot() == before
    assert not list(tmp_path.iterdir())


def test_importing_leaves_out_what_is_slow_to_import():
    slow = "numba", "matplotlib", "tqdm", "sklearn.metrics", "swarmlearn_de"
    assert run(f"import sys, swarmlearn; print(*(sys.modules.keys() & {slow}))") == []


@posix_only
def test_a_forked_child_fits_with_threads_too():
    script = """
        import multiprocessing
        from sklearn.datasets import load_digits
        from swarmlearn import PSOMLPClassifier

        def loss(_):
            model = PSOMLPClassifier(9, n_jobs=2, random_state=0)
            return model.fit(*load_digits(return_X_y=True)).loss_

        first = loss(0)
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(pool.map(loss, range(2)) == [first] * 2)
    """
    assert run(script) == ["True"]


@posix_only
@pytest.mark.parametrize("optimizer", ["cooperative_pso", "pso"])
def test_ctrl_c_stops_a_grid_search_and_its_threads(optimizer):
    script = f"""
        import os, signal, threading, time
        from sklearn.datasets import load_digits
        from sklearn.model_selection import GridSearchCV
        from swarmlearn import PSOMLPClassifier

        X, y = load_digits(return_X_y=True)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        model = PSOMLPClassifier(9, optimizer="{optimizer}", n_iter_no_change=None, n_jobs=2)
        model.set_params(max_iter=2).fit(X, y)
        threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            GridSearchCV(model, {{"max_iter": [10**9]}}).fit(X, y)
        except KeyboardInterrupt:
            print("stopped")
    """
    # The process can only exit once the helper threads have.
    assert run(script) == ["stopped"]


def test_parallel_workers_start_on_a_cold_cache_and_share_the_cores(tmp_path):
    script = """
        import joblib

        def work():
            from swarmlearn import PSOMLPClassifier, minimize

            least = minimize(lambda x: x @ x, [(-1, 2)], optimizer="pso", max_iter=50).fun
            return least < 1, PSOMLPClassifier(n_jobs=-1)._config().settings.n_threads

        results = joblib.Parallel(2)(joblib.delayed(work)() for _ in range(2))
        print(results == [(True, max(joblib.cpu_count() // 2, 1))] * 2)
    """
    assert run(script, NUMBA_CACHE_DIR=str(tmp_path)) == ["True"]


def test_ctrl_c_while_the_first_fit_loads_numba_spoils_no_later_fit(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    script = """
        import signal, sys
        from swarmlearn import minimize

        class CtrlC:
            # One is imported with Numba, and the other when it first compiles a kernel.
            modules = ["numba.core.cpu", "numba.np.linalg"]

            def find_spec(self, name, *_):
                if name in self.modules:
                    self.modules.remove(name)
                    signal.raise_signal(signal.SIGINT)

        signal.signal(signal.SIGINT, signal.default_int_handler)
        sys.meta_path.insert(0, CtrlC())
        for _ in range(3):
            try:
                print(minimize(lambda x: x @ x, [(-1, 2)], optimizer="pso", max_iter=50).fun < 1)
            except KeyboardInterrupt:
                print("stopped")
    """
    assert run(script) == ["stopped", "stopped", "True"]


def test_a_first_fit_with_threads_may_begin_after_the_main_thread_has_ended():
    script = """
        import threading
        from sklearn.datasets import load_digits
        from swarmlearn import PSOMLPClassifier

        def fit():
            threading.main_thread().join()
            model = PSOMLPClassifier(optimizer="pso", max_iter=2, n_iter_no_change=None, n_jobs=2)
            print(model.fit(*load_digits(return_X_y=True)).n_iter_)

        threading.Thread(target=fit).start()
    """
    assert run(script) == ["2"]


def test_disabling_numba_is_named_as_the_cause():
    script = """
        from swarmlearn import minimize

        for _ in range(2):
            try:
                minimize(lambda x: x @ x, [(-1, 2)], optimizer="pso")
            except RuntimeError as error:
                print("NUMBA_DISABLE_JIT" in str(error))
    """
    assert run(script, NUMBA_DISABLE_JIT="1") == ["True", "True"]


@pytest.mark.parametrize(("variable", "expected"), [("", 8), ("1", 1), ("3", 3), ("64", 8)])
def test_all_cores_means_no_more_than_openmp_may_use(variable, expected, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", variable)
    monkeypatch.setattr(config, "cpu_count", lambda: 8)
    monkeypatch.setattr(config, "_cores", config._cores.__wrapped__)
    assert PSOMLPClassifier(n_jobs=-1)._config().settings.n_threads == expected
    assert PSOMLPClassifier(n_jobs=5)._config().settings.n_threads == 5


def test_nothing_changes_the_warning_filters():
    """They belong to the process, and two threads in ``catch_warnings`` restore each other's."""
    pattern = re.compile("catch_warnings|simplefilter|filterwarnings|resetwarnings")
    paths = Path(swarmlearn.__file__).parent.rglob("*.py")
    assert not [path for path in paths if pattern.search(path.read_text("utf-8"))]
