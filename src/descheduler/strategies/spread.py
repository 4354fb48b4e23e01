"""A topology spread constraint with the nodes that it spreads over, its skew, and what a move does to that."""

from __future__ import annotations

from collections import defaultdict
from functools import cache
from typing import Literal

import numpy as np
from msgspec import Struct

from descheduler.cluster.cluster import Cluster
from descheduler.cluster.matching import SelectorIndex
from descheduler.cluster.node_table import Floats, Ints, Mask, NodeTable
from descheduler.cluster.nodes import NodeRules, Toleration
from descheduler.cluster.pods import Spread, Template
from descheduler.scheduler.plugins.pod_topology_spread import included_nodes
from descheduler.scheduler.what_if import View
from descheduler.strategies.args import ScopedArgs, Switch
from descheduler.strategies.protocol import Cycle, Measure, Move, against_source


class SpreadArgs(ScopedArgs):
    constraints: tuple[Literal["DoNotSchedule", "ScheduleAnyway"], ...] = ("DoNotSchedule",)
    """The kinds of constraint to act on."""
    include_soft_constraints: Switch = False
    """The older way to add ScheduleAnyway to `constraints`."""
    topology_balance_node_fit: Switch = True
    """Evict a pod only if it passes the `nodeFit` test on a node of a domain that is below the average."""

    @property
    def actions(self) -> tuple[str, ...]:
        listed = self.constraints or ("DoNotSchedule",)
        return tuple(dict.fromkeys((*listed, "ScheduleAnyway"))) if self.include_soft_constraints else listed


class Constraint(Struct, frozen=True, cache_hash=True):
    """Equal for all the pods of a namespace that carry the same constraint and can reach the same nodes."""

    namespace: str
    spread: Spread
    node_rules: NodeRules
    tolerations: tuple[Toleration, ...]

    @classmethod
    def of(cls, spread: Spread, template: Template) -> Constraint:
        rules = template.spec.node_rules
        return cls(
            template.namespace,
            spread,
            NodeRules(rules.selector, rules.required) if spread.honors_affinity else NodeRules(),
            template.spec.tolerations if spread.honors_taints else (),
        )

    @classmethod
    def carried_by(cls, args: SpreadArgs, template: Template) -> tuple[Constraint, ...]:
        return tuple(
            cls.of(spread, template) for spread in template.spec.spread if spread.when_unsatisfiable in args.actions
        )

    def for_outsiders(self, args: SpreadArgs, cluster: Cluster) -> dict[Constraint, list[Template]]:
        """The pods that this constraint selects, that do not carry it, and that can reach other domains.

        They are judged by the domains that they can reach, so they are grouped by the constraint that they would have.
        """
        table, outsiders = cluster.node_table, defaultdict(list)
        topology = table.topology(self.spread.topology_key)
        for template in cluster.templates.selected(self.namespace, self.spread.selector):
            if self.spread in template.spec.spread or not args.covers(template):
                continue
            theirs = Constraint.of(self.spread, template)
            if theirs != self and (topology.present(theirs.nodes(table)) != topology.present(self.nodes(table))).any():
                outsiders[theirs].append(template)
        return outsiders

    def nodes(self, table: NodeTable) -> Mask:
        return included_nodes(table, self.spread, self.node_rules, self.tolerations)

    def reason(self, domain: str | None, size: int, least: int) -> str:
        spread = self.spread
        skew = f"the emptiest domain {least}, and maxSkew is {spread.max_skew}"
        return f"{spread.topology_key}={domain} holds {size} pods with {str(spread.selector) or 'any labels'}, {skew}"


class Skew:
    """A constraint's domains in the what-if cluster, as they are now."""

    def __init__(self, cycle: Cycle, constraint: Constraint) -> None:
        table, spread = cycle.cluster.node_table, constraint.spread
        self.constraint = constraint
        self._topology = table.topology(spread.topology_key)
        self._nodes = constraint.nodes(table)
        counts = cycle.what_if.selected(constraint.namespace, spread.selector).on_nodes(View.LIVE)
        self._totals = self._topology.totals(counts, self._nodes)
        self._sizes = self._totals[self._topology.present(self._nodes)]
        self.least, self.most = (int(self._sizes.min()), int(self._sizes.max())) if len(self._sizes) else (0, 0)

    @property
    def is_broken(self) -> bool:
        return self.most - self.least > self.constraint.spread.max_skew

    def size_at(self, node: int) -> int:
        return int(self._totals[self._topology.codes[node]])

    def overfull(self, nodes: Ints) -> Mask:
        return self._nodes[nodes] & (self.sizes_at(nodes) > self.least + self.constraint.spread.max_skew)

    def cost_of_adding(self, nodes: Ints) -> Ints:
        """By how much one more pod raises the skew beyond maxSkew, summed over all pairs of domains."""
        return self._cost_at(self.sizes_at(nodes)) * self._nodes[nodes]

    def gain_of_removing(self, nodes: Ints) -> Ints:
        return self._cost_at(self.sizes_at(nodes) - 1) * self._nodes[nodes]

    def reason(self, node: int) -> str:
        return self.constraint.reason(self._topology.values[self._topology.codes[node]], self.size_at(node), self.least)

    def sizes_at(self, nodes: Ints) -> Ints:
        return self._totals[self._topology.codes[nodes]]

    def _cost_at(self, sizes: Ints) -> Ints:
        # The gap widens to each domain that is maxSkew or more below, and narrows to each that is further above.
        max_skew = min(self.constraint.spread.max_skew, self.most + 2)
        smaller_than = np.concatenate(([0], np.bincount(self._sizes).cumsum()))
        far_below = smaller_than.take(sizes - max_skew + 1, mode="clip")
        far_above = len(self._sizes) - smaller_than.take(sizes + max_skew + 1, mode="clip")
        cost: Ints = far_below - far_above
        return cost


def constraint_sets(args: SpreadArgs, cycle: Cycle) -> list[tuple[Constraint, ...]]:
    carriers = (template for template in cycle.templates() if template.spec.spread)
    live = (t for t in carriers if not all(pod.finished or pod.terminating for pod in cycle.cluster.replicas[t]))
    carried = list(filter(None, dict.fromkeys(Constraint.carried_by(args, template) for template in live)))
    return carried + [(theirs,) for group in carried for c in group for theirs in c.for_outsiders(args, cycle.cluster)]


def measure(args: SpreadArgs, cycle: Cycle) -> Measure:
    @cache
    def index() -> SelectorIndex[Constraint]:
        distinct = dict.fromkeys(constraint for group in constraint_sets(args, cycle) for constraint in group)
        return SelectorIndex((constraint.namespace, constraint.spread.selector, constraint) for constraint in distinct)

    def change(move: Move) -> Floats | None:
        if not (constraints := index().selecting(move.pod.template)):
            return None
        return against_source(np.sum([Skew(cycle, each).cost_of_adding(move.nodes) for each in constraints], axis=0))

    return change
