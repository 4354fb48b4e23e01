"""A pod's requests must fit, and nodes are scored by how full they would be."""

from __future__ import annotations

from functools import cache, cached_property
from itertools import pairwise

import numpy as np

from descheduler.cluster.node_table import Floats, Ints
from descheduler.cluster.pods import Template
from descheduler.scheduler.plugin import Filters, Plugin, is_scored
from descheduler.scheduler.settings import SchedulerProfile
from descheduler.scheduler.what_if import Gauge, NodeScores, Size, View, WhatIf

WITH_DEFAULTS = ("cpu", "memory")
"""The score gives a container that does not request these a default."""


class NodeResourcesFit(Plugin):
    score_name = "resources"

    def __init__(self, what_if: WhatIf, profile: SchedulerProfile) -> None:
        super().__init__(what_if, profile)
        self._weights = dict(profile.scored_resources)
        self._gauge = cache(self._scored_gauge)
        self._scores = NodeScores(what_if, self._score)

    def filters(self, template: Template, view: View) -> Filters:
        for name, amount in sorted(template.spec.requests.items()):
            if amount > 0 and not self._ignores(name):
                fits = self.what_if.requested(name).on_nodes(view) + amount <= self.what_if.allocatable(name)
                yield "too many pods" if name == "pods" else f"not enough {name}", fits

    def score(self, template: Template, feasible: Ints, view: View) -> Ints:
        spec = template.spec
        asked = {**spec.requests, **dict(zip(WITH_DEFAULTS, spec.scored_on_arrival, strict=True))}
        size = tuple((name, asked.get(name, 0)) for name in self._weights if is_scored(name, asked.get(name, 0)))
        return self._scores.of(size, view)[feasible] if size else np.zeros_like(feasible)

    def _ignores(self, resource: str) -> bool:
        group, slash, _ = resource.partition("/")
        return bool(slash) and (
            resource in self.profile.ignored_resources or group in self.profile.ignored_resource_groups
        )

    def _score(self, size: Size, view: View, nodes: Ints | slice) -> Floats:
        """The weighted mean over the resources that a node offers; under a shape, over those that score above 0."""
        allocatable = np.array([self.what_if.allocatable(name)[nodes] for name, _ in size])
        used = np.array([self._gauge(name).on_nodes(view)[nodes] + amount for name, amount in size])
        weights = np.array([[self._weights[name]] for name, _ in size], np.float64)
        used = np.minimum(used, allocatable)
        rewarded = allocatable - used if self.profile.scoring_strategy == "LeastAllocated" else used
        scores = np.floor(rewarded * 100 / np.maximum(allocatable, 1))
        if self.profile.scoring_strategy != "RequestedToCapacityRatio":
            return _mean(scores, weights * (allocatable > 0))
        scores = self._shaped[scores.astype(np.int64)] * (allocatable > 0)
        return _mean(scores, weights * (scores > 0)) + 0.5

    @cached_property
    def _shaped(self) -> Floats:
        """The score for each whole percentage, rounded towards the point on its left as Go's division does."""
        points = [(percent, 10 * score) for percent, score in self.profile.shape]
        scores = np.where(np.arange(101) <= points[0][0], float(points[0][1]), float(points[-1][1]))
        for (left, start), (right, end) in pairwise(points):
            scores[left : right + 1] = start + np.trunc((end - start) * np.arange(right - left + 1) / (right - left))
        return scores

    def _scored_gauge(self, resource: str) -> Gauge:
        if resource not in WITH_DEFAULTS:
            return self.what_if.requested(resource)
        return self.what_if.gauge(resource, lambda spec: spec.scored_requests[WITH_DEFAULTS.index(resource)])


def _mean(scores: Floats, weights: Floats) -> Floats:
    mean: Floats = (scores * weights).sum(axis=0) / np.maximum(weights.sum(axis=0), 1)
    return mean
