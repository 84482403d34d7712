"""Writes tiny files in the current formats, and the answers that each gives.

Run it once for each format version, with the release that has that version. Never replace a file.

    PRESET              a model
    phrases/PRESET      a model of a Turkish corpus with phrases
    compact/PRESET      an int8 file from `save_for_inference`
    interrupted/PRESET  a checkpoint, from after the first of two epochs
    checkpoint          one of a sharded run, cut short after its first batch
    corpora             a corpus of texts, and one of pairs
"""

import json
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

import keras
import numpy as np

import cmw_keras as ck
from cmw_keras.corpus import layout
from cmw_keras.models.archive import FORMAT_VERSION
from cmw_keras.training.checkpoint_file import VERSION

FOLDER = Path(__file__).parent
TEXTS = [
    "The cat walks home. The dog walked home. Cats walk.\n\nA café opens. We go. We eat.",
    "The dog barks. The cat barked. Dogs bark.\n\nWe walk home. A dog eats. A cat eats.",
]
NEW_TEXT = "Dr. Can IŞIK New York büyük. The catz walked."
OPTIONS = {
    "cmw_joint": {"dimension": 4, "subsample": 0, "spelling_units": 2},
    "cmw_small": {"dimension": 4, "character_dimension": 2, "batch_size": 2},
    "cmw_text": {"dimension": 12, "learned_dimension": 4, "hashed_share": 0.5, "batch_size": 2},
    "concat_joint": {"dimension": 4, "subsample": 0, "output": "nce", "optimizer": "adagrad"},
    "skipgram_joint": {"dimension": 4, "subsample": 0},
    "glove": {"dimension": 4},
    "levy_explicit": {"window": 1},
}


def corpus():
    return ck.Corpus.from_texts(TEXTS, lowercase=True, parser="chain")


def turkish_corpus(path=None):
    texts = [*TEXTS, "IŞIK İzmir'de. Dr. Can New York'u sever. " + "New York büyük. We go. " * 12]
    options = {"language": "tr", "phrases": 0.3, "lowercase": True, "parser": "chain"}
    return ck.Corpus.from_texts(texts, path, labels=["a", "b", "ç"], **options)


def contents(corpus):
    passage = corpus.read(range(corpus.num_sentences))
    return {
        "sentences": list(corpus.sentences()),
        "heads": passage.heads.tolist() if corpus.has_trees else None,
        "paragraphs": passage.paragraphs.tolist(),
        "documents": passage.documents.tolist(),
        "counts": dict(zip(corpus.words, corpus.counts.tolist(), strict=True)),
        "labels": corpus.labels,
        "has_pairs": corpus.has_pairs,
        "fingerprint": corpus.fingerprint,
        "new_text": corpus.text_settings.split(NEW_TEXT),
    }


def answers(model):
    vectors = model.word_vectors()
    found = {"words": vectors.embed(["cat", "café", *["catz"] * bool(vectors.encoder)])}
    if hasattr(model, "embed_sentences"):
        found["sentence"] = model.embed_sentences(["The cats walked."])
        found["new_text"] = model.embed_sentences([NEW_TEXT])
    if hasattr(model, "matrix"):
        found["documents"] = model.unit_vectors("document").matrix
    if model.name == "cmw_joint" and hasattr(model, "assets") and model.assets.bags:
        found["nearest"] = np.array([cosine for _, cosine in model.nearest_documents(NEW_TEXT)])
    return {name: array.tolist() for name, array in found.items()}


def sharded_model(version=VERSION):
    optimizer = "adagrad" if version == 1 else "sgd"  # on the graph, and on the kernel
    options = OPTIONS["skipgram_joint"] | {"optimizer": optimizer, "unit_memory": 0.0002}
    return ck.create_model("skipgram_joint", corpus(), min_count=1, **options)


def checkpointed_run(model, path, *callbacks):
    callbacks = [*callbacks, ck.callbacks.Checkpoint(path, batches=1)]
    model.fit(corpus(), epochs=2, callbacks=callbacks, verbose=0)


def write_corpora():
    paths = [FOLDER / "corpora" / f"{kind}-{layout.VERSION}.hdf5" for kind in ("texts", "pairs")]
    pairs = ck.Corpus.from_pairs([TEXTS, ("Why?", "It rains.")], paths[1], punctuation=False)
    for written in turkish_corpus(paths[0]), pairs:
        written.path.with_suffix(".json").write_text(json.dumps(contents(written)) + "\n")


def write_checkpoint():
    stop = keras.callbacks.LambdaCallback(on_train_batch_end=lambda batch, _: batch and sys.exit())
    checkpointed_run(
        sharded_model(), FOLDER / "checkpoints" / f"skipgram_joint-{VERSION}.keras", stop
    )


def write_model(kind, preset):
    text = turkish_corpus() if kind == "phrases" else corpus()
    path = FOLDER / kind / f"{preset}-{VERSION if kind == 'interrupted' else FORMAT_VERSION}.keras"
    model = ck.create_model(preset, text, min_count=1, **OPTIONS[preset])
    if hasattr(model, "fit_splitter"):
        model.fit_splitter(text)
    if kind == "interrupted":
        stop = keras.callbacks.LambdaCallback(on_epoch_begin=lambda epoch, _: epoch and sys.exit())
        with suppress(SystemExit):
            model.fit(text, epochs=2, callbacks=[stop, ck.callbacks.Checkpoint(path)], verbose=0)
    else:
        model.fit(text, verbose=0)
        compact = {"dtype": "int8", "dimension": 3}
        save = partial(model.save_for_inference, **compact) if kind == "compact" else model.save
        save(path, overwrite=False)
    path.with_suffix(".json").write_text(json.dumps(answers(ck.load_model(path))) + "\n")


if __name__ == "__main__":
    for name in sys.argv[1:]:
        kind, _, preset = name.rpartition("/")
        write = {"corpora": write_corpora, "checkpoint": write_checkpoint}
        write.get(name, partial(write_model, kind, preset))()
