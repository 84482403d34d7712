"""Giving a stream of sentences their trees: in batches, in parallel, and resumably."""

import hashlib
import json
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any, Self

from cmw_keras.files import PathLike
from cmw_keras.text import pools, saved_parses
from cmw_keras.text.events import Event, Sentence
from cmw_keras.text.parsers import Backend, Parser, get_backend

# Batches never depend on the number of workers, so neither can a parser's rounding.
BATCH_TOKENS = 2048
BATCHES_IN_FLIGHT_PER_WORKER = 4

Trees = list[list[int]]


@dataclass
class _Batch:
    """Consecutive events, the sentences among them that need a tree, and where they end."""

    events: list[Event] = field(default_factory=list)
    sentences: list[list[str]] = field(default_factory=list)
    fraction: float = 0.0
    key: bytes = b""
    trees: Trees | None = None

    def parsed_events(self) -> Iterator[Event]:
        trees = iter(self.trees or ())
        for event in self.events:
            if isinstance(event, Sentence) and event.heads is None:
                event = Sentence(event.tokens, next(trees))
            yield event


class Parsing:
    """One build's parsing: a function from events to the same events with trees.

    Leaving its `with` block stops the workers and, unless an error is on its way out, deletes
    the saved parses.

    Args:
        parser: As for `get_parser`. With None, events pass through.
        output: The corpus being built, beside which trees are saved. With None they are not.
        fraction_read: How far through the input the reader is.
    """

    def __init__(
        self,
        parser: str | Parser | None,
        workers: int | None,
        output: PathLike | None,
        fraction_read: Callable[[], float],
    ) -> None:
        self.workers = pools.count_workers(workers)
        self._backend = None if parser is None else get_backend(parser)
        self._fraction_read = fraction_read
        self._fraction_parsed = 0.0
        self._cleanup = ExitStack()
        self._saved: saved_parses.SavedParses | None = None
        self._identity = ""
        if output is not None and self._backend and self._backend.identify:
            self._identity = self._backend.identify()
            self._saved = saved_parses.SavedParses(saved_parses.path_beside(output))
            self._cleanup.callback(self._saved.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> None:
        self._cleanup.__exit__(kind, error, traceback)
        if self._saved and error is None:
            self._saved.delete()

    def __call__(self, events: Iterator[Event]) -> Iterator[Event]:
        if self._backend is None:
            yield from events
            return
        for batch in self._parsed(self._batches(events), self._backend):
            self._fraction_parsed = batch.fraction
            yield from batch.parsed_events()

    def fraction_done(self) -> float:
        """How far through the input the trees are, which is less far than the reader."""
        return self._fraction_parsed if self._backend else self._fraction_read()

    def _batches(self, events: Iterator[Event]) -> Iterator[_Batch]:
        batch, size = _Batch(), 0
        for event in events:
            batch.events.append(event)
            size += len(event.tokens) if isinstance(event, Sentence) else 1
            if isinstance(event, Sentence) and event.heads is None:
                batch.sentences.append(event.tokens)
            if size >= BATCH_TOKENS:
                batch.fraction = self._fraction_read()
                yield batch
                batch, size = _Batch(), 0
        batch.fraction = self._fraction_read()
        yield batch

    def _parsed(self, batches: Iterator[_Batch], backend: Backend) -> Iterator[_Batch]:
        # The first sentences are always parsed, and their trees go into every key. A server
        # cannot name its model, but another model shows itself there.
        for batch in batches:
            batch.trees = backend.parse(batch.sentences)
            yield batch
            if batch.sentences:
                self._identity = _digest(self._identity, batch.trees).hex()
                break
        batches = map(self._look_up, batches)
        for batch in batches:  # replaying saved trees takes no workers
            if batch.trees is None:
                yield from self._parsed_anew(chain([batch], batches), backend)
            else:
                yield batch

    def _parsed_anew(self, batches: Iterator[_Batch], backend: Backend) -> Iterator[_Batch]:
        if backend.pool and self.workers > 1:
            ahead = list(islice(batches, self.workers * backend.pool.batches_per_worker))
            workers = len(ahead) // backend.pool.batches_per_worker
            batches = chain(ahead, batches)
            if workers > 1:
                executor = self._cleanup.enter_context(backend.pool.open(workers))
                parse = backend.parse_in_pool or backend.parse
                yield from self._in_parallel(batches, parse, executor, workers)
        for batch in batches:
            if batch.trees is None:
                self._finish(batch, backend.parse(batch.sentences))
            yield batch

    def _in_parallel(
        self, batches: Iterator[_Batch], parse: Parser, executor: Executor, workers: int
    ) -> Iterator[_Batch]:
        """Yields batches in order, but saves each as soon as it is done."""
        queue: deque[_Batch] = deque()
        running: dict[Future[Trees], _Batch] = {}
        while True:
            for batch in islice(batches, workers * BATCHES_IN_FLIGHT_PER_WORKER - len(queue)):
                queue.append(batch)
                if batch.trees is None:
                    running[executor.submit(parse, batch.sentences)] = batch
            if not queue:
                return
            timeout = None if queue[0].trees is None else 0
            done = wait(running, timeout, FIRST_COMPLETED).done
            for future in sorted(done, key=lambda future: future.exception() is not None):
                self._finish(running.pop(future), future.result())
            if queue[0].trees is not None:
                yield queue.popleft()

    def _look_up(self, batch: _Batch) -> _Batch:
        if not batch.sentences:
            batch.trees = []
        elif self._saved:
            texts = [getattr(tokens, "text", None) for tokens in batch.sentences]
            batch.key = _digest(self._identity, batch.sentences, texts)
            batch.trees = self._saved.get(batch.key)
        return batch

    def _finish(self, batch: _Batch, trees: Trees) -> None:
        batch.trees = trees
        if self._saved:
            self._saved.put(batch.key, trees)


def _digest(*parts: object) -> bytes:
    return hashlib.sha256(json.dumps(parts).encode()).digest()
