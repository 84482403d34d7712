"""A model file holds its result once, and no damage to it passes unnoticed."""

import io
import zipfile

import numpy as np
import pytest

import cmw_keras as ck
from cmw_keras.embeddings import postprocessing
from tests.formats.test_released import FOLDER

COMPACT = [
    FOLDER / release / name
    for release in ("format-4", "format-5")
    for name in ("cmw_joint-compact.keras", "cmw_text-compact.keras")
]
TEXTS = ["The cats walked home.", "A catz"]


def ids(path):
    return f"{path.parent.name}/{path.stem}"


def rewritten(path, target, name, content):
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(target, "w") as new:
        for member in old.namelist():
            if member != name or content is not None:
                new.writestr(member, content if member == name else old.read(member))
    return target


def tables_in(path):
    return [name for name in zipfile.ZipFile(path).namelist() if name.endswith(".npy")]


@pytest.mark.parametrize("path", COMPACT, ids=ids)
def test_a_flipped_bit_in_a_tables_header_is_refused(path, tmp_path):
    whole, random = path.read_bytes(), np.random.default_rng(0)
    for name in tables_in(path):
        start = whole.index(b"\x93NUMPY", zipfile.ZipFile(path).getinfo(name).header_offset)
        for bit in random.choice(8 * 80, 60, replace=False):
            damaged = bytearray(whole)
            damaged[start + bit // 8] ^= 1 << bit % 8
            (tmp_path / "m.keras").write_bytes(damaged)
            with pytest.raises(ck.InputError, match="damaged"):
                ck.TextEncoder.load(tmp_path / "m.keras")


@pytest.mark.parametrize("path", COMPACT, ids=ids)
@pytest.mark.parametrize("load", [ck.TextEncoder.load, ck.load_model])
def test_a_missing_or_short_table_is_refused(path, load, tmp_path):
    for name in tables_in(path):
        content = zipfile.ZipFile(path).read(name)
        np.save(fewer_rows := io.BytesIO(), np.atleast_1d(np.load(io.BytesIO(content)))[:-1])
        damages = [None, content[:-1], fewer_rows.getvalue()]
        if path.parent.name == "format-4" and "variances" in name:
            damages.pop()  # That format does not say how many there are.
        for damaged in damages:
            with pytest.raises(ck.InputError, match="damaged"):
                load(rewritten(path, tmp_path / "m.keras", name, damaged))


def test_a_saved_model_is_not_post_processed_again(monkeypatch):
    path = FOLDER / "format-5" / "cmw_joint.keras"
    monkeypatch.setattr(postprocessing, "postprocessed", None)
    expected = ck.TextEncoder.load(path).encode(TEXTS)
    np.testing.assert_array_equal(ck.load_model(path).embed_sentences(TEXTS), expected)


@pytest.mark.parametrize(
    "name", ["skipgram_plain", "cmw_text", "cmw_joint-inference", "cmw_joint-checkpoint"]
)
def test_no_table_is_stored_twice(name):
    assert tables_in(FOLDER / "format-5" / f"{name}.keras") == []


def test_a_users_own_model_is_sent_to_keras():
    with pytest.raises(ck.InputError, match=r"keras\.saving\.load_model"):
        ck.load_model(FOLDER / "format-4" / "layer.keras")
