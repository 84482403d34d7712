"""Splitters that improve on the entropy rule. They need NumPy and SciPy, and know no language."""

from cmw_keras.morphology.gaps import GAP_FEATURES, gap_features, pieces
from cmw_keras.morphology.head import BoundaryHead
from cmw_keras.morphology.lexicon import Lexicon
from cmw_keras.morphology.splitter import MorphSegmenter

__all__ = ["GAP_FEATURES", "BoundaryHead", "Lexicon", "MorphSegmenter", "gap_features", "pieces"]
