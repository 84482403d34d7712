"""A warning names the user's line, by whichever path it is reached."""

from pathlib import Path

import pytest

import cmw_keras as ck


@pytest.mark.parametrize("preset", ["skipgram_joint", "cmw_joint"])
@pytest.mark.parametrize("method", ["fit", "evaluate"])
def test_a_warning_points_at_the_call(small_model, topic_texts, preset, method):
    other = ck.Corpus.from_texts(topic_texts[:9], lowercase=True)
    with pytest.warns(UserWarning, match="another corpus") as caught:
        getattr(small_model(preset), method)(other, verbose=0)
    assert {one.filename for one in caught if "another corpus" in str(one.message)} == {__file__}


def test_no_module_counts_frames_for_itself():
    sources = Path(ck.__file__).parent.rglob("*.py")
    direct = [path.name for path in sources if b"warnings.warn(" in path.read_bytes()]
    assert direct == ["errors.py"]
