"""From passages of text to minibatches: the blocks of every level that one step trains on."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from cmw_keras.corpus import Passage
from cmw_keras.layers.contexts import Context
from cmw_keras.models.joint.batches import streams
from cmw_keras.models.joint.batches.blocks import Blocks
from cmw_keras.models.joint.settings import JointSettings
from cmw_keras.models.joint.steps import shared_negatives
from cmw_keras.models.joint.targets import Targets
from cmw_keras.training.feed import Batch


class MinibatchMaker:
    """Subsamples text, cuts it into blocks, and adds the random inputs that those need.

    Args:
        word_ids: The vocabulary's row for each of the passages' token ids, or -1.
        groups: For each level, the most groups of siblings in a block.
        noise_rows: For each upper level, how many of the first rows its negatives come from.
    """

    def __init__(
        self,
        settings: JointSettings,
        contexts: Mapping[str, Context],
        targets: Targets,
        word_ids: np.ndarray,
        *,
        groups: Mapping[str, int],
        noise_rows: Mapping[str, int],
    ) -> None:
        self._settings, self._targets, self._word_ids = settings, targets, word_ids
        self._contexts, self._groups, self._noise_rows = contexts, groups, noise_rows
        self._keep = targets.keep_tokens(word_ids)

    def cut(
        self, passages: Sequence[Passage], random: np.random.Generator, *, units: bool = True
    ) -> dict[str, Blocks]:
        """Each level's blocks. Without `units`, words have no parents and nothing is above."""
        cut = {}
        for level, parent in self._settings.levels.items():
            if level == "word":
                parts = [self._words(p, parent if units else None, random) for p in passages]
            else:
                parts = [
                    streams.unit_stream(p, level) if units else streams.EMPTY for p in passages
                ]
            cut[level] = Blocks(
                streams.joined(parts),
                length=self._settings.length(level),
                max_groups=self._groups[level],
                costs=self._targets.costs if level == "word" else None,
                budget=self._targets.budget,
            )
        return cut

    def inputs(
        self,
        cut: Mapping[str, Blocks],
        numbers: Mapping[str, np.ndarray],
        random: np.random.Generator,
        noise_rows: Mapping[str, int] | None = None,
    ) -> Batch:
        """The model's inputs. `numbers` chooses each level's blocks, `[minibatches, blocks]`."""
        batch = {}
        for level, parent in self._settings.levels.items():
            arrays = cut[level].take(numbers[level].ravel())
            ids, samples = arrays["ids"], shared_negatives(self._settings, level)
            arrays["draws"] = self._contexts[level].draw(random, ids.shape)
            if parent is None:
                del arrays["parents"]
            if level == "word":
                arrays |= self._targets.extras(ids, samples, random)
            else:
                rows = (noise_rows or self._noise_rows)[level]
                arrays["negatives"] = random.integers(0, rows, (len(ids), samples), np.int32)
            for name, array in arrays.items():
                batch[f"{level}_{name}"] = array.reshape(*numbers[level].shape, *array.shape[1:])
        return batch

    def _words(
        self, passage: Passage, parent: str | None, random: np.random.Generator
    ) -> streams.Stream:
        tokens, _, parents = streams.word_stream(passage, parent)
        kept = np.flatnonzero(random.random(len(tokens), np.float32) < self._keep.take(tokens))
        sizes = np.diff(kept.searchsorted(passage.offsets))
        return streams.Stream(self._word_ids.take(tokens.take(kept)), sizes, parents)


def groups_per_block(settings: JointSettings, nodes: Mapping[str, float]) -> dict[str, int]:
    """Room for groups of siblings, so that few blocks are cut short. `nodes` counts each level."""
    above, groups = dict(pairwise(nodes)), {}
    for level, parent in settings.levels.items():
        length = settings.length(level)
        typical = length * nodes[above[level]] / nodes[level]
        groups[level] = min(length, math.ceil(1.5 * typical) + 2) if parent else length
    return groups


def spread(blocks: np.ndarray, minibatches: int, width: int) -> np.ndarray:
    """Block numbers dealt evenly into `[minibatches, width]`, with -1 in the places left over."""
    padding = np.full(minibatches * width - len(blocks), -1)
    return np.concatenate([blocks, padding]).reshape(width, minibatches).T
