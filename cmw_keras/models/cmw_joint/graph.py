"""The layers that `cmw_joint` adds to a joint model: subwords, and CMW's character level."""

import keras
import numpy as np

from cmw_keras.layers import EntropySplit
from cmw_keras.layers.contexts import PositionalContext
from cmw_keras.layers.part import part
from cmw_keras.layers.piece_table import PieceTable
from cmw_keras.models.assets import Sizes
from cmw_keras.models.cmw.characters import CharacterLevel
from cmw_keras.models.cmw_joint.settings import CMWJointSettings
from cmw_keras.models.joint.graph import context_options, row_width


def word_layers(settings: CMWJointSettings, sizes: Sizes) -> list[keras.Layer]:
    """Those that take the place of a joint model's."""
    subwords = {"pieces": sizes.pieces, "max_subwords": settings.max_subwords}
    layers = [PieceTable(sizes.word, row_width(settings), name="word_table", **subwords)]
    if settings.positions:
        options = context_options("word", settings)
        layers.append(PositionalContext(settings.window, positions=settings.positions, **options))
    return layers


def build_character_model(settings: CMWJointSettings, characters: int) -> keras.Model:
    """From `characters` to what `CharacterLevel.spell` makes of them."""
    level = CharacterLevel(
        characters,
        units=settings.spelling_units,
        character_dimension=32,
        peepholes="diagonal",
        seeds=iter(np.random.default_rng(settings.seed).integers(2**31, size=16).tolist()),
    )
    inputs = {"characters": keras.Input((None, None), dtype="int32", name="characters")}
    spelling, letters, losses = level.spell(inputs["characters"])
    read = [spelling[name] for name in ("logits", "forward", "backward")]
    cuts = EntropySplit(name="split")(read, mask=letters)[2]
    return keras.Model(inputs, spelling | losses | {"cuts": cuts}, name="speller")


def part_of(network: keras.Model, *names: str) -> keras.Model:
    return part(network.input, {name: network.output[name] for name in names})
