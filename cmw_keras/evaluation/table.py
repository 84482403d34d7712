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


def read_text(path: PathLike, encoding: str) -> str:
    text = io.StringIO()
    for count, piece in enumerate(text_pieces(path, encoding), start=1):
        text.write(piece)
        if text.tell() > MAX_CHARACTERS or count > MAX_LINES:
            raise InputError(
                f"{path} is too large for a benchmark. The limits are {MAX_CHARACTERS:,} "
                f"characters and {MAX_LINES:,} lines."
            )
    return text.getvalue()


def split_lines(text: str) -> list[Line]:
    """Every line but blank ones, rules, `#` comments and `: section` lines."""
    lines, section = [], None
    text = unicodedata.normalize("NFC", text).replace("\ufeff", "").replace("\u200b", "")
    for line_number, line in enumerate(text.removesuffix("\x1a").split("\n"), start=1):
        if heading := _SECTION.fullmatch(line.strip()):
            section = heading[1].strip()
        elif not _NO_CELLS.fullmatch(line):
            lines.append(Line(line_number, line, section))
    return lines


def split_rows(path: PathLike, lines: list[Line]) -> list[Row]:
    try:
        separator = _separator([line.text for line in lines[:SAMPLE_LINES]])
        rows = [Row(place, split_cells(line, separator), section) for place, line, section in lines]
    except csv.Error as error:
        raise InputError(f"{path} is not a table: {error}.") from None
    for row in rows:
        if len(row.cells) > MAX_COLUMNS:
            raise InputError(f"{path}: {row} is over the limit of {MAX_COLUMNS:,} columns.")
    return rows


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
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells
