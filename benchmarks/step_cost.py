"""Times a training step at vocabularies of 100,000 and 1,000,000 words, for each optimizer.

The text is synthetic: every word once, then Zipf-distributed words. The sizes take turns, so that
a change in the machine's speed touches both. It needs about 12 GB, and prints a Markdown table.
"""

import time
from itertools import islice

import numpy as np

import cmw_keras as ck
from benchmarks.runs import print_header, print_row

SIZES = (100_000, 1_000_000)
TOKENS = 8_000_000
BATCHES = 16


def synthetic_corpus(size: int) -> ck.Corpus:
    random = np.random.default_rng(0)
    odds = 1 / np.arange(1, size + 1)
    ids = np.append(np.arange(size), random.choice(size, TOKENS - size, p=odds / odds.sum()))
    words = np.array([f"w{number}" for number in range(size)], dtype=object)
    return ck.Corpus.from_sentences(words[random.permutation(ids)].reshape(-1, 25).tolist())


def step_seconds(corpora: list[ck.Corpus], optimizer: str) -> np.ndarray:
    """The median time of a step on each corpus."""
    options = {"output": "negative_sampling", "min_count": 1, "optimizer": optimizer}
    models = [ck.create_model("skipgram_plain", corpus, **options) for corpus in corpora]
    epochs = [
        list(islice(model.make_batches(corpus, 0, training=True)[0].epoch(0), BATCHES))
        for model, corpus in zip(models, corpora, strict=True)
    ]
    seconds = []
    for batches in zip(*epochs, strict=True):
        for model, batch in zip(models, batches, strict=True):
            start = time.perf_counter()
            model.train_on_batch(batch)
            seconds.append((time.perf_counter() - start) / len(batch["word_ids"]))
    return np.median(np.reshape(seconds, (-1, len(corpora))), axis=0)


def main() -> None:
    corpora = [synthetic_corpus(size) for size in SIZES]
    print_header("Optimizer", *(f"{size:,} words" for size in SIZES), "Ratio")
    for optimizer in ("sgd", "adagrad", "adadelta"):
        small, large = step_seconds(corpora, optimizer)
        print_row(
            optimizer, f"{small * 1e3:.2f} ms", f"{large * 1e3:.2f} ms", f"{large / small:.2f}"
        )


if __name__ == "__main__":
    main()
