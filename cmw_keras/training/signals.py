"""Putting off Ctrl-C and SIGTERM until the work in hand is safe."""

import os
import signal
import threading
from typing import Any


class HeldSignals:
    """Holds back one signal. A second goes straight to its usual handler."""

    def __init__(self) -> None:
        self.pending: int | None = None
        self._usual: dict[int, Any] = {}

    def hold(self) -> None:
        if self._usual or self.pending or threading.current_thread() is not threading.main_thread():
            return
        for number in signal.SIGINT, signal.SIGTERM:
            if signal.getsignal(number) not in (signal.SIG_IGN, None):
                self._usual[number] = signal.signal(number, self._receive)

    def release(self) -> None:
        """Puts the usual handlers back, and gives them any signal that was held."""
        self._restore()
        number, self.pending = self.pending, None
        if number:
            signal.raise_signal(number)

    def _receive(self, number: int, frame: Any) -> None:
        self.pending = number
        self._restore()
        os.write(2, b"\nStopping at the next checkpoint. A second signal stops at once.\n")

    def _restore(self) -> None:
        usual, self._usual = self._usual, {}
        for number, handler in usual.items():
            signal.signal(number, handler)
