"""Unit vectors that wait on disk behave as those in memory do."""

from collections import Counter

import keras
import numpy as np
import pytest

import cmw_keras as ck
from cmw_keras import backend
from cmw_keras.models.joint import steps
from tests.training.test_checkpoint import Crash, CrashAt

LEVELS = ["sentence", "paragraph", "document"]
SMALL = {"unit_memory": 0.008, "output": "negative_sampling"}  # about a quarter of the units


def arrays(model):
    return {"word": model.matrix("word")} | {
        key: model.units.read(key) for key in model.units.variables()
    }


def assert_same(model, expected):
    found, wanted = arrays(model), arrays(expected)
    assert found.keys() == wanted.keys()
    for key in wanted:
        np.testing.assert_array_equal(found[key], wanted[key], key)


def corpus_rows(shard, level):
    return np.concatenate(shard.runs[level])


@pytest.mark.parametrize("memory", [1e-6, 0.002, 0.02])
def test_an_epoch_gives_every_unit_its_own_parent_within_the_budget(
    small_model, topic_corpus, memory
):
    model = small_model("skipgram_joint", unit_memory=memory, upper_targets="separate")
    held = sum(table.rows for table in model.units.tables().values())
    assert held <= memory * 2**20 / (4 * 12) + 5
    data, _ = model.make_batches(topic_corpus, 0, training=True)
    found = Counter()
    for number, batch in enumerate(data.epoch(1)):
        shard = data.shard_of(1, number)
        assert all(shard.size(level) <= model.table(level).rows for level in LEVELS)
        assert batch["sentence_negatives"].max() < shard.size("sentence")
        ids = batch["word_ids"]
        parents = np.take_along_axis(batch["word_parents"], batch["word_groups"], axis=-1)
        found.update(
            zip(ids[ids >= 0], corpus_rows(shard, "sentence")[parents[ids >= 0]], strict=True)
        )
        ids = batch["paragraph_ids"]
        parents = np.take_along_axis(batch["paragraph_parents"], batch["paragraph_groups"], axis=-1)
        owners = corpus_rows(shard, "document")[parents[ids >= 0]]
        assert (corpus_rows(shard, "paragraph")[ids[ids >= 0]] // 3 == owners).all()
    index = model.vocabulary.index
    assert found == Counter(
        (index[w], n) for n, s in enumerate(topic_corpus.sentences()) for w in s
    )


@pytest.mark.parametrize("documents", [1, 3])
def test_few_documents_need_no_more_shards_than_many(small_model, topic_texts, documents):
    counts = []
    for parts in documents, 60:
        texts = ["\n\n".join(topic_texts[first::parts] * 8) for first in range(parts)]
        corpus = ck.Corpus.from_texts(texts, lowercase=True, punctuation=False)
        model = small_model("skipgram_joint", corpus, unit_memory=0.08)
        data, _ = model.make_batches(corpus, 0, training=True)
        counts.append(len({data.shard_of(0, number) for number in range(data.count)}))
    assert 1 < counts[0] <= counts[1] + 1


def test_what_would_leave_the_shards_out_says_so(small_model, tmp_path):
    with pytest.raises(ck.InputError, match="unit vectors"):
        small_model("skipgram_joint", **SMALL).save_weights(tmp_path / "m.weights.json", True, 1)


def test_training_in_shards_equals_the_same_steps_on_whole_tables(small_model, topic_corpus):
    options = SMALL | {"optimizer": "adagrad", "row_limit": None, "falling_rate": False}
    model = small_model("skipgram_joint", **options)
    whole = small_model("skipgram_joint", **options | {"unit_memory": None})
    data, _ = model.make_batches(topic_corpus, 0, training=True)
    model.fit(topic_corpus, epochs=2, verbose=0)
    whole.unit_parts.start(topic_corpus, range(0))
    owners = {
        "word_parents": "sentence",
        "sentence_parents": "paragraph",
        "paragraph_parents": "document",
    }
    owners |= {f"{level}_{name}": level for level in LEVELS[:2] for name in ("ids", "negatives")}
    for epoch in range(2):
        for number, batch in enumerate(data.epoch(epoch)):
            for name, level in owners.items():
                rows = corpus_rows(data.shard_of(epoch, number), level).astype("int32")
                batch[name] = np.where(batch[name] < 0, -1, rows[batch[name]])
            whole.train_on_batch(batch)
    assert len({data.shard_of(0, number) for number in range(data.count)}) > 3
    for key, wanted in arrays(whole).items():
        np.testing.assert_allclose(arrays(model)[key], wanted, atol=1e-5, err_msg=key)


@pytest.mark.both_backends
def test_a_sharded_run_resumes_saves_and_answers(small_model, topic_corpus, tmp_path, monkeypatch):
    def run(*callbacks):
        model.fit(
            topic_corpus, epochs=2, validation_split=0.2, callbacks=list(callbacks), verbose=0
        )

    monkeypatch.setattr(steps, "STEPS_PER_BATCH", 8)
    options = SMALL | {"optimizer": "adagrad"}
    model, path = small_model("skipgram_joint", **options), tmp_path / "run.keras"
    with pytest.raises(Crash):
        run(ck.callbacks.Checkpoint(path, batches=5), CrashAt(1, 7))
    crashed = path.read_bytes()
    run(ck.callbacks.Checkpoint(path))
    expected = ck.load_model(path)
    model = small_model("skipgram_joint", **options)
    run()
    assert_same(model, expected)

    # Scoring changes nothing, and neither do the stale rows that `get_weights` holds.
    assert model.evaluate(topic_corpus, verbose=0, return_dict=True)["sentence_loss"] > 0
    assert_same(model, expected)
    model.save_weights(tmp_path / "m.weights.h5")
    path.write_bytes(crashed)
    expected.load_weights(path)
    assert (expected.matrix("sentence") != model.matrix("sentence")).any()
    expected.load_weights(tmp_path / "m.weights.h5")
    assert_same(model, expected)
    model.save_for_inference(tmp_path / "small.keras", documents=True)
    small = ck.load_model(tmp_path / "small.keras")
    np.testing.assert_array_equal(small.unit_vectors("sentence"), model.matrix("sentence"))
    np.testing.assert_array_equal(
        small.matrix("sentence", slice(5, 9)), model.matrix("sentence")[5:9]
    )


def test_a_model_grows_into_shards_and_infers_from_them(small_model, topic_texts):
    first, second = (
        ck.Corpus.from_texts(texts, lowercase=True, punctuation=False)
        for texts in (topic_texts[:30], topic_texts[30:])
    )
    model = small_model("skipgram_paragraph_vector", first, **SMALL | {"unit_memory": 0.006})
    model.fit(first, epochs=10, verbose=0)
    larger = model.extended(second)
    assert larger.is_sharded and not model.is_sharded
    started = larger.matrix("paragraph")
    stop = keras.callbacks.EarlyStopping("loss", mode="max", patience=9, restore_best_weights=True)
    with pytest.raises(ck.InputError, match="cannot restore the unit vectors"):
        larger.fit(second, epochs=2, verbose=0, callbacks=[stop])
    larger.fit(second, epochs=2, verbose=0)
    np.testing.assert_array_equal(larger.matrix("paragraph")[:90], model.matrix("paragraph"))
    assert (larger.matrix("paragraph") != started)[90:].any(axis=1).all()
    [(label, _)] = larger.nearest_documents("y1 y2 y3 y4 y5 y6 y7 y0", topn=1)
    assert int(label.split("/")[0].split()[0]) % 3 == 1


def test_a_new_optimizer_starts_afresh(small_model):
    model = small_model("skipgram_joint", optimizer=ck.optimizers.Adagrad(rowwise=True), **SMALL)
    with model.units.editing("sentence.table.sum") as sums:
        sums[:3] = 1
    model.compile(ck.optimizers.Adagrad(rowwise=True))
    np.testing.assert_allclose(model.units.read("sentence.table.sum"), 1e-3)


def test_an_accelerators_threads_make_the_same_batches(small_model, topic_corpus, monkeypatch):
    model = small_model("skipgram_joint", subsample=0.01, **SMALL)
    epochs = []
    for accelerator in False, True:
        monkeypatch.setattr(backend, "has_accelerator", lambda answer=accelerator: answer)
        epochs.append(list(model.make_batches(topic_corpus, 0, training=True)[0].epoch(2)))
    np.testing.assert_equal(*epochs)
    assert steps.fastest_step(model.settings) == 32_768


def test_the_nearest_documents_are_ranked_by_their_words_too(small_model, topic_corpus):
    model, query = small_model("skipgram_joint", **SMALL), ["x1 y2 x3"]
    model.fit(topic_corpus, epochs=1, verbose=0)
    encoder = model.text_encoder()
    encoded = ck.Index(encoder, encoder.encode(topic_corpus), topic_corpus.labels).search(query, 60)
    inferred = dict(model.unit_vectors().most_similar(model.infer_documents(query)[0], topn=60))
    expected = {label: (cosine + inferred[label]) / 2 for label, cosine in encoded[0]}
    assert model.is_sharded
    assert dict(model.nearest_documents(query[0], topn=60)) == pytest.approx(expected, abs=1e-5)
