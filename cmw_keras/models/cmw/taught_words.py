"""Which of a teacher's words a CMW is taught, their target vectors, and sampling them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from cmw_keras.corpus import Vocabulary
from cmw_keras.embeddings.characters import is_readable
from cmw_keras.errors import InputError
from cmw_keras.models.cmw.alphabet import BOUNDARY, Alphabet
from cmw_keras.models.cmw.settings import CMWSettings
from cmw_keras.text import TextSettings
from cmw_keras.vectors.algebra import unit_rows
from cmw_keras.vectors.word_vectors import as_word_vectors

LONGEST_WORD = 30
_FLAT_RANKS = 300  # The commonest words are drawn about equally often.


def chances(words: int) -> np.ndarray:
    """How often each is drawn: by the root of its frequency, as Zipf's law gives that."""
    weights = (np.arange(words) + _FLAT_RANKS) ** -0.5
    return weights / weights.sum()


def choose_words(
    teacher: Any,
    vocabulary: Vocabulary,
    alphabet: Alphabet,
    text_settings: TextSettings,
    settings: CMWSettings,
) -> tuple[list[str], np.ndarray]:
    """The words to teach, commonest first, and their targets.

    The words are the teacher's first, and those of the corpus that it knows by another spelling,
    such as `Good` by `good`. The targets are the leading principal components of its vectors.
    """
    teacher = as_word_vectors(teacher)
    if sparse.issparse(teacher.matrix):
        raise InputError(
            "`teacher` must have dense vectors, such as cmw_joint's. These are sparse."
        )
    known = [(word, teacher.index(word)) for word in vocabulary.words]
    if all(row is None for _, row in known):
        raise InputError(
            f"`teacher` has none of the corpus's words, such as {vocabulary.words[:3]}. It has "
            f"{teacher.words[:3]}. Is it of the same language?"
        )
    ranked = [
        (rank, word, row)
        for rank, (word, row) in enumerate(known)
        if row is not None and teacher.words[row] != word
    ]
    # Twice as many as are needed, since some fall together or cannot be read.
    first = map(text_settings.normalize, teacher.words[: 2 * settings.teacher_words])
    ranked += [(row, word, row) for row, word in enumerate(first)]
    rows: dict[str, int] = {}
    for _, word, row in sorted(ranked):
        readable = len(word) <= LONGEST_WORD and is_readable(word, alphabet.characters)
        if readable and len(rows) < settings.teacher_words and teacher.matrix[row].any():
            rows.setdefault(word, row)
    if len(rows) < 2:
        raise InputError(
            "`teacher` needs two words or more whose vectors are not zero, and whose characters "
            f"the corpus has. It has {len(rows)}."
        )
    vectors, shares = unit_rows(teacher.matrix[list(rows.values())]), chances(len(rows))
    vectors = vectors - shares @ vectors
    axes = np.linalg.eigh((vectors * shares[:, None]).T @ vectors)[1][:, ::-1]
    return list(rows), unit_rows(vectors @ axes[:, : settings.teacher_dimension])


class WordSampler:
    """Draws batches of the taught words."""

    def __init__(self, words: Sequence[str], alphabet: Alphabet) -> None:
        self._chances = chances(len(words))
        self._spellings = np.zeros((len(words), max(map(len, words)) + 2), np.int32)
        for row, word in zip(self._spellings, words, strict=True):
            row[: len(word) + 2] = BOUNDARY, *alphabet.encode(word), BOUNDARY

    def draw(self, size: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Up to `size` different words: their ids, `[words, width]`, and their rows."""
        words = len(self._chances)
        rows = random.choice(words, min(size, words), replace=False, p=self._chances)
        return self._spellings[rows], rows.astype(np.int32)
