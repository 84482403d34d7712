"""Plots. Each returns a matplotlib `Figure`, which a notebook shows and `savefig` writes."""

from cmw_keras.plots.scores import comparison, losses
from cmw_keras.plots.space import word_map
from cmw_keras.plots.stems import entropy, tree

__all__ = ["comparison", "entropy", "losses", "tree", "word_map"]
