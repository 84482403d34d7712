"""Scores the ways in which a joint model can search its own documents, on Cranfield."""

import argparse
import json
from pathlib import Path

from runs import difference, print_header, print_row

import cmw_keras as ck

PRESETS = ["cmw_joint", "skipgram_joint"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds retrieval/")
    parser.add_argument("--epochs", type=int, default=20)
    arguments = parser.parse_args()
    folder = arguments.data / "retrieval/cranfield"
    corpus = ck.Corpus.build(
        folder / "docs.jsonl.bz2", lowercase=True, punctuation=False, label_field="id"
    )
    lines = (folder / "queries.jsonl").read_text(encoding="utf-8").splitlines()
    queries = {record["id"]: record["text"] for record in map(json.loads, lines)}
    texts = list(queries.values())

    print_header(
        "nDCG@10", "`nearest_documents`", "`index`", "`infer_documents`", "First less second"
    )
    for preset in PRESETS:
        model = ck.create_model(preset, corpus)
        model.fit(corpus, epochs=arguments.epochs, verbose=0)
        ways = [
            model.nearest_documents_batch(texts),
            model.text_encoder().index(corpus).search(texts),
            model.unit_vectors("document").most_similar_batch(model.infer_documents(texts)),
        ]
        found = [dict(zip(queries, map(dict, rankings), strict=True)) for rankings in ways]
        results = [ck.evaluate_search(own, queries, folder / "qrels.tsv") for own in found]
        scores = (f"{100 * result.score:.1f}" for result in results)
        print_row(f"`{preset}`", *scores, difference(*results[:2]))


if __name__ == "__main__":
    main()
