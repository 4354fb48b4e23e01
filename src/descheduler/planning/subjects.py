"""What a user means by a name: a pod, a pod that has been evicted, or a workload."""

from __future__ import annotations

from dataclasses import dataclass

from descheduler.cluster.cluster import Cluster
from descheduler.cluster.journal import MoveRecord
from descheduler.cluster.pods import Pod
from descheduler.cluster.workloads import Workloads
from descheduler.errors import DeschedulerError, not_found

_SHORT_NAMES = {
    "po": "pod",
    "deploy": "deployment",
    "rs": "replicaset",
    "sts": "statefulset",
    "ds": "daemonset",
    "rc": "replicationcontroller",
}
_BUILT_IN_KINDS = {*_SHORT_NAMES.values(), "job"}


@dataclass(frozen=True)
class Subject:
    workload: str
    pods: tuple[Pod, ...]
    """Those that the cluster has now."""
    moves: tuple[MoveRecord, ...]
    """What the journal has on it."""


def resolve(cluster: Cluster, namespace: str, text: str) -> Subject:
    """`text` is NAME, NAMESPACE/NAME, KIND/NAME or NAMESPACE/KIND/NAME, with a kind in any spelling of kubectl's."""
    match text.split("/"):
        case [name]:
            return _pod(cluster, namespace, name)
        case [first, name] if cluster.pod(first, name) or any(move.pod == text for move in cluster.journal.moves):
            return _pod(cluster, first, name)
        case [first, name] if is_kind(first) or _workload_named(cluster, namespace, first, name):
            return _workload(cluster, namespace, first, name)
        case [first, name]:
            return _pod(cluster, first, name)
        case [namespace, kind, name]:
            return _workload(cluster, namespace, kind, name)
    raise DeschedulerError(f"{text} is not a pod or a workload; write it like web-0, deploy/web or shop/Deployment/web")


def find_pod(cluster: Cluster, namespace: str, name: str) -> Pod:
    if pod := cluster.pod(namespace, name):
        return pod
    for item in cluster.unreadable:
        if (item.kind, item.namespace, item.name) == ("Pod", namespace, name):
            raise DeschedulerError(f"{namespace}/{name} is left alone, as it could not be understood: {item.problem}")
    raise not_found("pod", f"{namespace}/{name}", map(str, cluster.pods))


def _pod(cluster: Cluster, namespace: str, name: str) -> Subject:
    moves = tuple(move for move in cluster.journal.moves if move.pod == f"{namespace}/{name}")
    if moves and not cluster.pod(namespace, name):
        return Subject(moves[-1].workload, (), moves)
    pod = find_pod(cluster, namespace, name)
    return Subject(Workloads(cluster).name_of(pod), (pod,), moves)


def _workload(cluster: Cluster, namespace: str, kind: str, name: str) -> Subject:
    if _kind(kind) == "pod":
        return _pod(cluster, namespace, name)
    workloads = Workloads(cluster)
    if found := _workload_named(cluster, namespace, kind, name):
        moves = tuple(move for move in cluster.journal.moves if move.workload == found)
        return Subject(found, tuple(workloads.pods_of(found)), moves)
    for template, pods in cluster.replicas.items():
        owner = template.controller
        if owner and (template.namespace, _kind(owner.kind), owner.name) == (namespace, _kind(kind), name):
            return _workload(cluster, *workloads.name_of(pods[0]).split("/", 2))
    raise not_found("workload", f"{namespace}/{kind}/{name}", workloads.names())


def _workload_named(cluster: Cluster, namespace: str, kind: str, name: str) -> str | None:
    for known in (*Workloads(cluster).names(), *(move.workload for move in cluster.journal.moves)):
        match known.split("/", 2):
            case [its_namespace, its_kind, its_name] if (its_namespace, its_name) == (namespace, name):
                if _kind(its_kind) == _kind(kind):
                    return known
    return None


def is_kind(text: str) -> bool:
    return _kind(text) in _BUILT_IN_KINDS


def _kind(text: str) -> str:
    word = text.lower().partition(".")[0]
    return _SHORT_NAMES.get(word, word.removesuffix("s"))
