"""Turns Ctrl-C and SIGTERM into a request that the loop honours after saving."""

import signal
import threading
from typing import Any


class Interrupted(KeyboardInterrupt):
    """Raised once the state is saved."""

    def __init__(self, message: str, signal_number: int):
        super().__init__(message)
        self.signal_number = signal_number


class StopSignal:
    """A context in which `received` is the signal's number, or 0. A second Ctrl-C stops at once."""

    def __init__(self) -> None:
        self.received = 0
        self._handlers: dict[int, Any] = {}

    def __enter__(self) -> "StopSignal":
        # Python lets only its main thread handle signals.
        if threading.current_thread() is threading.main_thread():
            self._handlers = {
                n: signal.signal(n, self._note) for n in (signal.SIGINT, signal.SIGTERM)
            }
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)

    def _note(self, number: int, _: object) -> None:
        if self.received and number == signal.SIGINT:
            raise KeyboardInterrupt
        self.received = number
