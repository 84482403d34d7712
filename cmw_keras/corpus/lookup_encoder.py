"""Tokenizing at the speed of a dictionary look-up.

Neither tokens nor sentence ends depend on more than a whitespace token (an item of `str.split`),
and most of those have been seen before. So each distinct one becomes an entry of a table, which is
worked out once, and NumPy does the rest. The result is that of `TextSettings.process`.
"""

import os
from array import array
from collections.abc import Iterable
from functools import lru_cache
from itertools import count, repeat
from typing import Any

import numpy as np

from cmw_keras.corpus.chunks import Chunk, Marks, last_keys, numbering
from cmw_keras.corpus.whitespace_tokens import WhitespaceTokenNumbers
from cmw_keras.ragged import gather, offsets_of
from cmw_keras.text import TextSettings, pipeline, unicode
from cmw_keras.text.events import Event, Text
from cmw_keras.text.sentences import BREAKS, CLOSERS, space_stops, stops
from cmw_keras.text.tokens import MAX_SENTENCE_TOKENS, MAX_WORD_CHARACTERS, split_whitespace_token

# Past these, a table starts afresh. An entry takes about 300 bytes.
MAX_ENTRIES = 2_000_000  # in the tables of all workers together
MAX_SHARES = 8  # Further workers get as large a table as the eighth.
CHARACTERS_AN_ENTRY = 16  # on average, for text whose whitespace tokens are long

_UNKNOWN = _DROPPED = -1
_BREAKS = np.array(BREAKS, bool)


class LookupEncoder:
    """Makes a chunk of any events but `Sentence`s.

    Each of the `workers` processes keeps one table, and must get its events in order.
    """

    def __init__(self, settings: TextSettings, workers: int) -> None:
        self._settings, self._workers = settings, workers
        self._table = _LookupTable(settings)

    def __reduce__(self) -> tuple[Any, ...]:
        return _encoder_of_this_process, (self._settings, self._workers)

    def __call__(self, events: Iterable[Event]) -> Chunk:
        if self._table.size() > MAX_ENTRIES // min(self._workers, MAX_SHARES):
            self._table = _LookupTable(self._settings)
        table = self._table
        marks, texts, whole = Marks(), list[str](), list[bool]()
        for event in pipeline.in_blocks(pipeline.expanded(events), table.splitter):
            if isinstance(event, Text):
                text = unicode.without_escapes("".join(event.pieces))
                # `str.split` gets a given sentence as it is written.
                as_written = event.one_sentence and self._settings.tokenizer
                texts.append(text if as_written else space_stops(text))
                whole.append(event.one_sentence)
            else:
                marks.add(event, len(texts))
        known = len(table.words)
        entries, text_offsets = table.look_up(texts)
        marks.notes.update(table.notes(entries))

        starts = table.sentence_starts(entries)
        starts[:-1] &= ~np.repeat(np.array(whole, bool), np.diff(text_offsets))
        starts[text_offsets] = True

        tokens, entry_offsets = gather(_view(table.tokens), _view(table.offsets), entries)
        offsets = within_limit(_distinct(entry_offsets[starts]), marks)
        words = _view(table.word_of_token).take(tokens)
        kept = words != _DROPPED
        kept_before = offsets_of(kept)
        filled = _distinct(kept_before[offsets])
        marks.notes[pipeline.NO_WORDS] += len(offsets) - len(filled)
        marks.move(np.searchsorted(filled, kept_before[entry_offsets[text_offsets]]))
        return Chunk(
            words=table.words[known:],
            tokens=words[kept],
            lengths=np.diff(filled),
            marks=marks,
            table=os.getpid(),
            known=known,
        )


@lru_cache(maxsize=1)
def _encoder_of_this_process(settings: TextSettings, workers: int) -> LookupEncoder:
    return LookupEncoder(settings, workers)


