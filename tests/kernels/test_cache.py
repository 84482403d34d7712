"""Machine code that is kept on disk must follow the source."""

import subprocess
import sys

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


def test_an_entry_point_is_compiled_again_only_when_a_file_beside_it_changes(tmp_path):
    (tmp_path / "entry.py").write_text(ENTRY)

    def result_and_hits(value):
        (tmp_path / "inner.py").write_text(INNER.format(value))
        command = [sys.executable, "-B", "entry.py"]
        return subprocess.check_output(command, cwd=tmp_path, text=True).split()

    assert result_and_hits(1) == ["1", "0"]
    assert result_and_hits(1) == ["1", "1"]
    assert result_and_hits(2) == ["2", "0"]
