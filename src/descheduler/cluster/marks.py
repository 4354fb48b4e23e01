"""The marks that a move leaves on pods and nodes while it lasts.

Each mark holds all that is needed to take it back, so any later run can clean up after one that was killed.
"""

from __future__ import annotations

import math
import re
import zlib

from msgspec import Struct

from descheduler.cluster.cluster import Cluster
from descheduler.cluster.nodes import Taint
from descheduler.cluster.pods import RELEASED, SURPLUS, Template

__all__ = ["AVOID", "RELEASED", "SURPLUS", "Mark", "expiry_of", "journal_id", "mark_of", "release_of", "tainted_in_use"]

AVOID = "descheduler/avoid"
"""The key of a PreferNoSchedule taint."""

_RELEASE = re.compile(r"hash=([A-Za-z0-9._-]{1,63}),deadline=([0-9]{1,11})(?:,journal=([0-9a-f]{8}))?")
_AVOID = re.compile(r"([0-9]{1,11})(?:-([0-9a-f]{8}))?")


class Mark(Struct, frozen=True):
    """What the annotation RELEASED or the taint AVOID records."""

    deadline: float
    journal: str = ""
    """The `journal_id` of the install that wrote it. Release 0.1 named none."""
    hash: str = ""
    """The value of the `pod-template-hash` label that a released pod had."""

    def belongs_to(self, journal: tuple[str, str]) -> bool:
        return self.journal in ("", journal_id(journal))

    def annotation(self) -> str:
        return f"hash={self.hash},deadline={math.ceil(self.deadline)},journal={self.journal}"

    def taint(self) -> Taint:
        return Taint(AVOID, f"{math.ceil(self.deadline)}-{self.journal}", "PreferNoSchedule")


def journal_id(journal: tuple[str, str]) -> str:
    """The name itself would not fit into the value of a taint."""
    return f"{zlib.crc32('/'.join(journal).encode()):08x}"


def release_of(template: Template) -> Mark | None:
    """None also for a garbled annotation."""
    parts = _RELEASE.fullmatch(template.annotations.get(RELEASED, ""))
    return Mark(float(parts[2]), parts[3] or "", parts[1]) if parts else None


def mark_of(taint: Taint) -> Mark | None:
    """None for another program's taint. One of ours with a garbled value has long expired."""
    if (taint.key, taint.effect) != (AVOID, "PreferNoSchedule"):
        return None
    parts = _AVOID.fullmatch(taint.value)
    return Mark(float(parts[1]), parts[2] or "") if parts else Mark(0.0)


def tainted_in_use(cluster: Cluster, journal: tuple[str, str]) -> frozenset[str]:
    """The nodes that this install has tainted, other than those that it has emptied."""
    marks = ((node.name, mark) for node in cluster.nodes for mark in map(mark_of, node.taints))
    ours = (name for name, mark in marks if mark and mark.belongs_to(journal))
    return frozenset(name for name in ours if any(pod.keeps_node for pod in cluster.pods_on(name)))


def expiry_of(taint: Taint) -> float | None:
    return mark.deadline if (mark := mark_of(taint)) else None
