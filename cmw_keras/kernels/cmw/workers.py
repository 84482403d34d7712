"""Running a step's independent parts at the same time."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from threadpoolctl import ThreadpoolController

from cmw_keras.kernels.background import KernelPool

MOST_THREADS = 4  # Most of a step has two parts at once, so more would gain little.


class Workers:
    """Runs jobs on `threads` threads. No job's result depends on how many there are."""

    def __init__(self, threads: int = 1) -> None:
        self.threads = min(threads, MOST_THREADS)
        self._pool: KernelPool | None = None
        self._libraries: ThreadpoolController | None = None

    @contextmanager
    def working(self) -> Iterator[None]:
        """Starts the threads for the block, and stops BLAS's, which slow such small products."""
        self._libraries = self._libraries or ThreadpoolController()
        one_thread = self._libraries.limit(limits=1, user_api="blas")
        with one_thread, KernelPool(self.threads, "cmw-keras-kernel") as pool:
            self._pool = pool if self.threads > 1 else None
            try:
                yield
            finally:
                self._pool = None

    def run(self, *jobs: Callable[[], Any]) -> list[Any]:
        """Returns each job's result. Outside `working`, they run one after another."""
        if self._pool is None:
            return [job() for job in jobs]
        return self._pool.run(jobs)
