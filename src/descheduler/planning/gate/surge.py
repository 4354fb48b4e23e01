"""Which pods may be released, so that their replacement starts while they still serve."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import cache, cached_property

from descheduler.cluster.cluster import Cluster
from descheduler.cluster.objects import Kind
from descheduler.cluster.pods import Pod, Template
from descheduler.cluster.selectors import Selector
from descheduler.cluster.workloads import TEMPLATE_HASH

KINDS = frozenset({Kind.DEPLOYMENT, Kind.DAEMON_SET, Kind.REPLICATION_CONTROLLER})
"""What a surge needs beside the kinds that every plan reads."""


class SurgeConditions:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._of_template = cache(lambda template: next(self._obstacles(template), None))

    def obstacle(self, pod: Pod, *, surging: int) -> str | None:
        """`surging` replicas of its workload are released at the same time."""
        if obstacle := self._of_template(pod.template):
            return obstacle
        deployment = self._cluster.deployment_of(pod.template)
        if deployment and surging >= deployment.max_surge:
            return f"its Deployment already runs {deployment.max_surge} extra, which is its maxSurge"
        return None

    def _obstacles(self, template: Template) -> Iterator[str]:
        cluster, owner = self._cluster, template.controller
        if not (owner and owner.controller and owner.kind == "ReplicaSet" and TEMPLATE_HASH in template.labels):
            yield "it does not belong to a Deployment"
        for kind in sorted({Kind.REPLICA_SET, Kind.BUDGET, Kind.SERVICE, *KINDS} & cluster.unread.keys()):
            yield f"{kind} objects were not read"
        if (deployment := cluster.deployment_of(template)) is None:
            yield "its Deployment was not found"
        elif deployment.paused:
            yield "its Deployment is paused"
        elif not deployment.max_surge:
            yield "its Deployment never runs an extra replica: it has the strategy Recreate, or a maxSurge of 0"
        elif deployment.rolling_out:
            yield "its Deployment is rolling out"
        elif cluster.surplus(cluster.controller_of(template)):
            yield "its ReplicaSet has more pods than it wants"
        if template.spec.has_inline_block_device:
            yield "it has an inline disk, which two nodes cannot attach at once"
        for name in template.spec.claims:
            if (claim := cluster.claims.get((template.namespace, name))) is None:
                yield f"the access modes of its claim {name} are not known"
            elif claim.single_node:
                yield f"its claim {name} is ReadWriteOnce"
        yield from self._selecting_otherwise(template)

    def _selecting_otherwise(self, template: Template) -> Iterator[str]:
        """What would treat the pod differently once it has lost the hash label."""
        cluster, labels = self._cluster, template.labels
        released = {key: value for key, value in labels.items() if key != TEMPLATE_HASH}
        for kind, name, selector in self._selectors[template.namespace]:
            if kind not in (Kind.SERVICE, Kind.BUDGET):
                if selector.matches(released):
                    yield f"the {kind} {name} would adopt it once released"
            elif selector.matches(released) != selector.matches(labels):
                yield f"the {kind} {name} selects on {TEMPLATE_HASH}"
        for budget in cluster.budgets_of(template):
            if budget.allows_none:
                yield f"the budget {budget.name} has a maxUnavailable of 0"

    @cached_property
    def _selectors(self) -> dict[str, list[tuple[str, str, Selector]]]:
        cluster = self._cluster
        found: dict[str, list[tuple[str, str, Selector]]] = defaultdict(list)
        for (kind, namespace, name), controller in sorted(cluster.controllers.items()):
            found[namespace].append((kind, name, controller.selector))
        for daemon_set in cluster.daemon_sets:
            found[daemon_set.namespace].append((Kind.DAEMON_SET, daemon_set.name, daemon_set.selector))
        for service in cluster.services:
            found[service.namespace].append((Kind.SERVICE, service.name, service.selector))
        for budget in cluster.budgets:
            found[budget.namespace].append((Kind.BUDGET, budget.name, budget.selector))
        return found
