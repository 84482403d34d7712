"""What the joint presets answer, without training."""

import multiprocessing
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import normalize

import cmw_keras as ck
from cmw_keras.models.joint.documents import kernel_inference, search

pytestmark = pytest.mark.filterwarnings("ignore:This model is not trained")

RELEASED = Path(__file__).with_name("released")
TEXTS = [f"The cats walked. {'A café opens. ' * count}" for count in range(6)]


def in_a_fork(function):
    def answer():
        try:
            sender.send(function())
        except ck.InputError as error:
            sender.send(str(error))

    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe()
    child = context.Process(target=answer, daemon=True)
    with warnings.catch_warnings(action="ignore"):
        child.start()
    try:
        assert receiver.poll(300), "It hangs."
        return receiver.recv()
    finally:
        child.kill()


@pytest.mark.parametrize(
    "name", ["skipgram_joint-1", pytest.param("concat_joint-1", marks=pytest.mark.slow)]
)
def test_threads_infer_as_one_thread_does(name):
    model = ck.load_model(RELEASED / f"{name}.keras", compile=False)
    with ThreadPoolExecutor(3) as threads:
        found = list(threads.map(lambda text: model.infer_documents([text], epochs=2)[0], TEXTS))
    assert len(np.unique(found, axis=0)) == len(TEXTS)
    np.testing.assert_array_equal(found, model.infer_documents(TEXTS, epochs=2))


def test_a_fork_answers_from_the_current_weights_or_says_why_not(small_model):
    model = small_model("skipgram_joint", dimension=2048)  # TensorFlow would use its threads.
    model.started.assign(1)
    model.infer_documents(["x1 y2"]), model.text_encoder()
    model.set_word_vectors(2 * model.matrix("word"))

    def query():
        return model.embed_sentences(["x1 y2"]), model.infer_documents(["x1 y2"])

    np.testing.assert_array_equal(in_a_fork(query), query())
    model = ck.load_model(RELEASED / "cmw_joint-2.keras", compile=False)
    found = in_a_fork(lambda: model.word_vectors()["catz"])
    np.testing.assert_array_equal(found, model.word_vectors()["catz"])
    assert "forked process" in in_a_fork(lambda: model.segment(["catz"]))


def test_the_encoder_is_kept_until_the_weights_change(small_model):
    model = small_model()
    encoder, before = model.text_encoder(), model.matrix("word")
    model.word_vectors().matrix[:] = 0
    assert model.text_encoder() is encoder
    model.table("word").embeddings.assign(2 * before)
    np.testing.assert_array_equal(model.word_vectors().matrix, 2 * before)
    np.testing.assert_array_equal(encoder.word_vectors().matrix, before)


@pytest.mark.parametrize(
    ("preset", "table"), [("skipgram_joint", "word.top"), ("cbow_joint", "word.table")]
)
def test_inference_copies_the_tables_again_only_when_they_change(
    small_model, monkeypatch, preset, table
):
    model, copies = small_model(preset), []
    model.started.assign(1)
    for number, one in enumerate(model.word_tables().values()):
        one.embeddings.assign(np.random.default_rng(number).normal(size=one.embeddings.shape))
    make = kernel_inference._FrozenCopy
    monkeypatch.setattr(kernel_inference, "_FrozenCopy", lambda *a: copies.append(1) or make(*a))
    first = model.infer_documents(["x1 y2 z3"], "sentence")
    model.infer_documents(["Y1 y2. Z3 z4."], epochs=3, seed=1)
    np.testing.assert_array_equal(model.infer_documents(["x1 y2 z3"], "sentence"), first)
    assert len(copies) == 1
    weight = model.word_tables()[table].embeddings
    weight.assign(weight * 2)
    changed = model.infer_documents(["x1 y2 z3"], "sentence")
    assert (changed != first).any() and len(copies) == 2
    np.testing.assert_array_equal(
        model.rebuilt(model.settings, model.sizes, model.assets).infer_documents(
            ["x1 y2 z3"], "sentence"
        ),
        changed,
    )


