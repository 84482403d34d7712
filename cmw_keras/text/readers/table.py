"""CSV and TSV: a header names the text column, and each row is a document."""

import ast
import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, repeat, zip_longest
from typing import Any, NamedTuple

from cmw_keras.errors import InputError, warn
from cmw_keras.text.events import Event, NewDocument, Note
from cmw_keras.text.fields import fold
from cmw_keras.text.readers import records
from cmw_keras.text.source import MAX_RECORD_CHARACTERS, Source

# The tab is first so that commas stay text in a table of one column.
_DELIMITERS = "\t,;|"
_HEADER_LINES = 20
_ITEM = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|-?\d++""")
_LIST = re.compile(rf"\[(?:\s*+(?:{_ITEM.pattern})\s*+,?)*+\s*+\]")
_QUOTING = (
    "Double each quote inside a quoted cell. If the file has no quoting, use format='tsv-unquoted' "
    "(--format), whatever parts its columns."
)


class _Header(NamedTuple):
    line: int
    delimiter: str
    names: list[str]  # folded

    def is_repeated_by(self, row: list[str]) -> bool:
        """In a table of one column, the same word may well be a text."""
        cells = map(fold, row)
        same = all(name == cell for name, cell in zip_longest(self.names, cells, fillvalue=""))
        return same and len(self.names) > 1

    def could_be_rows(self, row: list[str]) -> bool:
        """Whether each line of a row has a whole row's cells, as when stray quotes join them."""
        lines = list(filter(None, self.delimiter.join(row).split("\n")))
        counts = {line.count(self.delimiter) for line in lines}
        needed = max(len(row), len(self.names)) - 1  # Every row may end in a delimiter.
        if self.delimiter != "\t":
            return len(lines) > 1 and counts == {needed}
        is_indented = all(line.startswith("\t") for line in lines[1:])  # as code is
        return not is_indented and min(counts) >= needed


def detect(source: Source) -> bool:
    return source.suffix in (".csv", ".tsv") or has_header(source)


def has_header(source: Source) -> bool:
    """Whether the first line names a column of text among others."""
    # Cells are not stripped here, or "Images, text, and sound" would be a header.
    first = source.head.lstrip().partition("\n")[0].casefold()
    fields = {name.casefold() for name in source.fields.texts}
    rows = (_cells(first, delimiter, padded=False) for delimiter in _DELIMITERS)
    return any(len(row) > 1 and not fields.isdisjoint(row) for row in rows)


def read(source: Source) -> Iterator[Event]:
    return _read(source, quoted=True)


def read_unquoted(source: Source) -> Iterator[Event]:
    """Reads a table in which a quotation mark is an ordinary character."""
    return _read(source, quoted=False)


def _read(source: Source, quoted: bool) -> Iterator[Event]:
    if not source.head.strip():
        return
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_CHARACTERS))
    header, fields = _find_header(source), source.fields
    names = header.names
    if fields.label is not None and set(fields.label_keys).isdisjoint(names):
        raise records.missing(source, "label", fields.label, names, header.line)
    if fields.classes is not None and fold(fields.classes) not in names:
        raise records.missing(source, "class", fields.classes, names, header.line)
    needed = 1 + max(names.index(fold(name)) for name in fields.needed_among(names))
    blank_lines = 0
    for line, row in _rows(source, header, quoted):
        if not row:  # In a table of one column, that is an empty text, unless the file ends so.
            blank_lines += len(names) == 1
            continue
        yield from repeat(NewDocument(), blank_lines)
        blank_lines = 0
        if not any(map(str.strip, row)):
            yield NewDocument()
        elif header.is_repeated_by(row):
            yield Note("skipped", "repeated headers")
        elif len(row) < needed or any(map(str.strip, row[len(names) :])):
            raise source.error(
                f"{len(row)} cells under a header of {len(names)}. Text that holds "
                f"{header.delimiter!r} or a line break must be in double quotes.",
                line,
            )
        else:
            record: dict[str, Any] = dict(zip_longest(names, row[: len(names)]))
            if fields.classes is not None:
                record[fold(fields.classes)] = _classes(record[fold(fields.classes)] or "")
            yield from records.document(source, record, line)


def _rows(source: Source, header: _Header, quoted: bool) -> Iterator[tuple[int, list[str]]]:
    """Each row's first line, and its cells. A blank line has none."""
    # Files that were joined keep their byte order marks.
    lines = (line.removeprefix("\ufeff") for line in islice(source.lines(), header.line, None))
    rows = csv.reader(
        lines,
        delimiter=header.delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )
    # Two stray quotes look just like a cell of several lines. Files with tabs seldom have quoting,
    # so there that is an error. Others mostly do, and a doubled quote shows it.
    has_tabs = header.delimiter == "\t" and (len(header.names) > 1 or source.suffix == ".tsv")
    line, doubt, has_doubled_quote = header.line + 1, "", False
    try:
        for row in rows:
            last_line = header.line + rows.line_num
            if last_line > line:
                has_doubled_quote |= any('"' in cell and "\n" in cell for cell in row)
                if not (doubt or has_doubled_quote) and header.could_be_rows(row):
                    doubt = (
                        f"{source.place(line)}: a quoted cell runs on to line {last_line}, over "
                        "what look like rows."
                    )
                    if has_tabs:
                        raise InputError(f"{doubt} If it is one text, save as .csv. {_QUOTING}")
            yield line, [] if row == [""] and len(header.names) > 1 else row
            line = last_line + 1
    except csv.Error as error:
        raise source.error(f"bad quoting ({error}). {_QUOTING}", line) from error
    if doubt and not has_doubled_quote:
        warn(f"{doubt} It is read as one text, as a spreadsheet would. {_QUOTING}")


def _classes(cell: str) -> str | list[str]:
    """A cell is one class, unless it is a list as JSON, Python or NumPy writes one."""
    if _LIST.fullmatch(cell.strip()):
        with suppress(SyntaxError, ValueError):
            return [str(ast.literal_eval(item)) for item in _ITEM.findall(cell)]
    return cell


def _find_header(source: Source) -> _Header:
    """The first line that names the columns of text."""
    fields = list(map(fold, source.fields.texts))
    lines = source.head.split("\n")[:_HEADER_LINES]
    for number, line in enumerate(lines, 1):
        for delimiter in _DELIMITERS:
            names = [fold(cell) for cell in _cells(line, delimiter)]
            if not set(map(fold, source.fields.needed_among(names))) <= set(names):
                continue
            while not names[-1]:
                names.pop()
            # Under a full row, this is no header but data that happens to say "text".
            above = (_cells(earlier, delimiter) for earlier in lines[: number - 1])
            if len(names) > 1 and any(sum(map(bool, row)) >= len(names) for row in above):
                continue
            for field in filter(None, [*fields, fold(source.fields.classes or "")]):
                if names.count(field) > 1:
                    raise source.error(f"two columns are named {field!r}. Rename one.", number)
            return _Header(number, delimiter, names)
    first = next(filter(str.strip, lines), "")
    found = max((_cells(first, delimiter) for delimiter in _DELIMITERS), key=len)
    absent = [name for name in source.fields.texts if fold(name) not in map(fold, found)]
    raise source.error(
        f"no column {(absent or fields)[0]!r}; the first row has {found!r:.300}. Name the one with "
        "the text as text_field= (--text-field), or add a header row."
    )


def _cells(line: str, delimiter: str, padded: bool = True) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=padded))
