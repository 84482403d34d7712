"""No save spoils a file, and no file spoils a load."""

import resource
import warnings
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from keras.callbacks import LambdaCallback

import cmw_keras as ck
from cmw_keras.files import scratch_hdf5
from cmw_keras.training import checkpoint_file

RELEASED = Path(__file__).with_name("released")
SAVES = {
    "m.keras": lambda model, path: model.save(path),
    "small.keras": lambda model, path: model.save_for_inference(path),
    "m.weights.h5": lambda model, path: model.save_weights(path),
    "checkpoint.keras": lambda model, path: checkpoint_file.write(path, model, {}),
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
    model.fit(topic_corpus, callbacks=[checkpoint], verbose=0)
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
