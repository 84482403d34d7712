"""The collections that text vectors are scored on."""

import json
from dataclasses import dataclass, field
from pathlib import Path

from xopen import xopen

SEARCH = ("cranfield", "scifact")
CLASSIFICATION = ("r8", "ohsumed", "20ng", "turkish")
TITLES = {
    "cranfield": "Cranfield",
    "scifact": "SciFact",
    "r8": "R8",
    "ohsumed": "Ohsumed",
    "sts": "STS",
    "20ng": "20 Newsgroups",
    "turkish": "Turkish news",
}
TURKISH_STRIDE = 4  # One article in this many is used, and every fifth of those is for testing.


@dataclass
class Task:
    """`texts` are trained on. `others` are only encoded: queries, test texts or sentences."""

    name: str
    texts: list[str]
    others: list[str]
    labels: list[str] = field(default_factory=list)
    other_labels: list[str] = field(default_factory=list)
    language: str = "en"


def records(path: Path) -> list[dict[str, str]]:
    with xopen(path, encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def load(data: Path, name: str) -> Task:
    if name == "sts":
        return _sentence_pairs(data)
    if name in SEARCH:
        folder = data / "retrieval" / name
        first, second = records(folder / "docs.jsonl.bz2"), records(folder / "queries.jsonl")
    elif name == "turkish":
        news = records(data / "languages/tr/news.jsonl.bz2")[::TURKISH_STRIDE]
        first, second = [one for row, one in enumerate(news) if row % 5], news[::5]
    else:
        folder = data / "classification" / name
        first, second = (records(folder / f"{part}.jsonl.bz2") for part in ("train", "test"))
    key = "id" if name in SEARCH else "label"
    return Task(
        name,
        [f"{one.get('title', '')}\n{one['text']}".strip() for one in first],
        [one["text"] for one in second],
        [one[key] for one in first],
        [one[key] for one in second],
        "tr" if name == "turkish" else "en",
    )


def _sentence_pairs(data: Path) -> Task:
    """Trains on Wikipedia's articles. Each pair's sentences are adjacent in `others`."""
    articles = []
    for path in sorted(data.glob("wikipedia/*/*.bz2")):
        with xopen(path, encoding="utf-8") as file:
            articles += [one.partition(">\n")[2] for one in file.read().split("</doc>")[:-1]]
    lines = (data / "sentences/stsb-dev.tsv").read_text(encoding="utf-8").rstrip().split("\n")
    return Task("sts", articles, [one for line in lines for one in line.split("\t")[1:3]])
