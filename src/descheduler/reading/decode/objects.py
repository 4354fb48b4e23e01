"""Objects of every kind."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Any

from descheduler.cluster import objects as model
from descheduler.cluster.nodes import NODE_ANNOTATIONS_READ, Node, Taint
from descheduler.cluster.objects import ClusterObject, Kind
from descheduler.cluster.pods import ANNOTATIONS_READ
from descheduler.cluster.selectors import Requirement, Selector
from descheduler.reading.decode import controllers
from descheduler.reading.decode.metadata import annotations_of, namespace_of, seconds
from descheduler.reading.decode.pods import PodDecoder
from descheduler.reading.decode.requests import in_model_units
from descheduler.reading.decode.selectors import label_selector, node_terms, plain_selector
from descheduler.reading.decode.sharing import Pool
from descheduler.reading.decode.volumes import migrated_disk
from descheduler.reading.wire import objects as wire
from descheduler.reading.wire.common import Object, Quantities
from descheduler.reading.wire.controllers import WithTemplate

_DRAWN_ON_BY_PODS = re.compile(
    r"(count/)?(pods|persistentvolumeclaims)|cpu|memory|ephemeral-storage|(requests\.|limits\.|hugepages-).*"
)


class Decoder:
    """Shares what the objects that pass through it have in common. For one thread at a time."""

    def __init__(self, *, condition_times: bool = True) -> None:
        self.pool = Pool()
        self.pods = PodDecoder(self.pool, condition_times)

    def decode(self, kind: Kind, given: Object) -> ClusterObject:
        if not given.metadata.name:
            raise ValueError("it has no metadata.name")
        if kind is Kind.POD:
            return self.pods.pod(given)  # type: ignore[arg-type]
        if isinstance(given, WithTemplate):
            return controllers.owner(kind, self.pool, given, controllers.packed(given.spec.template))
        return _DECODERS[kind](self.pool, given)


def _node(pool: Pool, node: wire.Node) -> Node:
    share, status = pool.share, node.status
    images = [(name, image.size_bytes) for image in status.images for name in image.names]
    return Node(
        name=share(node.metadata.name),
        labels=pool.mapping(node.metadata.labels),
        allocatable=pool.mapping(in_model_units(status.allocatable or status.capacity)),
        taints=share(tuple(Taint(each.key, each.value, each.effect) for each in node.spec.taints)),
        cordoned=node.spec.unschedulable,
        ready=all(each.status == "True" for each in status.conditions if each.type == "Ready"),
        conditions=share(tuple(c.type for c in status.conditions if c.status == "True" and c.type != "Ready")),
        created=seconds(node.metadata.creation_timestamp) or 0.0,
        images=share(pool.share_each(images)),
        declared_features=share(frozenset(status.declared_features)),
        annotations=pool.mapping(annotations_of(node.metadata, NODE_ANNOTATIONS_READ)),
    )


def _namespace(pool: Pool, namespace: wire.Namespace) -> model.Namespace:
    metadata = namespace.metadata
    annotations = annotations_of(metadata, ANNOTATIONS_READ)
    return model.Namespace(metadata.name, pool.mapping(metadata.labels), pool.mapping(annotations))


def _priority_class(pool: Pool, priority_class: wire.PriorityClass) -> model.PriorityClass:
    return model.PriorityClass(priority_class.metadata.name, priority_class.value)


def _budget(pool: Pool, budget: wire.Budget) -> model.Budget:
    return model.Budget(
        namespace=namespace_of(pool, budget.metadata),
        name=budget.metadata.name,
        selector=label_selector(pool, budget.spec.selector),
        disruptions_allowed=budget.status.disruptions_allowed,
        current_healthy=budget.status.current_healthy,
        desired_healthy=budget.status.desired_healthy,
        stale=budget.status.observed_generation < budget.metadata.generation,
        always_allows_unhealthy=budget.spec.unhealthy_pod_eviction_policy == "AlwaysAllow",
        allows_none=budget.spec.max_unavailable in (0, "0", "0%"),
    )


def _quota(pool: Pool, quota: wire.Quota) -> model.Quota:
    def of_pods(quantities: Quantities) -> dict[str, int]:
        return in_model_units({name: each for name, each in quantities.items() if _DRAWN_ON_BY_PODS.fullmatch(name)})

    spec = quota.spec
    scopes = [Requirement(name, "Exists") for name in spec.scopes]
    scopes += [
        Requirement(each.scope_name, each.operator, each.values) for each in spec.scope_selector.match_expressions
    ]
    return model.Quota(
        namespace=namespace_of(pool, quota.metadata),
        name=quota.metadata.name,
        scopes=pool.share(Selector.of({}, *scopes)),
        hard=pool.mapping(of_pods(quota.status.hard or spec.hard)),
        used=pool.mapping(of_pods(quota.status.used)),
    )


def _service(pool: Pool, service: wire.Service) -> model.Service:
    selects = plain_selector(pool, service.spec.selector)
    return model.Service(namespace_of(pool, service.metadata), service.metadata.name, selects)


def _claim(pool: Pool, claim: wire.Claim) -> model.Claim:
    modes = set(claim.spec.access_modes)
    return model.Claim(
        namespace=namespace_of(pool, claim.metadata),
        name=claim.metadata.name,
        storage_class=pool.share(claim.spec.storage_class_name),
        volume="" if claim.status.phase == "Lost" else claim.spec.volume_name,
        deleting=claim.metadata.deletion_timestamp is not None,
        single_pod="ReadWriteOncePod" in modes,
        single_node=bool(modes) and modes <= {"ReadWriteOnce", "ReadWriteOncePod"},
        pod=next((owner.name for owner in claim.metadata.owner_references if owner.kind == Kind.POD), ""),
    )


def _volume(pool: Pool, volume: wire.PersistentVolume) -> model.Volume:
    disk = migrated_disk(volume.spec)
    return model.Volume(
        name=volume.metadata.name,
        labels=pool.mapping(volume.metadata.labels),
        node_terms=pool.share(node_terms(pool, volume.spec.node_affinity.required)),
        csi_driver=pool.share(disk[0] if disk else volume.spec.csi.driver),
    )


def _csi_node(pool: Pool, node: wire.CsiNode) -> model.CsiNode:
    limits = {each.name: each.allocatable.count for each in node.spec.drivers if each.allocatable.count is not None}
    drivers = frozenset(each.name for each in node.spec.drivers)
    return model.CsiNode(pool.share(node.metadata.name), pool.mapping(limits), pool.share(drivers))


_DECODERS: Mapping[Kind, Callable[[Pool, Any], ClusterObject]] = {
    Kind.NODE: _node,
    Kind.NAMESPACE: _namespace,
    Kind.PRIORITY_CLASS: _priority_class,
    Kind.BUDGET: _budget,
    Kind.QUOTA: _quota,
    Kind.DAEMON_SET: controllers.daemon_set,
    Kind.DEPLOYMENT: controllers.deployment,
    Kind.SERVICE: _service,
    Kind.CLAIM: _claim,
    Kind.VOLUME: _volume,
    Kind.CSI_NODE: _csi_node,
}
