import math

import numpy as np
import pytest

from cmw_keras.errors import InputError
from cmw_keras.models.cmw import running_text


def test_bits_equal_the_reference_over_every_character(model, corpus, reference, monkeypatch):
    monkeypatch.setattr(running_text, "WINDOW", 50)
    monkeypatch.setattr(running_text, "WINDOWS_A_CHUNK", 7)
    ids = model.alphabet.encode(f" {' '.join(w for one in corpus.sentences() for w in one)} ")
    windows = (ids[start : start + 51] for start in range(0, len(ids) - 1, 50))
    nats = [one for window in windows for one in reference(model).surprise(window, "forward")]
    assert len(nats) == len(ids) - 1
    assert model.bits_per_character(corpus) == pytest.approx(np.mean(nats) / math.log(2), rel=1e-4)


def test_prompts_end_at_the_first_space_after_character_40(model, corpus):
    samples = model.generate_from(corpus, samples=30, length=12, seed=3)
    text = "".join(word + " " for sentence in corpus.sentences() for word in sentence)
    for prompt in samples.prompts:
        assert f" {prompt}" in f" {text}"
        assert prompt.find(" ", 40) == len(prompt) - 1 or text.endswith(prompt)
    assert len(set(samples.prompts)) > 15
    assert samples.texts == model.generate(samples.prompts, length=12, seed=3)
    assert samples.prompts != model.generate_from(corpus, 30, 0, seed=4).prompts


def test_signs_numbers_and_cut_off_words_are_not_counted():
    samples = running_text.count_words(["", ""], ["cat , Cat  12 zzz ca", "zzz cat "], ["cat"])
    assert samples.words == ["cat", "Cat", "zzz", "zzz", "cat"]
    assert (samples.new_share, samples.distinct_words) == (3 / 5, 3)
    assert math.isnan(running_text.count_words([""], ["ca"], ["cat"]).new_share)


def test_bad_arguments_are_explained(model, corpus):
    with pytest.raises(InputError, match="samples"):
        model.generate_from(corpus, samples=0)
    for method in model.generate_from, model.bits_per_character:
        with pytest.raises(InputError, match="Corpus"):
            method("some text")
