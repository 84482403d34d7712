"""An index's file."""

import datetime
import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from xxhash import xxh3_128

import cmw_keras as ck
from cmw_keras.formats.migrations import INDEX_VERSION
from cmw_keras.search import index_file
from tests.formats.released import write

RELEASED = Path(__file__).parents[1] / "formats" / "released"
QUERIES = ["oil prices", "the wing qqqq", "cats"]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "docs.index"


@pytest.mark.parametrize("mapped", [True, False])
@pytest.mark.parametrize("model", ["cmw_text", "cmw_text-compact", "cmw_joint", "glove-compact"])
def test_a_loaded_index_equals_the_saved_one_and_replaces_its_file(
    texts, path, monkeypatch, model, mapped
):
    monkeypatch.setattr(index_file, "_CAN_REPLACE_MAPPED_FILES", mapped)
    labels = ["a\n\ud800", 1.5, ("b", (2,)), None, np.int64(-1), *range(len(texts) - 5)]
    index = ck.TextEncoder.load(RELEASED / f"format-5/{model}.keras").index(texts, labels=labels)
    index.save(path)
    loaded = ck.Index.load(path)
    loaded.without([0]).extended(["A yak."], labels=["yak"]).save(path)
    assert loaded.labels == labels and loaded.search(QUERIES, 99) == index.search(QUERIES, 99)
    assert ck.Index.load(path).search(["yaks"], mode="keywords")[0][0][0] == "yak"


def test_an_index_of_nothing_or_of_given_vectors_is_saved(encoder, texts, path):
    for index in encoder.index([]), ck.Index(encoder, encoder.encode(texts), texts):
        index.save(path)
        assert ck.Index.load(path).search(QUERIES[:2]) == index.search(QUERIES[:2])


def test_your_own_tokenizer_is_given_again(encoder, path):
    own = ck.TextEncoder(encoder.export.with_tokenizer(str.split))
    own.index(["oil", "wheat"]).save(path)
    assert ck.Index.load(path, tokenizer=str.split).search(["wheat"])[0][0][0] == 1
    with pytest.raises(ck.InputError, match="own tokenizer"):
        ck.Index.load(path).search(["wheat"])


def test_any_damage_is_a_clear_error(encoder, path):
    encoder.index(["oil", "wheat"]).save(path)
    whole = path.read_bytes()
    for place in [*range(0, len(whole), 29), len(whole) - 1]:
        flipped = whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :]
        for content in flipped, whole[:place], whole + whole[:place] + b" ":
            path.write_bytes(content)
            with pytest.raises(ck.InputError, match=r"damaged|not a cmw_keras index"):
                ck.Index.load(path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'"format_version": %d' % INDEX_VERSION, b'"format_version": 9', "newer cmw_keras"),
        (b'"offsets": ["<i8"', b'"offsets": ["|O8"', "damaged"),
        (b'"labels": [0, 1]', b'"labels": [0   ]', "damaged"),
        (b'"starts": ["<i4"', b'"starts": [">i4"', "damaged"),
    ],
)
def test_a_right_checksum_does_not_pass_wrong_contents(encoder, path, old, new, message):
    encoder.index(["oil", "wheat"]).save(path)
    content = path.read_bytes()[:-16].replace(old, new)
    path.write_bytes(content + xxh3_128(content).digest())
    with pytest.raises(ck.InputError, match=message):
        ck.Index.load(path)


def test_a_failed_save_loses_nothing(encoder, path):
    path.write_text("My notes.")
    with pytest.raises(ck.InputError, match="left alone"):
        encoder.index(["oil"]).save(path)
    encoder.index(["oil"]).save(path, overwrite=True)
    with pytest.raises(ck.InputError, match="cannot hold the label datetime"):
        encoder.index(["oil"], labels=[datetime.date(2020, 1, 1)]).save(path)
    assert ck.Index.load(path).labels == [0] and list(path.parent.iterdir()) == [path]


def test_a_file_with_earlier_tokenizing_rules_gives_the_answers_that_it_gave():
    index = ck.Index.load(RELEASED / "indexes" / "index-1.index")
    expected = json.loads((RELEASED / "indexes" / "index-1.json").read_text())
    for found, ranking in zip(index.search(list(expected)), expected.values(), strict=True):
        assert dict(found) == pytest.approx({at: s for at, s in ranking if s}, abs=0.01)


@pytest.mark.filterwarnings("ignore:.* got a vector of zeros")
@pytest.mark.parametrize("version", range(1, INDEX_VERSION + 1))
def test_each_released_file_and_pickle_opens_whole(version, path):
    stored = RELEASED / f"index-{version}" / "documents.index"
    expected = json.loads(stored.with_suffix(".json").read_text())
    labels = expected.pop("labels")
    ck.Index.load(stored).save(path)
    pickled = pickle.loads(stored.with_suffix(".pkl").read_bytes())
    for index in ck.Index.load(stored), ck.Index.load(path), pickled:
        found = write.index_answers(index)
        assert found["labels"] == labels and index.extended(["A cat."]).labels[-1] == 8
        for mode, scores in expected.items():
            np.testing.assert_allclose(found[mode], scores, atol=0.01, err_msg=mode)
