"""What earlier moves came to. The controller only records it; planning draws the conclusions.

Times are seconds since the epoch. The field names are also those of the stored form, so never rename one.
"""

from __future__ import annotations

from collections.abc import Callable
from enum import StrEnum
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import astuple, replace

DEFAULT_JOURNAL = ("kube-system", "descheduler-journal")

DAY = 86400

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
    called_off: bool = False
    """It ended early, and that was no failure."""
    stable_for: float = 0
    """How long the replacement had stayed Ready when the move succeeded."""
    replacement_uid: str = ""
    replicas: int = 0
    """How many pods the workload had before the move."""
    desired: int = 0
    """How many its controllers wanted."""
    revision: str = ""
    """A checksum of those controllers, which a rollout changes."""
    steady: bool = True
    """The old pod had not been crashing."""
    avoided_outage: bool = False
    """It was a surge of the last Ready replica."""
    frees: tuple[str, ...] = ()
    """The nodes that are empty once it has been made."""
    saves_per_hour: float = 0
    """What those cost, if the policy gives prices."""

    @property
    def has_failed(self) -> bool:
        return self.outcome in (MoveOutcome.FAILED, MoveOutcome.UNDONE) and not self.called_off


class FailureKind(StrEnum):
    """Each holds the workload. They differ in what else they hold."""

    NOT_RUNNING = "notRunning"
    """It ends the cycle, and counts towards the pause of all moves."""
    NOT_CREATED = "notCreated"
    """A quota or admission kept the replacement of an evicted pod out. It counts towards a pause of that namespace."""
    WASTED = "wasted"
    """It ends the cycle, as the forecast may be wrong."""
    REFUSED = "refused"
    """A surge was not allowed, and nothing was lost."""


class Failure(Struct, frozen=True, omit_defaults=True):
    at: _Seconds
    workload: str
    cause: str
    node: str = ""
    """Where a replacement did not get Ready."""
    wanted: int = 0
    """If the replacement never came, how many live pods the workload had before the move."""
    size: int = 0
    """How many replicas its controllers wanted."""
    kind: FailureKind = FailureKind.NOT_RUNNING
    began: float = 0
    """The `at` of its operation's moves. One operation is at most one failure."""

    @property
    def did_harm(self) -> bool:
        return self.kind in (FailureKind.NOT_RUNNING, FailureKind.NOT_CREATED)


class PackingGoal(Struct, frozen=True, omit_defaults=True):
    """The nodes that one profile's Consolidate has chosen to empty."""

    profile: str
    since: _Seconds
    """A node that has taken a pod since then is not emptied, so that no pod moves twice."""
    at: _Seconds
    """When it last moved a pod."""
    nodes: tuple[str, ...] = ()
    """Those that are still in use, in the order in which they are to go."""
    arguments: int = 0
    """A checksum. Other arguments call for another choice."""
    load: int = 0
    """Once no node is left: a checksum of the nodes in use, and of what all pods request."""


class Totals(Struct, frozen=True, array_like=True):
    """What some moves came to. It is stored as an array, so add fields only at the end."""

    succeeded: int = 0
    failed: int = 0
    undone: int = 0
    unfollowed: int = 0
    started: int = 0
    called_off: int = 0
    """Of those that failed or were undone."""
    outages: int = 0
    outages_avoided: int = 0
    nodes_freed: int = 0
    saves_per_hour: float = 0

    @classmethod
    def of(cls, move: MoveRecord) -> Totals:
        made = move.outcome in (MoveOutcome.SUCCEEDED, MoveOutcome.UNFOLLOWED)
        return cls(
            **{move.outcome.value: 1},
            called_off=int(move.called_off and move.outcome in (MoveOutcome.FAILED, MoveOutcome.UNDONE)),
            outages=int(move.outage),
            outages_avoided=int(made and move.avoided_outage),
            nodes_freed=made * len(move.frees),
            saves_per_hour=made * move.saves_per_hour,
        )

    def plus(self, other: Totals, times: int = 1) -> Totals:
        return Totals(*(max(0, round(a + times * b, 6)) for a, b in zip(astuple(self), astuple(other), strict=True)))

    @property
    def moves(self) -> int:
        return self.succeeded + self.failed + self.undone + self.unfollowed + self.started

    @property
    def failures(self) -> int:
        return self.failed + self.undone - self.called_off


class Archive(Struct, frozen=True, omit_defaults=True):
    """What is left of the moves for whose records there was no more room."""

    until: _Seconds = 0
    """All moves up to this time are counted here, and none of the later ones."""
    days: dict[Annotated[int, Meta(ge=0, lt=1_000_000)], dict[str, Totals]] = {}
    """By the day since the epoch and the namespace. For the oldest days, all namespaces are under ""."""
    counted_as: dict[str, MoveOutcome] = {}
    """By the pod's UID, the latest of those moves that did not go well, or had not ended."""


class Journal(Struct, frozen=True):
    """Moves and failures are each in the order in which they were recorded."""

    moves: tuple[MoveRecord, ...] = ()
    failures: tuple[Failure, ...] = ()
    problem: str = ""
    """Set if it is damaged or of an unknown version. Then nothing moves, and it is never overwritten."""
    goals: tuple[PackingGoal, ...] = ()
    archive: Archive = Archive()

    def keeping(self, wanted: Callable[[Failure], bool]) -> Journal:
        return replace(self, failures=tuple(filter(wanted, self.failures)))
