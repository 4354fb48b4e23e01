"""The Resources filter, and the two scores that rest on requests."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

import numpy as np

from descheduler.cluster.node_table import Floats, Ints, Mask
from descheduler.cluster.pods import PodSpec
from descheduler.scheduler.settings import SchedulerSettings
from descheduler.scheduler.what_if import Gauge, View, WhatIf

SCORED = ("cpu", "memory")


class ResourceRules:
    def __init__(self, what_if: WhatIf, settings: SchedulerSettings) -> None:
        self._what_if = what_if
        self._packs = settings.scoring_strategy == "MostAllocated"
        self._allocatable = cache(lambda resource: what_if.table.allocatable(resource).astype(np.float64))
        self._scored_requests = [self._scored_gauge(at) for at in range(len(SCORED))]
        self._offered = [self._allocatable(resource) > 0 for resource in SCORED]
        self._divisors = [np.maximum(self._allocatable(resource), 1) for resource in SCORED]
        self._held_below = cache(self._held_below_priority)

    def _scored_gauge(self, at: int) -> Gauge:
        cluster = self._what_if.cluster
        found = cluster.sum_by_node([template.spec.scored_requests[at] for template in cluster.replicas])
        return Gauge(self._what_if, found, lambda pod: pod.template.spec.scored_requests[at])

    def left(self, resource: str, view: View) -> Floats:
        return self._allocatable(resource) - self._what_if.requested(resource).on_nodes(view)

    def filters(self, spec: PodSpec, view: View) -> Iterator[tuple[str, Mask]]:
        for resource, amount in sorted(spec.requests.items()):
            if amount > 0:
                name = "too many pods" if resource == "pods" else f"not enough {resource}"
                yield name, self.left(resource, view) >= amount

    def fits_on(self, spec: PodSpec, node: int, view: View) -> bool:
        return all(
            self._allocatable(resource)[node] - self._what_if.requested(resource).on_nodes(view)[node] >= amount
            for resource, amount in spec.requests.items()
            if amount > 0
        )

    def room_by_preemption(self, spec: PodSpec) -> Mask:
        """The nodes that would have room without their pods of lower priority."""
        room = self._what_if.table.all
        for resource, amount in spec.requests.items():
            if amount > 0:
                room = room & (
                    self.left(resource, View.AFTER) + self._held_below(resource, spec.priority or 0) >= amount
                )
        return room

    def _held_below_priority(self, resource: str, priority: int) -> Ints:
        cluster = self._what_if.cluster
        specs = (template.spec for template in cluster.replicas)
        return cluster.sum_by_node([s.requests.get(resource, 0) if (s.priority or 0) < priority else 0 for s in specs])

    def allocation_score(self, spec: PodSpec, view: View) -> Floats:
        cpu, memory = (self._allocation(at, spec.scored_requests[at], view) for at in range(len(SCORED)))
        # A resource that a node does not offer scores 0, and is left out of the mean.
        return np.where(self._offered[0] & self._offered[1], np.floor((cpu + memory) / 2), cpu + memory)

    def _allocation(self, at: int, amount: int, view: View) -> Floats:
        allocatable = self._allocatable(SCORED[at])
        requested = np.minimum(self._scored_requests[at].on_nodes(view) + amount, allocatable)
        return np.floor((requested if self._packs else allocatable - requested) * 100 / self._divisors[at])

    def balance_score(self, spec: PodSpec, view: View) -> Floats | None:
        amounts = [spec.requests.get(resource, 0) for resource in SCORED]
        if not any(amounts):
            return None
        cpu, memory = (
            np.minimum((self._what_if.requested(resource).on_nodes(view) + amount) / divisor, 1)
            for resource, amount, divisor in zip(SCORED, amounts, self._divisors, strict=True)
        )
        score: Floats = np.floor((1 - np.abs(cpu - memory) / 2 * (self._offered[0] & self._offered[1])) * 100)
        return score
