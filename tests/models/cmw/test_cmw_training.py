import subprocess
import sys

import keras
import numpy as np
import pytest
from scipy.special import log_softmax, logsumexp

from cmw_keras.models.cmw.alphabet import BOUNDARY

PARTS = ["neighbor", "character", "text"]


def sides(corpus, triple):
    words = [corpus.words[token] for token in triple.tokens]
    return words[triple.start : triple.stop], words[: triple.start] + words[triple.stop :]


@pytest.mark.both_backends
def test_each_loss_equals_the_reference_in_full_and_padded_packs(model, corpus, reference):
    vocabulary = model.vocabulary
    noise = 5 * vocabulary.counts**0.75 / (vocabulary.counts**0.75).sum()
    epoch = list(model.make_batches(corpus, 0.0, training=True)[0].with_triples(0))
    for groups, batch in epoch[0], epoch[-1]:
        plain = reference(model)  # A call in training moves the running mean.
        inputs = keras.tree.map_structure(keras.ops.convert_to_tensor, batch)
        outputs = keras.tree.map_structure(keras.ops.convert_to_numpy, model(inputs))
        in_training = keras.ops.convert_to_numpy(model(inputs, training=True)["neighbor_loss"])
        for pack, triples in enumerate(groups):
            terms, sampled = {part: [] for part in PARTS}, 0
            words = {word for triple in triples for word in sides(corpus, triple)[0]}
            stems = [stem for word in words for _, stem in plain.word(word)[2]]
            vectors = [plain.sentence(sides(corpus, one)[0], one.heads, stems) for one in triples]
            for triple, vector in zip(triples, vectors, strict=True):
                middle, around = sides(corpus, triple)
                logits = plain.logits(plain.sentence(middle, triple.heads))
                targets = vocabulary.ids(around)
                terms["neighbor"].append(-log_softmax(logits)[targets].mean())
                logits = plain.logits(vector, vectors) - np.log(noise)
                rivals = logits[batch["samples"][pack]]
                sampled += np.mean([logsumexp([logits[t], *rivals]) - logits[t] for t in targets])
            for word in words:
                ids = [BOUNDARY, *model.alphabet.encode(word), BOUNDARY]
                terms["character"] += plain.surprise(ids, "forward")
                terms["character"] += plain.surprise(ids[::-1], "backward")
            texts = [" ".join(corpus.words[t] for t in triple.tokens) for triple in triples]
            for row in batch["text"][pack]:
                if row.any():
                    assert any(model.alphabet.decode(row[row > 0]) in text for text in texts)
                    terms["text"] += plain.surprise(row[row > 0], "forward")

            assert in_training[pack] == pytest.approx(sampled, rel=1e-4)
            for part, values in terms.items():
                assert outputs[f"{part}_loss"][pack] == pytest.approx(sum(values), rel=1e-4)
                assert outputs[f"{part}_count"][pack] == len(values)


@pytest.mark.slow
def test_accumulated_packs_take_the_step_of_one_batch_and_move_every_weight(make_model, corpus):
    options = {"randomize": True, "character_weight": 0, "text_weight": 0, "learning_rate": 1.0}
    whole = make_model(preset="cmw_shakespeare", batch_size=50, packs=2, **options)
    parts = make_model(preset="cmw_shakespeare", batch_size=50, max_pack_size=10, **options)
    before = [weight.numpy() for weight in whole.trainable_weights]
    whole.fit(corpus, epochs=1, verbose=0)
    parts.fit(corpus, epochs=1, verbose=0)
    for old, one, other in zip(
        before, whole.trainable_weights, parts.trainable_weights, strict=True
    ):
        np.testing.assert_allclose(one.numpy(), other.numpy(), atol=1e-5)
        # The neighbour loss alone reaches all but the two character softmaxes.
        assert (one.numpy() == old).all() == one.path.startswith(("next", "previous"))


