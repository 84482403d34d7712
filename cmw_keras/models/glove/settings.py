"""The options of GloVe."""

from dataclasses import dataclass
from typing import Self

from cmw_keras.models.settings import Settings, setting
from cmw_keras.training import optimizers

GPU_STEP_TILES = 16

_RATES = {"sgd": 0.05, "adagrad": 0.05, "adadelta": 10.0}
# Row-wise Adagrad on tiles needs this rate to keep up with the authors' program at its 0.05.
_ROWWISE_RATE = 0.15


@dataclass(frozen=True, kw_only=True)
class GloVeSettings(Settings):
    """Each option is described in docs/models/baselines.md."""

    optimizer: str = setting("adagrad", choices=optimizers.BY_NAME)
    falling_rate: bool = False
    rowwise: bool = True

    dimension: int = setting(300, at_least=1, at_most=10_000)
    window: int = setting(5, at_least=1, at_most=100)
    x_max: float = setting(100.0, above=0)
    alpha: float = setting(0.75, at_least=0, at_most=1)

    tile_rows: int | None = setting(None, at_least=1, at_most=1_024)
    tile_columns: int | None = setting(None, at_least=1, at_most=1_024)
    tiles_per_step: int | None = setting(None, at_least=1, at_most=64)

    def default_rate(self) -> float:
        rowwise = self.optimizer == "adagrad" and self.rowwise
        return _ROWWISE_RATE if rowwise else _RATES[self.optimizer]

    def for_accelerator(self, words: int) -> Self:
        """With more tiles to a step. Larger tiles would give each rare word fewer steps."""
        # SGD would have to shorten every frequent word's step in proportion.
        tiles = 1 if self.optimizer == "sgd" else min(GPU_STEP_TILES, max(1, words // 1024))
        return self.override({"tiles_per_step": self.tiles_per_step or tiles})

    def tile_shape(self, words: int) -> tuple[int, int]:
        """A small vocabulary gets small tiles, so that an epoch still has many steps."""
        rows = self.tile_rows or min(32, max(1, words // 128))
        return rows, self.tile_columns or min(8 * rows, 256)
