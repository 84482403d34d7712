"""Trains each saved model of a folder on two devices: `mirrored`, or `jax ADDRESS PROCESS`."""

import sys
from pathlib import Path

import keras
import numpy as np

import cmw_keras as ck

FIT = {"epochs": 2, "steps_per_epoch": 3, "validation_split": 0.2, "validation_steps": 2}


def train(model, corpus, path):
    """Saves the model, and what it answers."""
    checkpoint = ck.callbacks.Checkpoint(path.with_suffix(""), batches=2)
    history = model.fit(corpus, callbacks=[checkpoint], verbose=0, **FIT).history
    model.save(path)
    unseen = ["x1", "x1y"] if hasattr(model, "segment") else ["x1"]
    return {"words": model.word_vectors().embed(unseen), **history}


def scope(mode, address=None, process=None):
    if mode == "jax":
        import jax

        jax.distributed.initialize(address, 2, int(process), coordinator_bind_address=address)
        return keras.distribution.DataParallel().scope
    import tensorflow as tf

    [cpu] = tf.config.list_physical_devices("CPU")
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    return tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"]).scope


if __name__ == "__main__":
    folder, mode, *rest = sys.argv[1:]
    with scope(mode, *rest)():
        for start in sorted(Path(folder).glob("*.start.keras")):
            name, corpus = start.name.split(".")[0], ck.Corpus.open(Path(folder, "corpus.h5"))
            answers = train(ck.load_model(start), corpus, Path(folder, f"{name}.{mode}.keras"))
            np.savez(Path(folder, f"{name}.{mode}{''.join(rest[1:])}.npz"), **answers)
