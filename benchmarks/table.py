"""What a benchmark returns."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

Cell = str | int | float | None


@dataclass
class Table:
    """Rows of Markdown text or numbers, with a name that is unique within the benchmark.

    Numbers are saved in full. They are shown by their column's template in `formats`, such as
    `{"Time": "{:.2f} ms"}`, or else with one decimal. None is an empty cell.
    """

    name: str
    columns: list[str]
    rows: list[list[Cell]] = field(default_factory=list)
    formats: dict[str, str] = field(default_factory=dict)

    def add(self, *cells: Any) -> None:
        """Appends a row, which may be short of its last cells."""
        if len(cells) > len(self.columns):
            raise ValueError(f"{self.name} has {len(self.columns)} columns, but got {cells}.")
        row = [cell.item() if isinstance(cell, np.generic) else cell for cell in cells]
        self.rows.append(row + [None] * (len(self.columns) - len(row)))

    def markdown(self) -> str:
        lines = [self.columns, ["---"] * len(self.columns)]
        for row in self.rows:
            lines.append([self._shown(*pair) for pair in zip(self.columns, row, strict=True)])
        return "\n".join(f"| {' | '.join(line)} |" for line in lines)

    def _shown(self, column: str, cell: Cell) -> str:
        if cell is None or isinstance(cell, str):
            return cell or ""
        return self.formats.get(column, "{:,}" if isinstance(cell, int) else "{:,.1f}").format(cell)
