"""No save spoils a file, and no file spoils a load."""

import resource
import warnings
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import keras
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from keras.callbacks import LambdaCallback

import cmw_keras as ck
from cmw_keras.files import scratch_hdf5
from cmw_keras.formats import checkpoint_file

pytestmark = pytest.mark.filterwarnings("ignore:This model is not trained")

RELEASED = Path(__file__).with_name("released")
SAVES = {
    "m.keras": lambda model, path: model.save(path),
    "small.keras": lambda model, path: model.save_for_inference(path, documents=True),
    "int8.keras": lambda model, path: model.save_for_inference(path, dtype="int8"),
    "m.weights.h5": lambda model, path: model.save_weights(path),
    "checkpoint.keras": lambda model, path: checkpoint_file.write(
        path, model.write_archive, {}, {}
    ),
    "v.txt": lambda model, path: model.word_vectors().save_word2vec(path),
    "v.bin.gz": lambda model, path: model.word_vectors().save_word2vec(path, binary=True),
    "projector": lambda model, path: model.word_vectors().save_projector(path),
}


def quick(examples):
    return settings(max_examples=examples, derandomize=True, deadline=None, database=None)


@contextmanager
def room_for(size):
    """Writing past this size of a file fails, as it does on a full disk."""
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, usual[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize("unit_memory", [None, 0.05])
@pytest.mark.parametrize("name", SAVES)
def test_a_full_disk_leaves_the_previous_file(small_model, tmp_path, name, unit_memory):
    model = small_model("skipgram_joint", dimension=128, unit_memory=unit_memory)
    SAVES[name](model, tmp_path / name)
    before = contents(tmp_path)
    size = max(len(content or b"") for content in before.values())
    for room in 10, size // 3, size - 40:
        with room_for(room), pytest.raises(OSError):
            SAVES[name](model, tmp_path / name)
        assert contents(tmp_path) == before


def test_a_scratch_file_never_drops_a_write_silently():
    file = scratch_hdf5(owner := ExitStack())
    rows = file.create_dataset("rows", (10_000,), "f4")
    for _ in range(2):
        with room_for(5_000), pytest.raises(OSError):
            rows[:] = np.ones(10_000, "f4")
    rows[:] = np.ones(10_000, "f4")
    assert rows[:].all() and owner


def test_a_full_disk_costs_a_checkpoint_and_not_the_run(small_model, topic_corpus, tmp_path):
    model, checkpoint = small_model(), ck.callbacks.Checkpoint(tmp_path)
    model.fit(topic_corpus, epochs=1, callbacks=[checkpoint], verbose=0)
    before = contents(tmp_path)
    with pytest.warns(UserWarning, match="Cannot write the checkpoint"), ExitStack() as disk:
        fill = LambdaCallback(on_train_begin=lambda _: disk.enter_context(room_for(9_000)))
        history = model.fit(topic_corpus, epochs=3, callbacks=[fill, checkpoint], verbose=0)
    assert history.epoch == [0, 1, 2] and contents(tmp_path) == before


@quick(8)
@given(words=st.lists(st.text(st.characters(), min_size=1, max_size=6), max_size=30))
def test_any_vocabulary_survives_every_save(tmp_path_factory, words):
    folder = tmp_path_factory.mktemp("saves")
    corpus = ck.Corpus.from_sentences([["a", "b\n\t", *words]], folder / "c.h5")
    model = ck.create_model("skipgram_joint", corpus, dimension=2, min_count=1, subsample=0)
    vectors = model.word_vectors()
    assert set(vectors.words) == set(ck.Corpus.open(folder / "c.h5").words)
    for name in "m.keras", "small.keras", "checkpoint.keras":
        SAVES[name](model, folder / name)
        loaded = ck.load_model(folder / name, compile=False).word_vectors()
        assert loaded.words == vectors.words and (loaded.matrix == vectors.matrix).all()
    assert vectors.to_gensim().index_to_key == vectors.words
    vectors.save_projector(folder)
    labels = (folder / "words.tsv").read_text("utf-8").splitlines()
    assert len(labels) == len(vectors) and all(one.strip() and "\t" not in one for one in labels)
    assert all(label == word for label, word in zip(labels, vectors, strict=True) if word.isalnum())
    np.testing.assert_array_equal(np.loadtxt(folder / "vectors.tsv", "f4"), vectors.matrix)


@quick(150)
@given(
    place=st.one_of(st.integers(0, 200), st.integers(-400, -1), st.integers(0, 20_000)),
    junk=st.binary(min_size=1, max_size=4),
)
def test_a_damaged_file_opens_or_raises_our_error(tmp_path_factory, place, junk):
    content = bytearray((RELEASED / "checkpoints" / "skipgram_joint-1.keras").read_bytes())
    content[place : place + len(junk) or None] = junk
    (path := tmp_path_factory.getbasetemp() / "damaged.keras").write_bytes(content)
    with suppress(ck.InputError):
        assert checkpoint_file.read_state(path)["position"] == [0, 1]
    with suppress(ck.InputError), warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        assert ck.models.describe_file(path)["name"] == "skipgram_joint"
        if place < 0:  # in the archive's directory, where damage can hide or spoil any member
            assert ck.load_model(path, compile=False).matrix("sentence").any()


def test_a_full_disk_is_an_os_error_for_a_model_too_large_to_buffer(
    small_model, tmp_path, monkeypatch
):
    monkeypatch.setattr("keras.src.saving.saving_lib.is_memory_sufficient", lambda model: False)
    model = small_model(dimension=1024)
    model.save(tmp_path / "m.keras")
    before = contents(tmp_path)
    size = (tmp_path / "m.keras").stat().st_size
    for room in 5_000, size // 3, size - 6_000, size - 40:
        with room_for(room), pytest.raises(OSError):
            model.save(tmp_path / "m.keras")
        assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["m.keras", "m.weights.h5", "m.weights.json"])
def test_weights_of_another_vocabulary_or_with_a_flipped_bit_are_refused(tmp_path, name):
    model, alike, other = (
        ck.create_model(
            "skipgram_plain", ck.Corpus.from_sentences([words]), dimension=4, min_count=1, **options
        )
        for words, options in [
            (list("abc"), {"subsample": 0}),
            (list("abc"), {"subsample": 0, "seed": 5}),
            (list("acb"), {"subsample": 0, "seed": 5}),
        ]
    )
    path, before = tmp_path / name, alike.matrix("word")
    if name == "m.keras":
        model.save(path)
    else:
        model.save_weights(path, max_shard_size=1e-6 if "json" in name else None)
    with pytest.raises(ck.InputError, match="another vocabulary"):
        other.load_weights(path)
    stored = model.matrix("word").tobytes()
    [(part, whole)] = [item for item in contents(tmp_path).items() if stored in item[1]]
    for place in [whole.index(stored), *([] if name == "m.keras" else [0, 900, -1, -20, -50])]:
        damaged = bytearray(whole)
        damaged[place] ^= 1
        part.write_bytes(damaged)
        with pytest.raises(ck.InputError, match="damaged"):
            alike.load_weights(path)
    np.testing.assert_array_equal(alike.matrix("word"), before)
    part.write_bytes(whole)
    alike.load_weights(path)
    assert alike.word_vectors().matrix.tobytes() == stored


def test_weights_that_keras_or_an_earlier_release_wrote_still_load(small_model, tmp_path):
    model, other = small_model(), small_model(seed=5)
    keras.saving.save_weights(model, tmp_path / "m.weights.h5")
    other.load_weights(tmp_path / "m.weights.h5")
    np.testing.assert_array_equal(other.matrix("word"), model.matrix("word"))
