"""Keeps trained models and peers' scores, so that a benchmark that was stopped can go on."""

import argparse
import json
from collections.abc import Callable
from pathlib import Path


def add_cache_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--cache",
        type=Path,
        default=Path("build/benchmarks"),
        help="a folder for finished runs; empty it after changing the library",
    )


def cached_file(path: Path, write: Callable[[Path], object]) -> Path:
    """Calls `write` unless the file exists. The file gets its name only once it is whole."""
    if not path.exists():
        print(f"Making {path}", flush=True)
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_name(f"unfinished-{path.name}")
        write(unfinished)
        unfinished.replace(path)
    return path


def cached_score(path: Path, compute: Callable[[], float]) -> float:
    cached_file(path, lambda new: new.write_text(json.dumps(compute())))
    return json.loads(path.read_bytes())
