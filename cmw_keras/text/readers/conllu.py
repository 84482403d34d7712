"""CoNLL-U treebanks: the syntactic words and their basic dependencies."""

import re
from collections.abc import Iterator
from itertools import chain

from cmw_keras.text import trees
from cmw_keras.text.events import Event, NewDocument, NewParagraph, Note, Sentence
from cmw_keras.text.source import Source

_FIRST_WORD = re.compile(r"1(-\d+)?(\t[^\t]*){5}\t(\d+|_)(\t[^\t]*){3}")
_NEW_DOCUMENT = re.compile(r"#\s*newdoc(?:\s+id\s*=(.*))?")
_NEW_PARAGRAPH = re.compile(r"#\s*newpar(?:\s+id\s*=.*)?")
_RANGE_OR_EMPTY_NODE = re.compile(r"\d+[-.]\d+")


def detect(source: Source) -> bool:
    lines = (line.strip() for line in source.head.split("\n"))
    first = next((line for line in lines if line and not line.startswith("#")), "")
    return source.suffix == ".conllu" or _FIRST_WORD.fullmatch(first) is not None


def read(source: Source) -> Iterator[Event]:
    in_document = False
    rows: list[tuple[int, str, str]] = []  # line number, form, head
    for number, line in enumerate(chain(map(str.strip, source.lines()), [""]), 1):
        if rows and (not line or line.startswith("#")):
            if not in_document:
                in_document = True
                yield NewDocument(source.name)
            yield from _sentence(source, rows)
            rows = []
        if match := _NEW_DOCUMENT.fullmatch(line):
            in_document = True
            yield NewDocument((match[1] or "").strip() or None)
        elif _NEW_PARAGRAPH.fullmatch(line):
            yield NewParagraph()
        elif line and not line.startswith("#"):
            columns = line.split("\t")
            if len(columns) != 10:
                raise source.error(
                    f"CoNLL-U needs 10 columns parted by tabs, not {len(columns)}.", number
                )
            if _RANGE_OR_EMPTY_NODE.fullmatch(columns[0]):
                continue
            if columns[0] != str(len(rows) + 1):
                raise source.error(
                    f"expected word {len(rows) + 1}, not {columns[0]!r:.20}. Words count from 1, "
                    "and a blank line ends a sentence.",
                    number,
                )
            if not columns[1].strip():
                raise source.error("the word's FORM is empty.", number)
            rows.append((number, columns[1].strip(), columns[6].strip()))


def _sentence(source: Source, rows: list[tuple[int, str, str]]) -> Iterator[Event]:
    tokens = [form for _, form, _ in rows]
    if all(head == "_" for _, _, head in rows):
        yield Sentence(tokens)
        return
    for number, _, head in rows:
        if not head.isdecimal() or len(head) > 18:
            raise source.error(f"HEAD must be a word's number or 0, not {head!r:.20}.", number)
    heads = [int(head) - 1 for _, _, head in rows]
    if fault := trees.find_fault(heads):
        number, form, _ = rows[fault[0]]
        raise source.error(f"{form!r} is in no tree: {fault[1]}.", number)
    if heads.count(-1) > 1:
        yield Note("repaired", "sentences with several roots")
    yield Sentence(tokens, trees.join_roots(heads))
