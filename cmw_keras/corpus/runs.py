"""Tokenizing at the speed of a dictionary look-up.

Neither tokens nor sentence ends depend on more than a run of characters between spaces, and most
runs have been seen before. So each distinct run is worked out once, and NumPy does the rest.
The result is that of `TextSettings.process`.
"""

import threading
from array import array
from collections.abc import Iterable
from functools import lru_cache
from itertools import accumulate, chain, islice, repeat
from typing import Any

import numpy as np

from cmw_keras.corpus.chunks import Chunk, Marks, gather, last_keys, numbering, offsets_of
from cmw_keras.corpus.run_numbers import RunNumbers
from cmw_keras.text import TextSettings, pipeline, unicode
from cmw_keras.text.events import Event, Text
from cmw_keras.text.sentences import BREAKS, blocks, space_stops
from cmw_keras.text.tokens import MAX_SENTENCE_TOKENS, MAX_WORD_CHARACTERS, tokenize_run

MAX_RUNS = 600_000  # The table then starts afresh. A run takes about 200 bytes.
MAX_CHARACTERS = 1 << 23  # The same, for text whose runs are long.

_UNKNOWN = -1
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
        marks, texts, whole = Marks(), list[str](), list[bool]()
        for event in pipeline.expanded(events):
            if isinstance(event, Text):
                for block in blocks(event.pieces, table.splitter):
                    texts.append(space_stops(block))
                    whole.append(event.one_sentence)
            else:
                marks.add(event, len(texts))
        runs, text_offsets = table.look_up(texts)
        marks.notes.update(table.notes(runs))

        starts = table.sentence_starts(runs)
        starts[:-1] &= ~np.repeat(np.array(whole, bool), np.diff(text_offsets))
        starts[text_offsets] = True

        tokens, run_offsets = gather(_view(table.tokens), _view(table.offsets), runs)
        offsets = _within_limit(_distinct(run_offsets[starts]), marks)
        kept = table.is_kept(tokens)
        kept_before = offsets_of(kept)
        filled = _distinct(kept_before[offsets])
        marks.notes[pipeline.NO_WORDS] += len(offsets) - len(filled)
        marks.move(np.searchsorted(filled, kept_before[run_offsets[text_offsets]]))
        return Chunk.without_trees(table.words, tokens[kept], np.diff(filled), marks)


@lru_cache(maxsize=1)
def _encoder_of_this_process(settings: TextSettings) -> RunEncoder:
    return RunEncoder(settings)


class _RunTable:
    """The distinct runs so far, and the tokens of each: indices into `words`."""

    def __init__(self, settings: TextSettings) -> None:
        self.splitter = settings.sentence_splitter
        self.words: list[str] = []
        self.tokens, self.offsets = array("i"), array("i", [0])
        self._run_numbers, self._token_numbers = RunNumbers(), numbering()
        self._kept, self._endings, self._beginnings = array("b"), array("b"), array("b")
        self._stored_word = settings.stored_word
        self._characters = 0
        self._notes: dict[int, list[pipeline.Note]] = {}

    def is_full(self) -> bool:
        return len(self._endings) > MAX_RUNS or self._characters > MAX_CHARACTERS

    def look_up(self, texts: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """What `RunNumbers` gives. The new runs are worked out."""
        found = self._run_numbers(texts)
        self._add(self._run_numbers.runs[len(self._endings) :])
        return found

    def sentence_starts(self, runs: np.ndarray) -> np.ndarray:
        """Whether a sentence starts at each run but the first, and one more False."""
        endings, beginnings = _view(self._endings)[runs[:-1]], _view(self._beginnings)
        places = np.flatnonzero(endings)
        following = runs[places + 1]
        for run in set(following[beginnings[following] == _UNKNOWN].tolist()):  # few runs ever
            beginnings[run] = self.splitter.beginning(unicode.clean(self._run_numbers.runs[run]))
        starts = np.zeros(len(runs) + 1, bool)
        starts[places + 1] = _BREAKS[endings[places], beginnings[following]]
        return starts

    def is_kept(self, tokens: np.ndarray) -> np.ndarray:
        return _view(self._kept).view(bool)[tokens]

    def notes(self, runs: np.ndarray) -> list[pipeline.Note]:
        noted = runs[np.isin(runs, list(self._notes))].tolist() if self._notes else []
        return [note for run in noted for note in self._notes[run]]

    def _add(self, runs: list[str]) -> None:
        cleaned = list(map(unicode.clean, runs))
        cut = list(map(tokenize_run, cleaned))
        for number, (run, tokens) in enumerate(zip(runs, cut, strict=True), len(self._endings)):
            if len(run) > MAX_WORD_CHARACTERS // 4 or not run.isprintable():
                long = [pipeline.LONG_WORD for token in tokens if len(token) > MAX_WORD_CHARACTERS]
                if notes := long + pipeline.surrogate_notes(run):
                    self._notes[number] = notes
        self.offsets.extend(islice(accumulate(map(len, cut), initial=len(self.tokens)), 1, None))
        self.tokens.extend(map(self._token_numbers.__getitem__, chain.from_iterable(cut)))
        self._endings.extend(0 if run.isalnum() else self.splitter.ending(run) for run in cleaned)
        self._beginnings.extend(repeat(_UNKNOWN, len(runs)))
        self._characters += sum(map(len, runs))
        new_tokens = last_keys(self._token_numbers, len(self._token_numbers) - len(self.words))
        words = list(map(self._stored_word, new_tokens))
        self.words += words
        self._kept.extend(map(bool, words))


def _view(values: array) -> np.ndarray:
    return np.frombuffer(values, values.typecode)


def _distinct(rising: np.ndarray) -> np.ndarray:
    return rising[np.diff(rising, prepend=-1) > 0]


def _within_limit(offsets: np.ndarray, marks: Marks) -> np.ndarray:
    """Adds cuts inside the sentences that are too long."""
    long = np.flatnonzero(np.diff(offsets) > MAX_SENTENCE_TOKENS)
    marks.notes[pipeline.LONG_SENTENCE] += len(long)
    cuts = (np.arange(offsets[row], offsets[row + 1], MAX_SENTENCE_TOKENS) for row in long)
    return _distinct(np.sort(np.concatenate([offsets, *cuts])))
