"""The kernels' machine code on disk.

Numba's own cache watches only the file that defines a kernel, and so runs old code after a change
to a helper in another. It raises on a damaged file or a full disk, and does not read a folder that
it cannot write to, as in a container image. This one keeps only Numba's serialisation: each entry
is one file with a checksum, named after the sources and the signature. An entry that cannot be read
or written is compiled instead.
"""

import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any
from uuid import uuid4

import numba
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps
from numba.misc.appdirs import user_cache_dir

from swarmlearn.kernels.runtime import sources

_CHECKSUM_SIZE = sha256().digest_size
_KERNELS = Path(__file__).parents[1]


def _short_hash(*values: object) -> str:
    return sha256(repr(values).encode()).hexdigest()[:16]  # Windows limits a path's length.


def _folders() -> list[Path]:
    """List where entries may lie, in Numba's order of preference."""
    own = f"swarmlearn_{_short_hash(str(_KERNELS))}"  # Two installations must not share a folder.
    chosen = [Path(numba.config.CACHE_DIR, own)] if numba.config.CACHE_DIR else []
    return [*chosen, _KERNELS / "__pycache__", Path(user_cache_dir("numba", False), own)]


def writable_folder() -> Path | None:
    """Give the folder that new entries go to, if there is one."""
    return next(filter(_is_writable, _folders()), None)


def _is_writable(folder: Path) -> bool:
    """Make a folder if need be, and try to put a file in it."""
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
        return True
    return False


class KernelCache(NullCache):  # type: ignore[misc]
    """The entries of one function, which are never stale and never fail a call.

    They are written to the first folder that is writable, and read from it and from those before.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._version = _short_hash(sources.AT_IMPORT, numba.__version__)

    def load_overload(self, signature: Any, context: Any) -> Any:
        key = signature, context.codegen().magic_tuple()
        for folder in _folders():
            with suppress(Exception):  # Unpickling can raise anything.
                if code := _read(folder / self._name(key), key):
                    return CompileResult._rebuild(context, *code)
            if _is_writable(folder):
                break
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        # After an upgrade under a running process, the code may be a mix of two releases.
        if sources.AT_IMPORT is None or sources.digest() != sources.AT_IMPORT:
            return
        if folder := writable_folder():
            key = signature, compiled.codegen.magic_tuple()
            self._remove_other_versions(folder)
            # The last part is for callees that raise, as none does. Loading it imports modules.
            code = *compiled._reduce()[:-1], ()
            with suppress(OSError):
                _write(folder / self._name(key), dumps((key, code)))

    def _name(self, key: object) -> str:
        function = self._function
        python = sys.implementation.cache_tag, getattr(sys, "abiflags", "")
        entry = _short_hash(function.__module__, function.__qualname__, python, key)
        return f"{function.__name__}.{self._version}.{entry}.nbc"

    def _remove_other_versions(self, folder: Path) -> None:
        for path in folder.glob("*.nb[ci]*"):
            if self._version not in path.name:
                with suppress(OSError):
                    path.unlink()


def _read(path: Path, key: object) -> Any:
    content = path.read_bytes()
    checksum, payload = content[:_CHECKSUM_SIZE], content[_CHECKSUM_SIZE:]
    if sha256(payload).digest() != checksum:  # Damaged machine code would crash the process.
        return None
    saved_key, code = pickle.loads(payload)
    return code if saved_key == key else None  # Two types may have one name.


def _write(path: Path, payload: bytes) -> None:
    partial = path.with_suffix(f".nbc{uuid4().hex[:8]}")
    try:
        partial.write_bytes(sha256(payload).digest() + payload)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
