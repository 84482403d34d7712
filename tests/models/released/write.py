"""Writes a tiny model of each named preset in the current format, and the answers that it gives.

Run it once for each format version, with the release that has that version. Never replace a file.
The name `checkpoint` writes one of a sharded run, cut short after its first batch.
"""

import json
import sys
from pathlib import Path

import keras

import cmw_keras as ck
from cmw_keras.models.archive import FORMAT_VERSION
from cmw_keras.training.checkpoint_file import VERSION

TEXTS = [
    "The cat walks home. The dog walked home. Cats walk.\n\nA café opens. We go. We eat.",
    "The dog barks. The cat barked. Dogs bark.\n\nWe walk home. A dog eats. A cat eats.",
]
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


def answers(model):
    vectors = model.word_vectors()
    found = {"words": vectors.embed(["cat", "café", *["catz"] * bool(vectors.encoder)])}
    if hasattr(model, "embed_sentences"):
        found["sentence"] = model.embed_sentences(["The cats walked."])
    if hasattr(model, "unit_vectors"):
        found["documents"] = model.unit_vectors("document").matrix
    return {name: array.tolist() for name, array in found.items()}


def checkpointed_run(path, *callbacks, version=VERSION):
    optimizer = "adagrad" if version == 1 else "sgd"  # on the graph, and on the kernel
    options = OPTIONS["skipgram_joint"] | {"optimizer": optimizer, "unit_memory": 0.0002}
    model = ck.create_model("skipgram_joint", corpus(), min_count=1, **options)
    callbacks = [*callbacks, ck.callbacks.Checkpoint(path, batches=1)]
    return model, model.fit(corpus(), epochs=2, callbacks=callbacks, verbose=0)


if __name__ == "__main__":
    for preset in sys.argv[1:]:
        if preset == "checkpoint":
            path = Path(__file__).with_name("checkpoints") / f"skipgram_joint-{VERSION}.keras"
            stop = {"on_train_batch_end": lambda batch, logs: batch and sys.exit()}
            checkpointed_run(path, keras.callbacks.LambdaCallback(**stop))
        model = ck.create_model(preset, corpus(), min_count=1, **OPTIONS[preset])
        if hasattr(model, "fit_splitter"):
            model.fit_splitter(corpus())
        model.fit(corpus(), verbose=0)
        path = Path(__file__).with_name(f"{preset}-{FORMAT_VERSION}.keras")
        model.save(path, overwrite=False)
        path.with_suffix(".json").write_text(json.dumps(answers(model)) + "\n")
