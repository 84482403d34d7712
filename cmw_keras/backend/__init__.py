"""All that differs between TensorFlow and JAX. The rest of the package uses `keras.ops`.

Both modules define the names below. `on_tensorflow` documents them.
"""

import importlib

import keras

from cmw_keras.backend.common import Shape, Tensor, inner_optimizer, rate_variable
from cmw_keras.backend.forks import check_not_forked, note_process

NAME = keras.backend.backend()
TENSORFLOW = NAME == "tensorflow"
if NAME not in ("tensorflow", "jax"):
    raise ImportError(
        f"cmw_keras runs on Keras's tensorflow and jax backends, not '{NAME}'. "
        "Set the KERAS_BACKEND environment variable to one of them."
    )
_own = importlib.import_module(f"{__name__}.on_{NAME}")

__all__ = [
    "Shape",
    "Tensor",
    "check_not_forked",
    "inner_optimizer",
    "note_process",
    "rate_variable",
]

# Rows of a table
gather_rows = _own.gather_rows
matmul_transposed = _own.matmul_transposed
sparse_parts = _own.sparse_parts
add_rows = _own.add_rows
set_rows = _own.set_rows
first_occurrences = _own.first_occurrences
merge_repeats = _own.merge_repeats
densify = _own.densify

# Memory
view = _own.view
adopt = _own.adopt
assign_locally = _own.assign_locally

# Training
train_steps = _own.train_steps
dataset = _own.dataset
train_on = _own.train_on

# Devices and processes
has_accelerator = _own.has_accelerator
device_name = _own.device_name
cannot_reach_gpus = _own.cannot_reach_gpus
is_distributed = _own.is_distributed
replicas = _own.replicas
own_replicas = _own.own_replicas
can_compile = _own.can_compile
sum_over_replicas = _own.sum_over_replicas
scope_of = _own.scope_of
on_one_device = _own.on_one_device
processes = _own.processes
process_group = _own.process_group
lost_processes_reported = _own.lost_processes_reported
is_writer = _own.is_writer
processes_agree = _own.processes_agree
