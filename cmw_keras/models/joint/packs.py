"""From passages of text to packs: the blocks of every level that one step trains on."""

from collections.abc import Mapping, Sequence

import numpy as np

from cmw_keras.corpus import Passage
from cmw_keras.layers.contexts import Context
from cmw_keras.models.joint.blocks import Blocks, Stream
from cmw_keras.models.joint.settings import JointSettings
from cmw_keras.models.joint.targets import SHARED_NEGATIVES, Targets
from cmw_keras.training.feed import Batch


class Packer:
    """Subsamples text, cuts it into blocks, and adds the random inputs that those need.

    Args:
        word_ids: The vocabulary's row for each of the passages' token ids, or -1.
        slots: For each level, the most groups of siblings in a block.
        noise_rows: For each upper level, how many of the first rows its negatives come from.
    """

    def __init__(
        self,
        settings: JointSettings,
        contexts: Mapping[str, Context],
        targets: Targets,
        word_ids: np.ndarray,
        *,
        slots: Mapping[str, int],
        noise_rows: Mapping[str, int],
    ) -> None:
        self.settings, self._targets, self.word_ids = settings, targets, word_ids
        self._contexts, self._slots, self._noise_rows = contexts, slots, noise_rows
        self._keep = np.where(word_ids < 0, 0, targets.keep[word_ids]).astype(np.float32)

    def cut(
        self, passages: Sequence[Passage], random: np.random.Generator, *, units: bool = True
    ) -> dict[str, Blocks]:
        """Each level's blocks. Without `units`, words have no parents and nothing is above."""
        cut = {}
        for level, parent in self.settings.levels.items():
            if level == "word":
                parts = [self._words(p, parent if units else None, random) for p in passages]
            else:
                parts = [_units(p, level) if units else _NOTHING for p in passages]
            cut[level] = Blocks(
                Stream(*map(np.concatenate, zip(*parts, strict=True))),
                length=self.settings.length(level),
                slots=self._slots[level],
                costs=self._targets.costs if level == "word" else None,
                budget=self._targets.budget,
            )
        return cut

    def pack(
        self,
        cut: Mapping[str, Blocks],
        numbers: Mapping[str, np.ndarray],
        random: np.random.Generator,
        noise_rows: Mapping[str, int] | None = None,
    ) -> Batch:
        """The model's inputs. `numbers` chooses each level's blocks, `[packs, blocks]`."""
        batch = {}
        for level, parent in self.settings.levels.items():
            arrays = cut[level].take(numbers[level].ravel())
            ids = arrays["ids"]
            arrays["draws"] = self._contexts[level].draw(random, ids.shape)
            if parent is None:
                del arrays["parents"]
            if level == "word":
                arrays |= self._targets.extras(ids, random)
            else:
                rows = (noise_rows or self._noise_rows)[level]
                shape = (len(ids), max(SHARED_NEGATIVES, self.settings.upper_negatives))
                arrays["negatives"] = random.integers(0, rows, shape, np.int32)
            for name, array in arrays.items():
                batch[f"{level}_{name}"] = array.reshape(*numbers[level].shape, *array.shape[1:])
        return batch

    def _words(
        self, passage: Passage, parent: str | None, random: np.random.Generator
    ) -> tuple[np.ndarray, ...]:
        tokens = passage.tokens
        kept = np.flatnonzero(random.random(len(tokens), np.float32) < self._keep.take(tokens))
        sizes = np.diff(kept.searchsorted(passage.offsets))
        parents = rows_of_units(passage)[parent] if parent else np.full(len(sizes), -1)
        return self.word_ids.take(tokens.take(kept)), sizes, parents


def rows_of_units(passage: Passage) -> dict[str, np.ndarray]:
    """For each of a passage's sentences, its own row, its paragraph's and its document's."""
    sentences = np.arange(passage.span.start, passage.span.stop)
    return {"sentence": sentences, "paragraph": passage.paragraphs, "document": passage.documents}


def spread(blocks: np.ndarray, packs: int, width: int) -> np.ndarray:
    """Block numbers dealt evenly into `[packs, width]`, with -1 in the places left over."""
    dealt = np.full(packs * width, -1)
    dealt[: len(blocks)] = blocks[: len(dealt)]
    return dealt.reshape(width, packs).T


_NOTHING = (np.empty(0, np.int32),) * 3


def _units(passage: Passage, level: str) -> tuple[np.ndarray, ...]:
    rows = rows_of_units(passage)
    ids, firsts = np.unique(rows[level], return_index=True)
    above = rows["paragraph" if level == "sentence" else "document"]
    parents, sizes = np.unique(above[firsts], return_counts=True)
    return ids.astype(np.int32), sizes, parents
