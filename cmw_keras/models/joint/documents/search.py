"""Ranking a joint model's own units against queries."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
import regex

from cmw_keras.corpus import Corpus, Vocabulary
from cmw_keras.embeddings.spellings import SpellingIndex
from cmw_keras.encoder import TextEncoder
from cmw_keras.encoder.bags import DocumentBags
from cmw_keras.encoder.inputs import encode_chunks
from cmw_keras.errors import InputError, check_count
from cmw_keras.models.assets import Assets
from cmw_keras.models.exporting import Result
from cmw_keras.models.joint.documents.units import Units
from cmw_keras.models.joint.settings import JointSettings
from cmw_keras.search import Index
from cmw_keras.text import TextSettings
from cmw_keras.text.given import Text, as_text, each_text
from cmw_keras.text.tokens import checked_tokens
from cmw_keras.vectors.algebra import inverse_norms, unit_rows
from cmw_keras.vectors.ranking import best, in_blocks
from cmw_keras.vectors.word_vectors import Ranking

_WORD = regex.compile(r"\w+(?:['’]\w+)*")


def bags_of(corpus: Corpus, assets: Assets, settings: JointSettings) -> DocumentBags | None:
    """The word counts of the earlier and the new documents, if the model has document vectors."""
    if "document" not in settings.unit_levels:
        return None
    return DocumentBags.of(corpus, assets.text_settings, assets.bags)


def nearest_units(
    units: Units,
    result: Result,
    texts: Iterable[Text],
    level: str,
    topn: int,
    *,
    infer: Callable[[list[Any], str], np.ndarray],
    encoder_suffices: bool,
) -> list[Ranking]:
    """For each text, the units of a level that are nearest.

    Args:
        infer: Gives texts their vectors at a level.
        encoder_suffices: Whether documents are ranked by their encoded words alone.
    """
    assets, index = units.assets, None
    if level == "document" and assets.bags:
        index = result.derived("documents", partial(_index, result.encoder(), assets.bags, units))
    if index and encoder_suffices:
        return index.search(texts, topn)
    settings, vocabulary = assets.text_settings, assets.vocabulary
    spellings = partial(result.derived, "spellings", lambda: SpellingIndex(vocabulary.words))
    queries = [corrected(as_text(one), settings, vocabulary, spellings) for one in each_text(texts)]
    spaces = [(infer(queries, level), units.vectors(level))]
    if index:
        spaces.append((result.encoder().encode_quietly(queries), index.vectors))
    return nearest(spaces, index.labels if index else units.layout.labels(level), topn)


def _index(encoder: TextEncoder, bags: DocumentBags, units: Units) -> Index:
    vectors = encode_chunks(encoder.pooling, bags.chunks())
    return Index(encoder, vectors, units.layout.labels("document"))


def check_one_text(text: str | list[str], assets: Assets) -> None:
    """Refuses a list of texts in the place of one text's tokens."""
    if isinstance(text, str):
        return
    tokens = checked_tokens(text, "A text that is not a str")
    known = assets.vocabulary.ids(assets.text_settings.tokens(tokens)) >= 0
    if any(len(token.split()) > 1 for token in tokens) and not known.any():
        raise InputError(
            "A list is taken as one text's tokens, but this one holds texts. Use "
            "nearest_documents_batch(texts)."
        )


def corrected(
    text: str | Sequence[str],
    settings: TextSettings,
    vocabulary: Vocabulary,
    spellings: Callable[[], SpellingIndex],
) -> str | Sequence[str]:
    """The text with the known word that is spelled most like each unknown one, if there is one.

    Args:
        spellings: Gives the index of the vocabulary, which most queries never need.
    """
    tokens, words = settings.tokens(text), vocabulary.words
    if not (unknown := [token for token in set(tokens) if token not in vocabulary]):
        return text
    rows = spellings().nearest(unknown)
    found = {token: words[row] for token, row in zip(unknown, rows, strict=True) if row >= 0}
    if not isinstance(text, str):
        return [found.get(token, token) for token in tokens]
    # In place, which keeps its sentences and paragraphs.
    return _WORD.sub(lambda word: found.get(settings.normalize(word[0]), word[0]), text)


def nearest(
    spaces: Sequence[tuple[np.ndarray, np.ndarray]], labels: Sequence[str], topn: int
) -> list[Ranking]:
    """For each query, the units that have the highest mean cosine with it.

    That is the cosine of their unit vectors side by side, which is what a query or a unit gets
    when one of its vectors is zero. A query of nothing but zeros finds nothing.

    Args:
        spaces: For each kind of vector, those of the queries and those of the units.
    """
    check_count("topn", topn)
    queries = unit_rows(np.hstack([unit_rows(asked) for asked, _ in spaces]))
    cuts = np.cumsum([asked.shape[1] for asked, _ in spaces])[:-1]
    scales = np.stack([inverse_norms(units) for _, units in spaces])  # [spaces, units]
    scales /= np.sqrt(np.count_nonzero(scales, axis=0).clip(1))
    found = []
    for block in in_blocks(queries, len(labels)):
        cosines = np.zeros((len(block), len(labels)), np.float32)
        for part, (_, units), scale in zip(np.hsplit(block, cuts), spaces, scales, strict=True):
            cosines += (part @ units.T) * scale
        for query, scores in zip(block, cosines.clip(-1, 1), strict=True):
            rows = best(scores, topn if query.any() else 0)
            found.append([(labels[row], float(scores[row])) for row in rows])
    return found
