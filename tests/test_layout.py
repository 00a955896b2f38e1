"""Imports run one way."""

import ast
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "swarmlearn"
ORDER = ["kernels", "core", "models", "backends", "optimizers", "initializers", "registry"]
ORDER += ["search", "estimators", "sysid", "plot", "testing"]


def imported_names(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            yield from (prefix + alias.name for alias in node.names)


@pytest.mark.parametrize("part", ORDER)
def test_a_part_imports_only_from_earlier_ones(part):
    names = {name for path in (PACKAGE / part).rglob("*.py") for name in imported_names(path)}
    parts = {name.split(".")[1] for name in names if name.startswith("swarmlearn.")}
    assert part in parts
    assert parts <= set(ORDER[: ORDER.index(part) + 1])


def test_optimizers_know_neither_models_nor_scikit_learn():
    names = {
        name for path in (PACKAGE / "optimizers").rglob("*.py") for name in imported_names(path)
    }
    assert not [name for name in names if name.startswith(("swarmlearn.models", "sklearn"))]
