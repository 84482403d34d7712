import subprocess
import sys

import numpy as np
import pytest

import cmw_keras as ck
from tests.training import on_devices


@pytest.mark.slow
def test_each_of_two_devices_takes_a_minibatch_of_every_step(create, topic_texts, tmp_path):
    corpus = ck.Corpus.from_texts(topic_texts, tmp_path / "corpus.h5", lowercase=True)
    create(corpus, start="random", batch_size=12).save(tmp_path / "text.start.keras")
    subprocess.run([sys.executable, on_devices.__file__, tmp_path, "mirrored"], check=True)
    first, second = np.load(tmp_path / "text.mirrored.npz")["loss"]
    assert second < first
    model = ck.load_model(tmp_path / "text.mirrored.keras")
    # 48 passages are not held out. They make 2 steps an epoch, and are counted once.
    assert (int(model.optimizer.iterations), int(model.table.passages)) == (4, 48)
