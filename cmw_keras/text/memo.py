"""Remembering what was worked out for a word."""

from collections.abc import Callable
from typing import TypeVar

from cmw_keras.text.tokens import MAX_WORD_CHARACTERS

Value = TypeVar("Value")

MAX_ENTRIES = 1 << 18


class Memo(dict[str, Value]):
    """A function's results, in bounded memory."""

    def __init__(self, function: Callable[[str], Value]) -> None:
        self._function = function

    def __missing__(self, word: str) -> Value:
        if len(self) >= MAX_ENTRIES:
            self.clear()
        value = self._function(word)
        if len(word) <= MAX_WORD_CHARACTERS:
            self[word] = value
        return value
