"""The options of the explicit model."""

from dataclasses import dataclass

from cmw_keras.errors import InputError
from cmw_keras.models.settings import Settings, setting


@dataclass(frozen=True, kw_only=True)
class ExplicitSettings(Settings):
    """Each option is described in docs/models/baselines.md."""

    min_count: int = setting(100, at_least=1)
    window: int = setting(2, at_least=1, at_most=100)

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("optimizer", "learning_rate", "falling_rate"):
            if getattr(self, name) != getattr(Settings, name):
                raise InputError(
                    f"This model is counted, not trained, so `{name}` does not apply. "
                    "Its options are `window` and `min_count`."
                )
