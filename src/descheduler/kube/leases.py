"""Reading and writing a Lease, in the form that client-go's leader election uses."""

from __future__ import annotations

import math
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

import msgspec

from descheduler.errors import DeschedulerError
from descheduler.kube.client import Client, Reply
from descheduler.kube.events import micro_time


@dataclass(frozen=True)
class Lease:
    """The whole object is kept, so that an update preserves what others have put on it."""

    metadata: dict[str, Any]
    spec: dict[str, Any]

    @property
    def holder(self) -> str:
        return str(self.spec.get("holderIdentity") or "")

    @property
    def duration(self) -> float:
        return float(self.spec.get("leaseDurationSeconds") or 0)


class LeaseLock:
    """Each write names the version that it read, so of two rivals one gets an ApiError with status 409."""

    def __init__(self, client: Client, namespace: str, name: str) -> None:
        self._client = client
        self._name = name
        self._collection = f"/apis/coordination.k8s.io/v1/namespaces/{quote(namespace, safe='')}/leases"
        self._path = f"{self._collection}/{quote(name, safe='')}"

    def read(self, timeout: float) -> Lease | None:
        reply = self._client.request("GET", self._path, timeout=timeout, limited=False)
        return None if reply.status == 404 else _lease(reply)

    def hold(self, lease: Lease | None, holder: str, duration: float, timeout: float) -> Lease:
        """Create, take over or renew."""
        now = micro_time(datetime.now(UTC))
        spec = {"holderIdentity": holder, "leaseDurationSeconds": math.ceil(duration), "renewTime": now}
        if lease is None or lease.holder != holder:
            transitions = 0 if lease is None else lease.spec.get("leaseTransitions", 0) + 1
            spec |= {"acquireTime": now, "leaseTransitions": transitions}
        return self._write(lease, spec, timeout)

    def release(self, lease: Lease, timeout: float) -> None:
        now = micro_time(datetime.now(UTC))
        self._write(
            lease, {"holderIdentity": "", "leaseDurationSeconds": 1, "acquireTime": now, "renewTime": now}, timeout
        )

    def _write(self, lease: Lease | None, changes: dict[str, Any], timeout: float) -> Lease:
        method, path = ("PUT", self._path) if lease else ("POST", self._collection)
        base = lease or Lease({"name": self._name}, {})
        body = {
            "apiVersion": "coordination.k8s.io/v1",
            "kind": "Lease",
            "metadata": base.metadata,
            "spec": base.spec | changes,
        }
        return _lease(self._client.request(method, path, body=body, timeout=timeout, limited=False))


def _lease(reply: Reply) -> Lease:
    if not reply.ok:
        raise reply.error()
    try:
        return msgspec.json.decode(reply.body, type=Lease)
    except msgspec.DecodeError as error:
        raise DeschedulerError(f"the API server's answer is not a Lease: {error}") from error
