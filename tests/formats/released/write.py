"""Writes a tiny file of every kind that a release can, and the answers that each gives there.

Run it with that release on the path, and the name of a new folder. Never replace a folder.

    format-1    commit 5e300b2        format-4    commit e43753b (0.2.0)
    format-2    commit 997b23f        format-5    the first commit that has the folder
    format-3    commit f58528b        corpus-3    `write_classes`, at the folder's first commit
    classifier-5    `write_classifiers`, as commit dd3e001 writes it
    index-1         `write_index`, at commit dd3e001
    index-2         `write_index`, at the folder's first commit
"""

import inspect
import json
import pickle
import sys
from contextlib import suppress
from pathlib import Path

import keras
import numpy as np

import cmw_keras as ck

ROOTS = ["walk", "bark", "talk", "jump", "open", "help"]
TEXTS = [
    f"The cat {a}s home. The dog {b}ed home. Cats {a}.\n\nA café is {b}ing. We {a}ed. Dogs {b}s."
    for a, b in zip(ROOTS, ROOTS[1:] + ROOTS[:1], strict=True)
]
LABELS = [f"about {root}" for root in ROOTS]
NEW_TEXTS = ["A yak walks home. Yaks jumped. The yak opens.", "Gnus talk. A gnu helps. We bark."]
KNOWN, UNSEEN = ["cat", "café", "walked", "jumping"], ["catz", "walkin"]
SENTENCE = "Dr. Can's C++ cats walked home."

JOINT = {"dimension": 4, "subsample": 0}
OPTIONS = {
    "cmw_joint": JOINT | {"spelling_units": 2},
    "cmw_small": {"dimension": 4, "character_dimension": 2, "batch_size": 2},
    "cmw_text": {"dimension": 12, "learned_dimension": 4, "hashed_share": 0.5, "batch_size": 2},
    "skipgram_plain": JOINT,
    "skipgram_joint": JOINT | {"output": "negative_sampling"},
    "glove": {"dimension": 4},
    "levy_explicit": {"window": 1},
}


def build_corpus(path=None):
    return ck.Corpus.from_texts(TEXTS, path, labels=LABELS, lowercase=True, parser="chain")


def create(preset, corpus, **overrides):
    return ck.create_model(preset, corpus, min_count=1, **OPTIONS[preset] | overrides)


def word_answers(vectors):
    found = {"known": vectors.embed(KNOWN).tolist()}
    if vectors.encoder:
        found["unseen"] = vectors.embed(UNSEEN).tolist()
    return found


def answers(model):
    """All that this model can say. Each query that it refuses is left out."""
    queries = {
        "sentence": lambda: model.embed_sentences([["the", "cat", "walked"]]).tolist(),
        "text": lambda: model.embed_sentences([SENTENCE]).tolist(),
        "stems": lambda: model.segment(KNOWN + UNSEEN),
        "documents": lambda: model.unit_vectors("document").matrix.tolist(),
        "labels": lambda: model.unit_vectors("document").labels,
        "inferred": lambda: model.infer_documents(["The cat walks."], epochs=1).shape,
        "nearest": lambda: [cosine for _, cosine in model.nearest_documents("the cat walked")],
    }
    found = word_answers(model.word_vectors())
    for name, query in queries.items():
        with suppress(AttributeError, ck.InputError):
            found[name] = query()
    return found


def record(path, found):
    path.with_name(path.name.partition(".")[0] + ".json").write_text(json.dumps(found) + "\n")


def save(path, write, **options):
    write(path, **options)
    record(path, answers(ck.load_model(path)))


