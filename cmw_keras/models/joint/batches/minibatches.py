"""From passages of text to minibatches: the blocks of every level that one step trains on."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from cmw_keras.corpus import Corpus, Passage
from cmw_keras.kernels.word2vec.minibatches import subsample
from cmw_keras.layers.contexts import Context
from cmw_keras.models.joint.batches import streams
from cmw_keras.models.joint.batches.blocks import Blocks
from cmw_keras.models.joint.levels import word_sampler
from cmw_keras.models.joint.settings import JointSettings
from cmw_keras.models.joint.steps import shared_negatives
from cmw_keras.models.joint.targets import Targets
from cmw_keras.training.feed import Batch
from cmw_keras.training.replicas import WHOLE, Share, Split

BY_BLOCK = Split(1)  # Each device takes some of the blocks of every minibatch.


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
        self._settings, self.targets = settings, targets
        self._contexts, self._groups, self._noise_rows = contexts, groups, noise_rows
        self.sampler = word_sampler(targets, word_ids)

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
                costs=self.targets.costs if level == "word" else None,
                budget=self.targets.budget,
            )
        return cut

    def inputs(
        self,
        cut: Mapping[str, Blocks],
        numbers: Mapping[str, np.ndarray],
        random: np.random.Generator,
        noise_rows: Mapping[str, int] | None = None,
        share: Share = WHOLE,
    ) -> Batch:
        """The model's inputs. `numbers` chooses each level's blocks, `[minibatches, blocks]`.

        Only the `share` is made, but all the random numbers are drawn, so that the shares make up
        the same batch however many there are.
        """
        batch = {}
        for level, parent in self._settings.levels.items():
            chosen = BY_BLOCK.apply(numbers[level], share)
            arrays = cut[level].take(chosen.ravel())
            if parent is None:
                del arrays["parents"]
            if level == "word":
                arrays |= self.targets.extras(arrays["ids"])
            for name, array in arrays.items():
                batch[f"{level}_{name}"] = array.reshape(*chosen.shape, *array.shape[1:])
            drawn = self._draw(level, numbers[level].size, random, noise_rows or self._noise_rows)
            for name, array in drawn.items():
                whole = array.reshape(*numbers[level].shape, -1)
                batch[f"{level}_{name}"] = BY_BLOCK.apply(whole, share)
        return batch

    def _draw(
        self, level: str, blocks: int, random: np.random.Generator, noise_rows: Mapping[str, int]
    ) -> dict[str, np.ndarray]:
        """What the context needs for each node of so many blocks, and any negatives."""
        draws = self._contexts[level].draw(random, (blocks, self._settings.length(level)))
        count = blocks * shared_negatives(self._settings, level)
        if level == "word":
            negatives = self.targets.draw_negatives(count, random)
        else:
            negatives = random.integers(0, noise_rows[level], count, np.int32)
        return {"draws": draws} | ({} if negatives is None else {"negatives": negatives})

    def _words(
        self, passage: Passage, parent: str | None, random: np.random.Generator
    ) -> streams.Stream:
        """Raises `IndexError` for a token that is not one of the corpus's words."""
        tokens, sizes, parents = streams.word_stream(passage, parent)
        chances, ids = random.random(len(tokens), np.float32), np.empty(len(tokens), np.int32)
        kept = subsample(self.sampler, np.asarray(tokens, np.int32), chances, sizes, ids)
        if kept < 0:
            raise IndexError("A token or a sentence is out of range.")
        return streams.Stream(ids[:kept], sizes, parents)


def groups_per_block(settings: JointSettings, corpus: Corpus, keep: np.ndarray) -> dict[str, int]:
    """Room for groups of siblings, so that few blocks are cut short.

    Args:
        keep: The probability that subsampling keeps each of the corpus's words.
    """
    nodes = {
        "word": corpus.counts @ keep,
        "sentence": corpus.num_sentences,
        "paragraph": corpus.num_paragraphs,
        "document": corpus.num_documents,
    }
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
