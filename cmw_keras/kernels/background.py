"""Compiling on a background thread, so that Ctrl-C neither waits for Numba nor breaks it.

Raised inside the compiler, a KeyboardInterrupt waits for LLVM, is lost in its callbacks, or leaves
Numba half set up. So the caller only waits, and a compilation that it abandons runs on.
"""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any

from numba.core.compiler_lock import global_compiler_lock

_POLL_SECONDS = 0.05

_this_thread = threading.local()  # In a `KernelPool`, `cancelled` is the pool's event.

if hasattr(os, "register_at_fork"):  # A child would inherit the lock, but not the thread with it.
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )


def compile_in_background(compile_function: Callable[[], Any]) -> Any:
    """Calls the function on a thread that does not delay the process's exit, and waits for it."""
    if global_compiler_lock.is_locked():  # by this thread, which is compiling a caller
        return compile_function()
    outcome: Future[Any] = Future()

    def run() -> None:
        try:
            outcome.set_result(compile_function())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name="cmw-keras-compiler", daemon=True).start()
    cancelled = getattr(_this_thread, "cancelled", threading.Event())
    while not wait([outcome], _POLL_SECONDS).done:
        if cancelled.is_set():
            raise CancelledError
    return outcome.result()


class KernelPool(ThreadPoolExecutor):
    """Threads that call kernels. When their caller stops, they stop waiting for the compiler."""

    def __init__(self, threads: int, name: str) -> None:
        self._cancelled = threading.Event()
        super().__init__(threads, name, setattr, (_this_thread, "cancelled", self._cancelled))

    @contextmanager
    def running(self, jobs: Iterable[Callable[[], Any]]) -> Iterator[list[Future[Any]]]:
        """Starts the jobs, and yields their futures. None is still running after the block."""
        self._cancelled.clear()
        futures = []
        try:
            for job in jobs:
                futures.append(self.submit(job))
            yield futures
        except BaseException:
            self._cancelled.set()
            raise
        finally:
            wait(futures)

    def run(self, jobs: Iterable[Callable[[], Any]]) -> list[Any]:
        """Runs the jobs, and returns their results in order."""
        with self.running(jobs) as futures:
            wait(futures)  # One wake-up costs less than one for each job.
            return [future.result() for future in futures]
