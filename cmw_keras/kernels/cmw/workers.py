"""Running a step's independent parts at the same time."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any

from threadpoolctl import ThreadpoolController

MOST_THREADS = 4  # Most of a step has two parts at once, so more would gain little.


class Workers:
    """Runs jobs on `threads` threads. No job's result depends on how many there are."""

    def __init__(self, threads: int = 1) -> None:
        self.threads = min(threads, MOST_THREADS)
        self._executor: ThreadPoolExecutor | None = None
        self._libraries: ThreadpoolController | None = None

    @contextmanager
    def working(self) -> Iterator[None]:
        """Meanwhile BLAS starts no threads of its own, which slow such small products."""
        self._libraries = self._libraries or ThreadpoolController()
        one_thread = self._libraries.limit(limits=1, user_api="blas")
        with one_thread, ThreadPoolExecutor(self.threads) as executor:
            self._executor = executor if self.threads > 1 else None
            try:
                yield
            finally:
                self._executor = None

    def run(self, *jobs: Callable[[], Any]) -> list[Any]:
        """Each job's result. Outside `working`, they run one after another."""
        if self._executor is None:
            return [job() for job in jobs]
        futures = [self._executor.submit(job) for job in jobs]
        wait(futures)
        return [future.result() for future in futures]
