"""Where a table came from: the command, the commit, the machine and the libraries."""

import datetime
import os
import platform
import re
import shlex
import subprocess
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

import joblib
import psutil

LIBRARIES = ["keras", "tensorflow", "jax", "numpy", "numba", "scipy", "gensim", "scikit-learn"]


def of_this_run(command: list[str], arguments: dict[str, Any]) -> dict[str, Any]:
    """`arguments` has the defaults too. Paths are cut to their last part, to keep them private."""
    return {
        "command": shlex.join(["python", "-m", "benchmarks", *_public(command)]),
        "arguments": {name: _public(value) for name, value in arguments.items()},
        "date": datetime.date.today().isoformat(),
        "commit": _commit(),
        "machine": {
            "cpu": _cpu(),
            "cores": joblib.cpu_count(),
            "memory_gb": round(psutil.virtual_memory().total / 1e9),
            "system": f"{platform.system()} {platform.machine()}",
        },
        "backend": os.environ.get("KERAS_BACKEND", "tensorflow"),
        "versions": _versions(),
    }


def caption(provenance: dict[str, Any]) -> str:
    """The line that stands under a table in the manual: its command and its hardware."""
    if "command" not in provenance:
        raise ValueError("A saved table has no command. Run its benchmark again.")
    machine = provenance["machine"]
    cores = machine["cores"]
    hardware = f"{cores} core{'s' * (cores > 1)} of {machine['cpu']}"
    return f"`{provenance['command']}`, on {hardware}."


def _public(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_public(item) for item in value]
    if isinstance(value, str | Path):
        return re.sub(r"(^|[=:])\.*/(?:[^/]+/)*(?=[^/])", r"\1", str(value))
    return value


def _commit() -> str:
    """With a plus sign if the library had uncommitted changes."""

    def git(*arguments: str) -> str:
        root = Path(__file__).parents[1]
        return subprocess.check_output(["git", *arguments], cwd=root, text=True).strip()

    try:
        changed = git("status", "--porcelain", "cmw_keras")
        return git("rev-parse", "--short", "HEAD") + ("+" if changed else "")
    except (OSError, subprocess.CalledProcessError):
        return "unknown"


def _cpu() -> str:
    with suppress(OSError):
        if name := re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()):
            return re.sub(r"\((R|TM)\)| Processor| CPU", "", name[1])
    return platform.processor() or platform.machine()


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for name in LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions
