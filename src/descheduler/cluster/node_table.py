"""The nodes as columns, so that a rule is judged once for each kind of node and answered as an array."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property, lru_cache
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from descheduler.cluster.nodes import Node, NodeRules, NodeTerm, Toleration, untolerated
from descheduler.cluster.selectors import EVERYTHING, Requirement, Selector

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
V = TypeVar("V", bound=Hashable)

REPELLING = ("NoSchedule", "NoExecute")
# Each remembered answer is as long as the list of nodes, and there may be a distinct rule for every pod.
REMEMBERED = 512
_GLANCE = 32


class Column(Generic[V]):
    """One value for each node, held as a code into the list of distinct values."""

    def __init__(self, values: Iterable[V]) -> None:
        self.code_of: dict[V, int] = {}
        self.codes: Ints = np.array([self.code_of.setdefault(v, len(self.code_of)) for v in values], np.int64)
        self.values = list(self.code_of)

    def map(self, judge: Callable[[V], int]) -> Ints:
        return np.array([judge(value) for value in self.values], np.int64)[self.codes]

    def among(self, values: Iterable[V]) -> Mask:
        chosen = np.zeros(len(self.values), np.bool_)
        chosen[[self.code_of[value] for value in values if value in self.code_of]] = True
        return chosen[self.codes]


class Topology(Column[str | None]):
    """The values of one label, which divide the nodes that have it into domains."""

    @cached_property
    def labelled(self) -> Mask:
        return ~self.among([None])

    @cached_property
    def on_every_node(self) -> bool:
        return None not in self.code_of

    @cached_property
    def one_node_each(self) -> bool:
        return len(self.values) == len(self.codes)

    def totals(self, per_node: Ints, among: Mask) -> Ints:
        """For each code, the sum over those of its nodes that are `among` these."""
        if self.one_node_each:
            return per_node if among.all() else per_node * among
        some = ((per_node != 0) & among).nonzero()[0]
        return np.bincount(self.codes[some], per_node[some], len(self.values)).astype(np.int64)

    def shared(self, per_node: Ints) -> Ints:
        """For each node, the sum over its domain; 0 for a node without the label."""
        totals = self.totals(per_node, self.labelled)
        return totals if self.one_node_each else totals[self.codes]

    def spanned(self, nodes: Ints) -> int:
        """How many distinct values these nodes have."""
        # Zones are few, and nearly always all found among the first nodes.
        if len(self.values) <= _GLANCE and len(set(self.codes[nodes[:_GLANCE]].tolist())) == len(self.values):
            return len(self.values)
        return int(np.count_nonzero(np.bincount(self.codes[nodes])))

    def present(self, nodes: Mask) -> Mask:
        """For each code, whether one of `nodes` has it."""
        if self.one_node_each:
            return nodes
        found = np.zeros(len(self.values), np.bool_)
        found[self.codes[nodes.nonzero()[0]]] = True
        return found


class NodeTable:
    """Every array is indexed by a node's position, and may be shared: never change one in place."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self.nodes = nodes
        self.position = {node.name: at for at, node in enumerate(nodes)}
        self.all: Mask = np.ones(len(nodes), np.bool_)
        self.none: Mask = ~self.all
        self.ready: Mask = np.array([node.ready for node in nodes], np.bool_)
        self.cordoned: Mask = np.array([node.cordoned for node in nodes], np.bool_)
        self.taints = Column(node.taints for node in nodes)
        self._names = Topology(node.name for node in nodes)
        self.topology = lru_cache(None)(self._topology)
        self.allocatable = lru_cache(None)(self._allocatable)
        self.selected = lru_cache(REMEMBERED)(self._selected)
        self.accepted = lru_cache(REMEMBERED)(self._accepted)
        self.preference = lru_cache(REMEMBERED)(self._preference)
        self.untolerated = lru_cache(REMEMBERED)(self._untolerated)
        self.tolerated = lru_cache(REMEMBERED)(self._tolerated)

    def __len__(self) -> int:
        return len(self.nodes)

    def named(self, names: Iterable[str]) -> Mask:
        return self._names.among(names)

    def matching_any(self, terms: Iterable[NodeTerm]) -> Mask:
        found = self.none
        for term in terms:
            found = found | self._matching(term)
        return found

    def _topology(self, key: str) -> Topology:
        return Topology(node.labels.get(key) for node in self.nodes)

    def _allocatable(self, resource: str) -> Ints:
        return np.array([node.allocatable.get(resource, 0) for node in self.nodes], np.int64)

    def _selected(self, selector: Selector) -> Mask:
        found = self.all
        for requirement in selector.requirements:
            found = found & _meeting(requirement, self.topology(requirement.key))
        return found

    def _matching(self, term: NodeTerm) -> Mask:
        if term.labels == term.fields == EVERYTHING:
            return self.none
        found = self.selected(term.labels)
        for requirement in term.fields.requirements:
            found = found & (_meeting(requirement, self._names) if requirement.key == "metadata.name" else self.none)
        return found

    def _accepted(self, rules: NodeRules) -> Mask:
        """The nodes that meet a pod's `nodeSelector` and required node affinity."""
        selected = self.selected(rules.selector)
        return selected if rules.required is None else selected & self.matching_any(rules.required)

    def _preference(self, rules: NodeRules) -> Ints:
        """The preferred weight that each node satisfies."""
        total = np.zeros(len(self), np.int64)
        for weight, term in rules.preferred:
            total += weight * self._matching(term)
        return total

    def _untolerated(self, tolerations: tuple[Toleration, ...], effects: tuple[str, ...]) -> Ints:
        return self.taints.map(lambda taints: len(untolerated((t for t in taints if t.effect in effects), tolerations)))

    def _tolerated(self, tolerations: tuple[Toleration, ...]) -> Mask:
        """The nodes whose taints would let a pod in."""
        return np.equal(self.untolerated(tolerations, REPELLING), 0)


def _meeting(requirement: Requirement, column: Topology) -> Mask:
    # The first two are the same rule as `accepts`, without a visit to each of 5,000 host names.
    if requirement.operator == "In":
        return column.among(requirement.values)
    if requirement.operator == "NotIn":
        return ~column.among(requirement.values)
    return column.map(requirement.accepts).astype(np.bool_)
