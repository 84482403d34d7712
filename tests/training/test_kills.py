"""Kills training with SIGKILL, and checks that resuming changes no weight."""

import multiprocessing
import time

import numpy as np

import cmw_keras as ck


def train(corpus_path, folder):
    corpus = ck.Corpus.open(corpus_path)
    settings = {"dimension": 4, "subsample": 0, "min_count": 1, "unit_memory": 0.004}
    model = ck.create_model("skipgram_joint", corpus, **settings)
    model.fit(corpus, epochs=3, verbose=0, callbacks=[ck.callbacks.Checkpoint(folder, batches=1)])
    state = [np.array(variable) for variable in model.weights + model.optimizer.variables]
    state += [model.matrix(level) for level in model.settings.unit_levels]
    np.savez(folder / "state.npz", *state)


def start(corpus, folder):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["cmw_keras"])
    folder.mkdir(exist_ok=True)
    process = context.Process(target=train, args=(str(corpus.path), folder))
    process.start()
    return process


def unfinished_saves(folder):
    return set(folder.glob(".writing-*"))


def kill(process, folder, saves, delay):
    """Kills it `delay` after its save number `saves` has begun."""
    seen = unfinished_saves(folder)
    saves += len(seen)
    while len(seen) < saves and process.is_alive():
        seen |= unfinished_saves(folder)
        time.sleep(0.002)
    time.sleep(delay)
    process.kill()
    process.join()


def test_killed_runs_resume_to_the_same_weights(topic_corpus, tmp_path):
    whole, killed = tmp_path / "whole", tmp_path / "killed"
    start(topic_corpus, whole).join()

    kill(start(topic_corpus, killed), killed, saves=4, delay=0)
    assert unfinished_saves(killed)
    kill(start(topic_corpus, killed), killed, saves=2, delay=0.1)
    assert not (killed / "state.npz").exists()
    start(topic_corpus, killed).join()

    with np.load(whole / "state.npz") as expected, np.load(killed / "state.npz") as resumed:
        assert resumed.files == expected.files
        for name in expected.files:
            np.testing.assert_array_equal(resumed[name], expected[name])
