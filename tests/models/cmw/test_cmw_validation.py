import numpy as np
import pytest
from scipy.special import log_softmax

from benchmarks.cmw_unigram import compare


def test_both_models_are_scored_on_the_same_held_out_targets(model, corpus, reference):
    training, held_out = model.make_batches(corpus, 0.2, training=False)
    plain, counts, losses = reference(model), model.vocabulary.counts, []
    for triple in held_out.triples.shuffled(np.random.default_rng(0)):
        words = [corpus.words[token] for token in triple.tokens[triple.start : triple.stop]]
        ours = log_softmax(plain.logits(plain.sentence(words, triple.heads)))
        both = np.stack([ours, np.log(counts / counts.sum())])
        losses.append(-both[:, held_out.targets(triple)].mean(axis=1))
    cmw, untuned = np.mean(losses, axis=0)

    result = compare(model, training, held_out)
    assert result["triples"] == 10 and result["cmw"] == pytest.approx(cmw, abs=2e-4)
    assert result["unigram"] <= untuned + 1e-4
    assert result["gain"] == pytest.approx(result["unigram"] - cmw, abs=3e-4)
    assert result["interval"][0] < result["gain"] < result["interval"][1]
