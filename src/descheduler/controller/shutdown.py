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
        self._signal: int | None = None

    @property
    def timed_out(self) -> bool:
        return bool(self._signal) and not self.was_signalled

    @property
    def was_signalled(self) -> bool:
        return self._signal in (signal.SIGTERM, signal.SIGINT)

    @property
    def requested(self) -> bool:
        return self._requested_at is not None

    @contextmanager
    def on_signals(self, timeout: float = 0) -> Iterator[None]:
        numbers = [signal.SIGTERM, signal.SIGINT, *([signal.SIGALRM] if timeout else [])]
        previous = {number: signal.signal(number, self._request) for number in numbers}
        if timeout:
            signal.setitimer(signal.ITIMER_REAL, min(timeout, 1e8))
        try:
            yield
        finally:
            if timeout:
                signal.setitimer(signal.ITIMER_REAL, 0)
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

    def forget(self) -> None:
        """The work has stopped, and what is left is not to be interrupted."""
        self._requested_at, self._signal = None, self._signal or 0

    def _request(self, number: int, _frame: FrameType | None) -> None:
        if self._signal is not None:
            return
        self._signal = number
        self._requested_at = time.monotonic()
        if self._interruptible:
            raise Stopped