def write_models(folder, corpus, preset):
    model = create(preset, corpus)
    if hasattr(model, "fit_splitter"):
        model.fit_splitter(corpus)
    model.fit(corpus, epochs=2, verbose=0)
    save(folder / f"{preset}.keras", model.save)
    if hasattr(model, "save_for_inference"):
        save(folder / f"{preset}-inference.keras", model.save_for_inference)
        options = inspect.signature(model.save_for_inference).parameters
        if "documents" in options and preset.endswith("joint"):
            save(folder / f"{preset}-documents.keras", model.save_for_inference, documents=True)
        if "dtype" in options and preset in ("cmw_joint", "cmw_text", "glove"):
            path = folder / f"{preset}-compact.keras"
            save(path, model.save_for_inference, dtype="int8", dimension=3)
    if preset in ("cmw_joint", "cmw_text", "skipgram_joint"):
        model.save_weights(folder / f"{preset}.weights.h5")
    if preset in ("cmw_joint", "cmw_text"):
        new = ck.Corpus.from_texts(NEW_TEXTS, lowercase=True)
        save(folder / f"{preset}-extended.keras", model.extended(new).save)
    return model


def write_checkpoint(folder, corpus, preset):
    """One from after the first of two epochs."""
    path = folder / f"{preset}-checkpoint.keras"
    stop = keras.callbacks.LambdaCallback(on_epoch_begin=lambda epoch, _: epoch and sys.exit())
    with suppress(SystemExit):
        callbacks = [stop, ck.callbacks.Checkpoint(path)]
        create(preset, corpus).fit(corpus, epochs=2, callbacks=callbacks, verbose=0)
    record(path, answers(ck.load_model(path)))


def pickle_answers(thing):
    if isinstance(thing, ck.WordVectors):
        return word_answers(thing) if "cat" in thing else {"documents": thing.matrix.tolist()}
    if isinstance(thing, ck.Corpus):
        return {"sentences": list(thing.sentences()), "text": thing.text_settings.split(SENTENCE)}
    if hasattr(thing, "search"):
        return {"scores": thing.scores([SENTENCE]).tolist(), "labels": thing.labels}
    encode = getattr(thing, "encode", None) or thing.transform
    return {"text": encode([SENTENCE]).tolist()}


def write_pickles(folder, corpus, models):
    """Those that the manual recommends."""
    things = {f"{preset}-vectors": model.word_vectors() for preset, model in models.items()}
    for preset in models.keys() - {"cmw_small", "skipgram_joint"}:
        things[f"{preset}-encoder"] = models[preset].text_encoder()
    earlier = ck.TextEncoder.load(folder.with_name("format-2") / "cmw_joint.keras")
    things |= {
        "corpus": build_corpus(),
        "documents": models["skipgram_joint"].unit_vectors("document"),
        "compact-encoder": things["cmw_text-encoder"].compact("int8", 8),
        "compact-vectors": things["cmw_joint-encoder"].compact("int8").word_vectors(),
        "earlier-encoder": earlier,
        "earlier-vectors": earlier.word_vectors(),
        "index": things["cmw_text-encoder"].index(corpus),
        "embedder": ck.sklearn.TextEmbedder(model=things["cmw_joint-encoder"]).fit(),
    }
    (folder / "pickles").mkdir()
    for name, thing in things.items():
        record(path := folder / "pickles" / f"{name}.pickle", pickle_answers(thing))
        path.write_bytes(pickle.dumps(thing))


def write_users_model(folder, encoder):
    model = keras.Sequential([keras.Input((), dtype="string"), encoder.to_keras_layer()])
    model.save(path := folder / "layer.keras")
    record(path, {"text": model.predict(np.array([SENTENCE], object), verbose=0).tolist()})


def write_classes(folder):
    """A corpus with classes, of which a document may have several or none."""
    classes = [["b", "é"], "a", None, "b", [], ["a", "b"]]
    corpus = ck.Corpus.from_texts(TEXTS, folder / "classes.hdf5", classes=classes)
    record(corpus.path, pickle_answers(corpus))


def classifier_answers(thing):
    return {"text": thing.predict_proba([SENTENCE, "A CAFÉ, barking!", "竹子 helpz", ""]).tolist()}


def classed_corpus(classes=("b", "é", "b", "a", "a", "b")):
    return ck.Corpus.from_texts([f"{text} 竹" for text in TEXTS], classes=classes)


