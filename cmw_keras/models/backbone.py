"""A trained model as a part of a user's Keras model, with the means to prepare texts for it.

A family writes a `Preprocessor` and a functional graph, and joins them with `Backbone.from_graph`.
"""

import json
import math
import uuid
import weakref
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self

import keras
import numpy as np

from cmw_keras.backend import Tensor
from cmw_keras.errors import InputError, check_count
from cmw_keras.files import PathLike
from cmw_keras.formats import migrations
from cmw_keras.layers.indexing import aligned
from cmw_keras.models import saving
from cmw_keras.text import TextSettings
from cmw_keras.text.given import as_text, each_text
from cmw_keras.text.tokens import checked_tokens

FORMAT_VERSION = 1
MAX_ARRAY_SIZE = 1 << 28  # numbers in one padded array, which is 1 GiB

_JSON_FILE, _ARRAYS_FILE = "preprocessor.json", "preprocessor.npz"

Arrays = dict[str, np.ndarray]


class Preprocessor:
    """Turns texts into a backbone's inputs. It never changes, so backbones may share one.

    A subclass gives the name that files know it by: `class Words(Preprocessor, kind="words")`.
    """

    kind: ClassVar[str]
    _kinds: ClassVar[dict[str, type["Preprocessor"]]] = {}

    def __init_subclass__(cls, *, kind: str) -> None:
        cls.kind = kind
        Preprocessor._kinds[kind] = cls

    def __call__(self, texts: list[str | list[str]], *, sequence_length: int | None) -> Arrays:
        """Returns an array for each input of the graph. A subclass may take more options."""
        raise NotImplementedError

    def to_assets(self) -> dict[str, Any]:
        """Returns all that `from_assets` needs. Each value is JSON data or a numeric array."""
        raise NotImplementedError

    @classmethod
    def from_assets(cls, assets: dict[str, Any]) -> Self:
        """Makes the preprocessor whose `to_assets` gave these."""
        raise NotImplementedError

    def save(self, folder: Path) -> None:
        """Writes the assets to a folder, as JSON and a NumPy archive."""
        assets = self.to_assets()
        # An array of objects would be pickled, so it is left to JSON, which refuses it.
        arrays: dict[str, Any] = {
            name: value
            for name, value in assets.items()
            if isinstance(value, np.ndarray) and not value.dtype.hasobject
        }
        rest = {name: value for name, value in assets.items() if name not in arrays}
        content = json.dumps({"kind": self.kind, "assets": rest})
        (folder / _JSON_FILE).write_text(content, encoding="ascii")
        np.savez(folder / _ARRAYS_FILE, **arrays)

    @staticmethod
    def load(folder: Path) -> "Preprocessor":
        """Reads what `save` wrote, whichever subclass it was."""
        content = json.loads((folder / _JSON_FILE).read_text(encoding="ascii"))
        if (subclass := Preprocessor._kinds.get(content["kind"])) is None:
            raise InputError(
                f"The backbone has a preprocessor of the kind {content['kind']!r}, which this "
                "release does not know. Upgrade cmw_keras."
            )
        with np.load(folder / _ARRAYS_FILE, allow_pickle=False) as arrays:
            return subclass.from_assets(content["assets"] | dict(arrays))


def words_in_place(tokens: list[str], settings: TextSettings) -> list[str]:
    """The stored word at each position of a token list, or "" where there is none.

    A phrase takes the place of its first word.
    """
    words = list(map(settings.stored_word, checked_tokens(tokens, "A text that is not a str")))
    settings.phrases.join(words)
    remaining = iter(words)
    return [next(remaining) if token.strip() else "" for token in tokens]


def padding_mask(lengths: Sequence[int], sequence_length: int | None) -> np.ndarray:
    """Marks the tokens of texts of these lengths: `[texts, tokens]`, with at least one column."""
    tokens = sequence_length or max([1, *lengths])
    _check_size((len(lengths), tokens))
    return np.arange(tokens) < np.array(lengths, int)[:, None]


def padded(values: np.ndarray, mask: np.ndarray, fill: int = 0) -> np.ndarray:
    """Spreads all texts' `[tokens, ...]` values over the true places of a `padding_mask`."""
    shape = (*mask.shape, *values.shape[1:])
    _check_size(shape)
    array = np.full(shape, fill, values.dtype)
    array[mask] = values
    return array


def _check_size(shape: tuple[int, ...]) -> None:
    if math.prod(shape) > MAX_ARRAY_SIZE:
        raise InputError(
            f"Padding these texts would make an array of shape {shape}, and the limit is "
            f"{MAX_ARRAY_SIZE:,} numbers. Preprocess a batch at a time, or give `sequence_length`."
        )


