"""Times presets against gensim in corpus_file mode, on the same tokens, settings and cores.

Run it on an idle machine. It prints a Markdown table.
"""

import os
import tempfile
import time
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

from gensim.models import Doc2Vec, Word2Vec
from runs import Run, Runs, argument_parser, print_header, print_row

import cmw_keras as ck
from cmw_keras.models import PRESETS

SHOWN = ["WS-353", "SCWS", "RW", "Google", "MSR"]
OUTPUTS: dict[str, dict[str, Any]] = {"ns": {"output": "negative_sampling"}, "hs": {}}

# Each peer's class and options, and our presets to set beside it.
PEERS: dict[str, tuple[Any, dict[str, int], list[str]]] = {
    "skipgram": (Word2Vec, {"sg": 1}, ["skipgram_plain", "skipgram_joint"]),
    "cbow": (Word2Vec, {"sg": 0}, ["cbow_plain"]),
    "dm_mean": (Doc2Vec, {"dm": 1, "dm_mean": 1}, ["cbow_paragraph_vector"]),
    "dm_concat": (Doc2Vec, {"dm": 1, "dm_concat": 1}, ["concat_paragraph_vector"]),
}
ROWS = [f"{peer}:{output}" for peer in PEERS for output in OUTPUTS]


def lines(corpus: ck.Corpus, *, paragraphs: bool) -> Iterator[str]:
    """A sentence a line for Word2Vec. Doc2Vec gives a line a vector, so it gets paragraphs."""
    sentences = map(" ".join, corpus.sentences())
    if not paragraphs:
        yield from sentences
        return
    owners = (row for span in corpus.spans(1 << 20) for row in corpus.read(span).paragraphs)
    for _, group in groupby(zip(owners, sentences, strict=True), key=lambda pair: pair[0]):
        yield " ".join(sentence for _, sentence in group)


def train_peer(runs: Runs, peer: str, output: str) -> Run:
    """Times `train` alone, as `fit` alone is timed for ours: neither counts the vocabulary."""
    kind, options, presets = PEERS[peer]
    settings: Any = PRESETS[presets[0]].settings
    model = kind(
        vector_size=settings.dimension,
        window=settings.window,
        min_count=settings.min_count,
        sample=settings.subsample,
        alpha=settings.default_rate(),
        hs=int(output == "hs"),
        negative=settings.negatives * (output == "ns"),
        workers=os.cpu_count(),
        **options,
    )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "tokens.txt")
        with path.open("w", encoding="utf-8") as file:
            file.writelines(f"{line}\n" for line in lines(runs.corpus, paragraphs=kind is Doc2Vec))
        model.build_vocab(corpus_file=str(path))
        start = time.perf_counter()
        model.train(
            corpus_file=str(path),
            total_examples=model.corpus_count,
            total_words=model.corpus_total_words,
            epochs=runs.epochs,
        )
        seconds = time.perf_counter() - start
    vectors = ck.WordVectors(model.wv.index_to_key, model.wv.vectors)
    return runs.record(f"gensim,{peer},{output}", seconds / runs.epochs, vectors)


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=ROWS)
    arguments = parser.parse_args()
    runs = Runs(arguments)
    print(f"{runs.corpus.num_tokens:,} tokens, {runs.epochs} epochs, {os.cpu_count()} cores")
    print_header("Trainer", "Output", "Words/s", "Ratio", *SHOWN)
    for row in arguments.rows:
        peer, output = row.split(":")
        theirs = train_peer(runs, peer, output)
        speed = f"{theirs.words_per_second / 1000:,.0f}k"
        print_row(f"gensim {peer}", output.upper(), speed, "", *theirs.scores(SHOWN))
        for preset in PEERS[peer][2]:
            ours = runs.train(preset, reuse=False, **OUTPUTS[output])
            speed = f"{ours.words_per_second / 1000:,.0f}k"
            ratio = f"{ours.words_per_second / theirs.words_per_second:.2f}"
            print_row(f"`{preset}`", output.upper(), speed, ratio, *ours.scores(SHOWN))


if __name__ == "__main__":
    main()
