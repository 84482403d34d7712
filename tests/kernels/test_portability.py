import os
import shutil
import subprocess
import sys
from pathlib import Path

import cmw_keras

TESTS = Path(__file__).parent
# They test compiling, not what is compiled.
UNRELATED = "test_background.py", "test_cache.py", "test_interrupted_fit.py"
OVERRUN = """
import numpy as np, pytest
from tests.kernels.reference import problem

def test_an_overrun_is_caught():
    case = problem()
    case.kernel.weights = case.kernel.weights._replace(table=np.zeros((3, 7), "f4"))
    with pytest.raises(IndexError):
        case.kernel.train_on("level", case.sample(), (0.1, 0.1))
"""


def test_the_tests_pass_with_bounds_checks_on_a_plain_processor_and_a_read_only_install(tmp_path):
    """One process does all three, because each would compile the kernel again."""
    skipped = shutil.ignore_patterns("__pycache__", Path(__file__).name, *UNRELATED)
    shutil.copytree(Path(cmw_keras.__file__).parent, tmp_path / "cmw_keras", ignore=skipped)
    shutil.copytree(TESTS, tmp_path / "tests" / "kernels", ignore=skipped)
    (tmp_path / "tests" / "kernels" / "test_checks.py").write_text(OVERRUN)
    # Permissions do not stop root, but nobody can make a folder where a file is.
    for package in (tmp_path / "cmw_keras" / "kernels").rglob("__init__.py"):
        package.with_name("__pycache__").touch()
    (tmp_path / "home").touch()
    homes = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(tmp_path / "home"))
    numba = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CPU_NAME": "generic"}
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-qx", "--import-mode=importlib", "tests"],
        cwd=tmp_path,
        env=os.environ | homes | numba | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert not list(tmp_path.rglob("*.nbi"))
