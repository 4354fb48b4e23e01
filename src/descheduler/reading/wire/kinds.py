"""Each kind's place in the API, and the form in which it is read."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from descheduler.cluster.objects import Kind
from descheduler.reading.wire import controllers, objects
from descheduler.reading.wire.common import Object
from descheduler.reading.wire.pods import Pod


class Resource(NamedTuple):
    group: str
    plural: str
    form: type[Object]

    @property
    def api_version(self) -> str:
        return f"{self.group}/v1" if self.group else "v1"


RESOURCES: Mapping[Kind, Resource] = {
    Kind.NODE: Resource("", "nodes", objects.Node),
    Kind.POD: Resource("", "pods", Pod),
    Kind.NAMESPACE: Resource("", "namespaces", objects.Namespace),
    Kind.BUDGET: Resource("policy", "poddisruptionbudgets", objects.Budget),
    Kind.PRIORITY_CLASS: Resource("scheduling.k8s.io", "priorityclasses", objects.PriorityClass),
    Kind.REPLICA_SET: Resource("apps", "replicasets", controllers.ReplicaSet),
    Kind.STATEFUL_SET: Resource("apps", "statefulsets", controllers.StatefulSet),
    Kind.REPLICATION_CONTROLLER: Resource("", "replicationcontrollers", controllers.ReplicationController),
    Kind.SERVICE: Resource("", "services", objects.Service),
    Kind.CLAIM: Resource("", "persistentvolumeclaims", objects.Claim),
    Kind.VOLUME: Resource("", "persistentvolumes", objects.PersistentVolume),
    Kind.CSI_NODE: Resource("storage.k8s.io", "csinodes", objects.CsiNode),
    Kind.DEPLOYMENT: Resource("apps", "deployments", controllers.Deployment),
    Kind.DAEMON_SET: Resource("apps", "daemonsets", controllers.DaemonSet),
    Kind.JOB: Resource("batch", "jobs", controllers.Job),
    Kind.QUOTA: Resource("", "resourcequotas", objects.Quota),
}
_BY_NAME = {kind.value: kind for kind in Kind}


def kind_named(name: str, api_version: str) -> Kind | None:
    """None for a kind that is not read. Custom resources reuse names such as Service and Node, so the group counts."""
    kind = _BY_NAME.get(name)
    if kind and api_version and api_version.rpartition("/")[0] != RESOURCES[kind].group:
        return None
    return kind
