"""Stopping promptly on SIGTERM, but never between an eviction and its record."""

from __future__ import annotations

import signal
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
        self._interruptible = False

    @property
    def requested(self) -> bool:
        return self._requested_at is not None

    @contextmanager
    def on_signals(self) -> Iterator[None]:
        previous = {number: signal.signal(number, self._request) for number in (signal.SIGTERM, signal.SIGINT)}
        try:
            yield
        finally:
            for number, handler in previous.items():
                # After one signal the process is on its way out, and a second must not change its exit code.
                signal.signal(number, signal.SIG_IGN if self.requested else handler)

    def check(self) -> None:
        if self.requested:
            raise Stopped

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        before, self._interruptible = self._interruptible, True
        try:
            self.check()
            yield
        finally:
            self._interruptible = before

    def patience(self, usual: float, *, after_signal: float) -> float:
        """How long a closing step may take, if it must be over `after_signal` seconds after a signal."""
        if self._requested_at is None:
            return usual
        return max(self._requested_at + after_signal - time.monotonic(), 0.0)

    def restart_patience(self) -> None:
        """After marks were taken back, which must not use up the time of the steps that follow."""
        self._requested_at = self._requested_at and time.monotonic()

    def _request(self, _number: int, _frame: FrameType | None) -> None:
        if self.requested:
            return
        self._requested_at = time.monotonic()
        if self._interruptible:
            raise Stopped
