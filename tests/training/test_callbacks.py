import keras
import pytest

import cmw_keras as ck


@pytest.fixture
def pairs(tmp_path):
    path = tmp_path / "pairs.txt"
    path.write_text("x1\tx2\t9\nx1\ty1\t1\ny3\ty4\t8\nz1\tx5\t2\nz2\tz3\t7\nx1\tunseen\t5\n")
    return path


def test_scores_reach_history_and_later_callbacks(small_model, topic_corpus, pairs):
    model = small_model()
    stop = keras.callbacks.EarlyStopping("pairs", mode="max", baseline=2.0, patience=2)
    callbacks = [ck.callbacks.Benchmarks(pairs), stop]
    history = model.fit(topic_corpus, epochs=9, callbacks=callbacks, verbose=0).history
    assert len(history["pairs"]) == len(history["loss"]) < 9
    assert history["pairs"][-1] == ck.evaluate(model, pairs).score
    assert history["pairs_coverage"] == [5 / 6] * len(history["loss"])


def test_mistakes_are_reported_before_training(small_model, topic_corpus, pairs):
    with pytest.raises(ck.InputError, match="same name"):
        ck.callbacks.Benchmarks([pairs, pairs])
    with pytest.raises(ck.InputError, match="missing"):
        ck.callbacks.Benchmarks({"a": pairs.with_name("missing.txt")})
    model = small_model()
    with pytest.raises(ck.InputError, match="3cosmul"):
        model.fit(
            topic_corpus,
            epochs=1,
            callbacks=[ck.callbacks.Benchmarks(pairs, method="x")],
            verbose=0,
        )
    assert int(model.optimizer.iterations.numpy()) == 0


@pytest.mark.slow
def test_segmentations_score_the_model_or_fail_at_once(small_model, topic_corpus, tmp_path):
    gold = tmp_path / "gold.txt"
    gold.write_text("walkers\twalk er s\nchased\tchas ed\n")
    callbacks = [ck.callbacks.Benchmarks(gold)]
    with pytest.raises(ck.InputError, match="cannot segment"):
        small_model().fit(topic_corpus, epochs=1, callbacks=callbacks, verbose=0)
    corpus = ck.Corpus.from_texts(["Cats chased. Dogs walk. Walkers sat."], parser="chain")
    model = ck.create_model("cmw_small", corpus, dimension=4)
    history = model.fit(corpus, epochs=1, callbacks=callbacks, verbose=0).history
    assert history["gold"] == [ck.evaluate(model, gold).score]
