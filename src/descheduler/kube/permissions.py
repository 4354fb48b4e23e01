"""Asking the API server what this user may do, before anything is changed."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import NamedTuple

from descheduler.kube.client import Client

_REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"


class Permission(NamedTuple):
    verb: str
    resource: str
    """With its subresource, as in `pods/eviction`."""
    group: str = ""
    namespace: str = ""
    name: str = ""

    def __str__(self) -> str:
        fields = {"apiGroups": self.group, "resources": self.resource, "verbs": self.verb}
        rule = ", ".join(f"{key}: {json.dumps([value])}" for key, value in fields.items())
        return f"{{{rule}}}" + (f" in the namespace {self.namespace}" if self.namespace else "")


def missing(client: Client, permissions: Iterable[Permission]) -> list[Permission]:
    """Where the server does not tell, the write itself will."""
    denied = []
    for each in permissions:
        resource, _, subresource = each.resource.partition("/")
        attributes = each._asdict() | {"resource": resource, "subresource": subresource}
        reply = client.request("POST", _REVIEWS, body={"spec": {"resourceAttributes": attributes}}, limited=False)
        if reply.ok and not reply.json().get("status", {}).get("allowed"):
            denied.append(each)
    return denied


def for_journal(namespace: str, name: str) -> list[Permission]:
    """Those that show only once a move is under way: the first run creates the ConfigMap and the Lease."""
    return [
        Permission("update", "configmaps", "", namespace, name),
        Permission("update", "leases", "coordination.k8s.io", namespace, name),
    ]
