"""The time, and the main thread's waits, all of which end on a signal or a lost Lease."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime

from descheduler.controller.election import Election
from descheduler.controller.shutdown import Shutdown
from descheduler.controller.telemetry.health import Health

_STEP = 0.2
_POLL = 0.02


@dataclass
class Clock:
    shutdown: Shutdown
    health: Health = field(default_factory=Health)
    election: Election | None = None
    move_lease: Election | None = None
    """Set while a cycle holds it."""

    def __post_init__(self) -> None:
        self.synchronize()

    def synchronize(self) -> None:
        """Only between cycles, so that a step of the system's clock cuts no wait short."""
        self._offset = time.time() - time.monotonic()

    def now(self) -> float:
        return self._offset + time.monotonic()

    def moment(self) -> datetime:
        return datetime.fromtimestamp(self.now(), UTC)

    @property
    def has_lost_lease(self) -> bool:
        return self.move_lease is not None and not self.move_lease.leads()

    def checkpoint(self) -> None:
        """Raise if this process may no longer act."""
        self.health.beat()
        self.shutdown.check()
        if self.election:
            self.election.check()
        if self.move_lease:
            self.move_lease.check()

    def sleep(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        with self.shutdown.interruptible():
            self.checkpoint()
            while (left := end - time.monotonic()) > 0:
                time.sleep(min(left, _STEP))
                self.checkpoint()

    def wait(self, done: Callable[[], object], seconds: float = float("inf")) -> bool:
        """Whether `done` came true in time."""
        end = self.now() + seconds
        while not done():
            if self.now() >= end:
                return False
            self.sleep(_POLL)
        return True
