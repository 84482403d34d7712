"""Each kind of word output: its layer, and the further inputs that the host makes for it."""

import copy
import math
from typing import Any, Self

import numpy as np

from cmw_keras.kernels.word2vec.minibatches import TreePaths, fill_paths
from cmw_keras.layers import outputs
from cmw_keras.layers.table import Table
from cmw_keras.models.joint.huffman import HuffmanTree
from cmw_keras.models.joint.settings import JointSettings

TOP_NODES = 32
SAFE_NEGATIVES = 5  # More can overshoot, unless their absolute errors are limited.


def sampling_options(settings: JointSettings, level: str) -> dict[str, Any]:
    negatives = settings.negatives_at(level)
    limited = negatives > SAFE_NEGATIVES and settings.row_limit is not None
    return {"negatives": negatives, "limit_mistakes": limited}


def subsampling(counts: np.ndarray, settings: JointSettings) -> np.ndarray:
    rarity = settings.subsample * counts.sum() / counts if settings.subsample else 1.0 + counts
    return np.minimum(np.sqrt(rarity) + rarity, 1)


class Targets:
    """The host's side of an output layer. This base is the full softmax, which needs nothing.

    Attributes:
        keep: `[words]`, the probability that subsampling keeps a token, as in word2vec.
        kept, frequencies: `[words]`, each word's tokens that an epoch keeps, and their share.
        costs, budget: If set, the `costs` of a block's words add up to at most `budget`.
    """

    costs: np.ndarray | None = None
    budget = 0

    def __init__(self, counts: np.ndarray, settings: JointSettings) -> None:
        self.counts, self.settings = counts, settings
        self.keep = subsampling(counts, settings)
        self.kept = counts * self.keep
        self.frequencies = self.kept / self.kept.sum()

    @staticmethod
    def layer(table: Table, settings: JointSettings, name: str) -> outputs.Output:
        return outputs.FullSoftmax(table, name=name)

    def keep_tokens(self, word_ids: np.ndarray) -> np.ndarray:
        """`keep` for each of a corpus's words, given their rows. An unknown word is never kept."""
        return np.where(word_ids < 0, 0, self.keep[word_ids]).astype(np.float32)

    def untrained_loss(self) -> float:
        """Of one prediction, when every logit is 0."""
        return math.log(len(self.counts))

    def prepare(self, layer: outputs.Output) -> None:
        """Gives a new layer its start values."""

    @property
    def traffic(self) -> np.ndarray:
        """For each target row, the share of the predictions in which it is the right answer."""
        return self.frequencies

    def scale_gradients(self, layer: outputs.Output, loads: np.ndarray) -> None:
        """`loads` has each target row's updates in a step, over their limit."""
        layer.targets.set_gradient_scales(loads)

    def with_noise_from(self, counts: np.ndarray) -> Self:
        """A copy that takes any negatives from the text in hand, which has these counts."""
        return self

    def draw_negatives(self, count: int, random: np.random.Generator) -> np.ndarray | None:
        """So many words, or None if the layer takes no negatives."""
        return None

    def extras(self, ids: np.ndarray) -> dict[str, np.ndarray]:
        """The layer's other `extra_inputs` for `ids`, `[blocks, words]`. Padding is -1."""
        return {}


class SampledTargets(Targets):
    def __init__(self, counts: np.ndarray, settings: JointSettings) -> None:
        super().__init__(counts, settings)
        self.draw_by(counts)

    @staticmethod
    def layer(table: Table, settings: JointSettings, name: str) -> outputs.Output:
        return outputs.NegativeSampling(table, name=name, **sampling_options(settings, "word"))

    def untrained_loss(self) -> float:
        return (1 + self.settings.negatives) * math.log(2)

    def with_noise_from(self, counts: np.ndarray) -> Self:
        other = copy.copy(self)
        other.draw_by(counts)
        return other

    def draw_by(self, counts: np.ndarray) -> None:
        self.noise = counts**0.75 / np.sum(counts**0.75)
        self._bounds = np.cumsum(self.noise)[:-1]

    def draw_negatives(self, count: int, random: np.random.Generator) -> np.ndarray:
        # Searching for sorted values, and shuffling after, is several times faster.
        drawn = np.searchsorted(self._bounds, np.sort(random.random(count)))
        return random.permutation(drawn).astype(np.int32)


class ContrastiveTargets(SampledTargets):
    @staticmethod
    def layer(table: Table, settings: JointSettings, name: str) -> outputs.Output:
        return outputs.NoiseContrastive(table, name=name, **sampling_options(settings, "word"))

    def prepare(self, layer: outputs.Output) -> None:
        layer.start_from(self.noise)

    def scale_gradients(self, layer: outputs.Output, loads: np.ndarray) -> None:
        super().scale_gradients(layer, loads)
        layer.biases.set_gradient_scales(loads)

    def with_noise_from(self, counts: np.ndarray) -> Self:
        return self  # The layer corrects for the noise that it was prepared with.


class TreeTargets(Targets):
    def __init__(self, counts: np.ndarray, settings: JointSettings) -> None:
        super().__init__(counts, settings)
        # Whole numbers, so that rounding cannot give a saved model another tree elsewhere.
        weights = np.ceil(np.round(counts * self.keep, 3)).astype(np.int64)
        self.tree = HuffmanTree(weights, TOP_NODES)
        self.costs = self.tree.depths
        typical = settings.length("word") * (self.costs @ self.frequencies)
        self.budget = 16 * int(np.ceil(max(typical, self.costs.max(), 1) / 16))

    @staticmethod
    def layer(table: Table, settings: JointSettings, name: str) -> outputs.Output:
        return outputs.HierarchicalSoftmax(table, top=TOP_NODES, name=name)

    @property
    def traffic(self) -> np.ndarray:
        return self.tree.traffic / self.tree.traffic[0]

    def scale_gradients(self, layer: outputs.Output, loads: np.ndarray) -> None:
        loads = np.pad(loads, (0, TOP_NODES))
        layer.top.set_gradient_scales(loads[:TOP_NODES])
        layer.targets.set_gradient_scales(loads[: layer.targets.rows])

    def extras(self, ids: np.ndarray) -> dict[str, np.ndarray]:
        tree = self.tree
        nodes, codes = np.zeros((2, len(ids), self.budget), np.int32)
        fill_paths(TreePaths(tree.starts, tree.depths, tree.nodes, tree.codes), ids, nodes, codes)
        return {"nodes": nodes, "codes": codes, "top_codes": tree.top_codes.take(ids, axis=0)}


TARGETS: dict[str, type[Targets]] = {
    "hierarchical_softmax": TreeTargets,
    "negative_sampling": SampledTargets,
    "nce": ContrastiveTargets,
    "softmax": Targets,
}
