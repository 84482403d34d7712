"""Each kind of word output: its layer, and the further inputs that the host makes for it."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from cmw_keras.layers import outputs
from cmw_keras.layers.table import Table
from cmw_keras.models.joint.huffman import HuffmanTree

if TYPE_CHECKING:
    from cmw_keras.models.joint.settings import JointSettings

SHARED_NEGATIVES = 16
TOP_FORKS = 32


def subsampling(counts: np.ndarray, settings: "JointSettings") -> np.ndarray:
    rarity = settings.subsample * counts.sum() / counts if settings.subsample else 1.0 + counts
    return np.minimum(np.sqrt(rarity) + rarity, 1)


class Targets:
    """The host's side of an output layer. This base is the full softmax, which needs nothing.

    Attributes:
        keep: `[words]`, the probability that subsampling keeps a token, as in word2vec.
        frequencies: `[words]`, each word's share of the tokens that are kept.
        costs, budget: If set, the `costs` of a block's words add up to at most `budget`.
    """

    costs: np.ndarray | None = None
    budget = 0

    def __init__(self, counts: np.ndarray, settings: "JointSettings") -> None:
        self.counts, self.settings = counts, settings
        self.keep = subsampling(counts, settings)
        self.frequencies = counts * self.keep / (counts @ self.keep)

    @staticmethod
    def layer(table: Table, settings: "JointSettings", name: str) -> outputs.Output:
        return outputs.FullSoftmax(table, name=name)

    def prepare(self, layer: Any, crowding: float) -> None:
        """Fits a new layer to the words. A row that every token used would be this crowded."""
        layer.targets.damp(crowding * self.frequencies)

    def draw_noise_by(self, counts: np.ndarray) -> None:
        """Takes any negatives from the text in hand, which has these counts."""

    def extras(self, ids: np.ndarray, random: np.random.Generator) -> dict[str, np.ndarray]:
        """The layer's `extra_inputs` for `ids`, `[blocks, words]`, in which padding is -1."""
        return {}


class SampledTargets(Targets):
    @staticmethod
    def layer(table: Table, settings: "JointSettings", name: str) -> outputs.Output:
        return outputs.NegativeSampling(table, negatives=settings.negatives, name=name)

    @cached_property
    def noise(self) -> np.ndarray:
        return self.counts**0.75 / np.sum(self.counts**0.75)

    def draw_noise_by(self, counts: np.ndarray) -> None:
        self.noise = counts**0.75 / np.sum(counts**0.75)

    @cached_property
    def _bounds(self) -> np.ndarray:
        return np.cumsum(self.noise)[:-1]

    def extras(self, ids: np.ndarray, random: np.random.Generator) -> dict[str, np.ndarray]:
        samples = max(SHARED_NEGATIVES, self.settings.negatives)
        # Searching for sorted values, and shuffling after, is several times faster.
        drawn = np.searchsorted(self._bounds, np.sort(random.random(len(ids) * samples)))
        return {"negatives": random.permutation(drawn).astype(np.int32).reshape(len(ids), samples)}


class ContrastiveTargets(SampledTargets):
    @staticmethod
    def layer(table: Table, settings: "JointSettings", name: str) -> outputs.Output:
        return outputs.NoiseContrastive(table, negatives=settings.negatives, name=name)

    def prepare(self, layer: Any, crowding: float) -> None:
        super().prepare(layer, crowding)
        layer.biases.damp(crowding * self.frequencies)
        layer.start_from(self.noise)

    def draw_noise_by(self, counts: np.ndarray) -> None:
        """Does nothing, because the layer corrects for the noise that it was prepared with."""


class TreeTargets(Targets):
    def __init__(self, counts: np.ndarray, settings: "JointSettings") -> None:
        super().__init__(counts, settings)
        # Whole numbers, so that rounding cannot give a saved model another tree elsewhere.
        weights = np.ceil(np.round(counts * self.keep, 3)).astype(np.int64)
        self.tree = HuffmanTree(weights, TOP_FORKS)
        self.costs = self.tree.depths
        typical = settings.length("word") * (self.costs @ self.frequencies)
        self.budget = 16 * int(np.ceil(max(typical, self.costs.max(), 1) / 16))

    @staticmethod
    def layer(table: Table, settings: "JointSettings", name: str) -> outputs.Output:
        return outputs.HierarchicalSoftmax(table, top=TOP_FORKS, name=name)

    def prepare(self, layer: Any, crowding: float) -> None:
        traffic = np.pad(self.tree.traffic / self.tree.traffic[0], (0, TOP_FORKS))
        layer.top.damp(crowding * traffic[:TOP_FORKS])
        layer.targets.damp(crowding * traffic[: layer.targets.rows])

    def extras(self, ids: np.ndarray, random: np.random.Generator) -> dict[str, np.ndarray]:
        tree, (blocks, length) = self.tree, ids.shape
        depths = np.where(ids < 0, 0, tree.depths[ids])
        # Each word's forks fill the columns after those of the word before it.
        columns = np.cumsum(depths, axis=1) - depths
        depths = depths.ravel()
        firsts = np.cumsum(depths) - depths
        counter = np.arange(depths.sum())

        def runs(starts: np.ndarray) -> np.ndarray:
            return np.repeat(starts.ravel() - firsts, depths) + counter

        entries = runs(tree.starts[ids])
        forks = np.zeros((blocks, self.budget), np.int32)
        forks.ravel()[runs(columns + np.arange(blocks)[:, None] * self.budget)] = tree.forks[
            entries
        ]
        turns = np.zeros((blocks, length, self.budget), np.int8)
        cells = runs(columns.ravel() + np.arange(blocks * length) * self.budget)
        turns.ravel()[cells] = tree.turns[entries]
        return {"forks": forks, "turns": turns, "top_turns": tree.top_turns.take(ids, axis=0)}


TARGETS: dict[str, type[Targets]] = {
    "hierarchical_softmax": TreeTargets,
    "negative_sampling": SampledTargets,
    "nce": ContrastiveTargets,
    "softmax": Targets,
}
