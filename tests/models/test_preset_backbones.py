"""Each preset as a backbone, and as a copy."""

import copy

import keras
import numpy as np
import pytest

import cmw_keras as ck
from cmw_keras.errors import InputError
from cmw_keras.models import PRESETS

pytestmark = [
    pytest.mark.filterwarnings("ignore:.*(vector of zeros|not trained)"),
    pytest.mark.filterwarnings("error:.*(mask|Gradients do not exist|structure of `inputs`)"),
]

EMBEDDINGS = [name for name in PRESETS if name != "text_classifier"]
DENSE = [name for name in EMBEDDINGS if name != "levy_explicit"]
QUICK = ("skipgram_joint", "cmw_text", "glove", "levy_explicit")


def some_quickly(names):
    return [pytest.param(name, marks=() if name in QUICK else pytest.mark.slow) for name in names]


@pytest.fixture(scope="module")
def corpus(topic_texts):
    labels = [f"private-{number}" for number in range(len(topic_texts))]
    return ck.Corpus.from_texts(topic_texts, labels=labels, lowercase=True, parser="chain")


def tiny(preset, corpus):
    options = {"dimension": 12, "min_count": 1, "spelling_units": 2, "spelling_epochs": 1}
    options |= {"learned_dimension": 4, "character_dimension": 2, "subsample": 0}
    settings = PRESETS[preset].settings
    known = {name: value for name, value in options.items() if hasattr(settings, name)}
    return ck.create_model(preset, corpus, **known)


@pytest.mark.parametrize("preset", some_quickly(DENSE))
def test_a_presets_backbone_equals_predict_also_from_its_files(preset, corpus, tmp_path):
    model, texts = tiny(preset, corpus), ["X1 x2 y3, z0z.", "", "x77 nothing"]
    if preset == "cmw_text" or preset not in QUICK:  # The others' tables start at random.
        model.fit(corpus, epochs=1, steps_per_epoch=2, verbose=0)
    model.save_for_inference(tmp_path / "inference.keras")
    if model.draft_export():
        model.save_for_inference(tmp_path / "compact.keras", dtype="int8", dimension=8)
    for one in model, *map(ck.load_model, tmp_path.iterdir()):
        backbone = one.to_backbone()
        pooled = np.asarray(backbone(backbone.preprocess(texts))["pooled_output"])
        assert pooled[0].any()
        np.testing.assert_allclose(pooled, one.predict(texts), atol=1e-5)


def test_a_backbones_file_holds_nothing_of_the_documents(corpus, tmp_path):
    model = tiny("skipgram_joint", corpus)
    (backbone := model.to_backbone()).save(tmp_path / "backbone.keras", zipped=True)
    assert [weight.shape for weight in backbone.weights] == [(len(model.vocabulary), 12)]
    assert b"private-" not in (tmp_path / "backbone.keras").read_bytes()


def test_sparse_vectors_are_refused(corpus):
    (model := tiny("levy_explicit", corpus)).fit(corpus, verbose=0)
    with pytest.raises(InputError, match="levy_explicit has sparse vectors"):
        model.to_backbone()


@pytest.mark.both_backends
@pytest.mark.parametrize("preset", some_quickly(EMBEDDINGS))
def test_clone_model_of_a_preset_names_deepcopy_which_works(preset, corpus):
    model = tiny(preset, corpus)
    with pytest.raises(InputError, match=r"copy\.deepcopy"):
        keras.models.clone_model(model)
    other = copy.deepcopy(model)
    assert type(other) is type(model) and other.vocabulary.words == model.vocabulary.words
    for theirs, ours in zip(other.weights, model.weights, strict=True):
        assert theirs is not ours
        np.testing.assert_array_equal(theirs.numpy(), ours.numpy())
    if preset not in QUICK:
        other.fit(corpus, epochs=1, steps_per_epoch=1, verbose=0)
