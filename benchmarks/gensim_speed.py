"""Times presets against gensim in corpus_file mode, on the same tokens, settings and cores.

Run it on an idle machine. A row is CONTEXT:OUTPUT, or CONTEXT:OUTPUT:EPOCHS.
"""

import argparse
from collections.abc import Iterator
from functools import partial
from typing import Any

import cmw_keras as ck
from benchmarks import Table
from benchmarks.peers import train_peer
from benchmarks.runs import Runs, add_run_arguments
from benchmarks.stopwatch import Stopwatch

SHOWN = ["WS-353", "SCWS", "RW", "Google", "MSR"]
SAMPLED = {"output": "negative_sampling"}

# Each peer, and our presets and options to set beside it.
ROWS: dict[str, tuple[str, list[str], dict[str, Any]]] = {
    "skipgram:ns": ("skip-gram", ["skipgram_plain", "skipgram_joint"], SAMPLED),
    "cbow:ns": ("CBOW", ["cbow_plain"], SAMPLED),
    "dm_mean:ns": ("Doc2Vec, mean", ["cbow_paragraph_vector"], SAMPLED),
    "skipgram:hs": ("skip-gram, HS", ["skipgram_plain"], {}),
    "cbow:hs": ("CBOW, HS", ["cbow_plain"], {}),
    "dm_concat:ns": ("Doc2Vec, concatenated", ["concat_paragraph_vector"], SAMPLED),
}
LOCK_FREE, ONE_THREAD = {"repeatable": False}, {"threads": 1}


def sampled_rate(
    corpus: ck.Corpus, preset: str, options: dict[str, Any], execution: Any, seconds: float
) -> float:
    """Words/s over some seconds of `fit`, after its first batch."""
    model = ck.create_model(preset, corpus, **options)
    model.compile(**execution)
    model.fit(corpus, epochs=1, callbacks=[watch := Stopwatch(seconds)], verbose=0)
    words = (len(watch.ends) - 1) / watch.params["steps"] * corpus.num_tokens
    return words / (watch.ends[-1] - watch.ends[0])


def compile_kernel() -> None:
    corpus = ck.Corpus.from_sentences([list("abcdefg")] * 50)
    ck.create_model("skipgram_plain", corpus, subsample=0, **SAMPLED).fit(
        corpus, epochs=1, verbose=0
    )


def parse_row(text: str) -> tuple[str, int | None]:
    context, output, *epochs = text.split(":")
    if (row := f"{context}:{output}") not in ROWS:
        raise argparse.ArgumentTypeError(f"{text} is none of {', '.join(ROWS)}")
    return row, int(epochs[0]) if epochs else None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run_arguments(parser)
    parser.add_argument(
        "--rows", nargs="+", type=parse_row, default=[(row, None) for row in ROWS], metavar="ROW"
    )
    parser.add_argument(
        "--seconds", type=float, default=6, help="on one thread; 0 also leaves out lock-free"
    )


def run(arguments: argparse.Namespace) -> Iterator[Table]:
    runs, labels = Runs(arguments), ["Preset", "Output, epochs"]
    rates, ratios = ["gensim's words/s", "Ours"], ["Ratio", "Lock-free", "One thread"]
    formats = dict.fromkeys(rates, "{:,.0f}") | {"Ratio": "**{:.1f}**"}
    speed = Table("speed", [*labels, "Against", *rates, *ratios], formats=formats)
    scores = Table("scores", [*labels, *SHOWN])
    compile_kernel()
    for row, own_epochs in arguments.rows:
        (peer, presets, options), epochs = ROWS[row], own_epochs or runs.epochs
        trained = train_peer(peer, runs.corpus, epochs, runs.folder_of(epochs))
        theirs = runs.record(
            f"gensim,{peer},epochs={epochs}", trained.seconds / epochs, trained.vectors()
        )
        for preset in presets:
            train = partial(runs.train, preset, reuse=False, epochs=epochs, **options)
            ours = train()
            found = [ours.words_per_second]
            if arguments.seconds and not preset.startswith("concat"):  # which is not on the kernel
                found += [
                    train(execution=LOCK_FREE).words_per_second,
                    sampled_rate(runs.corpus, preset, options, ONE_THREAD, arguments.seconds),
                ]
            label = f"`{preset}`", f"{row[-2:].upper()}, {epochs}"
            base = theirs.words_per_second
            speed.add(*label, peer, base, found[0], *(rate / base for rate in found))
            scores.add(*label, *ours.differences(theirs, SHOWN))
    yield speed
    yield scores
