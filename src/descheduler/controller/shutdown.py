"""Stopping promptly on SIGTERM, but never between an eviction and its record."""

from __future__ import annotations

import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType


class Stopped(BaseException):
    """Not an Exception, so that no handler on the way up takes it for a fault."""


class Shutdown:
    """A signal raises Stopped in the main thread, inside an `interruptible` block or at the next `check`."""

    def __init__(self) -> None:
        self._requested_at: float | None = None
        self._grace: float | None = None

    @property
    def requested(self) -> bool:
        return self._requested_at is not None

    @contextmanager
    def on_signals(self) -> Iterator[None]:
        handlers = {signal.SIGTERM: self._request, signal.SIGINT: self._request}
        if sys.platform != "win32":
            handlers[signal.SIGALRM] = self._end_grace
        previous = {number: signal.signal(number, handler) for number, handler in handlers.items()}
        try:
            yield
        finally:
            _set_alarm(0)
            for number, handler in previous.items():
                # After one signal the process is on its way out, and a second must not change its exit code.
                signal.signal(number, signal.SIG_IGN if self.requested else handler)

    def check(self) -> None:
        if self.requested:
            raise Stopped

    @contextmanager
    def interruptible(self, grace: float = 0.0) -> Iterator[None]:
        """After a signal, the block has `grace` seconds to finish."""
        self._grace = grace
        try:
            self.check()
            yield
        finally:
            self._grace = None

    def patience(self, usual: float, *, after_signal: float) -> float:
        """How long a closing step may take, if it must be over `after_signal` seconds after a signal."""
        if self._requested_at is None:
            return usual
        return max(self._requested_at + after_signal - time.monotonic(), 0.0)

    def _request(self, _number: int, _frame: FrameType | None) -> None:
        if self.requested:
            return
        self._requested_at = time.monotonic()
        if self._grace == 0:
            raise Stopped
        if self._grace:
            _set_alarm(self._grace)

    def _end_grace(self, _number: int, _frame: FrameType | None) -> None:
        if self._grace is not None:
            self.check()


def _set_alarm(seconds: float) -> None:
    if sys.platform != "win32":
        signal.setitimer(signal.ITIMER_REAL, seconds)
