"""Queries and relevance judgements, read in BEIR's and TREC's layouts."""

import csv
import json
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from cmw_keras.errors import InputError
from cmw_keras.evaluation.benchmark import Benchmark, benchmark_name
from cmw_keras.evaluation.table import (
    SAMPLE_LINES,
    Line,
    number,
    plain_name,
    read_text,
    split_lines,
    stripped,
)
from cmw_keras.files import PathLike

LIMITS = 500_000_000, 5_000_000  # characters and lines in a file

Queries = PathLike | Mapping[Any, str]
Judgements = PathLike | Mapping[Any, Mapping[Any, float]]

_WHOLE_NUMBER = re.compile(r"(\d+)(?:\.0)?")
_TOPIC_FIELD = re.compile(r"<(num|title)>\s*(?:(?:Number|Topic):)?([^<]*)", re.IGNORECASE)
# These match the `plain_name` of a header's cell or a record's key.
_QUERY_ID = re.compile(r"(?:q|query|topic)(?:id|no|number)?|id")
_QUERY_TEXT = re.compile(r"(?:query)?text|query|question|title")
_DOCUMENT_ID = re.compile(r"(?:d|doc|document|corpus|p|passage)(?:id|no|number)?")
_GRADE = re.compile(r"score|rel|relevance|grade|label")


def read_search_benchmark(
    queries: Queries, judgements: Judgements, *, encoding: str = "utf-8"
) -> Benchmark:
    """The queries that have a relevant document. Each item is a query's id and its text."""
    if isinstance(queries, Mapping):
        texts = {query_id(query): text for query, text in queries.items()}
    else:
        texts = _read_queries(_checked_path("queries", queries, "{id: text}"), encoding)
    if isinstance(judgements, Mapping):
        name, grades = "search", _given_grades(judgements)
    else:
        path = _checked_path("judgements", judgements, "{query: {document: grade}}")
        name, grades = benchmark_name(path), _read_grades(path, encoding)
    relevant = {
        query: positive
        for query, by_document in grades.items()
        if (positive := {document: grade for document, grade in by_document.items() if grade > 0})
    }
    if not relevant:
        raise InputError("No judgement has a grade above 0, so no document is relevant.")
    if missing := [query for query in relevant if query not in texts]:
        raise InputError(
            f"{len(missing):,} of the {len(relevant):,} judged queries have no text, such as "
            f"{missing[0]!r}. The queries' ids begin {list(texts)[:3]}."
        )
    items: list[tuple[str, ...]] = [(query, texts[query]) for query in sorted(relevant)]
    return Benchmark(name, items, judgements=[relevant[query] for query, _ in items])


def _checked_path(name: str, value: Any, shape: str) -> PathLike:
    if not isinstance(value, str | Path):
        raise InputError(f"`{name}` must be a file or {shape}, not a {type(value).__name__}.")
    return value


def _given_grades(judgements: Mapping[Any, Any]) -> dict[str, dict[str, float]]:
    if not all(isinstance(by_document, Mapping) for by_document in judgements.values()):
        raise InputError("`judgements` must have the form {query: {document: grade}}.")
    return {
        query_id(query): {
            document_id(document): float(grade) for document, grade in by_document.items()
        }
        for query, by_document in judgements.items()
    }


def _read_queries(path: PathLike, encoding: str) -> dict[str, str]:
    text = read_text(path, encoding, LIMITS)
    lines = split_lines(text)
    entries: Iterable[tuple[str, str]]
    if re.search(r"^\s{0,9}<top>", text, re.IGNORECASE | re.MULTILINE):
        entries = _topics(path, text)
    elif lines and lines[0].text.lstrip().startswith(("{", "[")):
        entries = (_record(path, line) for line in lines)
    else:
        entries = _query_rows(path, lines)
    texts: dict[str, str] = {}
    for query, query_text in entries:
        if texts.setdefault(query_id(query), query_text) != query_text:
            raise InputError(f"{path} has two different queries with the id {query!r}.")
    return texts


def _topics(path: PathLike, text: str) -> Iterator[tuple[str, str]]:
    for place, topic in enumerate(re.split("(?i)<top>", text)[1:], start=1):
        fields = {
            tag.lower(): " ".join(content.split()) for tag, content in _TOPIC_FIELD.findall(topic)
        }
        if len(fields) < 2:
            raise InputError(f"{path}: topic {place} lacks its <num> or its <title>.")
        yield fields["num"], fields["title"]


def _record(path: PathLike, line: Line) -> tuple[str, str]:
    try:
        record = json.loads(line.text)
    except (ValueError, RecursionError):
        record = None
    if isinstance(record, dict) and (keys := _query_columns(*record)):
        query, text = (list(record.values())[key] for key in keys)
        if isinstance(text, str):
            return str(query), text
    raise InputError(
        f'{path}: line {line.number} is not a JSON object like {{"_id": "1", "text": "..."}}.'
    )


