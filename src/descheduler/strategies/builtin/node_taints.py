"""RemovePodsViolatingNodeTaints: pods on a node whose taints they do not tolerate."""

from __future__ import annotations

from functools import lru_cache
from typing import Self

from pydantic import model_validator

from descheduler.cluster.marks import expiry_of
from descheduler.cluster.node_table import REMEMBERED, Ints
from descheduler.cluster.nodes import Taint, Toleration, untolerated
from descheduler.cluster.pods import Pod
from descheduler.strategies.args import ScopedArgs, Switch
from descheduler.strategies.protocol import Cycle, Measure, Strategy, against_source

# A network or storage agent sets such a taint while it starts or restarts, and lifts it within moments.
_OF_AN_AGENT = ("agent-not-ready", "cni.istio.io/not-ready")


class NodeTaintsArgs(ScopedArgs):
    include_prefer_no_schedule: Switch = False
    """Act on PreferNoSchedule taints as well as NoSchedule ones."""
    excluded_taints: tuple[str, ...] = ()
    """Taints to ignore, each as `key` or `key=value`, with or without `:Effect`."""
    included_taints: tuple[str, ...] | None = None
    """The only taints to act on, spelt in the same way."""

    @model_validator(mode="after")
    def _one_list_of_taints(self) -> Self:
        if self.included_taints and self.excluded_taints:
            raise ValueError("set includedTaints or excludedTaints, not both")
        return self

    def relevant(self, taints: tuple[Taint, ...], cycle: Cycle) -> list[Taint]:
        passing = _OF_AN_AGENT if cycle.checks_placement and self.included_taints is None else ()
        effects = ("NoSchedule", "PreferNoSchedule") if self.include_prefer_no_schedule else ("NoSchedule",)
        return [
            taint
            for taint in taints
            if taint.effect in effects
            and expiry_of(taint) is None
            and not taint.key.endswith(passing)
            and not _is_listed(taint, self.excluded_taints)
            and (self.included_taints is None or _is_listed(taint, self.included_taints))
        ]


def _is_listed(taint: Taint, entries: tuple[str, ...]) -> bool:
    pair = f"{taint.key}={taint.value}"
    spellings = (taint.key, pair if taint.value else taint.key, f"{taint.key}:{taint.effect}", f"{pair}:{taint.effect}")
    return any(spelling in entries for spelling in spellings)


def nominate(args: NodeTaintsArgs, cycle: Cycle) -> None:
    tainted = [(node, taints) for node in cycle.nodes if (taints := args.relevant(node.taints, cycle))]
    cycle.note("every pod tolerates the taints of its node" if tainted else "no node has a taint to act on", idle=True)
    for node, taints in tainted:
        for pod in cycle.pods_on(node):
            if broken := untolerated(taints, pod.spec.tolerations):
                cycle.propose(pod, f"does not tolerate the taint {broken[0]}")


def breaks_a_hard_taint(args: NodeTaintsArgs, cycle: Cycle, pod: Pod) -> bool:
    taints = args.relevant(cycle.cluster.nodes[cycle.position(pod)].taints, cycle)
    return any(taint.effect == "NoSchedule" for taint in untolerated(taints, pod.spec.tolerations))


def measure(args: NodeTaintsArgs, cycle: Cycle) -> Measure:
    @lru_cache(REMEMBERED)
    def breaches(tolerations: tuple[Toleration, ...]) -> Ints:
        taints = cycle.cluster.node_table.taints
        return taints.map(lambda each: bool(untolerated(args.relevant(each, cycle), tolerations)))

    return lambda move: against_source(breaches(move.pod.spec.tolerations)[move.nodes])


def describe(args: NodeTaintsArgs, cycle: Cycle, pod: Pod) -> str:
    taints = args.relevant(cycle.cluster.nodes[cycle.position(pod)].taints, cycle)
    broken = untolerated(taints, pod.spec.tolerations)
    listed = [f"{taint} ({'not ' if taint in broken else ''}tolerated)" for taint in taints]
    return f"{pod.node_name} has {', '.join(listed) or 'no taint to act on'}"


STRATEGY = Strategy(
    name="RemovePodsViolatingNodeTaints",
    extension_point="deschedule",
    args=NodeTaintsArgs,
    nominate=nominate,
    measure=measure,
    mends_hard_rule=breaks_a_hard_taint,
    describe=describe,
)
