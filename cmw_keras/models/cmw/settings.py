"""The settings of a CMW model. `docs/models/cmw.md` describes each."""

from dataclasses import dataclass
from typing import Self

from cmw_keras.errors import InputError
from cmw_keras.models.settings import Settings, setting
from cmw_keras.training import optimizers

GPU_PACKS = 8  # in one device's pass


@dataclass(frozen=True, kw_only=True)
class CMWSettings(Settings):
    """The defaults are `cmw_small`."""

    dimension: int = setting(256, at_least=2)
    character_dimension: int = setting(32, at_least=1)
    max_characters: int = setting(205, at_least=2)
    peepholes: str = setting("full", choices=("full", "diagonal"))
    cut_threshold: float = 0.0
    by_side: bool = False

    min_count: int = setting(1, at_least=1)
    max_words: int | None = setting(20_000, at_least=2)
    output: str = setting("softmax", choices=("softmax", "sampled_softmax"))
    negatives: int = setting(1024, at_least=1)
    standardized: bool = True
    character_weight: float = setting(0.2, at_least=0)
    text_weight: float = setting(0.2, at_least=0)
    text_share: float = setting(0.5, above=0, at_most=1)

    teacher_words: int = setting(15_000, at_least=2)
    teacher_dimension: int = setting(128, at_least=2)
    teacher_epochs: int = setting(400, at_least=1)
    teacher_weight: float = setting(1.0, at_least=0)

    optimizer: str = setting("adam", choices=(*optimizers.BY_NAME, "adam"))
    clipnorm: float | None = setting(5.0, above=0)
    batch_size: int = setting(32, at_least=1)
    packs: int = setting(1, at_least=1)
    max_pack_size: int = setting(128, at_least=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.dimension % 2:
            raise InputError(
                f"`dimension` must be even, half for each direction. Received: {self.dimension}."
            )
        if self.batch_size % self.packs:
            raise InputError(
                f"`batch_size` must be a multiple of `packs`, {self.packs}. "
                f"Received: {self.batch_size}."
            )

    def default_rate(self) -> float | None:
        return 0.01 if self.optimizer == "adam" else None

    def for_accelerators(self, count: int) -> Self:
        """An accumulated step is taken in fewer, larger passes, unless `packs` is given."""
        steps = self.accumulation_steps
        if self.packs > 1:
            return self
        divisors = [n for n in range(1, min(steps, GPU_PACKS * count) + 1) if steps % n == 0]
        return self.override({"packs": max(divisors, key=lambda n: (n % count == 0, n))})

    @property
    def sampled(self) -> bool:
        return self.output == "sampled_softmax"

    @property
    def pack_size(self) -> int:
        """Triples in a pack: the most that divides a step evenly."""
        share = self.batch_size // self.packs
        return next(n for n in range(min(share, self.max_pack_size), 0, -1) if share % n == 0)

    @property
    def accumulation_steps(self) -> int:
        return self.batch_size // (self.packs * self.pack_size)
