"""Import a package's modules only when they are named."""

from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec

from swarmlearn.utils.garbage import paused_collection
from swarmlearn.utils.interrupts import deferred_interrupt


def lazy_submodules(package: str) -> Callable[[str], object]:
    """Make a ``__getattr__`` for ``package`` that imports the submodule of the name asked for."""

    def submodule(name: str) -> object:
        if name.startswith("_") or not find_spec(f"{package}.{name}"):
            raise AttributeError(name)
        # Once Numba is half imported, it cannot be imported again.
        with deferred_interrupt(), paused_collection():
            return import_module(f"{package}.{name}")

    return submodule
