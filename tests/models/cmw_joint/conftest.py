import keras
import numpy as np
import pytest

import cmw_keras as ck

SUFFIXES = ["", "ed", "ing", "s"]
SMALL = {"dimension": 16, "subsample": 0, "min_count": 3, "spelling_units": 8}


def draw_roots(seed, count):
    random = np.random.default_rng(seed)
    letters = ["bdfgklmnprtvz", "aeiou"] * 2 + ["bfklmprtvz"]
    return ["".join(random.choice(list(choices)) for choices in letters) for _ in range(count)]


def draw_texts(topics, documents, seed=0):
    """Each document keeps to one topic's roots, and each root takes every suffix."""
    random = np.random.default_rng(seed)

    def sentence(roots):
        suffixes = random.choice(SUFFIXES, 10, p=[0.4, 0.2, 0.2, 0.2])
        # Without words that have no root, an ending's having one would be no surprise.
        rare = "".join(random.choice(list("bdfklaeiou"), random.integers(6, 10)))
        return (
            " ".join([*(random.choice(roots) + one for one in suffixes), rare]).capitalize() + "."
        )

    return [
        "\n\n".join(" ".join(sentence(roots) for _ in range(3)) for _ in range(3))
        for roots in topics * (documents // len(topics))
    ]


@pytest.fixture(scope="session")
def topics():
    """Four lists of roots. The last is not in `planted`."""
    roots = draw_roots(0, 80)
    return [roots[first::4] for first in range(4)]


@pytest.fixture(scope="session")
def make_texts():
    return draw_texts


@pytest.fixture(scope="session")
def planted(topics):
    labels = [f"{number % 3}-{number}" for number in range(90)]
    texts = draw_texts(topics[:3], 90)
    return ck.Corpus.from_texts(texts, labels=labels, lowercase=True, punctuation=False)


@pytest.fixture(scope="session")
def create(planted):
    return lambda corpus=planted, **more: ck.create_model("cmw_joint", corpus, **SMALL | more)


@pytest.fixture(scope="session")
def trained(create, planted, tmp_path_factory):
    """A model after 4 epochs. Its `folder` has a checkpoint from each. Tests must not change it."""
    model, folder = create(), tmp_path_factory.mktemp("checkpoints")
    callbacks = [
        keras.callbacks.ModelCheckpoint(str(folder / "{epoch}.keras")),
        keras.callbacks.CSVLogger(folder / "log.csv"),
    ]
    model.fit(planted, epochs=4, callbacks=callbacks, verbose=0)
    model.folder = folder
    return model
