"""Evictions that another controller carries out in its own time, as KubeVirt does by migrating a machine."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass

from descheduler.cluster.cluster import Cluster
from descheduler.cluster.pods import EVICTION_IN_PROGRESS, REQUEST_EVICT_ONLY, Pod, Template
from descheduler.controller.telemetry import logs
from descheduler.controller.telemetry.metrics import Metrics
from descheduler.planning.results import Eviction

UNCONFIRMED_FOR = 600.0


@dataclass
class _Request:
    eviction: Eviction
    deadline: float
    confirmed: bool = False


class BackgroundEvictions:
    """One is under way from the answer that announces it, and for as long as the pod's annotations say so."""

    def __init__(self, metrics: Metrics, clock: Callable[[], float] = time.monotonic) -> None:
        self._metrics = metrics
        self._clock = clock
        self._requests: dict[str, _Request] = {}

    @staticmethod
    def applies_to(pod: Pod) -> bool:
        return REQUEST_EVICT_ONLY in pod.template.annotations

    def assume(self, eviction: Eviction) -> None:
        if not eviction.pod.finished:
            self._requests[eviction.pod.uid] = _Request(eviction, self._clock() + UNCONFIRMED_FOR)

    def under_way(self, cluster: Cluster) -> tuple[Pod, ...]:
        pods = {uid: request.eviction.pod for uid, request in self._requests.items()}
        for template, replicas in cluster.replicas.items():
            if _in_progress(template):
                pods.update((pod.uid, pod) for pod in replicas if not pod.finished)
        return tuple(pods.values())

    def settle(self, find: Callable[[str, str], Pod | None]) -> None:
        """Count and forget the requests that have ended."""
        for uid, request in list(self._requests.items()):
            eviction = request.eviction
            if result := self._result(request, find(eviction.namespace, eviction.name)):
                del self._requests[uid]
                self._metrics.count_eviction(eviction, result)
                logs.info("Eviction in background ended", v=1, pod=eviction.pod, result=result)

    def _result(self, request: _Request, pod: Pod | None) -> str | None:
        if pod is None or pod.uid != request.eviction.pod.uid:
            return "success"
        if pod.finished:
            return "success" if pod.status.phase == "Succeeded" else "error"
        if _in_progress(pod.template):
            request.confirmed = True
            return None
        called_off = request.confirmed or not self.applies_to(pod)
        return "error" if called_off or self._clock() >= request.deadline else None


def _in_progress(template: Template) -> bool:
    return REQUEST_EVICT_ONLY in template.annotations and EVICTION_IN_PROGRESS in template.annotations
