"""CSV and TSV: a header names the text column, and each row is a document."""

import csv
from collections.abc import Iterator
from itertools import islice, zip_longest

from cmw_keras.text.events import Event, NewDocument
from cmw_keras.text.readers import plain, records
from cmw_keras.text.source import MAX_RECORD_CHARACTERS, Source

# The tab is first so that commas stay text in a table of one column.
_DELIMITERS = "\t,;|"
_HEADER_LINES = 20


def detect(source: Source) -> bool:
    # Cells are not stripped here, or "Images, text, and sound" would be a header.
    first = source.head.lstrip().partition("\n")[0].casefold()
    field = source.fields.text.casefold()
    rows = (_cells(first, delimiter, padded=False) for delimiter in _DELIMITERS)
    return source.suffix in (".csv", ".tsv") or any(len(r) > 1 and field in r for r in rows)


def read(source: Source) -> Iterator[Event]:
    return _read(source, quoted=True)


def read_unquoted(source: Source) -> Iterator[Event]:
    """Reads a tab-separated file in which a quotation mark is an ordinary character."""
    return _read(source, quoted=False)


def _read(source: Source, quoted: bool) -> Iterator[Event]:
    if not source.head.strip():
        return
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_CHARACTERS))
    header_line, delimiter, names = _find_header(source)
    column = names.index(records.fold(source.fields.text))
    rows = csv.reader(
        islice(source.lines(), header_line, None),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )
    line = header_line + 1
    try:
        for row in rows:
            # In a table of one column, an empty text is written as "".
            if any(map(str.strip, row)) or (row == [""] and len(names) == 1):
                if len(row) <= column or any(map(str.strip, row[len(names) :])):
                    raise source.error(
                        f"{len(row)} cells under a header of {len(names)}. Text that holds "
                        f"{delimiter!r} or a line break must be in double quotes.",
                        line,
                    )
                fields = dict(zip_longest(names, row[: len(names)]))
                yield NewDocument(records.label(source, fields, header_line))
                yield from plain.read_string(row[column])
            line = header_line + rows.line_num + 1
    except csv.Error as error:
        raise source.error(
            f"bad quoting ({error}). Double each quote inside a quoted cell; if the file has "
            "tabs and no quoting, use format='tsv-unquoted'.",
            line,
        ) from error


def _find_header(source: Source) -> tuple[int, str, list[str]]:
    """The number, delimiter and names of the first line that names the text column."""
    field = records.fold(source.fields.text)
    lines = source.head.split("\n")[:_HEADER_LINES]
    for number, line in enumerate(lines, 1):
        for delimiter in _DELIMITERS:
            names = [records.fold(cell) for cell in _cells(line, delimiter)]
            if field not in names:
                continue
            while not names[-1]:
                names.pop()
            # Under a full row, this is no header but data that happens to say "text".
            above = (_cells(earlier, delimiter) for earlier in lines[: number - 1])
            if len(names) > 1 and any(sum(map(bool, row)) >= len(names) for row in above):
                continue
            if names.count(field) > 1:
                raise source.error(f"two columns are named {field!r}. Rename one.", number)
            return number, delimiter, names
    first = next(filter(str.strip, lines), "")
    found = max((_cells(first, delimiter) for delimiter in _DELIMITERS), key=len)
    raise source.error(
        f"no column {source.fields.text!r}; the first row has {found!r:.300}. Name the one with "
        "the text as text_field= (--text-field), or add a header row."
    )


def _cells(line: str, delimiter: str, padded: bool = True) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=padded))
