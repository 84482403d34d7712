"""A part of a model's graph, which answers queries."""

import threading
from typing import Any

import keras
import numpy as np

from cmw_keras import backend

_ONE_AT_A_TIME = threading.Lock()  # On JAX a call takes the model's variables, and puts them back.


def part(inputs: Any, outputs: Any) -> keras.Model:
    """Makes a model of existing layers that runs on one device, however they are distributed."""
    return backend.on_one_device(keras.Model, inputs, outputs)


def run(model: keras.Model, batch: Any) -> Any:
    """Predicts one batch with a `part`, and returns any 16-bit results as float32."""
    backend.check_not_forked()
    with _ONE_AT_A_TIME:
        outputs = backend.on_one_device(model.predict_on_batch, batch)
    return keras.tree.map_structure(
        lambda x: x if x.dtype.kind in "biu" else x.astype(np.float32, copy=False), outputs
    )