def test_a_search_ranks_by_the_cosine_of_unit_vectors_side_by_side():
    random = np.random.default_rng(0)
    spaces = [
        tuple(random.normal(size=(n, width)).astype("f4") for n in (4, 9)) for width in (3, 5)
    ]
    spaces[0][0][:2] = spaces[1][0][0] = spaces[0][1][2] = spaces[1][1][2:4] = 0

    def side_by_side(parts):
        return normalize(np.hstack([normalize(part) for part in parts]))

    queries, units = map(side_by_side, zip(*spaces, strict=True))
    nothing, *found = search.nearest(spaces, range(9), topn=9)
    assert nothing == []
    for ranking, cosines in zip(found, queries[1:] @ units.T, strict=True):
        assert [row for row, _ in ranking] == np.argsort(-cosines, kind="stable").tolist()
        np.testing.assert_allclose([c for _, c in ranking], np.sort(cosines)[::-1], atol=1e-6)


def test_given_vectors_are_counted_and_may_be_gensims(small_model):
    model = small_model()
    given = ck.WordVectors(["x1", "y2", "yak"], np.eye(3, 12))
    with pytest.warns(UserWarning, match="2 of the model's 24 words .* 1 given words"):
        assert model.set_word_vectors(given.to_gensim()) == 2
    np.testing.assert_allclose(model.word_vectors().extended(given)[given.words], given.matrix)
    with pytest.raises(ck.InputError, match="none of the model's words"):
        model.set_word_vectors(ck.WordVectors(["yak"], np.eye(1, 12)))
    with pytest.raises(ck.InputError, match="not a dict"):
        model.set_word_vectors({"x1": np.ones(12)})


@pytest.mark.filterwarnings("ignore:Text . has no known word")
def test_documents_go_by_numbers_and_are_found_by_misspelt_queries():
    texts = ["Aerodynamics of a slipstream.", "Prices of wheat."] * 2
    corpus = ck.Corpus.from_texts(texts, labels=range(100, 104), lowercase=True)
    model = ck.create_model("skipgram_joint", corpus, dimension=16, min_count=1, subsample=0)
    model.unit_parts.start(corpus, range(0))
    documents = model.unit_vectors("document")
    np.testing.assert_array_equal(documents[[103, np.int64(100)]], documents.matrix[[3, 0]])
    assert 103 in documents and documents.most_similar(103, topn=1)[0][0] == "101"
    found = model.nearest_documents_batch(["Aerodinamics slipstreem", "", ["weat"]], topn=2)
    assert [set(dict(ranking)) for ranking in found] == [{"100", "102"}, set(), {"101", "103"}]
    encoded = ck.Index(model.text_encoder(), model.predict(texts), texts).scores(["wheat of"])[0, 1]
    inferred = dict(documents.most_similar(model.infer_documents(["wheat of"])[0]))["101"]
    found = dict(model.nearest_documents("wheat of"))["101"]
    assert found == pytest.approx((encoded + inferred) / 2, abs=1e-5)
    with pytest.raises(ck.InputError, match="nearest_documents_batch"):
        model.nearest_documents(texts)


@pytest.mark.parametrize("texts", [["x1 y2"], [["x1", "y2"]], np.array(["x1"]), pd.Series(["x1"])])
def test_predict_gives_the_texts_vectors(small_model, texts):
    model = small_model()
    np.testing.assert_array_equal(
        model.predict(texts, verbose=0), model.text_encoder().encode(texts)
    )
    with pytest.raises(ck.InputError, match="not one text"):
        model.predict("x1")


@pytest.mark.filterwarnings("ignore:.*(no known word|vector of zeros)")
@pytest.mark.parametrize("query", ["predict", "infer_documents", "nearest_documents_batch"])
def test_every_query_reads_the_same_holders_of_texts(query):
    ask = getattr(ck.load_model(RELEASED / "skipgram_joint-1.keras", compile=False), query)
    texts = [*TEXTS[:2], ""]
    expected, column = ask(texts), pd.Series([*TEXTS[:2], None], name="cats")
    for held in column, column.to_frame(), np.array(texts)[:, None], map(str.encode, texts):
        np.testing.assert_equal(ask(held), expected)
    for held in pd.DataFrame({"the": texts, "cats": texts}), {"cats": texts[0]}, set(texts):
        with pytest.raises(ck.InputError, match="`texts`"):
            ask(held)


def test_a_new_word_is_added_at_its_own_min_count(small_model):
    model = small_model(output="negative_sampling", min_count=5)
    larger = model.extended(ck.Corpus.from_sentences([["yak", "gnu", "yak", "x1"]]), min_count=2)
    assert larger.vocabulary.words == [*model.vocabulary.words, "yak"]
