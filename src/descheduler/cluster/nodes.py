"""Nodes, and the rules by which a pod accepts or tolerates one."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from msgspec import Struct

from descheduler.cluster.selectors import EVERYTHING, Labels, Selector, compares

Resources = Mapping[str, int]
"""cpu in thousandths of a core; everything else in its own unit, such as bytes."""

HOSTNAME = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
REGION = "topology.kubernetes.io/region"
CONTROL_PLANE = tuple(f"node-role.kubernetes.io/{role}" for role in ("control-plane", "controlplane", "master"))
DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"
NODE_ANNOTATIONS_READ = frozenset({DO_NOT_DISRUPT, "cluster-autoscaler.kubernetes.io/scale-down-disabled"})


class Taint(Struct, frozen=True, order=True, gc=False):
    key: str
    value: str = ""
    effect: str = ""

    def __str__(self) -> str:
        return f"{self.key}{'=' if self.value else ''}{self.value}:{self.effect}"


CORDONED = Taint("node.kubernetes.io/unschedulable", effect="NoSchedule")
NOT_READY = Taint("node.kubernetes.io/not-ready", effect="NoSchedule")


class Toleration(Struct, frozen=True, gc=False):
    key: str = ""
    operator: str = ""
    value: str = ""
    effect: str = ""
    seconds: int | None = None

    def tolerates(self, taint: Taint) -> bool:
        if self.effect not in ("", taint.effect) or self.key not in ("", taint.key):
            return False
        if self.operator in ("Gt", "Lt"):
            return compares(taint.value, self.operator, self.value)
        return self.operator == "Exists" or (self.operator in ("", "Equal") and self.value == taint.value)


def untolerated(taints: Iterable[Taint], tolerations: tuple[Toleration, ...]) -> list[Taint]:
    return [taint for taint in taints if not any(toleration.tolerates(taint) for toleration in tolerations)]


class NodeTerm(Struct, frozen=True, gc=False):
    """One `nodeSelectorTerm`. With no requirement at all it matches no node."""

    labels: Selector = EVERYTHING
    fields: Selector = EVERYTHING


class NodeRules(Struct, frozen=True, cache_hash=True, gc=False):
    """A pod's `nodeSelector` and node affinity."""

    selector: Selector = EVERYTHING
    required: tuple[NodeTerm, ...] | None = None
    preferred: tuple[tuple[int, NodeTerm], ...] = ()


class Node(Struct, frozen=True, kw_only=True, gc=False):
    name: str
    labels: Labels
    allocatable: Resources
    """`status.capacity` where a node reports nothing allocatable."""
    taints: tuple[Taint, ...] = ()
    cordoned: bool = False
    ready: bool = True
    """False only if the node has a Ready condition that is not True."""
    conditions: tuple[str, ...] = ()
    """The types of its other conditions that are True."""
    created: float = 0.0
    images: tuple[tuple[str, int], ...] = ()
    """Each name of each image that the node holds, with its size in bytes."""
    declared_features: frozenset[str] = frozenset()
    annotations: Mapping[str, str] = {}
    """Only those of NODE_ANNOTATIONS_READ."""

    @property
    def is_removable(self) -> bool:
        """Whether its autoscaler may remove it once it is empty."""
        return all(self.annotations.get(key) != "true" for key in NODE_ANNOTATIONS_READ)
