"""Cutting a benchmark file into rows and cells, whatever separates them."""

import csv
import io
import re
import unicodedata
from dataclasses import dataclass
from typing import NamedTuple

from cmw_keras.errors import InputError
from cmw_keras.files import PathLike
from cmw_keras.text.opening import text_pieces

MAX_CHARACTERS = 32_000_000
MAX_LINES = 500_000
MAX_COLUMNS = 1_000
SAMPLE_LINES = 200  # A file's kind and separator are judged from this many.

_NUMBER = re.compile(r"[-+−]?(?:\d{1,30}(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d{1,2})?")
# A section's name may be an affix, and may list things in brackets: `: -ci (-cı, -çi)`.
_SECTION = re.compile(r'[\s,;"]*:\s*((?:(?<= )-)?\w(?:\([^\t()]*\)|[^\t,;"])*+)[\s,;"]*')
_NO_CELLS = re.compile(r'[\s,;|"]*(?:#.*)?|[-=|:+\s]*|```\w*')
_HASHTAG = re.compile(r'[\s,;|"]*#\w')


class Line(NamedTuple):
    number: int
    text: str
    section: str | None  # The name on the last `: section` line above this one.


@dataclass(frozen=True)
class Row:
    line: int
    cells: list[str]
    section: str | None

    def __getitem__(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""

    def __str__(self) -> str:
        return f"line {self.line} ({' '.join(self.cells)[:60]!r})"


def number(cell: str) -> float | None:
    """The cell's value, with a decimal point or comma, or None if it is not a number."""
    return float(cell.replace(",", ".").replace("−", "-")) if _NUMBER.fullmatch(cell) else None


def plain_name(cell: str) -> str:
    """A header's cell in lower case, with only its letters and digits."""
    return re.sub(r"[\W_]", "", cell.lower())


def read_text(path: PathLike, encoding: str, limits: tuple[int, int] | None = None) -> str:
    characters, lines = limits or (MAX_CHARACTERS, MAX_LINES)
    text = io.StringIO()
    for count, piece in enumerate(text_pieces(path, encoding), start=1):
        text.write(piece)
        if text.tell() > characters or count > lines:
            raise InputError(
                f"{path} is too large for a benchmark. The limits are {characters:,} "
                f"characters and {lines:,} lines."
            )
    return text.getvalue()


def split_lines(text: str, hashtags: bool = False) -> list[Line]:
    """Every line but blank ones, rules, `#` comments and `: section` lines.

    With `hashtags`, a line that starts like `#nlp` is kept, for `split_rows` to judge.
    """
    lines, section = [], None
    text = unicodedata.normalize("NFC", text).replace("\ufeff", "").replace("\u200b", "")
    for line_number, line in enumerate(text.removesuffix("\x1a").split("\n"), start=1):
        if heading := _SECTION.fullmatch(line.strip()):
            section = heading[1].strip()
        elif not _NO_CELLS.fullmatch(line) or (hashtags and _HASHTAG.match(line)):
            lines.append(Line(line_number, line, section))
    return lines


def split_rows(path: PathLike, lines: list[Line]) -> list[Row]:
    """A line that starts like `#nlp` is a comment, unless it has numbers where other rows do."""
    tagged = {line.number for line in lines if _HASHTAG.match(line.text)}
    sample = ([line for line in lines if line.number not in tagged] or lines)[:SAMPLE_LINES]
    try:
        separator = _separator([line.text for line in sample])
        rows = [Row(place, split_cells(line, separator), section) for place, line, section in lines]
    except csv.Error as error:
        raise InputError(f"{path} is not a table: {error}.") from None
    for row in rows:
        if len(row.cells) > MAX_COLUMNS:
            raise InputError(f"{path}: {row} is over the limit of {MAX_COLUMNS:,} columns.")
    if not tagged:
        return rows
    if separator == " ":  # `#Rated in 2020` would be a pair.
        return [row for row in rows if row.line not in tagged]
    plain = [row for row in rows if row.line not in tagged]
    # If at most a header is left, the tagged lines are all the data.
    shapes = set(map(_numeric_columns, plain if len(plain) > 1 else rows)) - {()}
    return [row for row in rows if row.line not in tagged or _numeric_columns(row) in shapes]


def _numeric_columns(row: Row) -> tuple[int, ...]:
    return tuple(column for column, cell in enumerate(row.cells) if number(cell) is not None)


def _separator(lines: list[str]) -> str:
    """The first mark that gives three cells in half of the lines that any mark does, else space."""
    counts = {
        mark: sum(sum(map(bool, split_cells(line, mark))) >= 3 for line in lines)
        for mark in "\t;|, "
    }
    return next(mark for mark, count in counts.items() if 2 * count >= max(counts.values()))


def split_cells(line: str, separator: str) -> list[str]:
    if separator in "\t ":
        # Not `csv`: the sentences in SCWS have quotation marks that never close.
        cells = [cell.strip() for cell in (line.split("\t") if separator == "\t" else line.split())]
        cells = [cell[1:-1] if cell[1:] and cell[0] == cell[-1] == '"' else cell for cell in cells]
    else:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return stripped(cells)


def stripped(cells: list[str]) -> list[str]:
    """The cells without their padding, and without the empty ones at the end."""
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells
