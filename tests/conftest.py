import gc
import os
import signal

import numpy as np
import pytest

import cmw_keras as ck

# The models here are tiny, so optimising their machine code costs more than it saves.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0")
# A shell starts a background job with Ctrl-C ignored.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True, scope="module")
def spare_the_collector():
    """Traced graphs stay alive, and each full collection would walk them all."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session")
def topic_texts():
    """60 documents, each on one of 3 topics. A word's first letter is its topic."""
    random = np.random.default_rng(0)

    def sentence(topic):
        numbers = random.integers(0, 8, random.integers(3, 12))
        return " ".join(f"{topic}{number}" for number in numbers).capitalize() + "."

    def paragraph(topic):
        return " ".join(sentence(topic) for _ in range(random.integers(1, 5)))

    return ["\n\n".join(paragraph(topic) for _ in range(3)) for topic in "xyz" * 20]


@pytest.fixture(scope="session")
def topic_corpus(topic_texts):
    labels = [f"{text[0].lower()}-{number}" for number, text in enumerate(topic_texts)]
    return ck.Corpus.from_texts(topic_texts, labels=labels, lowercase=True, punctuation=False)


@pytest.fixture
def small_model(topic_corpus):
    def create(preset="skipgram_plain", corpus=topic_corpus, **overrides):
        defaults = {"dimension": 12, "window": 3, "subsample": 0, "min_count": 1}
        return ck.create_model(preset, corpus, **defaults | overrides)

    return create
