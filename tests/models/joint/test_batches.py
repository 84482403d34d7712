import heapq
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cmw_keras as ck
from cmw_keras.models.joint.batches import buffers
from cmw_keras.models.joint.batches.blocks import Blocks
from cmw_keras.models.joint.batches.streams import Stream
from cmw_keras.models.joint.huffman import HuffmanTree

quick = settings(max_examples=60, derandomize=True, deadline=None, database=None)


@quick
@given(
    sizes=st.lists(st.integers(0, 300), max_size=12),
    length=st.integers(2, 9),
    max_groups=st.integers(1, 4),
    budget=st.integers(5, 30),
)
def test_blocks_hold_every_node_once_within_their_limits(sizes, length, max_groups, budget):
    sizes = np.array(sizes, int)
    ids = np.arange(sizes.sum(), dtype="int32")
    costs = ids % 6
    stream = Stream(ids, sizes, np.arange(len(sizes)) + 100)
    blocks = Blocks(stream, length=length, max_groups=max_groups, costs=costs, budget=budget)
    taken = blocks.take(np.arange(-1, len(blocks)))
    assert all((array[0] == -1).all() for array in taken.values())
    real = taken["ids"] >= 0
    assert sorted(taken["ids"][real]) == list(ids)
    assert ((taken["groups"] >= 0) == real).all()
    parents = np.take_along_axis(taken["parents"], taken["groups"], axis=1)
    assert (parents[real] == np.repeat(stream.parents, sizes)[taken["ids"][real]]).all()
    for row in taken["ids"]:
        assert (np.diff(row[row >= 0]) == 1).all()
        assert costs[row[row >= 0]].sum() <= budget


@quick
@given(st.lists(st.integers(1, 1000), min_size=2, max_size=40), st.integers(1, 8))
def test_the_tree_has_huffmans_total_depth(weights, top):
    tree = HuffmanTree(np.array(weights), top)
    depths = tree.depths + np.abs(tree.top_codes).sum(axis=1)
    heap, least = sorted(weights), 0
    while len(heap) > 1:
        merged = heapq.heappop(heap) + heapq.heappop(heap)
        heapq.heappush(heap, merged)
        least += merged
    assert depths @ weights == least
    assert (np.diff(tree.traffic) <= 0).all()


def pairs(epoch, level):
    """How often each (node, parent) pair occurs."""
    found = Counter()
    for batch in epoch:
        ids, groups = batch[f"{level}_ids"], batch[f"{level}_groups"]
        parents = np.take_along_axis(batch[f"{level}_parents"], groups, axis=-1)
        found.update(zip(ids[ids >= 0].tolist(), parents[ids >= 0].tolist(), strict=True))
    return found


def test_an_epoch_gives_every_node_its_own_parent_once(small_model, topic_corpus, monkeypatch):
    monkeypatch.setattr(buffers, "SPAN_TOKENS", 200)
    monkeypatch.setattr(buffers, "BUFFER_SPANS", 5)
    model = small_model("skipgram_joint")
    data, _ = model.make_batches(topic_corpus, 0, training=True)
    epoch = list(data.epoch(3))
    assert len(epoch) == data.count
    assert data.words == topic_corpus.num_tokens
    whole = topic_corpus.read(range(topic_corpus.num_sentences))
    index = model.vocabulary.index
    words = ((index[w], row) for row, s in enumerate(topic_corpus.sentences()) for w in s)
    assert pairs(epoch, "word") == Counter(words)
    assert pairs(epoch, "sentence") == Counter(enumerate(whole.paragraphs))
    assert pairs(epoch, "paragraph") == Counter(
        set(zip(whole.paragraphs, whole.documents, strict=True))
    )


def test_subsampling_and_negatives_follow_word2vec(small_model):
    corpus = ck.Corpus.from_sentences([["a"] * 90 + ["b"] * 9 + ["c"]] * 400)
    model = small_model(corpus=corpus, subsample=0.01, output="negative_sampling")
    epoch = list(model.make_batches(corpus, 0, training=True)[0].epoch(0))
    kept, drawn = (
        np.bincount(np.concatenate([b[key].ravel() for b in epoch]) + 1)[1:]
        for key in ("word_ids", "word_negatives")
    )
    shares = np.array([0.9, 0.09, 0.01])
    keep = np.minimum(1, (np.sqrt(shares / 0.01) + 1) * 0.01 / shares)
    np.testing.assert_allclose(kept, 40_000 * shares * keep, rtol=0.05)
    np.testing.assert_allclose(drawn / drawn.sum(), shares**0.75 / sum(shares**0.75), atol=0.02)


def test_another_corpus_is_mapped_by_word_and_a_long_sentence_is_kept(small_model):
    model = small_model()
    other = ck.Corpus.from_sentences([["new", "z3"] * 5000 + ["y1"] * 50])
    epoch = model.make_batches(other, 0, training=True)[0].epoch(0)
    ids = np.concatenate([batch["word_ids"].ravel() for batch in epoch])
    assert Counter(model.vocabulary.words[i] for i in ids[ids >= 0]) == {"z3": 5000, "y1": 50}
    with pytest.raises(ck.InputError, match="none of the model's words"):
        model.fit(ck.Corpus.from_sentences([["new"]]))


def test_validation_holds_out_the_last_documents(small_model, topic_corpus):
    model = small_model("skipgram_joint")
    sides = model.make_batches(topic_corpus, 0.25, training=True)
    documents = [{parent for _, parent in pairs(side.epoch(0), "paragraph")} for side in sides]
    assert documents == [set(range(45)), set(range(45, 60))]
    one_document = ck.Corpus.from_sentences([["x1", "x2"]])
    with pytest.raises(ck.InputError, match="leave none"):
        small_model(corpus=one_document).fit(one_document, validation_split=0.1)
