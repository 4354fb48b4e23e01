"""What earlier moves came to. The controller only records it; planning draws the conclusions.

Times are seconds since the epoch. The field names are also those of the stored form, so never rename one.
"""

from __future__ import annotations

from enum import StrEnum
from typing import Annotated

from msgspec import Meta, Struct

DEFAULT_JOURNAL = ("kube-system", "descheduler-journal")

_Seconds = Annotated[float, Meta(ge=0, lt=1e11)]


class MoveOutcome(StrEnum):
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    UNDONE = "undone"
    """A surge that was taken back: it failed, was called off or was cut short."""
    UNFOLLOWED = "unfollowed"
    """There was nothing to wait for."""
    STARTED = "started"
    """It had not ended when the journal was last written."""


class MoveRecord(Struct, frozen=True, omit_defaults=True):
    at: _Seconds
    pod: str
    """`namespace/name`."""
    uid: str
    node: str
    workload: str
    profile: str
    strategy: str
    reason: str
    method: str
    forecast: str
    """The forecast's fate."""
    likeliest: str
    outage: bool
    outcome: MoveOutcome
    replacement: str = ""
    landed: str = ""
    detail: str = ""
    seconds: float = 0


class Failure(Struct, frozen=True, omit_defaults=True):
    at: _Seconds
    workload: str
    cause: str
    node: str = ""
    """Where a replacement did not get Ready."""
    wanted: int = 0
    """If the replacement never came, how many live pods the workload had before the move."""
    size: int = 0
    """The workload's `Availability.size` at that time."""


class Journal(Struct, frozen=True):
    """Moves and failures are each in the order in which they were recorded."""

    moves: tuple[MoveRecord, ...] = ()
    failures: tuple[Failure, ...] = ()
    problem: str = ""
    """Set if it is damaged or of an unknown version. Then nothing moves, and it is never overwritten."""
