"""The tables in `results/`, and their places in the manual."""

import dataclasses
import json
import re
from pathlib import Path
from typing import Any

from benchmarks.provenance import caption
from benchmarks.table import Table

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "benchmarks/results"
PLACE = re.compile(r"^<!-- table: (\w+)/(\S+) -->\n(?s:.*?)^<!-- end -->", re.MULTILINE)


def load(benchmark: str) -> dict[str, tuple[Table, dict[str, Any]]]:
    """A benchmark's saved tables by name, each with its provenance."""
    path, tables = RESULTS / f"{benchmark}.json", {}
    for name, saved in (json.loads(path.read_bytes()) if path.exists() else {}).items():
        provenance = saved.pop("provenance")
        tables[name] = Table(name, **saved), provenance
    return tables


def save(benchmark: str, table: Table, provenance: dict[str, Any]) -> None:
    """Replaces the table of that name, and keeps the benchmark's others."""
    entries = []
    for name, (saved, source) in (load(benchmark) | {table.name: (table, provenance)}).items():
        fields = {"provenance": source} | dataclasses.asdict(saved)
        del fields["name"]
        # One line a row, so that a diff shows which rows changed.
        rows = ",\n".join(f"      {_json(row)}" for row in fields.pop("rows"))
        head = "".join(f'    "{key}": {_json(value)},\n' for key, value in fields.items())
        entries.append(f'  {_json(name)}: {{\n{head}    "rows": [\n{rows}\n    ]\n  }}')
    content = "{\n" + ",\n".join(entries) + "\n}\n"
    (RESULTS / f"{benchmark}.json").write_text(content, encoding="utf-8")


def pages() -> list[Path]:
    return [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def filled(page: str) -> str:
    """A page's text, with each marked place holding its saved table."""

    def fill(place: re.Match[str]) -> str:
        benchmark, name = place.groups()
        if place[0].count("<!-- table: ") > 1:
            raise ValueError(f"The place of {benchmark}/{name} has no <!-- end -->.")
        if name not in (tables := load(benchmark)):
            raise ValueError(f"{benchmark}.json has no table {name!r}, only {list(tables)}.")
        table, provenance = tables[name]
        body = f"{table.markdown()}\n\n<sub>{caption(provenance)}</sub>"
        return f"<!-- table: {benchmark}/{name} -->\n\n{body}\n\n<!-- end -->"

    return PLACE.sub(fill, page)


def update_pages() -> None:
    """Rewrites the pages that are out of date, and names the tables that no page shows."""
    shown, faults = set(), []
    for page in pages():
        text = page.read_text(encoding="utf-8")
        shown |= set(PLACE.findall(text))
        try:
            new = filled(text)
        except ValueError as error:  # The other pages can still be written.
            faults.append(f"{page.relative_to(ROOT)}: {error}")
            continue
        if new != text:
            page.write_text(new, encoding="utf-8")
            print(f"Updated {page.relative_to(ROOT)}")
    saved = {(path.stem, name) for path in RESULTS.glob("*.json") for name in load(path.stem)}
    for benchmark, name in sorted(saved - shown):
        print(f"No page shows {benchmark}/{name}")
    if faults:
        raise SystemExit("\n".join(faults))


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)
