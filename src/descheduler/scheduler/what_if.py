"""The what-if cluster: the cluster as found, and a log of the pods that have left or taken a seat since."""

from __future__ import annotations

from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable, Hashable, Iterable
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from descheduler.cluster.cluster import Cluster
from descheduler.cluster.node_table import Floats, Ints
from descheduler.cluster.pods import Pod, Template
from descheduler.cluster.selectors import Selector

REMEMBERED_TALLIES = 64


class View(IntEnum):
    """Which pods count. Each view holds the one before it."""

    LIVE = 0
    """No terminating pod."""
    AFTER = 1
    """Once the pods evicted in this cycle are gone. Others that are terminating may be stuck, so they stay."""
    DURING = 2
    """While the pods evicted in this cycle are still terminating."""


class Change(NamedTuple):
    pod: Pod
    """The pod that left, or the one that an arrival stands for."""
    node: int
    step: int
    views: int
    """A bit for each View that it shows in."""

    def shows_in(self, view: View) -> int:
        return self.views >> view & 1


_EVERY_VIEW = 0b111


def _views_holding(pod: Pod) -> int:
    return 0 if pod.finished else _EVERY_VIEW & ~(pod.terminating << View.LIVE)


class Tally:
    """How many pods of some templates each node holds. A template that is given twice counts twice."""

    def __init__(self, what_if: WhatIf, templates: Iterable[Template]) -> None:
        self._what_if = what_if
        self._weights = Counter(templates)
        self._size = sum(len(what_if.cluster.replicas[template]) for template in self._weights)
        self._counts: dict[View, tuple[Ints, int]] = {}

    def on_nodes(self, view: View) -> Ints:
        log = self._what_if.log
        counts, seen = self._counts.get(view, (None, 0))
        if counts is None or len(log) - seen > self._size:
            counts = self._count(view)
        else:
            for change in log[seen:]:
                if weight := self._weights.get(change.pod.template):
                    counts[change.node] += weight * change.step * change.shows_in(view)
        self._counts[view] = counts, len(log)
        return counts

    def _count(self, view: View) -> Ints:
        counts = np.zeros(len(self._what_if.table), np.int64)
        nodes: list[int] = []
        steps: list[int] = []
        for template, weight in self._weights.items():
            for change in self._what_if.history(template):
                if change.shows_in(view):
                    nodes.append(change.node)
                    steps.append(weight * change.step)
        np.add.at(counts, nodes, steps)
        return counts


class Gauge:
    """An amount on each node, such as cpu requested, that follows the pods as they come and go."""

    def __init__(self, what_if: WhatIf, found: Ints | Floats, amount: Callable[[Pod], float]) -> None:
        self._what_if, self._found, self._amount = what_if, found, amount
        self._values: dict[View, tuple[Floats, int]] = {}

    def on_nodes(self, view: View) -> Floats:
        log = self._what_if.log
        values, seen = self._values.get(view) or (self._as_found(view), 0)
        for change in log[seen:]:
            if change.shows_in(view):
                values[change.node] += change.step * self._amount(change.pod)
        self._values[view] = values, len(log)
        return values

    def _as_found(self, view: View) -> Floats:
        values = self._found.astype(np.float64)
        if view is View.LIVE:
            for pod in self._what_if.cluster.terminating:
                if (node := self._what_if.table.position.get(pod.node_name)) is not None:
                    values[node] -= self._amount(pod)
        return values


class WhatIf:
    """Arrays that it hands out are its own, and are good until the next change."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.table = cluster.node_table
        self.log: list[Change] = []
        """Only grows, so that whoever follows it need only remember how far they have read."""
        self._standing: list[Change] = []
        self._by_template: dict[Template, list[Change]] = defaultdict(list)
        self._by_node: dict[int, list[Change]] = defaultdict(list)
        self._tallies: OrderedDict[Hashable, Tally] = OrderedDict()
        self._gauges: dict[str, Gauge] = {}

    def evict(self, pod: Pod) -> None:
        if (node := self.table.position.get(pod.node_name)) is not None:
            self._apply(Change(pod, node, -1, _views_holding(pod) & ~(1 << View.DURING)))

    def seat(self, like: Pod, node: int) -> None:
        self._apply(Change(like, node, 1, _EVERY_VIEW))

    def mark(self) -> int:
        """A point to roll back to. It is also the number of changes that stand."""
        return len(self._standing)

    def roll_back(self, mark: int) -> None:
        while len(self._standing) > mark:
            change = self._standing.pop()
            self._by_template[change.pod.template].pop()
            self._by_node[change.node].pop()
            self.log.append(change._replace(step=-change.step))

    def _apply(self, change: Change) -> None:
        self.log.append(change)
        self._standing.append(change)
        self._by_template[change.pod.template].append(change)
        self._by_node[change.node].append(change)

    def history(self, template: Template) -> list[Change]:
        """Changes that lead from an empty cluster to where the template's pods are now."""
        position = self.table.position
        found = [
            Change(pod, position[pod.node_name], 1, _views_holding(pod))
            for pod in self.cluster.replicas[template]
            if pod.node_name in position
        ]
        return found + self._by_template.get(template, [])

    def changes_to(self, template: Template) -> list[Change]:
        return self._by_template.get(template, [])

    def templates_on(self, node: int, view: View) -> Counter[Template]:
        pods = self.cluster.pods_on(self.table.nodes[node].name)
        present = Counter(pod.template for pod in pods if _views_holding(pod) >> view & 1)
        for change in self._by_node.get(node, ()):
            present[change.pod.template] += change.step * change.shows_in(view)
        return +present

    def tally(self, key: Hashable, templates: Callable[[], Iterable[Template]]) -> Tally:
        """`key` stands for the templates, which are asked for only if it is new."""
        if (tally := self._tallies.get(key)) is None:
            tally = self._tallies[key] = Tally(self, templates())
            if len(self._tallies) > REMEMBERED_TALLIES:
                self._tallies.popitem(last=False)
        self._tallies.move_to_end(key)
        return tally

    def selected(self, namespace: str, selector: Selector) -> Tally:
        return self.tally((namespace, selector), lambda: self.cluster.templates.selected(namespace, selector))

    def requested(self, resource: str) -> Gauge:
        if resource not in self._gauges:
            found = self.cluster.requested(resource).copy()
            # What a resize holds on top is not given back when its pod is evicted, which errs on the full side.
            for pod in self.cluster.resizing:
                if pod.resized and (node := self.table.position.get(pod.node_name)) is not None:
                    found[node] += max(0, pod.resized.get(resource, 0) - pod.spec.requests.get(resource, 0))
            self._gauges[resource] = Gauge(self, found, lambda pod: pod.template.spec.requests.get(resource, 0))
        return self._gauges[resource]
