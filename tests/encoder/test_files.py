"""Opening saved models without Keras."""

import json
import pickle
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import cmw_keras as ck

RELEASED = Path(__file__).parents[1] / "models" / "released"
FILES = sorted(path for path in RELEASED.glob("*.keras") if "cmw_small" not in path.name)


def python(code):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_a_released_file_gives_the_known_words_that_it_gave(path):
    encoder = ck.TextEncoder.load(path)
    expected = json.loads(path.with_suffix(".json").read_text())["words"][:2]
    np.testing.assert_allclose(encoder.word_vectors().embed(["cat", "café"]), expected, atol=1e-5)
    assert pickle.loads(pickle.dumps(encoder)).encode(["cat"]).any()


def test_a_model_without_a_table_or_a_damaged_one_is_refused(tmp_path):
    with pytest.raises(ck.InputError, match="no table of words"):
        ck.TextEncoder.load(RELEASED / "cmw_small-1.keras")
    compact = RELEASED / "compact" / "cmw_joint-3.keras"
    for path, member in (compact, "assets/tables/words.npy"), (FILES[0], "model.weights.h5"):
        content, info = bytearray(path.read_bytes()), zipfile.ZipFile(path).getinfo(member)
        content[info.header_offset + info.file_size] ^= 1
        (tmp_path / "damaged.keras").write_bytes(content)
        with pytest.raises(ck.InputError, match="damaged"):
            ck.TextEncoder.load(tmp_path / "damaged.keras")


def test_queries_import_neither_keras_nor_tensorflow():
    python(f"""
import sys
import cmw_keras as ck
for path in {list(map(str, FILES))}:
    ck.TextEncoder.load(path).index(["The catz walked."]).search(["cat"])
assert not {{"keras", "tensorflow", "jax", "numba"}} & set(sys.modules)
""")


@pytest.mark.slow
@pytest.mark.parametrize(
    "imports", ["cmw_keras, keras", "keras, cmw_keras", "cmw_keras, tensorflow, keras"]
)
def test_keras_opens_our_files_whichever_is_imported_first(imports):
    python(f"import {imports}; keras.saving.load_model({str(FILES[0])!r}).word_vectors()")