class _LookupTable:
    """An entry for each distinct whitespace token, its tokens, and their indices in `words`."""

    def __init__(self, settings: TextSettings) -> None:
        self.splitter = settings.sentence_splitter
        self.words: list[str] = []
        self.tokens, self.offsets = array("i"), array("i", [0])
        self.word_of_token = array("i")
        self._entry_numbers, self._token_numbers = WhitespaceTokenNumbers(), numbering()
        self._endings, self._beginnings = array("b"), array("b")
        self._split = settings.tokenizer or split_whitespace_token
        self._stored_word = settings.stored_word
        self._characters = 0
        self._notes: dict[int, list[pipeline.Note]] = {}

    def size(self) -> int:
        return max(len(self._endings), self._characters // CHARACTERS_AN_ENTRY)

    def look_up(self, texts: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """Each whitespace token's entry, and the texts' offsets in those. Adds the new ones."""
        found = self._entry_numbers(texts)
        self._add(self._entry_numbers.strings[len(self._endings) :])
        return found

    def sentence_starts(self, entries: np.ndarray) -> np.ndarray:
        """Whether a sentence starts at each entry but the first, and one more False."""
        endings, beginnings = _view(self._endings).take(entries[:-1]), _view(self._beginnings)
        places = np.flatnonzero(endings)
        following = entries[places + 1]
        for entry in set(following[beginnings[following] == _UNKNOWN].tolist()):  # always few
            beginnings[entry] = self.splitter.beginning(
                unicode.clean(self._entry_numbers.strings[entry])
            )
        starts = np.zeros(len(entries) + 1, bool)
        starts[places + 1] = _BREAKS[endings[places], beginnings[following]]
        return starts

    def notes(self, entries: np.ndarray) -> list[pipeline.Note]:
        noted = entries[np.isin(entries, list(self._notes))].tolist() if self._notes else []
        return [note for entry in noted for note in self._notes[entry]]

    def _add(self, strings: list[str]) -> None:
        cleaned = list(map(unicode.clean, strings))
        # One flat list, because a tuple kept for each string would set off the garbage collector.
        tokens, ends = list[str](), list[int]()
        for string in cleaned:
            if string.isalnum():
                tokens.append(string)
            else:
                tokens += self._split(string)
            ends.append(len(tokens))
        for at, string in enumerate(strings):
            if len(string) > MAX_WORD_CHARACTERS // 4 or not string.isprintable():
                parts = tokens[ends[at - 1] if at else 0 : ends[at]]
                long = [pipeline.LONG_WORD for token in parts if len(token) > MAX_WORD_CHARACTERS]
                if notes := long + pipeline.surrogate_notes(string):
                    self._notes[len(self._endings) + at] = notes
        self.offsets.extend(map(len(self.tokens).__add__, ends))
        self.tokens.extend(map(self._token_numbers.__getitem__, tokens))
        last, ending = stops() | set(CLOSERS), self.splitter.ending
        self._endings.extend([ending(string) if string[-1:] in last else 0 for string in cleaned])
        self._beginnings.extend(repeat(_UNKNOWN, len(strings)))
        self._characters += sum(map(len, strings))
        new_tokens = len(self._token_numbers) - len(self.word_of_token)
        words = list(map(self._stored_word, last_keys(self._token_numbers, new_tokens)))
        numbers = count(len(self.words))
        self.word_of_token.extend(next(numbers) if word else _DROPPED for word in words)
        self.words += filter(None, words)


def _view(values: array) -> np.ndarray:
    return np.frombuffer(values, values.typecode)


def _distinct(ascending: np.ndarray) -> np.ndarray:
    return ascending[np.diff(ascending, prepend=-1) > 0]


def within_limit(offsets: np.ndarray, marks: Marks) -> np.ndarray:
    """Adds cuts inside the sentences that are too long."""
    long = np.flatnonzero(np.diff(offsets) > MAX_SENTENCE_TOKENS)
    marks.notes[pipeline.LONG_SENTENCE] += len(long)
    cuts = (np.arange(offsets[row], offsets[row + 1], MAX_SENTENCE_TOKENS) for row in long)
    return _distinct(np.sort(np.concatenate([offsets, *cuts])))
