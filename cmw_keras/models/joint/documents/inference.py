"""Vectors for new text: the same training, with all but the text's own unit vectors frozen.

Each text is trained alone, in tables of its own, so that texts cannot affect each other.
"""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain

import numpy as np

from cmw_keras.corpus import Passage, Vocabulary
from cmw_keras.models.joint.batches.streams import rows_of_units, shifted
from cmw_keras.models.joint.documents.starts import TfidfStart
from cmw_keras.models.joint.documents.store import UnitStore
from cmw_keras.text import TextSettings
from cmw_keras.text.given import Text, as_text, each_text
from cmw_keras.text.tokens import checked_tokens

Tables = Mapping[str, np.ndarray]  # by the keys of `UnitStore`
Train = Callable[[Passage, Tables], Tables]  # takes a text's unit tables from start to end

# Each unit table starts with this many trained rows, frozen, from which negatives are drawn.
NOISE_ROWS = 256


def read_texts(
    texts: Iterable[Text], level: str, text_settings: TextSettings, vocabulary: Vocabulary
) -> list[Passage]:
    """Each text's known words, as one unit of the level. Its rows follow the frozen ones."""
    return [_read(as_text(one), level, text_settings, vocabulary) for one in each_text(texts)]


def as_new_text(passage: Passage, word_ids: np.ndarray) -> Passage:
    """One document of a corpus, as `read_texts` would give it."""
    ids = word_ids[passage.tokens]
    firsts = {level: NOISE_ROWS - rows[0] for level, rows in rows_of_units(passage).items()}
    offsets = np.append(0, np.cumsum(ids >= 0))[passage.offsets]
    return shifted(dataclasses.replace(passage, tokens=ids[ids >= 0], offsets=offsets), firsts)


def infer_units(
    passages: Iterable[Passage],
    store: UnitStore,
    start: TfidfStart | None,
    train: Train,
) -> Iterator[Tables]:
    """Each passage's rows of each unit table. They are zeros if it has no known word."""
    noise = {key: store.sample(key, NOISE_ROWS) for key in store.tables()}
    for passage in passages:
        added = max(len(passage.span), 1)
        tables: Tables = {key: np.pad(rows, [(0, added), (0, 0)]) for key, rows in noise.items()}
        if len(passage.tokens):
            if start:
                start.fill({level: tables[f"{level}.table"] for level in store.levels}, [passage])
            tables = train(passage, tables)
        yield {key: rows[NOISE_ROWS : NOISE_ROWS + added].copy() for key, rows in tables.items()}


def _read(
    text: str | list[str], level: str, text_settings: TextSettings, vocabulary: Vocabulary
) -> Passage:
    if isinstance(text, str):
        paragraphs = text_settings.split(text)
    else:
        paragraphs = [[text_settings.tokens(checked_tokens(text, "A text that is not a str"))]]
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
