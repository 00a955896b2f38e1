"""Plugins are installed for real: a module and its metadata, in a folder on the import path."""

import os
import subprocess
import sys
from textwrap import dedent

import pytest

from swarmlearn import minimize, registry
from swarmlearn.optimizers import PSO
from swarmlearn.registry import discovery

HEAD = """
from pydantic import PositiveInt
from swarmlearn import hookimpl
from swarmlearn.core import Optimizer

class Jitter(Optimizer):
    n_points: PositiveInt = 30

    def ask(self, state):
        return state.rng.normal(state.best_x, 0.1, (self.n_points, state.best_x.size))
"""


def hook(answer, name="swarmlearn_optimizers", arguments=""):
    return f"\n@hookimpl\ndef {name}({arguments}):\n    return {answer}\n"


@pytest.fixture
def install(tmp_path, monkeypatch):
    modules = []

    def install(name, source):
        modules.append(module := f"plugin_{name}")
        (tmp_path / f"{module}.py").write_text(HEAD + source)
        (info := tmp_path / f"{name}-1.0.dist-info").mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[swarmlearn]\n{name} = {module}\n")
        monkeypatch.syspath_prepend(tmp_path)
        discovery.installed.cache_clear()

    yield install
    discovery.installed.cache_clear()
    for module in modules:
        sys.modules.pop(module, None)


def test_a_plugin_is_listed_and_works_by_name(install):
    install("good", hook("{'jitter': Jitter}"))
    assert "jitter (good): Jitter(n_points=30)" in registry.describe()
    assert minimize(sum, [(0, 1)], optimizer="jitter", max_iter=2).nfev == 61
    assert not registry.faults()


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("import no_such_module", "ModuleNotFoundError: No module named 'no_such_module'"),
        ("def (", "SyntaxError"),
        ("raise SystemExit(3)", "SystemExit"),
        (hook("{}", "swarmlearn_optimisers"), "Did you mean 'swarmlearn_optimizers'"),
        (hook("{}", "swarmlern_optimizers"), "Did you mean 'swarmlearn_optimizers'"),
        (hook("{}", arguments="config"), "config"),
        (hook("1 / 0"), "ZeroDivisionError"),
        (hook("[Jitter]"), "must return a dict"),
        (hook("{'spare': Jitter()}"), "not a subclass of Optimizer"),
        (hook("{'auto': Jitter}"), "cannot be a component's name"),
        ("def swarmlearn_optimizers(): return {'spare': Jitter}", "marked with @hookimpl"),
        (hook("{'spare': Jitter}") + hook("{'m': Jitter}", "swarmlearn_models"), "of Model"),
    ],
)
def test_a_broken_plugin_is_left_out_whole_and_the_listing_says_why(install, source, reason):
    install("broken", source)
    install("good", hook("{'jitter': Jitter}"))
    (fault,) = registry.faults()
    assert fault.origin == "broken"
    assert reason in fault.reason
    assert fault.reason in registry.describe()
    assert "broken" not in {entry.origin for entry in registry.entries()}
    assert registry.resolve("optimizer", "jitter").n_points == 30
    with pytest.raises(ValueError, match="broken was not loaded"):
        registry.resolve("optimizer", "spare")


def test_a_built_in_keeps_its_name_and_imports_no_plugin(install):
    install("usurper", hook("{'pso': Jitter}"))
    assert registry.resolve("optimizer", "pso") == PSO()
    assert "plugin_usurper" not in sys.modules
    assert registry.faults() == [("usurper", "optimizer 'pso' is taken: use 'usurper:pso'")]
    assert registry.resolve("optimizer", "usurper:pso").n_points == 30


def test_a_clash_is_an_error_only_where_that_name_is_used(install):
    install("one", hook("{'jitter': Jitter, 'unique': Jitter}"))
    install("two", hook("{'jitter': Jitter}"))
    with pytest.raises(ValueError, match="Use 'one:jitter' or 'two:jitter'"):
        registry.resolve("optimizer", "jitter")
    assert type(registry.resolve("optimizer", "two:jitter")).__module__ == "plugin_two"
    assert type(registry.resolve("optimizer", "unique")).__module__ == "plugin_one"
    assert [fault.origin for fault in registry.faults()] == ["one", "two"]


def test_a_wrong_choice_is_explained():
    with pytest.raises(TypeError, match="an instance of Optimizer"):
        registry.resolve("optimizer", PSO)
    with pytest.raises(ValueError, match="Did you mean 'optimizer'"):
        registry.entries("optimizers")


def test_a_parallel_grid_takes_a_plugins_name_and_a_class_from_the_script(install, tmp_path):
    install("good", hook("{'jitter': Jitter}"))
    install("broken", "raise RuntimeError")
    script = HEAD + dedent("""
        from sklearn.datasets import load_iris
        from sklearn.model_selection import GridSearchCV
        from swarmlearn import PSOMLPClassifier

        model = PSOMLPClassifier(4, max_iter=60, n_iter_no_change=None, random_state=0)
        grid = {"optimizer": ["jitter", Jitter()], "optimizer__n_points": [1, 20]}
        search = GridSearchCV(model, grid, cv=2, n_jobs=2, error_score="raise")
        print(*search.fit(*load_iris(return_X_y=True)).cv_results_["mean_test_score"])
    """)
    (tmp_path / "script.py").write_text(script)
    env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    output = subprocess.check_output([sys.executable, "script.py"], cwd=tmp_path, env=env)
    scores = [float(word) for word in output.split()]
    assert scores[:2] == scores[2:]
    assert scores[1] > max(scores[0], 0.9)
