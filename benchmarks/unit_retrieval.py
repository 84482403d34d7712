"""Scores inferred vectors: is the unit nearest to a held-out paragraph in that paragraph's article?

It needs no labels, so it is how the settings of the upper levels are chosen.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

import cmw_keras as ck
from benchmarks import Table
from benchmarks.seeded_runs import shown
from benchmarks.wang_tables import LONGER_STEPS

QUERIES = 200
LEAST_PARAGRAPHS = 8
ROWS: list[tuple[str, dict[str, Any]]] = [
    ("skipgram_joint", {}),
    ("skipgram_joint", {"upper_negatives": 0}),
    ("skipgram_joint", {"upper_negatives": 5}),
    ("skipgram_joint", {"upper_weight": 5}),
    ("skipgram_joint", LONGER_STEPS),
    ("skipgram_joint", {"upper_targets": "separate"}),
    ("skipgram_joint", {"warmup_epochs": 2}),
    ("skipgram_paragraph_vector", {}),
    ("cbow_joint", {}),
    ("cbow_paragraph_vector", {}),
]


def articles(corpus: ck.Corpus) -> list[list[str]]:
    """The paragraphs of each article that has enough of them."""
    whole = corpus.read(range(corpus.num_sentences))
    documents: dict[int, dict[int, list[str]]] = defaultdict(lambda: defaultdict(list))
    for row, sentence in enumerate(corpus.sentences()):
        documents[whole.documents[row]][whole.paragraphs[row]] += sentence
    texts = [list(map(" ".join, paragraphs.values())) for paragraphs in documents.values()]
    return [paragraphs for paragraphs in texts if len(paragraphs) >= LEAST_PARAGRAPHS]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("sources", nargs="+", help="files or folders of articles")
    parser.add_argument("--threads", type=int, help="of the kernel; by default, all")


def run(arguments: argparse.Namespace) -> Iterator[Table]:
    texts = articles(ck.Corpus.build(arguments.sources))
    queries = [paragraphs.pop(paragraphs.index(max(paragraphs, key=len))) for paragraphs in texts]
    corpus = ck.Corpus.from_texts(map("\n\n".join, texts), lowercase=True, punctuation=False)
    print(f"{corpus.num_documents:,} articles, {corpus.num_tokens:,} tokens")

    table = Table("found", ["Preset", "Settings", "Found"], formats={"Found": "{:.0%}"})
    for preset, overrides in ROWS:
        options = {"output": "negative_sampling", "dimension": 100, **overrides}
        model = ck.create_model(preset, corpus, **options)
        model.compile(threads=arguments.threads)
        model.fit(corpus, epochs=5, verbose=0)
        units = model.unit_vectors()
        found = [
            units.most_similar(vector, topn=1)[0][0].split("/")[0] == str(number)
            for number, vector in enumerate(model.infer_documents(queries[:QUERIES]))
        ]
        table.add(f"`{preset}`", shown(overrides), np.mean(found))
    yield table
