"""How `fit` runs. Unlike the settings, none of this is saved with a model."""

import numbers
from dataclasses import dataclass

import joblib

from cmw_keras.errors import InputError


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
        if self.threads is not None:
            check_counts(1, threads=self.threads)
        if self.merge_interval is not None:
            check_counts(1, merge_interval=self.merge_interval)

    @property
    def cores(self) -> int:
        """Those that the process may use, up to `threads`."""
        return min(joblib.cpu_count(), self.threads or joblib.cpu_count())


def check_counts(least: int, **arguments: object) -> None:
    for name, value in arguments.items():
        if not isinstance(value, numbers.Integral) or isinstance(value, bool) or int(value) < least:
            raise InputError(f"`{name}` must be an integer, at least {least}. Received: {value!r}.")
