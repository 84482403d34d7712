"""Scores inferred vectors: is the unit nearest to a held-out paragraph in that paragraph's article?

It needs no labels, so it is how the settings of the upper levels are chosen. It prints a Markdown
table.
"""

import argparse
from collections import defaultdict
from typing import Any

import numpy as np

import cmw_keras as ck
from benchmarks.runs import print_header, print_row

QUERIES = 200
LEAST_PARAGRAPHS = 8
ROWS: list[tuple[str, dict[str, Any]]] = [
    ("skipgram_joint", {}),
    ("skipgram_joint", {"upper_negatives": 0}),
    ("skipgram_joint", {"upper_negatives": 5}),
    ("skipgram_joint", {"upper_weight": 5}),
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="+", help="files or folders of articles")
    texts = articles(ck.Corpus.build(parser.parse_args().sources))
    queries = [paragraphs.pop(paragraphs.index(max(paragraphs, key=len))) for paragraphs in texts]
    corpus = ck.Corpus.from_texts(map("\n\n".join, texts), lowercase=True, punctuation=False)
    print(f"{corpus.num_documents:,} articles, {corpus.num_tokens:,} tokens")

    print_header("Preset", "Setting", "Found")
    for preset, overrides in ROWS:
        options = {"output": "negative_sampling", "dimension": 100, **overrides}
        model = ck.create_model(preset, corpus, **options)
        model.fit(corpus, epochs=5, verbose=0)
        units = model.unit_vectors()
        found = [
            units.most_similar(vector, topn=1)[0][0].split("/")[0] == str(number)
            for number, vector in enumerate(model.infer_documents(queries[:QUERIES]))
        ]
        setting = ", ".join(f"`{name}={value!r}`" for name, value in overrides.items())
        print_row(f"`{preset}`", setting, f"{np.mean(found):.0%}")


if __name__ == "__main__":
    main()
