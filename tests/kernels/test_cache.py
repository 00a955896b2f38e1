"""The cache never gives old code, and never fails a call."""

import errno
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from numba import config

import swarmlearn
from swarmlearn.kernels.runtime import cache, sources
from swarmlearn.kernels.runtime.jit import kernel


def double(x):
    return 2 * x


def is_loaded(x=3):
    """Call the kernel as a new process would, and tell if it came from the cache."""
    compiled = kernel(double)
    assert compiled(x) == 2 * x
    return bool(compiled.stats.cache_hits)


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(sources, "digest", lambda: sources.AT_IMPORT)
    return lambda: sorted(path for path in tmp_path.rglob("*") if path.is_file())


def test_each_signature_is_compiled_once(files):
    assert [is_loaded(x) for x in (3, 0.25, 3, 0.25)] == [False, False, True, True]
    assert len(files()) == 2


def test_an_edit_of_a_helper_in_another_file_takes_effect(tmp_path):
    package = tmp_path / "swarmlearn"
    shutil.copytree(
        Path(swarmlearn.__file__).parent, package, ignore=shutil.ignore_patterns("*.nb?")
    )
    (package / "__init__.py").write_text("")  # The estimators are slow to import.
    (package / "kernels" / "probe.py").write_text(
        "from swarmlearn.kernels.runtime.jit import kernel\n"
        "from swarmlearn.numerics.constant import VALUE\n"
        "@kernel\n"
        "def value():\n"
        "    return VALUE\n"
    )
    script = (
        "from swarmlearn.kernels.probe import value; print(value(), len(value.stats.cache_hits))"
    )

    def run(value):
        (package / "numerics" / "constant.py").write_text(f"VALUE = {value}")
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        command = [sys.executable, "-B", "-c", script]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).strip()

    assert [run(1), run(1), run(2)] == ["1 0", "1 1", "2 0"]


def test_an_upgrade_removes_the_old_entries(files, monkeypatch):
    is_loaded(), is_loaded(0.25)
    for name in "old.kernel-12.py311.nbi", "old.kernel-12.py311.1.nbc", "module.pyc":
        files()[0].with_name(name).touch()
    monkeypatch.setattr(sources, "AT_IMPORT", "the next release")
    assert not is_loaded()
    assert [path.suffix for path in files()] == [".nbc", ".pyc"]


def test_a_process_that_was_upgraded_while_it_ran_saves_nothing(files, monkeypatch):
    monkeypatch.setattr(sources, "digest", lambda: "the next release")
    assert not is_loaded()
    assert not files()


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[: len(content) // 2],
        lambda content: content[:1000] + b"\xff" * 1000 + content[2000:],
    ],
    ids=["empty", "truncated", "overwritten"],
)
def test_a_damaged_entry_is_replaced(files, damage):
    is_loaded()
    (entry,) = files()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [is_loaded(), is_loaded()] == [False, True]


def test_an_entry_that_can_be_neither_read_nor_replaced(files):
    is_loaded()
    (entry,) = files()
    entry.unlink()
    entry.mkdir()  # Permissions would not stop root.
    assert not is_loaded()
    assert not files()


def test_a_full_disk_leaves_no_part_of_a_file(files, monkeypatch):
    def write_bytes(path, content):
        path.touch()
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", write_bytes)
    assert not is_loaded()
    assert not files()


def test_no_folder_is_writable(files, monkeypatch):
    monkeypatch.setattr(cache, "TemporaryFile", read_only)
    assert [is_loaded(), is_loaded()] == [False, False]
    assert not files()


def test_a_folder_that_was_filled_beforehand_need_not_be_writable(files, monkeypatch):
    is_loaded()
    monkeypatch.setattr(cache, "TemporaryFile", read_only)
    assert is_loaded()


def read_only(*_, **__):
    raise OSError(errno.EROFS, "Read-only file system")
