"""Progress: a bar in a terminal or notebook, and a line now and then in a log."""

import html
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Self

from rich import progress

from cmw_keras.display.text import console, escape, note

SECONDS_BETWEEN_FRAMES = 0.2
SECONDS_BETWEEN_LOG_LINES = 30
# The speed is a recent one, because a resumed build races through what it had parsed.
SPEED_WINDOW_SECONDS = 30


class Bar:
    """Appears at its first `update`, and leaves nothing behind when closed.

    Args:
        drawn: False writes log lines, even where a bar could be drawn.
    """

    def __init__(self, *, drawn: bool = True) -> None:
        self._console = console(stderr=True)
        self._drawn = drawn and (self._console.is_terminal or self._console.is_jupyter)
        self._due = time.monotonic() + (0 if self._drawn else SECONDS_BETWEEN_LOG_LINES)
        self._shown: Any = None

    def update(self, fraction: float, status: str) -> None:
        if (now := time.monotonic()) < self._due:
            return
        self._due = now + (SECONDS_BETWEEN_FRAMES if self._drawn else SECONDS_BETWEEN_LOG_LINES)
        if not self._drawn:
            note(status)
        elif self._console.is_jupyter:
            self._in_notebook(f'<progress value="{fraction:.4f}"></progress> {html.escape(status)}')
        else:
            self._in_terminal(fraction, status)

    def close(self) -> None:
        """Removes the bar, until the next `update`."""
        if self._shown is not None and self._console.is_jupyter:
            self._in_notebook("")
        elif self._shown is not None:
            self._shown.stop()
        self._shown = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _in_terminal(self, fraction: float, status: str) -> None:
        if self._shown is None:
            self._shown = progress.Progress(
                progress.BarColumn(20),
                progress.TextColumn("{task.description}", markup=False),
                console=self._console,
                transient=True,
                auto_refresh=False,
                redirect_stdout=sys.stdout.isatty(),  # Else a pipe would lose what is printed.
            )
            self._task = self._shown.add_task("", total=1)
            self._shown.start()
        self._shown.update(self._task, completed=fraction, description=escape(status), refresh=True)

    def _in_notebook(self, content: str) -> None:
        """Shows the bar as plain HTML, which needs no widget extension."""
        from IPython.display import display

        bundle = {"text/html": content, "text/plain": ""}
        if self._shown is None:
            self._shown = display(bundle, raw=True, display_id=True)
        else:
            self._shown.update(bundle, raw=True)


def clock(seconds: float) -> str:
    return "{}:{:02}".format(*divmod(round(seconds), 60))


@contextmanager
def reading_progress(verb: str = "Read") -> Iterator[Callable[[int, float], None]]:
    """Yields a `progress` function for `Corpus.build`."""
    recent = deque([(time.monotonic(), 0, 0.0)])

    def report(tokens: int, fraction: float) -> None:
        now = time.monotonic()
        recent.append((now, tokens, fraction))
        while len(recent) > 2 and now - recent[1][0] >= SPEED_WINDOW_SECONDS:
            recent.popleft()
        then, tokens_then, fraction_then = recent[0]
        elapsed = max(now - then, 1e-3)
        speed = (tokens - tokens_then) / elapsed
        share = f" {fraction:.0%} -" if fraction else ""  # A pipe's length is unknown.
        status = f"{verb}{share} {tokens:,} words - {speed:,.0f} words/s"
        if (gained := fraction - fraction_then) > 0:
            status += f" - {clock(elapsed * (1 - fraction) / gained)} left"
        bar.update(fraction, status)

    with Bar() as bar:
        yield report
