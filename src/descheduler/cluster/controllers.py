"""The built-in owners of pods, with what decides whether and how they replace one."""

from __future__ import annotations

from collections.abc import Callable

from msgspec import Struct

from descheduler.cluster.pods import Owner, Template
from descheduler.cluster.selectors import Selector


class PackedTemplate(Struct, frozen=True, gc=False):
    """A controller's pod template. Few are ever needed, so each stays encoded until it is."""

    data: bytes
    unpack: Callable[[bytes, Template], Template]

    def beside(self, sibling: Template) -> Template:
        """The pod that it describes, with the namespace, owners and generated labels of an existing one.

        Raises ValueError if it cannot be understood.
        """
        return self.unpack(self.data, sibling)


class Ordinals(Struct, frozen=True, kw_only=True, gc=False):
    """What only a StatefulSet has."""

    start: int = 0
    ordered: bool = True
    """`podManagementPolicy: OrderedReady`."""
    partition: int = 0
    update_revision: str = ""
    min_ready_seconds: int = 0
    available: int = 0
    """Its pods that have been Ready for that long. Read only if it is set."""


class Controller(Struct, frozen=True, kw_only=True, gc=False):
    """A ReplicaSet, StatefulSet or ReplicationController."""

    kind: str
    namespace: str
    name: str
    uid: str = ""
    deleting: bool = False
    replicas: int
    selector: Selector
    available: int = 0
    """Its pods that have been Ready for `minReadySeconds`. Not read of a StatefulSet."""
    owner: Owner | None = None
    """Its own controller, such as a Deployment."""
    owner_replicas: int | None = None
    """The annotation `deployment.kubernetes.io/desired-replicas`."""
    pinned_to: str = ""
    """The `nodeName` of its pod template, which takes its pods past the scheduler."""
    replica_failure: str = ""
    """The reason of its condition ReplicaFailure, while that is true."""
    template: PackedTemplate | None = None
    """None if it wants no pods, or if the file does not hold it."""
    ordinals: Ordinals | None = None


class Deployment(Struct, frozen=True, gc=False):
    namespace: str
    name: str
    replicas: int
    paused: bool = False
    rolling_out: bool = False
    """It has pods of an older template, or its status is behind its generation."""
    max_surge: int = 0
    """As a number of pods; 0 under Recreate."""
    min_ready_seconds: int = 0


class DaemonSet(Struct, frozen=True, gc=False):
    """Read only to tell whether it would adopt a released pod."""

    namespace: str
    name: str
    selector: Selector


class FailureRule(Struct, frozen=True, kw_only=True, gc=False):
    """One rule of a `podFailurePolicy`. It has either conditions or exit codes."""

    action: str
    conditions: tuple[tuple[str, str], ...] = ()
    """Types with their statuses. One that holds is enough."""
    exit_codes: tuple[int, ...] = ()
    other_exit_codes: bool = False
    """The operator is NotIn."""
    container: str = ""
    """The only one whose exit code counts, if the rule names one."""


class Job(Struct, frozen=True, kw_only=True, gc=False):
    namespace: str
    name: str
    uid: str = ""
    deleting: bool = False
    stopped: str = ""
    """Why it starts no more pods, if so."""
    failed: int = 0
    terminating: int | None = None
    """How many terminating pods its controller had seen when it counted `failed`, if it says."""
    backoff_limit: int = 6
    backoff_limit_per_index: int | None = None
    failure_rules: tuple[FailureRule, ...] = ()
    waits_for_old_pod: bool = False
    """`podReplacementPolicy: Failed`."""
    pinned_to: str = ""
    template: PackedTemplate | None = None
