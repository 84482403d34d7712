"""Files that earlier releases wrote still open whole, and so does each one's inference file."""

import json
import shutil
import warnings
from pathlib import Path

import numpy as np
import pytest

import cmw_keras as ck
from cmw_keras.training import checkpoint_file
from tests.models.released.write import answers, checkpointed_run, corpus

FILES = sorted(Path(__file__).with_name("released").glob("*.keras"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_a_released_model_gives_the_answers_that_it_gave(path, tmp_path):
    with warnings.catch_warnings():
        warnings.filterwarnings("error", message="Skipping")  # Keras, of a state that does not fit
        model = ck.load_model(path)
    model.save_for_inference(tmp_path / "small.keras")
    expected = json.loads(path.with_suffix(".json").read_text())
    for loaded in model, ck.load_model(tmp_path / "small.keras"):
        found = answers(loaded)
        for name in expected:
            np.testing.assert_allclose(found[name], expected[name], atol=1e-5)


def test_every_format_version_is_kept_and_trains_on():
    versions = {int(path.stem.split("-")[1]) for path in FILES}
    assert versions == set(range(1, ck.models.archive.FORMAT_VERSION + 1))
    model = ck.load_model(FILES[0].with_name("skipgram_joint-1.keras"))
    before = model.matrix("sentence")
    model.fit(corpus(), verbose=0)
    assert (model.matrix("sentence") != before).any(axis=1).all()


@pytest.mark.parametrize("version", range(1, checkpoint_file.VERSION + 1))
def test_a_released_checkpoint_resumes_to_the_weights_of_a_whole_run(tmp_path, version):
    kept = FILES[0].with_name("checkpoints") / f"skipgram_joint-{version}.keras"
    shutil.copy(kept, tmp_path / "kept.keras")
    state = checkpoint_file.read_state(kept)
    assert state["position"] == [0, 1] and state["path"] == ("graph", "kernel")[version > 1]
    resumed, _ = checkpointed_run(tmp_path / "kept.keras", version=version)
    whole, _ = checkpointed_run(tmp_path / "new.keras", version=version)
    for level in "word", "sentence", "document":
        np.testing.assert_allclose(resumed.matrix(level), whole.matrix(level), atol=1e-4)