def create_classifier(corpus, **options):
    """It has both common and rare features."""
    return ck.create_model("text_classifier", corpus, max_weights=800, batch_size=2, **options)


def write_classifiers(folder):
    def keep(name, write):
        write(path := folder / name)
        record(path, classifier_answers(ck.Classifier.load(path)))

    corpus = classed_corpus()
    (model := create_classifier(corpus)).fit(corpus, epochs=2, class_weight={"a": 2}, verbose=0)
    keep("text_classifier.keras", model.save)
    model.save_weights(folder / "text_classifier.weights.h5")

    def interrupt(path):
        stop = keras.callbacks.LambdaCallback(on_epoch_begin=lambda epoch, _: epoch and sys.exit())
        with suppress(SystemExit):
            callbacks = [stop, ck.callbacks.Checkpoint(path)]
            create_classifier(corpus).fit(corpus, epochs=2, callbacks=callbacks, verbose=0)

    keep("text_classifier-checkpoint.keras", interrupt)

    encoder = ck.TextEncoder.load(Path(__file__).with_name("format-5") / "cmw_text-compact.keras")
    tags = classed_corpus([[1, 2], 0, None, 1, [], [0, 1]])
    (tagger := create_classifier(tags, encoder=encoder)).fit(tags, epochs=2, verbose=0)
    keep("text_classifier-inference.keras", tagger.save_for_inference)

    estimator = ck.sklearn.TextClassifier(2, settings={"max_weights": 800})
    things = {"classifier": tagger.classifier(), "estimator": estimator.fit(TEXTS, list("ababcc"))}
    for name, thing in things.items():
        record(path := folder / f"{name}.pickle", classifier_answers(thing))
        path.write_bytes(pickle.dumps(thing))


def index_answers(index):
    """Each document's score in each mode, or 0 if it is lower or is not found."""
    queries = ["cat walking", "cafe", "café", "xk4711", "竹子", "user", "jump"]
    found = {mode: index.search(queries, mode=mode) for mode in ("hybrid", "vectors", "keywords")}
    scores = {
        mode: [[max(dict(hits).get(label, 0), 0) for label in index.labels] for hits in rankings]
        for mode, rankings in found.items()
    }
    return scores | {"labels": list(map(repr, index.labels))}


def write_index(folder):
    """It has a document of several passages, and labels of several kinds."""
    encoder = ck.TextEncoder.load(Path(__file__).with_name("format-5") / "cmw_text-compact.keras")
    texts = [*TEXTS[:2], "XK-4711 getUserName 熊猫吃竹子", " ".join(TEXTS * 8)]
    index = encoder.index(texts, labels=["é", ("b", 2), 7, 1.5])
    index.save(path := folder / "documents.index")
    record(path, index_answers(index))
    path.with_suffix(".pkl").write_bytes(pickle.dumps(index))


def write_all(folder):
    folder.mkdir()
    if hasattr(ck.Corpus, "classes"):
        write_classes(folder)
    if hasattr(ck, "Classifier"):
        write_classifiers(folder)
    if hasattr(ck, "Index"):
        write_index(folder)
    corpus = build_corpus(folder / "corpus.hdf5")
    record(corpus.path, pickle_answers(corpus))
    presets = [preset for preset in OPTIONS if preset in ck.list_presets()]
    if folder.name == "format-3":  # It lies between two that are kept whole.
        presets = ["cmw_joint", "cmw_text"]
    models = {preset: write_models(folder, corpus, preset) for preset in presets}
    if hasattr(ck.callbacks, "Checkpoint"):
        for preset in {"cmw_joint", "cmw_text", "skipgram_joint"} & set(presets):
            write_checkpoint(folder, corpus, preset)
    if hasattr(ck, "TextEncoder"):
        write_users_model(folder, models["cmw_text"].text_encoder())
    if folder.name >= "format-4":
        write_pickles(folder, corpus, models)


if __name__ == "__main__":
    write_all(Path(__file__).with_name(sys.argv[1]))
