"""Turning Ctrl-C and SIGTERM into a request to stop at the end of a round."""

import signal
import threading
import time
from types import FrameType
from typing import Any, Self

# Terminals and wrappers can deliver one Ctrl-C twice.
SAME_SIGNAL_SECONDS = 0.5


class StopRequest:
    """Within its `with` block the first signal sets `requested`; a later one raises KeyboardInterrupt."""

    def __init__(self) -> None:
        self.requested = False
        self._requested_at = 0.0
        self._previous: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            numbers = [signal.SIGINT, signal.SIGTERM]
            if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
                numbers.append(signal.SIGHUP)
            if hasattr(signal, "SIGBREAK"):  # Ctrl-Break, the one signal that Windows can aim at a child.
                numbers.append(signal.SIGBREAK)
            self._previous = {number: signal.signal(number, self._handle) for number in numbers}
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)

    def request(self) -> None:
        self.requested, self._requested_at = True, time.monotonic()

    def _handle(self, number: int, frame: FrameType | None) -> None:
        if not self.requested:
            self.request()
        elif time.monotonic() - self._requested_at > SAME_SIGNAL_SECONDS:
            raise KeyboardInterrupt
