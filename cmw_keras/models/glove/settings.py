"""The options of GloVe."""

from dataclasses import dataclass
from typing import Self

from cmw_keras.models.settings import Settings, setting
from cmw_keras.training import optimizers

_RATES = {"sgd": 0.05, "adagrad": 0.05, "adadelta": 10.0}


@dataclass(frozen=True, kw_only=True)
class GloVeSettings(Settings):
    """Each option is described in docs/baselines.md."""

    optimizer: str = setting("adagrad", choices=optimizers.BY_NAME)
    falling_rate: bool = False
    rowwise: bool = True

    dimension: int = setting(300, at_least=1, at_most=10_000)
    window: int = setting(5, at_least=1, at_most=100)
    x_max: float = setting(100.0, above=0)
    alpha: float = setting(0.75, at_least=0, at_most=1)

    tile_rows: int | None = setting(None, at_least=1, at_most=1_024)
    tile_columns: int | None = setting(None, at_least=1, at_most=1_024)

    def default_rate(self) -> float:
        return _RATES[self.optimizer]

    def for_accelerator(self, words: int) -> Self:
        """With the largest tiles that this vocabulary trains well with, unless they are given."""
        rows = self.tile_rows or min(128, max(1, words // 128))
        columns = self.tile_columns or min(8 * rows, 1024)
        return self.override({"tile_rows": rows, "tile_columns": columns})

    def tile_shape(self, words: int) -> tuple[int, int]:
        """A small vocabulary gets small tiles, so that an epoch still has many steps."""
        rows = self.tile_rows or min(32, max(1, words // 128))
        return rows, self.tile_columns or min(8 * rows, 256)
