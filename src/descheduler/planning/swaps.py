"""Pairs of pods that were held back because each needs the other's place."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice

from descheduler.cluster.pods import Pod
from descheduler.planning.gate.admission import Candidate
from descheduler.planning.gate.gate import Gate, PlayedTrial
from descheduler.planning.gate.state import CycleState
from descheduler.scheduler.what_if import View

MOST_PAIRS_LOOKED_AT = 50_000
MOST_PAIRS_PLAYED = 500


def swaps(state: CycleState, gate: Gate, stranded: Sequence[Candidate]) -> Iterator[PlayedTrial]:
    """`stranded` are the pods whose replacements fit nowhere. Commit each trial before asking for the next."""
    # The gate would refuse these, and they must not use up the pairs that are tried.
    stranded = [candidate for candidate in stranded if not gate.allowances.takes_last_ready(candidate.pod)]
    pairs = islice(_pairs(state, stranded), MOST_PAIRS_LOOKED_AT)
    fitting = (
        (one, other)
        for one, other in pairs
        if state.taken.isdisjoint((one.pod, other.pod))
        and _fits_instead(state, one.pod, other.pod)
        and _fits_instead(state, other.pod, one.pod)
    )
    for one, other in islice(fitting, MOST_PAIRS_PLAYED):
        if isinstance(trial := gate.evaluate_swap(one, other), PlayedTrial):
            yield trial


def _pairs(state: CycleState, stranded: Sequence[Candidate]) -> Iterator[tuple[Candidate, Candidate]]:
    table = state.cluster.node_table
    by_node: dict[int, list[Candidate]] = defaultdict(list)
    for candidate in stranded:
        by_node[table.position[candidate.pod.node_name]].append(candidate)
    occupied = table.named(candidate.pod.node_name for candidate in stranded)
    for one in stranded:
        own, open_nodes = table.position[one.pod.node_name], state.forecaster.open_to(one.pod)
        for other in (c for node in open_nodes[occupied[open_nodes]].tolist() if node > own for c in by_node[node]):
            if one.pod in state.taken:
                break
            if other.pod.template is not one.pod.template:
                yield one, other


def _fits_instead(state: CycleState, pod: Pod, leaving: Pod) -> bool:
    table, what_if = state.cluster.node_table, state.forecaster.what_if
    node, spec = table.position[leaving.node_name], pod.spec
    return bool(table.accepted(spec.node_rules)[node] and table.tolerated(spec.tolerations)[node]) and all(
        what_if.requested(name).on_nodes(View.AFTER)[node] - leaving.spec.requests.get(name, 0) + amount
        <= table.allocatable(name)[node]
        for name, amount in spec.requests.items()
        if amount
    )
