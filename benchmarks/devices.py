"""The speed of each family's Keras graph on this machine's GPU, or with none on its CPU.

The host's speed is that of making the batches alone, which training cannot pass. For quality
with a GPU's steps, run `step_size.py` too.
"""

import argparse
import time
from itertools import islice
from typing import Any

import keras

import cmw_keras as ck
from benchmarks.runs import print_header, print_row
from cmw_keras import backend

ROWS: dict[str, dict[str, Any]] = {
    "skipgram_plain": {"output": "negative_sampling"},
    "skipgram_joint": {},
    "cbow_joint": {},
    "concat_joint": {},
    "cmw_joint": {},
    "glove": {},
    "levy_embedding": {},
    "cmw_small": {},
    "cmw_wikipedia": {},
}


class Stopwatch(keras.callbacks.Callback):
    """Stops training `seconds` after the first batch, which waits for compilation."""

    def __init__(self, seconds: float) -> None:
        super().__init__()
        self.seconds, self.ends = seconds, list[float]()

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self.ends.append(time.perf_counter())
        if len(self.ends) > 2 and self.ends[-1] - self.ends[0] > self.seconds:
            self.model.stop_training = True


def speeds(model: Any, corpus: ck.Corpus, seconds: float) -> tuple[float, float]:
    """The words a second of training, and of the host alone."""
    model.compile(fused=False)
    model.fit(corpus, epochs=10_000, callbacks=[watch := Stopwatch(seconds)], verbose=0)
    batches, _ = model.make_batches(corpus, 0.0, training=True)
    words = batches.words / batches.count
    start = time.perf_counter()
    made = sum(1 for _ in islice(batches.epoch(0), max(len(watch.ends), 64)))
    host = made * words / (time.perf_counter() - start)
    return (len(watch.ends) - 1) * words / (watch.ends[-1] - watch.ends[0]), host


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", help="from cmw-keras prepare --lowercase --no-punctuation")
    parser.add_argument("parsed", help="a corpus with trees, for CMW")
    parser.add_argument("--presets", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--seconds", type=float, default=20, help="of training for each")
    parser.add_argument("--precision", default="float32", help="or mixed_bfloat16, mixed_float16")
    arguments = parser.parse_args()
    keras.config.set_dtype_policy(arguments.precision)
    print(f"{backend.NAME} on a {'GPU' if backend.has_accelerator() else 'CPU'}")
    print_header("Preset", "Changes", "Words/s", "Host's words/s")
    for preset in arguments.presets:
        parsed = preset in ("cmw_small", "cmw_wikipedia")
        corpus = ck.Corpus.open(arguments.parsed if parsed else arguments.corpus)
        model = ck.create_model(preset, corpus, **ROWS[preset])
        figures = (f"{speed:,.0f}" for speed in speeds(model, corpus, arguments.seconds))
        print_row(f"`{preset}`", ", ".join(map(str, ROWS[preset].values())), *figures)


if __name__ == "__main__":
    main()
