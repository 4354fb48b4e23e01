"""The client's own limit on its requests."""

from __future__ import annotations

import threading

DEFAULT_QPS = 5.0
DEFAULT_BURST = 10


class TokenBucket:
    """As in Go's client, zero stands for the default and a negative rate for no limit."""

    def __init__(self, qps: float = 0, burst: int = 0) -> None:
        self._qps = qps or DEFAULT_QPS
        self._burst = float(burst if burst > 0 else DEFAULT_BURST)
        self._tokens = self._burst
        self._counted_at: float | None = None
        self._lock = threading.Lock()

    def reserve(self, now: float) -> float:
        """Take a token, and return the seconds until it may be used."""
        if self._qps < 0:
            return 0.0
        with self._lock:
            earned = 0.0 if self._counted_at is None else (now - self._counted_at) * self._qps
            self._tokens = min(self._burst, self._tokens + earned) - 1
            self._counted_at = now
            return max(0.0, -self._tokens / self._qps)
