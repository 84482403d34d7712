"""Times presets against gensim in corpus_file mode, on the same tokens, settings and cores.

Run it on an idle machine. It prints a Markdown table.
"""

from typing import Any

import joblib

import cmw_keras as ck
from benchmarks.devices import Stopwatch
from benchmarks.peers import train_peer
from benchmarks.runs import Runs, argument_parser, print_header, print_row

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
    model.fit(corpus, callbacks=[watch := Stopwatch(seconds)], verbose=0)
    words = (len(watch.ends) - 1) / watch.params["steps"] * corpus.num_tokens
    return words / (watch.ends[-1] - watch.ends[0])


def compile_kernel() -> None:
    corpus = ck.Corpus.from_sentences([list("abcdefg")] * 50)
    ck.create_model("skipgram_plain", corpus, subsample=0, **SAMPLED).fit(corpus, verbose=0)


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--seconds", type=float, default=6, help="of training on one thread")
    arguments = parser.parse_args()
    runs = Runs(arguments)
    compile_kernel()
    print(f"{runs.corpus.num_tokens:,} tokens, {runs.epochs} epochs, {joblib.cpu_count()} cores")
    print_header("Trainer", "Words/s", "Ratio", "Lock-free", "One thread", *SHOWN)
    for peer, presets, options in map(ROWS.__getitem__, arguments.rows):
        trained = train_peer(peer, runs.corpus, runs.epochs, runs.folder)
        theirs = runs.record(f"gensim,{peer}", trained.seconds / runs.epochs, trained.vectors())
        speed = f"{theirs.words_per_second / 1000:,.0f}k"
        print_row(f"gensim {peer}", speed, "", "", "", *theirs.scores(SHOWN))
        for preset in presets:
            ours = runs.train(preset, reuse=False, **options)
            rates = [ours.words_per_second]
            if not preset.startswith("concat"):  # which is not on the kernel
                free = runs.train(preset, reuse=False, execution=LOCK_FREE, **options)
                alone = sampled_rate(runs.corpus, preset, options, ONE_THREAD, arguments.seconds)
                rates += [free.words_per_second, alone]
            ratios = [f"{rate / theirs.words_per_second:.2f}" for rate in rates]
            ratios += [""] * (3 - len(ratios))
            speed = f"{ours.words_per_second / 1000:,.0f}k"
            print_row(f"`{preset}`", speed, *ratios, *ours.differences(theirs, SHOWN))


if __name__ == "__main__":
    main()
