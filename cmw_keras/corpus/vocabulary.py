"""The words that a model knows."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import repeat
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from cmw_keras.corpus.corpus import Corpus
from cmw_keras.errors import InputError
from cmw_keras.text.tokens import normalize


# A plain object, because Keras walks the lists and dicts among a model's attributes.
class Vocabulary:
    """Distinct words and their counts, most frequent first; ties keep the order given.

    Args:
        words: Distinct strings.
        counts: How often each occurs.
        sort: False keeps the order given, as the words that `extended` adds must.

    Attributes:
        words: The word of each row.
        counts: int64 `[words]`.
        index: The row of each word.

    >>> Vocabulary(["cat", "the"], [2, 9]).ids(["the", "dog"])
    array([ 0, -1], dtype=int32)
    """

    def __init__(self, words: Iterable[str], counts: ArrayLike, *, sort: bool = True) -> None:
        given, counts = list(words), np.asarray(counts, np.int64)
        if counts.shape != (len(given),):
            raise InputError(f"Give one count a word, not {counts.size} for {len(given)} words.")
        order = np.argsort(-counts, kind="stable") if sort else np.arange(len(given))
        self.words = [given[row] for row in order.tolist()]
        self.counts = counts[order]
        self.index = {word: row for row, word in enumerate(self.words)}
        if len(self.index) < len(given):
            raise InputError(f"The word {Counter(given).most_common(1)[0][0]!r} is given twice.")

    @classmethod
    def from_corpus(
        cls, corpus: Corpus, *, min_count: int = 5, max_size: int | None = None
    ) -> Self:
        """A corpus's commonest words.

        Args:
            corpus: Gives the words and their counts.
            min_count: The uses that a word needs.
            max_size: The most words to keep. By default, all.

        Raises:
            InputError: Fewer than 2 words are left.
        """
        if max_size is not None and max_size < 2:
            raise InputError(f"`max_size` must be at least 2, not {max_size}.")
        counts = corpus.counts
        order = np.argsort(-counts, kind="stable")
        kept = order[counts[order] >= min_count][:max_size]
        if len(kept) < 2:
            remedy = f"Lower min_count to {counts[order[1]]}, or add" if len(order) > 1 else "Add"
            raise InputError(
                f"A vocabulary needs 2 words, and min_count={min_count} leaves {len(kept)}: "
                f"{corpus.num_tokens:,} tokens were read, and the top count is "
                f"{counts[order[0]]:,} ({corpus.words[order[0]]!r}). {remedy} more text."
            )
        return cls([corpus.words[row] for row in kept.tolist()], counts[kept])

    def extended(self, counts: Mapping[str, int], *, min_count: int) -> Self:
        """A copy with more counts and words. New words follow the old, whose ids stay.

        Args:
            counts: Each word's uses in the new text.
            min_count: The uses that a new word needs.
        """
        added = [word for word, count in counts.items() if count >= min_count and word not in self]
        words = self.words + sorted(added, key=lambda word: -counts[word])
        totals = np.pad(self.counts, (0, len(added))) + [counts.get(word, 0) for word in words]
        return type(self)(words, totals, sort=False)

    def ids(self, words: Iterable[str]) -> np.ndarray:
        """The row of each word as int32, -1 for an unknown one.

        Args:
            words: Looked up exactly as they are spelled.
        """
        if isinstance(words, str):
            raise InputError(f"`words` must be a list such as [{words!r:.40}], not one str.")
        return np.fromiter(map(self.index.get, words, repeat(-1)), np.int32)

    def corpus_ids(self, corpus: Corpus, lowercase: bool) -> np.ndarray:
        """The `ids` of a corpus's `words`.

        Args:
            corpus: Any corpus.
            lowercase: Whether this vocabulary's text was lower-cased.
        """
        if lowercase and not corpus.text_settings.lowercase:
            return self.ids(normalize(word, lowercase) for word in corpus.words)
        return self.ids(corpus.words)

    def counts_in(self, corpus: Corpus, lowercase: bool) -> np.ndarray:
        """How often a corpus has each of these words.

        Args:
            corpus: Any corpus.
            lowercase: Whether this vocabulary's text was lower-cased.
        """
        ids = self.corpus_ids(corpus, lowercase)
        return np.bincount(ids[ids >= 0], corpus.counts[ids >= 0], len(self))

    def to_dict(self) -> dict[str, Any]:
        """The words and counts, ready for JSON."""
        return {"words": list(self.words), "counts": self.counts.tolist()}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        """A vocabulary in the order in which it was saved.

        Args:
            saved: What `to_dict` gave.
        """
        return cls(saved["words"], saved["counts"], sort=False)

    def __len__(self) -> int:
        return len(self.words)

    def __contains__(self, word: object) -> bool:
        return word in self.index

    def __iter__(self) -> Iterator[str]:
        return iter(self.words)

    def __repr__(self) -> str:
        return f"<Vocabulary of {len(self):,} words>"
