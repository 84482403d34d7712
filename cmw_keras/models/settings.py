"""Settings that check themselves, and presets, which are settings with a name."""

import dataclasses
import difflib
import math
import numbers
import operator
import typing
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from cmw_keras.errors import InputError
from cmw_keras.training import optimizers

_BOUNDS = {
    "at_least": operator.ge,
    "above": operator.gt,
    "at_most": operator.le,
    "below": operator.lt,
}
_KINDS = {int: "an integer", float: "a number", bool: "True or False", str: "a string"}
_GENSIM_NAMES = {
    "epochs": "Pass it to `fit`.",
    "workers": "Call `compile(threads=...)`.",
    "vector_size": "Did you mean 'dimension'?",
    "alpha": "Did you mean 'learning_rate'?",
}


def setting(default: Any, *, choices: Collection[str] | None = None, **bounds: float) -> Any:
    """A field with a rule: `choices`, or any of `at_least`, `above`, `at_most` and `below`."""
    return dataclasses.field(default=default, metadata={"choices": choices, "bounds": bounds})


def suggestion(name: object, valid: Collection[str]) -> str:
    """The end of a message about a name that is not among the valid ones."""
    close = difflib.get_close_matches(str(name), valid, n=1)
    return (f"Did you mean '{close[0]}'? " if close else "") + f"Valid: {', '.join(valid)}."


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What every family has.

    A field is an int, float, bool or str, perhaps `| None`, or else a `tuple[int, ...]`.
    """

    seed: int = setting(0, at_least=0, below=2**31)
    min_count: int = setting(5, at_least=1)
    optimizer: str = setting("sgd", choices=optimizers.BY_NAME)
    learning_rate: float | None = setting(None, above=0)
    falling_rate: bool = True

    # The fields that training does not read, so that a run may resume with other values.
    after_training: ClassVar[tuple[str, ...]] = ()
    # The fields that say what the weights' rows are, which `load_weights` must find unchanged.
    naming_rows: ClassVar[tuple[str, ...]] = ()

    def __post_init__(self) -> None:
        hints = typing.get_type_hints(type(self))
        for field in dataclasses.fields(self):
            value = _checked(field, hints[field.name], getattr(self, field.name))
            object.__setattr__(self, field.name, value)

    def default_rate(self) -> float | None:
        """The rate for this optimizer when `learning_rate` is None. None is the optimizer's own."""
        return None

    def device_defaults(self) -> dict[str, Any]:
        """The values that suit this machine's accelerator, for options that a user leaves out."""
        return {}

    def override(self, overrides: Mapping[str, Any]) -> Self:
        names = [field.name for field in dataclasses.fields(self)]
        for name in overrides:
            if name not in names:
                hint = _GENSIM_NAMES.get(name) or suggestion(name, names)
                raise InputError(f"Unknown option '{name}'. {hint}")
        return dataclasses.replace(self, **overrides)

    def to_dict(self) -> dict[str, Any]:
        values = dataclasses.asdict(self)
        return {name: list(v) if isinstance(v, tuple) else v for name, v in values.items()}


def _checked(field: dataclasses.Field[Any], hint: Any, value: Any) -> Any:
    """The value as a plain Python object, if it meets the field's type and rule."""
    kind, *optional = typing.get_args(hint) or (hint,)
    if typing.get_origin(hint) is tuple:
        items = value if isinstance(value, list | tuple) else [value]
        return tuple(_checked(field, kind, item) for item in items)
    if value is None and optional:
        return None
    if (choices := field.metadata.get("choices")) is not None:
        if not isinstance(value, str) or value.lower() not in choices:
            raise InputError(f"Unknown {field.name} {value!r}. {suggestion(value, choices)}")
        return value.lower()
    bounds = field.metadata.get("bounds", {})
    accepted = {int: numbers.Integral, float: numbers.Real}.get(kind, kind)
    if (
        not isinstance(value, accepted)
        or (isinstance(value, bool) and kind is not bool)
        or (kind is float and not math.isfinite(value))
        or not all(_BOUNDS[name](value, bound) for name, bound in bounds.items())
    ):
        rules = [f"{name.replace('_', ' ')} {bound}" for name, bound in bounds.items()]
        raise InputError(
            f"`{field.name}` must be {', '.join([_KINDS[kind], *rules])}. Received: {value!r}."
        )
    return kind(value)


@dataclass(frozen=True, kw_only=True)
class Preset:
    """An architecture, its settings, and the paper that they come from."""

    model_class: Any  # a subclass of `CorpusModel`, which is above this module
    settings: Settings
    description: str
    paper: str
