"""The choice of nodes that lasts from cycle to cycle, and what keeps a pod from moving twice."""

from __future__ import annotations

import math
import zlib
from collections.abc import Iterable

import numpy as np
from msgspec.structs import replace

from descheduler.cluster.journal import PackingGoal
from descheduler.cluster.node_table import Mask
from descheduler.strategies.builtin.consolidate.args import ConsolidateArgs
from descheduler.strategies.protocol import Cycle


class Memory:
    def __init__(self, args: ConsolidateArgs, cycle: Cycle) -> None:
        self._cycle, self._arguments = cycle, zlib.crc32(args.model_dump_json().encode())
        cluster, goal = cycle.cluster, cycle.goal
        self._goal = goal = goal if goal and goal.arguments == self._arguments else None
        self.nodes: list[int] = []
        """Those that were chosen and are still in use, in their order."""
        self.took_pods: Mask = cluster.node_table.none
        self.is_recent = bool(goal and cycle.now < goal.at + args.hold_for.total_seconds())
        """Whether it is worth waiting for a chosen node whose pods cannot move just now."""
        if goal is None:
            return
        pods = [pod for pod in cluster.pods if pod.node_name and pod.keeps_node]
        in_use = {pod.node_name for pod in pods}
        chosen = (cluster.node_table.position.get(name) for name in goal.nodes if name in in_use)
        self.nodes = [node for node in chosen if node is not None and cycle.node_mask[node]]
        if not self.nodes:
            requested = np.sum([[pod.held.get(name, 0) for name in ("cpu", "memory")] for pod in pods], axis=0)
            load = zlib.crc32(f"{sorted(in_use)} {requested}".encode())
            self._goal = goal = replace(goal, nodes=(), load=goal.load or load)
            if goal.load != load and not self.is_recent:
                self._goal = None
                return
        self.took_pods = cluster.node_table.named(pod.node_name for pod in pods if pod.created >= goal.since)

    def goal(self, nodes: Iterable[int], *, moved: bool) -> PackingGoal | None:
        """With these nodes to empty. None if the journal may stay as it is."""
        now, names = self._cycle.now, tuple(self._cycle.cluster.nodes[node].name for node in nodes)
        if not names and not moved:
            return self._goal and replace(self._goal, nodes=())
        goal = self._goal or PackingGoal("", math.floor(now), now, arguments=self._arguments)
        return replace(goal, at=now if moved else goal.at, nodes=names, load=0)
