"""Imports run one way, and no part depends on another's concrete components."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

from swarmlearn import registry

ROOT = Path(__file__).parents[1]
ORDER = ["utils", "numerics", "kernels", "core", "models", "backends", "optimizers"]
ORDER += ["initializers", "registry", "search", "estimators", "sysid"]
ORDER += ["model_selection", "comparison", "plot", "testing"]
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
        path.read_text("utf-8")
    )
    for path in (ROOT / "swarmlearn").rglob("*.py")
}


def part_of(module):
    return f"{module}.".split(".")[1]


def imports(node, at_run_time=False):
    """Give every module that is imported, and for `from a import b` the submodule a.b if any."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        names = (f"{node.module}.{alias.name}" for alias in node.names)
        yield from (name if name in MODULES else node.module for name in names)
    elif not (
        at_run_time and isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"
    ):
        for child in ast.iter_child_nodes(node):
            yield from imports(child, at_run_time)


def imports_of(part):
    return {
        name
        for module, tree in MODULES.items()
        if part_of(module) == part
        for name in imports(tree)
    }


@pytest.mark.parametrize("part", ORDER)
def test_a_part_imports_only_from_earlier_ones(part):
    assert imports_of(part)
    parts = {part_of(name) for name in imports_of(part) if name in MODULES}
    assert parts <= set(ORDER[: ORDER.index(part) + 1])


def test_no_files_import_each_other_in_a_circle():
    graph = {module: set(imports(tree, True)) & MODULES.keys() for module, tree in MODULES.items()}
    assert set(TopologicalSorter(graph).static_order()) == MODULES.keys()


def test_optimizers_know_neither_models_nor_scikit_learn():
    assert not [
        name
        for name in imports_of("optimizers")
        if name.startswith(("swarmlearn.models", "sklearn"))
    ]


def type_checks(tree):
    """Give the names in every isinstance, issubclass and comparison with type(...)."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and ast.unparse(node.func) in ("isinstance", "issubclass"):
            checked = node.args[1]
        elif isinstance(node, ast.Compare) and ast.unparse(node.left).startswith("type("):
            checked = node.comparators[0]
        else:
            continue
        yield from (getattr(each, "id", getattr(each, "attr", "")) for each in ast.walk(checked))


def test_no_component_is_checked_by_its_type_outside_its_package():
    homes = {
        entry.component.__name__: part_of(entry.component.__module__)
        for entry in registry.entries()
        if entry.origin == "swarmlearn"
    }
    found = {
        (module, name)
        for module, tree in MODULES.items()
        for name in type_checks(tree)
        if homes.get(name, part_of(module)) != part_of(module)
    }
    assert not found
