"""CoNLL-U and CoNLL-U Plus treebanks: the syntactic words and their basic dependencies."""

import re
from collections.abc import Iterator
from itertools import chain, pairwise
from typing import NamedTuple

from cmw_keras.text import trees
from cmw_keras.text.events import Event, NewDocument, NewParagraph, Note, Sentence
from cmw_keras.text.source import Source

_COLUMNS = ("ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC")
_DECLARED_COLUMNS = re.compile(r"\s*#\s*global\.columns\s*=(.*)")  # the first line of CoNLL-U Plus
_FIRST_WORD = re.compile(r"1(-\d+)?(\t[^\t]*){5}\t(\d+|_)(\t[^\t]*){3}")
_NEW_DOCUMENT = re.compile(r"#\s*newdoc(?:\s+id\s*=(.*))?")
_NEW_PARAGRAPH = re.compile(r"#\s*newpar(?:\s+id\s*=.*)?")
_RANGE_OR_EMPTY_NODE = re.compile(r"\d+[-.]\d+")


class _Word(NamedTuple):
    line: int
    form: str
    head: str


def detect(source: Source) -> bool:
    if source.suffix in (".conllu", ".conllup") or _DECLARED_COLUMNS.match(source.head):
        return True
    lines = (line.strip() for line in source.head.split("\n"))
    first = next((line for line in lines if line and not line.startswith("#")), "")
    return _FIRST_WORD.fullmatch(first) is not None


def read(source: Source) -> Iterator[Event]:
    in_document, names = False, list(_COLUMNS)
    words: list[_Word] = []
    paragraphs: set[int] = set()  # The words of this sentence that start one.
    for number, line in enumerate(chain(map(str.strip, source.lines()), [""]), 1):
        if words and (not line or line.startswith("#")):
            if not in_document:
                in_document = True
                yield NewDocument(source.name)
            yield from _sentence(source, words, paragraphs)
            words, paragraphs = [], set()
        if line and not line.startswith("#"):
            row = _row(source, line, names, number)
            if "NewPar=Yes" in row.get("MISC", "").split("|"):
                paragraphs.add(len(words))
            if not _RANGE_OR_EMPTY_NODE.fullmatch(row["ID"]):
                words.append(_word(source, row, len(words) + 1, number))
        elif match := _NEW_DOCUMENT.fullmatch(line):
            in_document = True
            yield NewDocument((match[1] or "").strip() or None)
        elif _NEW_PARAGRAPH.fullmatch(line):
            yield NewParagraph()
        elif match := _DECLARED_COLUMNS.fullmatch(line):
            names = match[1].split()
            if not {"ID", "FORM"} <= set(names):
                raise source.error("this CoNLL-U Plus file has no ID or no FORM column.", number)


def _row(source: Source, line: str, names: list[str], number: int) -> dict[str, str]:
    cells = line.split("\t")
    if len(cells) != len(names):
        raise source.error(
            f"CoNLL-U needs {len(names)} columns parted by tabs, not {len(cells)}.", number
        )
    return dict(zip(names, cells, strict=True))


def _word(source: Source, row: dict[str, str], expected: int, number: int) -> _Word:
    if row["ID"] != str(expected):
        raise source.error(
            f"expected word {expected}, not {row['ID']!r:.20}. Words count from 1, and a blank "
            "line ends a sentence.",
            number,
        )
    if not row["FORM"].strip():
        raise source.error("the word's FORM is empty.", number)
    return _Word(number, row["FORM"].strip(), row.get("HEAD", "_").strip())


def _sentence(source: Source, words: list[_Word], paragraphs: set[int]) -> Iterator[Event]:
    """A stored sentence lies in one paragraph, so it is cut where another starts."""
    tokens, heads = [word.form for word in words], _heads(source, words)
    if heads and heads.count(-1) > 1:
        yield Note("repaired", "sentences with several roots")
        heads = trees.join_roots(heads)
    cuts = sorted({0, *paragraphs, len(words)})
    if len(cuts) > 2:
        yield Note("repaired", "sentences cut at a new paragraph")
    for start, stop in pairwise(cuts):
        if start in paragraphs:
            yield NewParagraph()
        yield Sentence(tokens[start:stop], heads and trees.window(heads, start, stop))


def _heads(source: Source, words: list[_Word]) -> list[int] | None:
    if all(head == "_" for _, _, head in words):
        return None
    for number, _, head in words:
        if not head.isdecimal() or len(head) > 18:
            raise source.error(f"HEAD must be a word's number or 0, not {head!r:.20}.", number)
    heads = [int(head) - 1 for _, _, head in words]
    if fault := trees.find_fault(heads):
        number, form, _ = words[fault[0]]
        raise source.error(f"{form!r} is in no tree: {fault[1]}.", number)
    return heads
