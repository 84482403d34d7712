"""How `fit` runs. Unlike the settings, none of this is saved with a model."""

import os
from dataclasses import dataclass
from pathlib import Path

import joblib

from cmw_keras import backend
from cmw_keras.errors import InputError, check_count, warn

# The driver has a device for each card that this process may use. Under WSL it has a library.
_SIGNS = {Path("/dev"): "nvidia[0-9]*", Path("/usr/lib/wsl/lib"): "libcuda.so*"}


@dataclass(frozen=True, kw_only=True)
class Execution:
    """The arguments of `compile` that Keras lacks."""

    fused: bool | str = "auto"
    repeatable: bool = True
    threads: int | None = None
    merge_interval: int | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.fused, bool) or self.fused == "auto"):
            raise InputError(f"`fused` must be 'auto', True or False. Received: {self.fused!r}.")
        if not isinstance(self.repeatable, bool):
            raise InputError(f"`repeatable` must be True or False. Received: {self.repeatable!r}.")
        check_count("threads", self.threads, 1, optional=True)
        check_count("merge_interval", self.merge_interval, 1, optional=True)

    @property
    def cores(self) -> int:
        """Those that the process may use, up to `threads`."""
        return min(joblib.cpu_count(), self.threads or joblib.cpu_count())


def warn_of_idle_gpu() -> None:
    """Warns of an NVIDIA card that the backend cannot use, since its own warning is hidden."""
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if hidden or not any(any(folder.glob(name)) for folder, name in _SIGNS.items()):
        return
    if remedy := backend.cannot_reach_gpus():
        warn(
            f"This machine has an NVIDIA GPU that {backend.NAME} cannot use, so fit runs on the "
            f"CPU. {remedy} To use the CPU without this warning, set CUDA_VISIBLE_DEVICES=-1."
        )


def warn_of_slow_scatters() -> None:
    if release := backend.release_with_slow_scatters():
        warn(
            f"On a GPU, {release} can update a table's rows hundreds of times more slowly than "
            'other releases do. Upgrade it: pip install -U "jax[cuda12]>=0.11.2".'
        )
