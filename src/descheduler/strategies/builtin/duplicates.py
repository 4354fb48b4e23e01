"""RemoveDuplicates: replicas of one owner that share a node when they need not."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable
from functools import cache

import numpy as np

from descheduler.cluster.node_table import Floats, Ints, Mask
from descheduler.cluster.pods import Pod, Template
from descheduler.scheduler.what_if import View
from descheduler.strategies.args import NamespacedArgs
from descheduler.strategies.protocol import Cycle, Measure, Move, Strategy, against_source

Family = tuple[str, tuple[tuple[str, str], ...], tuple[str, ...]]
"""Replicas have the same namespace, owners and images."""


class DuplicatesArgs(NamespacedArgs):
    exclude_owner_kinds: tuple[str, ...] = ()
    """Leave pods that have an owner of one of these kinds."""

    def covers(self, template: Template) -> bool:
        kinds = [owner.kind for owner in template.owners]
        return super().covers(template) and bool(kinds) and not any(kind in self.exclude_owner_kinds for kind in kinds)


def _family(template: Template) -> Family:
    owners = tuple(sorted((owner.kind, owner.name) for owner in template.owners))
    return template.namespace, owners, tuple(sorted(template.spec.images))


def _families(cycle: Cycle) -> dict[Family, list[Template]]:
    families = defaultdict(list)
    for template in cycle.templates():
        families[_family(template)].append(template)
    return families


def _by_node(pods: Iterable[Pod]) -> dict[str, list[Pod]]:
    groups = defaultdict(list)
    for pod in sorted(pods, key=lambda pod: (pod.node_name, pod.name)):
        groups[pod.node_name].append(pod)
    return groups


def _replicas(cycle: Cycle, family: Family, templates: list[Template]) -> Ints:
    return cycle.what_if.tally(family, templates.copy).on_nodes(View.LIVE)


def _open_to(cycle: Cycle, template: Template) -> Mask:
    table = cycle.cluster.node_table
    return cycle.node_mask & table.tolerated(template.spec.tolerations) & table.accepted(template.spec.node_rules)


def _reason(pod: Pod, together: int) -> str:
    owner = pod.template.owners[0]
    return f"is one of {together} replicas of {owner.kind} {owner.name} on its node"


def nominate(args: DuplicatesArgs, cycle: Cycle) -> None:
    cycle.note("no node holds more than its share of any owner's replicas", idle=True)
    for family, templates in _families(cycle).items():
        pods = [pod for template in templates for pod in cycle.pods_of(template)]
        if len({pod.node_name for pod in pods}) == len(pods):
            continue
        if cycle.improving:
            _take_from_the_fullest(cycle, family, templates, pods)
        else:
            _trim_to_the_average(cycle, pods)


def _trim_to_the_average(cycle: Cycle, pods: list[Pod]) -> None:
    """Only pods that could go are counted, as in the Go descheduler."""
    by_node = _by_node(filter(cycle.may_go, pods))
    targets = cycle.cluster.node_table.none
    for template in {pod.template for together in by_node.values() for pod in together[1:]}:
        if np.count_nonzero(nodes := _open_to(cycle, template)) > 1:
            targets = targets | nodes
    if not targets.any():
        return
    share = math.ceil(sum(map(len, by_node.values())) / np.count_nonzero(targets))
    for together in by_node.values():
        for pod in together[share:]:
            cycle.propose(pod, _reason(pod, len(together)))


def _take_from_the_fullest(cycle: Cycle, family: Family, templates: list[Template], pods: list[Pod]) -> None:
    """One pod from each crowded node in turn, so that a cap on the workload is spent where it does most."""
    turns = [(rank, pod) for together in _by_node(pods).values() for rank, pod in enumerate(together)]
    crowded = {pod.node_name for rank, pod in turns if rank}
    for _, pod in sorted(turns, key=lambda turn: -turn[0]):
        if pod.node_name not in crowded:
            continue
        replicas = _replicas(cycle, family, templates)
        together = int(replicas[cycle.position(pod)])
        if together > 1 and (_open_to(cycle, pod.template) & (replicas < together - 1)).any():
            cycle.propose(pod, _reason(pod, together))


def measure(args: DuplicatesArgs, cycle: Cycle) -> Measure:
    families = cache(lambda: _families(cycle))

    def change(move: Move) -> Floats:
        family = _family(move.pod.template)
        replicas = _replicas(cycle, family, families()[family])
        return against_source(2 * replicas[move.nodes])

    return change


def describe(args: DuplicatesArgs, cycle: Cycle, pod: Pod) -> str:
    pods = [other for template in _families(cycle)[_family(pod.template)] for other in cycle.pods_of(template)]
    here = sum(other.node_name == pod.node_name for other in pods)
    nodes = np.count_nonzero(_open_to(cycle, pod.template))
    return f"{pod.node_name} holds {here} of its owner's {len(pods)} replicas, and {nodes} nodes are open to them"


STRATEGY = Strategy(
    name="RemoveDuplicates",
    extension_point="balance",
    args=DuplicatesArgs,
    nominate=nominate,
    measure=measure,
    describe=describe,
)
