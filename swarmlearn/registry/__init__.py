"""Components by name, built in or from plugins. ``python -m swarmlearn.registry`` lists them."""

from swarmlearn.registry.discovery import Entry, Fault
from swarmlearn.registry.hooks import hookimpl
from swarmlearn.registry.lookup import describe, entries, faults, resolve

__all__ = ["Entry", "Fault", "describe", "entries", "faults", "hookimpl", "resolve"]
