"""Ctrl-C in a `fit` whose kernel is still being compiled."""

import os
import signal
import threading

import numpy as np
import pytest

from cmw_keras.kernels.background import compile_in_background
from cmw_keras.kernels.word2vec import threads
from cmw_keras.training.checkpoint import Checkpoint


def test_a_checkpoint_does_not_hold_it_back(small_model, topic_corpus, tmp_path):
    resume, compiled = threading.Event(), threading.Event()

    def slow_compiler():
        os.kill(os.getpid(), signal.SIGINT)
        resume.wait(20)
        compiled.set()

    def fit(model):
        model.fit(topic_corpus, epochs=1, verbose=0, callbacks=[Checkpoint(tmp_path, resume=False)])
        return model.matrix("word")

    model = small_model()
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(threads, "work", lambda *_: compile_in_background(slow_compiler))
        fit(model)
    assert not compiled.is_set()
    resume.set()
    assert np.isfinite(fit(model)).all()
