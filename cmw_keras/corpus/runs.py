"""Tokenizing at the speed of a dictionary look-up.

Neither tokens nor sentence ends depend on more than a run of characters between spaces, and most
runs have been seen before. So each distinct run is worked out once, and NumPy does the rest.
The result is that of `TextSettings.process`.
"""

import threading
from array import array
from collections.abc import Iterable
from functools import lru_cache
from itertools import islice
from typing import Any

import numpy as np

from cmw_keras.corpus.chunks import Chunk, Marks, gather, numbering, offsets_of
from cmw_keras.text import TextSettings, pipeline, unicode
from cmw_keras.text.events import Event, Text
from cmw_keras.text.sentences import BREAKS, Ending, space_stops
from cmw_keras.text.tokens import MAX_SENTENCE_TOKENS, MAX_WORD_CHARACTERS, tokenize

MAX_RUNS = 300_000  # The table then starts afresh. A run takes about 200 bytes.
MAX_CHARACTERS = 1 << 23  # The same, for text whose runs are long.

_DROPPED = 0  # The number of the word "".
_BREAKS = np.array(BREAKS, bool)


class RunEncoder:
    """Makes a chunk of any events but `Sentence`s. Each process keeps a table of its own."""

    def __init__(self, settings: TextSettings) -> None:
        self._settings = settings
        self._table = _RunTable(settings)
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return _encoder_of_this_process, (self._settings,)

    def __call__(self, events: Iterable[Event]) -> Chunk:
        with self._lock:
            if self._table.is_full():
                self._table = _RunTable(self._settings)
            return self._encode(events, self._table)

    def _encode(self, events: Iterable[Event], table: "_RunTable") -> Chunk:
        marks, numbers = Marks(), list[int]()
        text_starts, whole = list[int](), list[bool]()
        number_of = table.numbers.__getitem__
        for event in pipeline.in_blocks(pipeline.expanded(events), table.splitter):
            if isinstance(event, Text):
                text_starts.append(len(numbers))
                whole.append(event.one_sentence)
                numbers += map(number_of, space_stops("".join(event.pieces)).split())
            else:
                marks.add(event, len(numbers))
        table.catch_up()
        runs = np.array(numbers, np.int32)
        marks.notes.update(table.notes(runs))

        starts = np.ones(len(runs) + 1, bool)  # Whether a sentence starts at each run.
        starts[1:-1] = _BREAKS[_view(table.endings)[runs[:-1]], _view(table.beginnings)[runs[1:]]]
        starts[:-1] &= ~np.repeat(np.array(whole, bool), np.diff([*text_starts, len(runs)]))
        starts[text_starts] = True

        tokens, run_offsets = gather(_view(table.tokens), _view(table.offsets), runs)
        offsets = _within_limit(np.unique(run_offsets[starts]), marks)
        kept = tokens != _DROPPED
        kept_before = offsets_of(kept)
        filled = np.unique(kept_before[offsets])
        marks.notes[pipeline.NO_WORDS] += len(offsets) - len(filled)
        positions = np.array([*marks.documents, *marks.paragraphs], int)
        sentence_at = np.zeros(len(starts), int)
        sentence_at[positions] = np.searchsorted(filled, kept_before[run_offsets[positions]])
        marks.move(sentence_at)
        return Chunk.without_trees(table.words, tokens[kept], np.diff(filled), marks)


@lru_cache(maxsize=1)
def _encoder_of_this_process(settings: TextSettings) -> RunEncoder:
    return RunEncoder(settings)


class _RunTable:
    """The distinct runs so far: each one's number, tokens, beginning and ending."""

    def __init__(self, settings: TextSettings) -> None:
        self.splitter = settings.sentence_splitter
        self.numbers = numbering()
        self.words = [""]
        self.tokens, self.offsets = array("i"), array("i", [0])
        self.beginnings, self.endings = array("b"), array("b")
        self._word_numbers = numbering(self.words)
        self._stored_word = settings.stored_word
        self._characters = 0
        self._notes: dict[int, list[pipeline.Note]] = {}

    def is_full(self) -> bool:
        return len(self.numbers) > MAX_RUNS or self._characters > MAX_CHARACTERS

    def catch_up(self) -> None:
        """Works out the runs that were numbered since the last call."""
        for run in _last(self.numbers, len(self.numbers) - len(self.endings)):
            clean = unicode.clean(run)
            tokens = tokenize(clean)
            if len(run) > MAX_WORD_CHARACTERS // 4 or not run.isprintable():
                long = [pipeline.LONG_WORD for token in tokens if len(token) > MAX_WORD_CHARACTERS]
                if notes := long + pipeline.surrogate_notes(run):
                    self._notes[len(self.endings)] = notes
            self.tokens.extend(map(self._word_numbers.__getitem__, map(self._stored_word, tokens)))
            self.offsets.append(len(self.tokens))
            self.beginnings.append(self.splitter.beginning(clean))
            self.endings.append(Ending.NONE if clean.isalnum() else self.splitter.ending(clean))
            self._characters += len(run)
        self.words += _last(self._word_numbers, len(self._word_numbers) - len(self.words))

    def notes(self, runs: np.ndarray) -> list[pipeline.Note]:
        noted = runs[np.isin(runs, list(self._notes))].tolist() if self._notes else []
        return [note for run in noted for note in self._notes[run]]


def _last(keys: dict[str, int], count: int) -> list[str]:
    return list(islice(reversed(keys), count))[::-1]


def _view(values: array) -> np.ndarray:
    return np.frombuffer(values, values.typecode)


def _within_limit(offsets: np.ndarray, marks: Marks) -> np.ndarray:
    """Adds cuts inside the sentences that are too long."""
    long = np.flatnonzero(np.diff(offsets) > MAX_SENTENCE_TOKENS)
    marks.notes[pipeline.LONG_SENTENCE] += len(long)
    cuts = (np.arange(offsets[row], offsets[row + 1], MAX_SENTENCE_TOKENS) for row in long)
    return np.unique(np.concatenate([offsets, *cuts]))
