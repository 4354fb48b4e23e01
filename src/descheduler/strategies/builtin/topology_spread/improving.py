"""Under Improve: moves that lower the skew, with a workload's constraints solved together."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import product

import numpy as np

from descheduler.cluster.pods import Pod
from descheduler.scheduler.what_if import View
from descheduler.strategies.order import importance, loses_work
from descheduler.strategies.protocol import Cycle
from descheduler.strategies.spread import Constraint, Skew, SpreadArgs, constraint_sets

SECOND_CHANCES = 200
"""How often refused pods are proposed again, as a later move may have made room. Unbounded, that is quadratic."""


def nominate(args: SpreadArgs, cycle: Cycle) -> None:
    for constraints in constraint_sets(args, cycle):
        if any(Skew(cycle, constraint).is_broken for constraint in constraints):
            _solve(cycle, constraints, _candidates(args, cycle, constraints))


def _solve(cycle: Cycle, constraints: tuple[Constraint, ...], candidates: dict[int, list[Pod]]) -> None:
    second_chances = SECOND_CHANCES

    def moves(node: int, pod: Pod, reason: str) -> bool:
        nonlocal second_chances
        taken = cycle.propose(pod, reason)
        if taken or not second_chances or cycle.is_protected(pod):
            candidates[node].remove(pod)
            if not candidates[node]:
                del candidates[node]
        else:
            second_chances -= 1
        return taken

    while any(moves(*offer) for offer in _best_first(cycle, constraints, candidates)):
        pass


def _candidates(args: SpreadArgs, cycle: Cycle, constraints: tuple[Constraint, ...]) -> dict[int, list[Pod]]:
    """By node, with the pod to try first at the end."""
    index = cycle.cluster.templates
    templates = dict.fromkeys(t for c in constraints for t in index.selected(c.namespace, c.spread.selector))
    pods = sorted((pod for t in templates if args.covers(t) for pod in cycle.pods_of(t)), key=lambda pod: pod.name)
    by_node = defaultdict(list)
    for pod in sorted(pods, key=importance, reverse=True):
        if not pod.terminating:
            by_node[cycle.position(pod)].append(pod)
    return dict(by_node)


def _best_first(
    cycle: Cycle, constraints: tuple[Constraint, ...], candidates: dict[int, list[Pod]]
) -> Iterator[tuple[int, Pod, str]]:
    """Pods of overfull domains, from where a removal does most good, each with its node and the reason."""
    skews = [Skew(cycle, constraint) for constraint in constraints]
    nodes = np.fromiter(candidates, np.int64, len(candidates))
    nodes = nodes[np.any([skew.overfull(nodes) for skew in skews], axis=0)]
    gains = np.sum([skew.gain_of_removing(nodes) for skew in skews], axis=0)
    sizes = np.sum([skew.sizes_at(nodes) for skew in skews], axis=0)
    # Between nodes that serve the constraints equally, the one with the most replicas also has fewer duplicates after.
    first = constraints[0]
    replicas = cycle.what_if.selected(first.namespace, first.spread.selector).on_nodes(View.LIVE)[nodes]
    for last_choice, node in product((False, True), nodes[np.lexsort((-nodes, -replicas, -sizes, -gains))].tolist()):
        if pods := [pod for pod in reversed(candidates.get(node, ())) if loses_work(pod) == last_choice]:
            reason = next(skew.reason(node) for skew in skews if skew.overfull(np.array([node]))[0])
            yield from ((node, pod, reason) for pod in pods)