@keras.saving.register_keras_serializable(package="cmw_keras")
class SequenceOutput(keras.layers.Layer):
    """Puts the padding mask on the tokens' vectors, and carries the backbone's preprocessor.

    It is a layer that carries it, because Keras clones a functional model from its layers' configs
    alone. A config holds only a key, by which a clone in the same process finds the preprocessor.
    A file holds the preprocessor itself, among its assets.
    """

    _by_key: ClassVar = weakref.WeakValueDictionary[str, Preprocessor]()

    def __init__(self, preprocessor: Preprocessor | None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._carry(preprocessor)

    def _carry(self, preprocessor: Preprocessor | None) -> None:
        self.preprocessor, self._key = preprocessor, uuid.uuid4().hex
        if preprocessor is not None:
            self._by_key[self._key] = preprocessor

    def call(self, inputs: list[Tensor]) -> Tensor:
        vectors, mask = inputs
        return keras.ops.where(aligned(mask, vectors)[..., None], vectors, 0)

    def compute_mask(self, inputs: Any, previous_mask: Any) -> Tensor:
        vectors, mask = inputs
        return aligned(mask, vectors)

    def compute_output_shape(self, input_shape: Any) -> Any:
        return input_shape[0]

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"format_version": FORMAT_VERSION, "key": self._key}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        config = dict(config)
        migrations.check_version("The backbone", config.pop("format_version"), FORMAT_VERSION)
        return cls(cls._by_key.get(config.pop("key")), **config)

    def save_assets(self, folder: PathLike) -> None:
        if self.preprocessor is not None:
            self.preprocessor.save(Path(folder))

    def load_assets(self, folder: PathLike | None) -> None:
        if folder is not None and Path(folder, _JSON_FILE).exists():
            self._carry(Preprocessor.load(Path(folder)))


@keras.saving.register_keras_serializable(package="cmw_keras")
class Backbone(keras.Model):
    """A trainable functional model from padded texts to vectors, as `model.to_backbone()` makes.

    Its inputs are the dict that `preprocess` returns. Its outputs are `"sequence_output"`,
    `[texts, tokens, dimension]`, which has a mask and is zero at padding, and `"pooled_output"`,
    `[texts, dimension]`. It has a copy of the model's weights, so training one leaves the other.

    >>> backbone = model.to_backbone()
    >>> pooled = backbone(backbone.input)["pooled_output"]
    >>> classifier = keras.Model(backbone.input, keras.layers.Dense(2)(pooled))
    >>> classifier.predict(backbone.preprocess(["A text.", "Another one."])).shape
    (2, 2)
    """

    # With exactly these arguments, Keras saves and clones a subclass as it does a functional model.
    def __init__(self, inputs: Any, outputs: Any, name: str | None = None, **kwargs: Any) -> None:
        super().__init__(inputs=inputs, outputs=outputs, name=name, **kwargs)

    @classmethod
    def from_graph(
        cls,
        inputs: Mapping[str, Tensor],
        sequence: Tensor,
        pooled: Tensor,
        preprocessor: Preprocessor,
        *,
        name: str,
    ) -> Self:
        """Makes a family's backbone, and adds the input `"padding_mask"` if `inputs` lacks it.

        Args:
            inputs: The graph's `keras.Input`s, by name.
            sequence: The tokens' vectors, `[texts, tokens, dimension]`.
            pooled: The texts' vectors, `[texts, dimension]`.
            preprocessor: Gives an array for every input, including `"padding_mask"`.
            name: The model's.
        """
        inputs = dict(inputs)
        if "padding_mask" not in inputs:
            inputs["padding_mask"] = keras.Input((None,), dtype="bool", name="padding_mask")
        output = SequenceOutput(preprocessor, name="sequence_output")
        sequence = output([sequence, inputs["padding_mask"]])
        return cls(inputs, {"sequence_output": sequence, "pooled_output": pooled}, name=name)

    def preprocess(
        self, texts: Any, *, sequence_length: int | None = None, **options: Any
    ) -> Arrays:
        """Turns texts into the backbone's inputs: a dict of padded arrays, with a row for each.

        Each token of a token list keeps its position, so labels line up with `"sequence_output"`.
        `"padding_mask"`, `[texts, tokens]`, is true at tokens. No array may exceed 2²⁸ numbers.

        Args:
            texts: A list or column of strings or of token lists. A missing value is an empty text.
            sequence_length: Pads or cuts every text to this many tokens. By default, texts are
                padded to the longest.
            **options: The family's. CMW takes `heads` and `parser`, as `embed_sentences` does, and
                `word_length`, to which every word is padded or shortened. A model with one vector
                a word takes `lenders`: how many rows each text may borrow for its unseen words.
                By default there is room for all, and with less room the lightest are left out.
        """
        check_count("sequence_length", sequence_length, 1, optional=True)
        if (preprocessor := self.get_layer("sequence_output").preprocessor) is None:
            raise InputError(
                "This backbone was made from a config, which holds no vocabulary. Save one with "
                'save("backbone.keras"), and open it with keras.saving.load_model.'
            )
        listed = [as_text(text) for text in each_text(texts)]
        return preprocessor(listed, sequence_length=sequence_length, **options)

    def compute_mask(self, inputs: Any, previous_mask: Any) -> dict[str, Tensor]:
        mask = inputs["padding_mask"] if isinstance(inputs, Mapping) else None
        return {"sequence_output": mask, "pooled_output": None}

    def save(self, filepath: PathLike, overwrite: bool = True, **kwargs: Any) -> None:
        """Saves as Keras does, but a `.keras` file appears whole or not at all."""
        is_file = str(filepath).endswith(".keras") and "://" not in str(filepath)
        if is_file and overwrite and kwargs.get("zipped", True):
            saving.write_file(Path(filepath), overwrite, partial(super().save, **kwargs))
        else:
            super().save(filepath, overwrite, **kwargs)