@pytest.mark.parametrize(
    ("preset", "optimizer"),
    [("cmw_small", "sgd"), ("cmw_shakespeare", "adagrad"), ("cmw_wikipedia", "adadelta")],
)
def test_the_presets_learn_with_the_papers_optimizers(make_model, corpus, preset, optimizer):
    passes = 2 if preset == "cmw_wikipedia" else 1
    sizes = {"batch_size": 50, "max_pack_size": 50 // passes, "min_count": 1}
    model = make_model(preset=preset, optimizer=optimizer, **sizes)
    history = model.fit(corpus, epochs=6, verbose=0).history
    assert type(model.optimizer).__name__.lower() == optimizer
    assert history["character_loss"][-1] < history["character_loss"][0]
    assert history["loss"][-1] < history["loss"][0]


def test_a_run_too_short_for_one_step_says_so(make_model, corpus, recwarn):
    model = make_model(preset="cmw_wikipedia", min_count=1, batch_size=100, max_pack_size=50)
    for _ in range(2):
        model.fit(corpus, epochs=1, verbose=0)
    assert sum("still untrained" in str(warning.message) for warning in recwarn) == 1


@pytest.fixture(scope="module")
def trained(make_model, corpus):
    model = make_model(learning_rate=0.03)
    before = model.get_weights()
    history = model.fit(corpus, epochs=15, validation_split=0.2, verbose=0).history
    return model, before, history


def test_training_recovers_planted_topics_and_lowers_every_loss(trained):
    model, before, history = trained
    for part in PARTS:
        assert history[f"{part}_loss"][-1] < history[f"{part}_loss"][0]
    shares = model.vocabulary.counts / model.vocabulary.counts.sum()
    assert history["val_neighbor_loss"][-1] < -(shares * np.log(shares)).sum() - 0.2
    total = np.dot([history[f"{part}_loss"][-1] for part in PARTS], [1, 0.2, 0.2])
    assert history["loss"][-1] == pytest.approx(total)
    for old, weight in zip(before, model.weights, strict=True):
        assert not (weight.trainable and np.array_equal(old, weight.numpy())), weight.path


def test_the_seed_decides_the_starting_weights(trained, make_model):
    np.testing.assert_equal(make_model().get_weights(), trained[1])
    assert not np.array_equal(make_model(seed=1).get_weights()[0], trained[1][0])


FRESH_PROCESS = """
import sys, keras, numpy as np
import cmw_keras.models
from cmw_keras.corpus import Corpus
model = keras.saving.load_model(sys.argv[1] + "/model.keras")
vectors = model.word_vectors().embed(["cat", "unseen"])
model.fit(Corpus.open(sys.argv[2]), epochs=1, validation_split=0.2, validation_freq=[], verbose=0)
np.savez(sys.argv[1] + "/out.npz", vectors, *model.get_weights())
"""


@pytest.mark.slow
def test_a_fresh_process_loads_the_same_vectors_and_trains_on_alike(trained, corpus, tmp_path):
    model = trained[0]
    vectors = model.word_vectors().embed(["cat", "unseen"])
    model.save(tmp_path / "model.keras")
    subprocess.run([sys.executable, "-c", FRESH_PROCESS, tmp_path, corpus.path], check=True)
    model.fit(corpus, epochs=1, validation_split=0.2, verbose=0)
    with np.load(tmp_path / "out.npz") as found:
        np.testing.assert_equal(list(found.values()), [vectors, *model.get_weights()])


@pytest.mark.parametrize(("peepholes", "factor"), [("full", 0.03), ("diagonal", 1)])
def test_adam_slows_the_weights_whose_changes_compound(make_model, peepholes, factor):
    model = make_model(peepholes=peepholes, learning_rate=1.0, clipnorm=None)
    weights = model.trainable_weights
    before = [weight.numpy() for weight in weights]
    model.optimizer.apply([keras.ops.ones(weight.shape) for weight in weights], weights)
    steps = {w.path: np.mean(old - w.numpy()) for w, old in zip(weights, before, strict=True)}
    assert [step for path, step in steps.items() if "peephole_k" in path] == pytest.approx(
        [factor] * 2, rel=0.01
    )
    assert steps["tree/recurrent_kernel"] == pytest.approx(0.01, rel=0.01)
    assert steps["next/kernel"] == pytest.approx(1, rel=0.01)
