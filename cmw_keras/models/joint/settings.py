"""The options of the joint-learning family."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from cmw_keras import backend
from cmw_keras.errors import InputError
from cmw_keras.models.joint.kinds import CONTEXTS
from cmw_keras.models.joint.targets import TARGETS
from cmw_keras.models.settings import Settings, setting

# For each hierarchy, the levels that are predicted, each with the level of its parents.
HIERARCHIES: dict[str, dict[str, str | None]] = {
    "plain": {"word": None},
    "sentence_vector": {"word": "sentence"},
    "paragraph_vector": {"word": "paragraph"},
    "document_vector": {"word": "document"},
    "joint": {"word": "sentence", "sentence": "paragraph", "paragraph": "document"},
}
OUTPUTS = TARGETS.keys()
GPU_STEP_TOKENS = 32_768
SMALL_STEP_TOKENS = 1024  # Larger steps need more guard against overshooting.
MOST_RISING_STEPS = 64
SPARE_SLOTS = 256  # Each span of a shard needs a document's row, however few documents there are.


@dataclass(frozen=True, kw_only=True)
class JointSettings(Settings):
    """Each option is described in docs/joint.md."""

    context: str = setting("skipgram", choices=CONTEXTS)
    hierarchy: str = setting("plain", choices=HIERARCHIES)
    output: str = setting("hierarchical_softmax", choices=OUTPUTS)
    dimension: int = setting(300, at_least=1, at_most=10_000)
    window: int = setting(5, at_least=1, at_most=100)
    shrink_windows: bool = True
    subsample: float = setting(1e-4, at_least=0, below=1)
    negatives: int = setting(5, at_least=1, at_most=1_000)
    initial_norm: float = setting(0.3, above=0, at_most=100)
    dropout: float = setting(0.5, at_least=0, below=1)

    upper_window: int | None = setting(None, at_least=1, at_most=100)
    upper_negatives: int = setting(1, at_least=0, at_most=1_000)
    upper_weight: float = setting(1.0, at_least=0)
    upper_targets: str = setting("tied", choices=("tied", "separate"))
    parent_weight: float = setting(1.0, above=0)
    parent_rate: float = setting(1.0, at_least=0)
    separate_parent: bool = False
    tfidf_start: bool = True
    warmup_epochs: int = setting(0, at_least=0)
    unit_memory: float | None = setting(256.0, above=0)

    tokens_per_step: int | None = setting(None, at_least=1, at_most=1 << 20)
    block_length: int | None = setting(None, at_least=2, at_most=1_024)
    row_limit: float | None = setting(100.0, above=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        for level in self.levels:
            if self.length(level) <= self.window_at(level):
                raise InputError(
                    f"`block_length` must be above the window, {self.window_at(level)}. "
                    f"Received: {self.block_length}."
                )

    @property
    def levels(self) -> dict[str, str | None]:
        return HIERARCHIES[self.hierarchy]

    @property
    def unit_levels(self) -> list[str]:
        """The levels above words that have vectors, lowest first."""
        return [parent for parent in self.levels.values() if parent]

    @property
    def width(self) -> int:
        """The length of a stored row. XLA vectorises a multiple of 16 much better.

        The added columns start at zero in every table, so their gradients are zero for ever.
        """
        padded = self.dimension >= 64 and not CONTEXTS[self.context].projects
        return self.dimension + (-self.dimension % 16 if padded else 0)

    def window_at(self, level: str) -> int:
        return self.window if level == "word" else self.upper_window or self.window

    def length(self, level: str) -> int:
        """The nodes in a block. Windows stop at its edges, so it grows with the window."""
        # A word brings many forks into its block, and each is scored against the whole block.
        short = level == "word" and self.output == "hierarchical_softmax"
        return self.block_length or (16 if short else 32) * -(-self.window_at(level) // 5)

    def unit_slots(self, units: Mapping[str, int]) -> dict[str, int]:
        """The rows of each unit table within `unit_memory`. Empty if all the units fit."""
        separate = self.upper_targets == "separate"
        rows = sum(units[own] * (1 + separate * (own in self.levels)) for own in self.unit_levels)
        room = (self.unit_memory or math.inf) * 2**20 / (4 * self.width)
        if rows <= room:
            return {}
        spare = min(SPARE_SLOTS, int(room) // 32)
        share = (room - 5 * spare) / rows  # There are at most five tables.
        return {own: math.ceil(share * units[own]) + spare for own in self.unit_levels}

    def fastest_step(self) -> int:
        """Tokens in a step: enough to fill a GPU, or as many as keep its rows in a CPU's cache."""
        kind = CONTEXTS[self.context]
        # A projection learns `row_limit` predictions' worth a step, so it needs many steps.
        if backend.has_accelerator() and not kind.projects:
            return GPU_STEP_TOKENS
        # Every step rewrites a projection, however few its tokens.
        tree = self.output == "hierarchical_softmax" and not kind.projects
        return 256 if tree else kind.step_tokens

    def step_load(self, step_tokens: int, *, forks: bool = False) -> float:
        """How crowded a row would be, if each token of such a step used it once.

        A larger step has more rows at `row_limit`, and their overshoots add up. So it is lowered.
        For a tree's `forks` it is raised: thousands are at the limit, and every word waits on them.
        """
        lowering = max(1.0, step_tokens / SMALL_STEP_TOKENS) ** (-1 / 3 if forks else 1 / 3)
        return step_tokens * lowering / (self.row_limit or math.inf)

    def rising_steps(self, step_tokens: int) -> int:
        """Adagrad's first steps are of full length, however a row's gradient was scaled."""
        excess = max(0, step_tokens - SMALL_STEP_TOKENS) if self.optimizer == "adagrad" else 0
        return min(MOST_RISING_STEPS, excess // 256)

    def default_rate(self) -> float:
        return CONTEXTS[self.context].rates[self.optimizer]
