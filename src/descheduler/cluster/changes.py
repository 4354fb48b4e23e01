"""What-if changes to the nodes. Each gives a new Cluster."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from itertools import count, islice

from msgspec.structs import replace

from descheduler.cluster.cluster import Cluster
from descheduler.cluster.nodes import CORDONED, HOSTNAME, Node, Taint
from descheduler.cluster.objects import ClusterObject
from descheduler.cluster.pods import PodSpec
from descheduler.errors import DeschedulerError, not_found

MOST_NODES_ADDED = 5000
STATE_TAINT_PREFIX = "node.kubernetes.io/"
_UNREACHABLE = Taint(f"{STATE_TAINT_PREFIX}unreachable", effect="NoSchedule")


def add_nodes(cluster: Cluster, number: int, like: str) -> Cluster:
    """Add healthy nodes with the size, labels and taints of `like`, and only its DaemonSet pods."""
    model = _node(cluster, like)
    if not 1 <= number <= MOST_NODES_ADDED:
        raise DeschedulerError(f"the number of nodes to add must be from 1 to {MOST_NODES_ADDED}, not {number}")
    free_names = (name for n in count(1) if (name := f"{like}-new-{n}") not in cluster.node_table.position)
    added = [item for name in islice(free_names, number) for item in _joining(cluster, model, name)]
    return cluster.with_objects([*cluster.objects(), *added])


def taint(cluster: Cluster, node: str, taint: Taint) -> Cluster:
    return _changed(cluster, [node], lambda old: _tainted(old, taint))


def cordon(cluster: Cluster, *nodes: str) -> Cluster:
    """As on a real cluster, each also gets the taint that stands for a cordon."""
    return _changed(cluster, nodes, lambda old: _tainted(replace(old, cordoned=True), CORDONED)) if nodes else cluster


def unreachable(cluster: Cluster, *nodes: str) -> Cluster:
    """They stay in the cluster, as dead nodes do, and so still count as domains of a topology spread."""
    return _changed(cluster, nodes, lambda old: _tainted(replace(old, ready=False), _UNREACHABLE)) if nodes else cluster


def _tainted(node: Node, taint: Taint) -> Node:
    others = (other for other in node.taints if (other.key, other.effect) != (taint.key, taint.effect))
    return replace(node, taints=(*others, taint))


def _joining(cluster: Cluster, model: Node, name: str) -> Iterator[ClusterObject]:
    yield Node(
        name=name,
        labels={**model.labels, HOSTNAME: name},
        allocatable=model.allocatable,
        declared_features=model.declared_features,
        taints=tuple(taint for taint in model.taints if not taint.key.startswith(STATE_TAINT_PREFIX)),
        created=max(node.created for node in cluster.nodes),
    )
    if csi := cluster.csi_nodes.get(model.name):
        yield replace(csi, name=name)
    for pod in cluster.pods_on(model.name):
        if pod.template.is_daemon and not pod.finished and not pod.terminating:
            template = replace(pod.template, spec=_unpinned(pod.spec))
            yield replace(pod, name=f"{pod.name}-{name}", uid=f"{pod.uid}-{name}", node_name=name, template=template)


def _unpinned(spec: PodSpec) -> PodSpec:
    return replace(spec, node_rules=replace(spec.node_rules, required=None))


def _changed(cluster: Cluster, names: Iterable[str], change: Callable[[Node], Node]) -> Cluster:
    new = {name: change(_node(cluster, name)) for name in names}
    return cluster.with_objects(new.get(item.name, item) if type(item) is Node else item for item in cluster.objects())


def _node(cluster: Cluster, name: str) -> Node:
    if (at := cluster.node_table.position.get(name)) is None:
        raise not_found("node", name, cluster.node_table.position)
    return cluster.nodes[at]
