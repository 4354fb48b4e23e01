"""Favours the node whose resources would be used in equal shares."""

from __future__ import annotations

import numpy as np

from descheduler.cluster.node_table import Floats, Ints
from descheduler.cluster.pods import Template
from descheduler.scheduler.plugin import Plugin, is_scored
from descheduler.scheduler.settings import SchedulerProfile
from descheduler.scheduler.what_if import NodeScores, Size, View, WhatIf

SKIPS_PODS_WITHOUT_REQUESTS = (1, 33)
SCORES_THE_CHANGE = (1, 36)


class NodeResourcesBalancedAllocation(Plugin):
    score_name = "balance"

    def __init__(self, what_if: WhatIf, profile: SchedulerProfile) -> None:
        super().__init__(what_if, profile)
        self._scores = NodeScores(what_if, self._score)

    def score(self, template: Template, feasible: Ints, view: View) -> Ints | None:
        asked = ((name, template.spec.requests.get(name, 0)) for name in self.profile.balanced_resources)
        size = tuple(entry for entry in asked if is_scored(*entry))
        if not size or (self.profile.version >= SKIPS_PODS_WITHOUT_REQUESTS and not any(n for _, n in size)):
            return None
        return self._scores.of(size, view)[feasible]

    def _score(self, size: Size, view: View, nodes: Ints | slice) -> Floats:
        allocatable = np.array([self.what_if.allocatable(name)[nodes] for name, _ in size])
        used = np.array([self.what_if.requested(name).on_nodes(view)[nodes] + amount for name, amount in size])
        with_pod = _balance(used, allocatable)
        if self.profile.version < SCORES_THE_CHANGE:
            return with_pod
        return 50 + (50 + with_pod - _balance(used - [[amount] for _, amount in size], allocatable)) // 2


def _balance(used: Floats, allocatable: Floats) -> Floats:
    """100, less the standard deviation of the shares in use, among the resources that a node offers."""
    shares = np.minimum(used / np.maximum(allocatable, 1), 1)
    offered = allocatable > 0
    if len(shares) == 2:
        deviation = np.abs(shares[0] - shares[1]) / 2 * (offered[0] & offered[1])
    else:
        count = np.maximum(offered.sum(axis=0), 1)
        deviation = np.sqrt(((shares - (shares * offered).sum(axis=0) / count) ** 2 * offered).sum(axis=0) / count)
    balance: Floats = np.floor((1 - deviation) * 100)
    return balance
