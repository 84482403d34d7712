"""Noticing an NVIDIA card that the backend cannot use."""

import os
from pathlib import Path

from cmw_keras import backend
from cmw_keras.errors import warn

# The driver has a device for each card that this process may use. Under WSL it has a library.
_SIGNS = {Path("/dev"): "nvidia[0-9]*", Path("/usr/lib/wsl/lib"): "libcuda.so*"}


def warn_of_idle_gpu() -> None:
    """The backends' own warnings are hidden along with their other start-up messages."""
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if hidden or not any(any(folder.glob(name)) for folder, name in _SIGNS.items()):
        return
    if remedy := backend.cannot_reach_gpus():
        warn(
            f"This machine has an NVIDIA GPU that {backend.NAME} cannot use, so fit runs on the "
            f"CPU. {remedy} To use the CPU without this warning, set CUDA_VISIBLE_DEVICES=-1."
        )
