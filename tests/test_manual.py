"""Run every example, and every Python block of the docs."""

import re
import runpy
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PLUGINS = [path for path in ROOT.glob("plugins/*/README.md") if "cuda" not in path.parent.name]
PAGES = sorted([ROOT / "README.md", *ROOT.glob("docs/*.md"), *PLUGINS])
EXAMPLES = sorted(ROOT.glob("examples/*.py"))


def name(path):
    return path.relative_to(ROOT).as_posix()


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(ROOT / "examples")
    yield
    plt.close("all")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=name
)
def test_page(page, tmp_path):
    script = tmp_path / "page.py"
    script.write_text("\n".join(BLOCK.findall(page.read_text("utf-8"))), "utf-8")
    runpy.run_path(str(script), run_name="__main__")


@pytest.mark.parametrize("example", EXAMPLES, ids=name)
def test_example(example, monkeypatch):
    monkeypatch.setattr(sys, "argv", [str(example)])
    runpy.run_path(str(example), run_name="__main__")


def test_the_iris_experiment_bears_out_the_paper():
    import iris

    pso, *descents = (
        np.array([iris.experiment(optimizer, seed)[1:3] for seed in range(30)])
        for optimizer in iris.OPTIMIZERS.values()
    )
    assert pso[:, 1].mean() >= 0.93
    assert all(np.median(pso[:, 0]) < np.median(each[:, 0]) for each in descents)
