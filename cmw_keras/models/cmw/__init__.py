"""The Character-Morphology-Word network of Li and Lyons 2016."""

from cmw_keras.models.cmw.model import CMW
from cmw_keras.models.cmw.settings import CMWSettings

__all__ = ["CMW", "CMWSettings"]
