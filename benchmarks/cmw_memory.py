"""Takes one whole optimizer step of `cmw_wikipedia`, and prints its time and peak memory.

python -m benchmarks cmw_memory corpus.h5

The corpus needs trees, and 51,200 triples or more. The peak is read as Linux reports it.
"""

import argparse
import resource
import time

import numpy as np

import cmw_keras as ck
from benchmarks.runs import print_header, print_row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    corpus = ck.Corpus.open(parser.parse_args().corpus)
    model = ck.create_model("cmw_wikipedia", corpus)
    if len(model.make_batches(corpus, 0, training=True)[0].triples) < model.settings.batch_size:
        parser.error("The corpus has too few triples for one step.")
    before = [weight.numpy() for weight in model.trainable_weights]
    start = time.perf_counter()
    model.fit(corpus, steps_per_epoch=model.settings.accumulation_steps, verbose=2)
    minutes = (time.perf_counter() - start) / 60
    pairs = zip(before, model.trainable_weights, strict=True)
    moved = sum(not np.array_equal(old, new.numpy()) for old, new in pairs)
    print_header("Triples", "Target words", "Weights moved", "Minutes", "Peak, GB")
    print_row(
        f"{model.settings.batch_size:,}",
        f"{len(model.vocabulary):,}",
        f"{moved} of {len(before)}",
        f"{minutes:.0f}",
        f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.1f}",
    )


if __name__ == "__main__":
    main()