def _query_rows(path: PathLike, lines: list[Line]) -> Iterator[tuple[str, str]]:
    """Reads an id and a text from each line. A header may name them among other columns."""
    separator = _separator(lines, 2)
    columns = None
    for line in lines:
        cells = _cells(path, line, separator)
        if not any(map(str.isdigit, cells)) and (named := _query_columns(*cells)):
            columns, width = named, len(cells)
        elif columns and max(columns) < len(cells) and not any(cells[width:]):
            yield cells[columns[0]], cells[columns[1]]
        elif columns in (None, (0, 1)) and len(cells) >= 2:  # The text may hold the separator.
            yield cells[0], " ".join(cells[1:]).strip()
        else:
            raise InputError(f"{path}: line {line.number} does not hold a query's id and its text.")


@lru_cache(maxsize=16)  # for the keys of each record in turn
def _query_columns(*names: str) -> tuple[int, int] | None:
    ids, texts = _named(names, _QUERY_ID), _named(names, _QUERY_TEXT)
    pairs = [(query, text) for query in ids for text in texts if query != text]
    # BEIR's queries may have an empty title beside their text.
    return min(pairs, key=lambda pair: names[pair[1]].lower() == "title", default=None)


def _read_grades(path: PathLike, encoding: str) -> dict[str, dict[str, float]]:
    lines = split_lines(read_text(path, encoding, LIMITS))
    separator = _separator(lines, 3)
    grades: dict[str, dict[str, float]] = {}
    columns: list[int] = []
    width = 0
    for line in lines:
        cells = _cells(path, line, separator)
        names = (_named(cells, name) for name in (_QUERY_ID, _DOCUMENT_ID, _GRADE))
        if not any(map(str.isdigit, cells)) and all(named := list(names)):
            columns, width = [found[-1] for found in named], len(cells)
            continue
        if not columns and len(cells) in (3, 4):
            columns, width = [0, len(cells) - 2, len(cells) - 1], len(cells)
        chosen = [cells[column] for column in columns if column < len(cells) <= width]
        if len(chosen) < 3 or not all(chosen) or (grade := number(chosen[2])) is None:
            raise InputError(
                f"{path}: line {line.number} ({line.text.strip()[:60]!r}) is not a judgement. "
                "Expected `query document grade`, or TREC's `query 0 document grade`, on every "
                "line. Start a title with #."
            )
        if grades.setdefault(query_id(chosen[0]), {}).setdefault(chosen[1], grade) != grade:
            raise InputError(
                f"{path}: line {line.number} gives query {chosen[0]!r} and document "
                f"{chosen[1]!r} a second, different grade."
            )
    return grades


def query_id(query: object) -> str:
    """Normalizes an id: TREC's topics write 051 for 51, and a spreadsheet may write 51.0."""
    whole = _WHOLE_NUMBER.fullmatch(str(query))
    return (whole[1].lstrip("0") or "0") if whole else document_id(query)


def document_id(document: object) -> str:
    """The composed form, which is what files are read in. macOS may decompose a file's name."""
    return unicodedata.normalize("NFC", str(document))


def _named(names: Sequence[str], pattern: re.Pattern[str]) -> list[int]:
    return [column for column, name in enumerate(names) if pattern.fullmatch(plain_name(name))]


def _separator(lines: list[Line], cells: int) -> str:
    """The mark that follows an id, which has no spaces, on most lines, or that parts a header."""
    lines = lines[:SAMPLE_LINES]
    for mark in "\t;,|":
        if lines and _query_columns(*lines[0].text.split(mark)):
            return mark
        row = re.compile(rf"\s*(?:[^\s{mark}]* *[{mark}] *){{{cells - 1}}}")
        if 2 * sum(bool(row.match(line.text)) for line in lines) > len(lines):
            return mark
    return " "


def _cells(path: PathLike, line: Line, separator: str) -> list[str]:
    if separator == " ":
        return line.text.split()
    try:
        # Between tabs, a quotation mark need not close.
        plain = separator == "\t" and line.text.count('"') % 2
        quoting: Any = csv.QUOTE_NONE if plain else csv.QUOTE_MINIMAL
        options: Any = {"skipinitialspace": True, "strict": separator != "\t"}
        reader = csv.reader([line.text], delimiter=separator, quoting=quoting, **options)
        return stripped(next(reader))
    except csv.Error as error:
        raise InputError(
            f"{path}: line {line.number} is not a whole row ({error}). Keep each on one line."
        ) from None
