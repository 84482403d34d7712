"""Layers that work on their own in any Keras model."""

from cmw_keras.layers.entropy_split import EntropySplit
from cmw_keras.layers.peephole_lstm import PeepholeLSTM, PeepholeLSTMCell
from cmw_keras.layers.stem_graft import StemGraft
from cmw_keras.layers.tree_recursive import TreeRecursive

__all__ = ["EntropySplit", "PeepholeLSTM", "PeepholeLSTMCell", "StemGraft", "TreeRecursive"]
