"""Which earlier operations of a Plan a forecast counts on."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from descheduler.cluster.pods import Pod, Template
from descheduler.planning.gate.state import CycleState
from descheduler.scheduler.forecaster import Prediction
from descheduler.scheduler.what_if import View


class Dependencies:
    def __init__(self, state: CycleState) -> None:
        self._cluster, self._workloads = state.cluster, state.workloads
        self._last_of_workload: dict[str, int] = {}
        self._last_of_template: dict[Template, int] = {}
        self._leaving: dict[int, list[int]] = defaultdict(list)
        self._is_left = np.zeros(len(state.cluster.nodes), np.bool_)

    def add(self, operation: int, pod: Pod) -> None:
        self._last_of_workload[self._workloads.name_of(pod)] = self._last_of_template[pod.template] = operation
        if (node := self._cluster.node_table.position.get(pod.node_name)) is not None and not pod.finished:
            self._leaving[node].append(operation)
            self._is_left[node] = True

    def leaving(self, node: int) -> list[int]:
        return self._leaving.get(node, [])

    def of(self, prediction: Prediction, *, measured: bool) -> Iterator[int]:
        """Those that move its replicas or pods that its rules select, and those that free a node where it may land.

        A replacement that fits while evicted pods still terminate needs no such node, unless a measure judged it.
        """
        pod = prediction.pod
        if (last := self._last_of_workload.get(self._workloads.name_of(pod))) is not None:
            yield last
        yield from (self._last_of_template[t] for t in self._selected_by(pod) if t in self._last_of_template)
        needs_them_gone = measured or prediction.view is View.AFTER
        if needs_them_gone and (prediction.ranking is None or self._is_left[prediction.ranking.feasible].any()):
            candidates = prediction.candidates
            for node in candidates[self._is_left[candidates]].tolist():
                yield from self._leaving[node]

    def _selected_by(self, pod: Pod) -> Iterator[Template]:
        spec, index = pod.spec, self._cluster.templates
        for term in (*spec.affinity, *spec.anti_affinity):
            yield from index.selected_by_term(term)
        for constraint in spec.spread:
            yield from index.selected(pod.namespace, constraint.selector)
