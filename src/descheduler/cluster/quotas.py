"""Whether a ResourceQuota would let a controller create one more pod."""

from __future__ import annotations

from collections.abc import Mapping

from descheduler.cluster.cluster import Cluster
from descheduler.cluster.objects import Quota
from descheduler.cluster.pods import Template
from descheduler.cluster.selectors import EVERYTHING, Labels


def exceeded_quota(cluster: Cluster, template: Template, others: Mapping[Template, int]) -> str | None:
    """The quota and its resource. `others` are pods of the namespace that come first, or leave if negative."""
    for quota in cluster.quotas_in(template.namespace):
        for resource, hard in sorted(quota.hard.items()):
            if amount := _usage(quota, resource, {template: 1}):
                used = quota.used[resource] if resource in quota.used else _counted(cluster, quota, resource)
                if used + _usage(quota, resource, others) + amount > hard:
                    return f"the quota {quota.name} on {resource}"
    return None


def _counted(cluster: Cluster, quota: Quota, resource: str) -> int:
    """For a quota that has no status yet."""
    templates = cluster.templates.selected(quota.namespace, EVERYTHING)
    return _usage(quota, resource, {t: sum(not pod.finished for pod in cluster.replicas[t]) for t in templates})


def _usage(quota: Quota, resource: str, pods: Mapping[Template, int]) -> int:
    return sum(count * _amount(t, resource) for t, count in pods.items() if quota.scopes.matches(_scopes(t)))


def _amount(template: Template, resource: str) -> int:
    spec, name = template.spec, resource.removeprefix("count/")
    if name == "persistentvolumeclaims":
        return spec.ephemeral_volumes
    if name.startswith("limits."):
        return spec.limits.get(name.removeprefix("limits."), 0)
    return spec.requests.get(name.removeprefix("requests."), 0)


def _scopes(template: Template) -> Labels:
    spec = template.spec
    scopes = {
        "Terminating" if spec.has_deadline else "NotTerminating": "",
        "BestEffort" if spec.qos == "BestEffort" else "NotBestEffort": "",
    }
    if spec.priority_class:
        scopes["PriorityClass"] = spec.priority_class
    if any(term.namespace_selector or term.namespaces != (template.namespace,) for term in spec.pod_terms):
        scopes["CrossNamespacePodAffinity"] = ""
    return scopes
