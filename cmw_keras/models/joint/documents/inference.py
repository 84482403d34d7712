"""Vectors for new text: the same training, with all but the text's own unit vectors frozen.

Each text is trained alone, in tables of its own, so that texts cannot affect each other.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain

import numpy as np

from cmw_keras.corpus import Passage, Vocabulary
from cmw_keras.errors import InputError, warn
from cmw_keras.models.joint.documents.starts import TfidfStart
from cmw_keras.models.joint.documents.store import UnitStore
from cmw_keras.text import TextSettings
from cmw_keras.text.pipeline import checked_tokens

Text = str | Sequence[str]  # raw, or one sentence's tokens
Tables = Mapping[str, np.ndarray]  # by the keys of `UnitStore`

# Each unit table starts with this many trained rows, frozen, from which negatives are drawn.
NOISE_ROWS = 256


def read_texts(
    texts: Iterable[Text], level: str, text_settings: TextSettings, vocabulary: Vocabulary
) -> list[Passage]:
    """Each text's known words, as one unit of the level. Its rows follow the frozen ones."""
    if isinstance(texts, str):
        raise InputError(f"Expected a list of texts, such as [{texts[:40]!r}], not one str.")
    return [_read(text, level, text_settings, vocabulary) for text in texts]


def infer_units(
    passages: Sequence[Passage],
    level: str,
    store: UnitStore,
    start: TfidfStart | None,
    train: Callable[[Passage, Tables], Tables],
) -> np.ndarray:
    """`[passages, width]`. `train` takes a passage's unit tables from their start to their end."""
    noise = {key: store.sample(key, NOISE_ROWS) for key in store.tables()}
    vectors = np.zeros((len(passages), noise[f"{level}.table"].shape[1]), np.float32)
    for row, passage in enumerate(passages):
        if not len(passage.tokens):
            warn(f"Text {row} has no known word, so its vector is 0.")
            continue
        tables = {
            key: np.pad(rows, [(0, len(passage.span)), (0, 0)]) for key, rows in noise.items()
        }
        if start:
            start.fill({own: tables[f"{own}.table"] for own in store.levels}, [passage])
        vectors[row] = train(passage, tables)[f"{level}.table"][NOISE_ROWS]
    return vectors


def _read(text: Text, level: str, text_settings: TextSettings, vocabulary: Vocabulary) -> Passage:
    if isinstance(text, str):
        paragraphs = text_settings.split(text)
    else:
        tokens = checked_tokens(text, "A text that is not a str")
        paragraphs = [[text_settings.tokens(tokens)]]
    if level != "document":
        paragraphs = [list(chain.from_iterable(paragraphs))]
    if level == "sentence":
        paragraphs = [[list(chain.from_iterable(paragraphs[0]))]]
    sentences = [vocabulary.ids(sentence) for sentence in chain.from_iterable(paragraphs)]
    sentences = [ids[ids >= 0] for ids in sentences]
    sizes = [len(paragraph) for paragraph in paragraphs]
    return Passage(
        tokens=np.concatenate([np.empty(0, np.int32), *sentences]),
        heads=None,
        offsets=np.cumsum([0, *map(len, sentences)]),
        paragraphs=NOISE_ROWS + np.repeat(np.arange(len(sizes)), sizes),
        documents=np.full(len(sentences), NOISE_ROWS),
        span=range(NOISE_ROWS, NOISE_ROWS + len(sentences)),
    )
