"""Similarity, analogy and segmentation benchmarks, read as they are published."""

import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from cmw_keras.errors import InputError, warn
from cmw_keras.evaluation.columns import Layout, find_layout
from cmw_keras.evaluation.segmentations import are_segmentations, parse_segmentations
from cmw_keras.evaluation.table import number, read_text, split_lines, split_rows
from cmw_keras.files import PathLike

_GOOGLE_SYNTACTIC = re.compile(r"gram\d.*")
_MSR_TAG = re.compile(r"(jj|nn|vb)[a-z]*_\1[a-z]*")
_MSR_GROUPS = {"jj": "adjectives", "nn": "nouns", "vb": "verbs"}


@dataclass(frozen=True, eq=False)
class Benchmark:
    """Rated pairs, words with their morphs, judged queries, or analogies: a is to b as c is to d.

    Attributes:
        items: Two words or texts each if there are `ratings`, one word if `segmentations`, a
            query's id and text if `judgements`, else four words.
        categories: The positions in `items` of each category, and of each group of categories.
        segmentations: For each item, its alternatives, which are lists of morphs.
        judgements: For each item, the grade of each relevant document.
    """

    name: str
    items: list[tuple[str, ...]] = field(repr=False)
    ratings: np.ndarray | None = field(default=None, repr=False)
    categories: dict[str, np.ndarray] = field(default_factory=dict, repr=False)
    segmentations: list[list[list[str]]] | None = field(default=None, repr=False)
    judgements: list[dict[str, float]] | None = field(default=None, repr=False)

    @property
    def kind(self) -> str:
        """One of "similarity", "analogy", "segmentation" or "search"."""
        if self.judgements is not None:
            return "search"
        if self.segmentations is not None:
            return "segmentation"
        return "analogy" if self.ratings is None else "similarity"

    @property
    def has_sentences(self) -> bool:
        """Whether it rates pairs, most of which have a side of three words or more."""
        long = sum(any(len(side.split()) >= 3 for side in item) for item in self.items)
        return self.kind == "similarity" and 2 * long > len(self)

    def __len__(self) -> int:
        return len(self.items)

    def category(self, name: str) -> "Benchmark":
        """The benchmark of just one category.

        Args:
            name: A key of `categories`.
        """
        positions = self.categories[name]
        ratings = None if self.ratings is None else self.ratings[positions]
        gold = self.segmentations and [self.segmentations[position] for position in positions]
        items = [self.items[position] for position in positions]
        return Benchmark(name, items, ratings, segmentations=gold)


def read_benchmark(
    path: PathLike, *, score_column: str | int | None = None, encoding: str = "utf-8"
) -> Benchmark:
    """Reads a similarity, analogy or segmentation file. Its contents tell its kind and layout.

    Args:
        path: The file, compressed or not.
        score_column: The ratings' header name, or column number from 1, where it is ambiguous.
        encoding: That of the file. It is never guessed.

    Returns:
        What `evaluate` and `compare` take in place of a file, to read it only once.
    """
    text, name = read_text(path, encoding), benchmark_name(path)
    if are_segmentations(lines := split_lines(text)):
        return _segmentation_benchmark(name, parse_segmentations(path, lines))
    rows = split_rows(path, split_lines(text, hashtags=True) if "#" in text else lines)
    try:
        layout = find_layout(rows, score_column)
        items = _items(layout)
        for row in layout.doubtful:
            warn(f"{path}: took {row} for a title or header. Start it with # if so, or mend it.")
        if layout.score is None:
            return Benchmark(name, items, categories=_categories(layout))
        return Benchmark(name, items, _ratings(layout, layout.score))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def benchmark_name(path: PathLike) -> str:
    return re.sub(r"(\.(txt|csv|tsv|tab))?(\.(gz|bz2|xz|zst))?$", "", Path(path).name, flags=re.I)


def _segmentation_benchmark(name: str, gold: dict[str, list[list[str]]]) -> Benchmark:
    # Marks count as letters, or no word with a Devanagari vowel sign would be alphabetic.
    alphabetic = np.array([all(unicodedata.category(c)[0] in "LM" for c in word) for word in gold])
    groups = {"alphabetic": alphabetic, "other": ~alphabetic}
    categories = {label: np.flatnonzero(group) for label, group in groups.items() if group.any()}
    return Benchmark(name, [(word,) for word in gold], None, categories, list(gold.values()))


def _items(layout: Layout) -> list[tuple[str, ...]]:
    items = [tuple(row[column] for column in layout.words) for row in layout.rows]
    for row, item in zip(layout.rows, items, strict=True):
        if not all(item):
            raise InputError(
                f"Expected {len(item)} words on {row}, separated as on the other lines. "
                "Mend the line, or start it with # if it is a note."
            )
    return items


def _ratings(layout: Layout, column: int) -> np.ndarray:
    ratings = [number(row[column]) for row in layout.rows]
    if None in ratings:
        row = layout.rows[ratings.index(None)]
        raise InputError(
            f"The score on {row} is {row[column][:30]!r}, not a number. "
            "Mend the line, or start it with # to leave it out."
        )
    return np.array(ratings, float)


def _categories(layout: Layout) -> dict[str, np.ndarray]:
    column = layout.category
    labels = [row.section if column is None else row[column] for row in layout.rows]
    if not any(labels):
        return {}
    is_google = any(label and _GOOGLE_SYNTACTIC.fullmatch(label.lower()) for label in labels)
    groups, categories = defaultdict(list), defaultdict(list)
    for position, (row, label) in enumerate(zip(layout.rows, labels, strict=True)):
        if not label:
            raise InputError(
                f"There is no category for {row}, though other lines have one. "
                "Give it one, or start it with # if it is a title."
            )
        categories[label].append(position)
        if is_google:
            is_syntactic = _GOOGLE_SYNTACTIC.fullmatch(label.lower())
            groups["syntactic" if is_syntactic else "semantic"].append(position)
        elif tag := _MSR_TAG.fullmatch(label.lower()):
            groups[_MSR_GROUPS[tag[1]]].append(position)
    return {name: np.array(positions) for name, positions in (groups | categories).items()}
