"""The demo's timing of word2vec: ours and gensim's, on the same tokens, settings and cores."""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from cmw_keras import models

if TYPE_CHECKING:
    from cmw_keras.corpus import Corpus
    from cmw_keras.models.base import CorpusModel

PRESETS = {"skip-gram": "skipgram_plain", "CBOW": "cbow_plain"}
EPOCHS = 5


def compare_speeds(corpus: "Corpus") -> dict[str, dict[str, float]]:
    """For each method, the words a second of `cmw_keras` and of `gensim`.

    Both are timed from a built vocabulary to trained vectors. The kernel must be compiled already.
    """
    words = EPOCHS * corpus.num_tokens
    speeds = {}
    with tempfile.TemporaryDirectory() as folder:
        lines = Path(folder, "sentences.txt")  # gensim is fastest when it reads a file by itself
        lines.write_text("\n".join(map(" ".join, corpus.sentences())), "utf-8")
        for method, preset in PRESETS.items():
            model = models.create_model(preset, corpus, output="negative_sampling")
            ours = partial(model.fit, corpus, verbose=0)
            speeds[method] = {
                "cmw_keras": words / _seconds(ours),
                "gensim": words / _seconds(_gensim_like(model, lines)),
            }
    return speeds


def _gensim_like(model: "CorpusModel", lines: Path) -> Callable[..., object]:
    """The `train` of a gensim model that has the settings of ours."""
    from gensim.models import Word2Vec

    settings = model.settings
    theirs = Word2Vec(
        sg=settings.context == "skipgram",
        vector_size=settings.dimension,
        window=settings.window,
        negative=settings.negatives,
        sample=settings.subsample,
        min_count=settings.min_count,
        alpha=settings.default_rate(),
        workers=model.execution.cores,
    )
    theirs.build_vocab(corpus_file=str(lines))
    return partial(theirs.train, corpus_file=str(lines), total_words=theirs.corpus_total_words)


def _seconds(train: Callable[..., object]) -> float:
    start = time.perf_counter()
    train(epochs=EPOCHS)
    return time.perf_counter() - start
