"""The texts and settings of the files in this folder, and the answers that were recorded for them.

tests/formats/released has a file of every kind from each release. These add other settings.

    PRESET              a model
    phrases/PRESET      a model of a Turkish corpus with phrases
    compact/PRESET      an int8 file from `save_for_inference`
    interrupted/PRESET  a checkpoint of model format 3, from after the first of two epochs
    checkpoints         one of a sharded run, cut short after its first batch
    corpora             a corpus of texts, and one of pairs
"""

from pathlib import Path

import numpy as np

import cmw_keras as ck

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


def sharded_model(version):
    optimizer = "adagrad" if version == 1 else "sgd"  # on the graph, and on the kernel
    options = OPTIONS["skipgram_joint"] | {"optimizer": optimizer, "unit_memory": 0.0002}
    return ck.create_model("skipgram_joint", corpus(), min_count=1, **options)


def checkpointed_run(model, path, *callbacks):
    callbacks = [*callbacks, ck.callbacks.Checkpoint(path, batches=1)]
    model.fit(corpus(), epochs=2, callbacks=callbacks, verbose=0)
