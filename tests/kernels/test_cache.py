"""Machine code that is kept on disk must follow the source, and survive a bad disk."""

import errno
import os
import runpy
import subprocess
import sys

import numba
import pytest
from numba.core import caching

ENTRY = """
from cmw_keras.kernels.compiling import entry_point
from inner import inner

@entry_point
def outer():
    return inner()

print(outer(), len(outer.stats.cache_hits))
"""
INNER = """
from cmw_keras.kernels.compiling import compiled

@compiled
def inner():
    return {}
"""
CONSTANT = 0x1122334455667788
ADDER = f"""
from cmw_keras.kernels.compiling import entry_point

@entry_point
def add(x):
    return x + {CONSTANT}
"""
DAMAGES = {
    "emptied": lambda content: b"",
    "cut": lambda content: content[: len(content) // 2],
    "zeroed": lambda content: bytes(len(content)),
    "garbled": lambda content: content[:40] + content[:39:-1],
}


def test_an_entry_point_is_compiled_again_only_when_a_file_beside_it_changes(tmp_path):
    (tmp_path / "entry.py").write_text(ENTRY)

    def result_and_hits(value):
        (tmp_path / "inner.py").write_text(INNER.format(value))
        command = [sys.executable, "-B", "entry.py"]
        return subprocess.check_output(command, cwd=tmp_path, text=True).split()

    assert result_and_hits(1) == ["1", "0"]
    assert result_and_hits(1) == ["1", "1"]
    assert result_and_hits(2) == ["2", "0"]


@pytest.fixture
def was_cached(tmp_path, monkeypatch):
    """Defines an entry point anew, checks its result, and says whether it came from the disk."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "adder.py").write_text(ADDER)

    def call(x=1):
        add = runpy.run_path(str(tmp_path / "adder.py"), run_name=__name__)["add"]
        result = add(x)
        assert result == x + CONSTANT and type(result) is type(x)
        return bool(add.stats.cache_hits)

    return call


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_file_is_compiled_again_and_repaired(was_cached, tmp_path, suffix, damage):
    assert not was_cached()
    [path] = tmp_path.rglob(f"*.{suffix}")
    path.write_bytes(DAMAGES[damage](path.read_bytes()))
    assert not was_cached()
    assert was_cached()


def test_changed_machine_code_is_never_run(was_cached, tmp_path):
    was_cached()
    [path] = tmp_path.rglob("*.nbc")
    path.write_bytes(path.read_bytes().replace(CONSTANT.to_bytes(8, sys.byteorder), bytes(8)))
    assert not was_cached()
    assert was_cached()


def fill_disk(patch, suffixes):
    def open_on_full_disk(path, mode):
        if "w" in mode and any(suffix in path for suffix in suffixes):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return open(path, mode)  # noqa: PTH123

    patch.setattr(caching, "open", open_on_full_disk, raising=False)


@pytest.mark.parametrize("suffixes", [[".nbi", ".nbc"], [".nbc"]])
def test_a_full_disk_only_costs_a_compilation(was_cached, suffixes):
    was_cached(1.0)
    with pytest.MonkeyPatch.context() as patch:
        fill_disk(patch, suffixes)
        assert not was_cached() and not was_cached()
        assert was_cached(1.0)
    assert not was_cached()
    assert was_cached()


def test_a_new_index_does_not_lead_to_the_code_of_another_signature(was_cached, tmp_path):
    was_cached(1.0)
    next(tmp_path.rglob("*.nbi")).write_bytes(b"")
    with pytest.MonkeyPatch.context() as patch:
        fill_disk(patch, [".nbc"])
        assert not was_cached()
    assert not was_cached()
