"""Sending arrays between the processes of JAX's distributed runtime, by its collectives."""

import atexit
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

import jax
import numpy as np

from cmw_keras.errors import ProcessLostError
from cmw_keras.kernel.merging import Processes

_AXIS = "processes"
_lost = threading.Event()


class JaxProcesses(Processes):
    """All of the runtime's processes, of which this is one. All must make the same calls."""

    def __init__(self) -> None:
        super().__init__(jax.process_count())
        self.ranks = [jax.process_index()]

    def all_to_all(self, array: np.ndarray) -> np.ndarray:
        return _run(_all_to_all, array.reshape(self.count, -1)).reshape(array.shape)

    def all_gather(self, array: np.ndarray) -> np.ndarray:
        return _run(_all_gather, array.reshape(1, -1)).reshape(self.count, *array.shape[1:])


def _all_to_all(own: jax.Array) -> jax.Array:
    return jax.lax.all_to_all(own, _AXIS, 0, 0, tiled=True)


def _all_gather(own: jax.Array) -> jax.Array:
    return jax.lax.all_gather(own, _AXIS, tiled=True)


def _run(collective: Callable[[jax.Array], jax.Array], array: np.ndarray) -> np.ndarray:
    """On a CPU, neither the result nor an array that starts on a cache line is copied."""
    own = jax.device_put(array, jax.local_devices()[0], may_alias=True)
    shape = (jax.process_count() * len(array), *array.shape[1:])
    whole = jax.make_array_from_single_device_arrays(shape, _by_process(), [own])
    return np.asarray(_compiled(collective)(whole).addressable_data(0))


@cache
def _by_process() -> jax.NamedSharding:
    devices = [jax.local_devices(process)[0] for process in range(jax.process_count())]
    return jax.NamedSharding(jax.sharding.Mesh(np.array(devices), (_AXIS,)), jax.P(_AXIS))


@cache
def _compiled(collective: Callable[[jax.Array], jax.Array]) -> Callable[[jax.Array], jax.Array]:
    mesh, spec = _by_process().mesh, _by_process().spec
    return jax.jit(jax.shard_map(collective, mesh=mesh, in_specs=spec, out_specs=spec))


@contextmanager
def lost_processes_reported() -> Iterator[None]:
    try:
        yield
    except (ValueError, RuntimeError) as error:
        # JAX gives these no class of their own. Gloo is its transport between CPUs.
        if "Gloo" not in str(error) or "failed" not in str(error):
            raise
        _lost.set()
        raise ProcessLostError(
            f"Process {jax.process_index()} of {jax.process_count()} lost contact with another, "
            "which has died or cannot be reached. Its own output may say why. Start all the "
            "processes again: with a Checkpoint, the run resumes from the last save."
        ) from error


@atexit.register
def _leave_without_waiting() -> None:
    """JAX's exit handler, which is next, would wait 100 s for the lost process and then abort."""
    if _lost.is_set():
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(1)
