"""Which nodes to keep: those of the lowest cost, and then those that spare the most pods a move.

First the nodes that offer least for their cost are emptied. Then up to two kept nodes at a time are traded
for up to two others. Totals rule out most trades at once, and only the rest are put to the packing.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import count, islice

import numpy as np

from descheduler.cluster.node_table import Floats, Ints, Mask
from descheduler.strategies.builtin.consolidate.packing import NONE, PATIENCE, Packing, Problem

FEW_PODS = 500
MANY_PER_NODE = 12
STEPS = 5000
STEPS_PER_POD = 2
MOST_COUNTED = 4000
TRADED_NODES = 20
FAILED_TRADES = 24
FAILURES_PER_NODE = 6
STEPS_PER_LISTING = 20
# Among equal nodes, those kept are scattered over the list, as the scheduler looks at only one stretch of it.
_GOLDEN = 0.6180339887

Trade = tuple[tuple[int, ...], tuple[int, ...]]
"""Nodes to empty, and nodes to keep in their place."""


def search(problem: Problem) -> Packing:
    packing = Packing(problem)
    # Where dozens of small pods leave each node, totals decide, and exchanging pods gains next to nothing.
    is_fine_grained = len(problem.home) > max(FEW_PODS, MANY_PER_NODE * int(np.count_nonzero(packing.pod_count)))
    budget = STEPS // 10 if is_fine_grained else STEPS + STEPS_PER_POD * min(len(problem.home), MOST_COUNTED)
    _empty_greedily(packing, budget)
    for for_cost in (True,) if is_fine_grained else (True, False):
        _trade(packing, packing.steps + budget, for_cost=for_cost)
    return packing


def _empty_greedily(packing: Packing, last_step: int) -> None:
    """In a large problem many at a time, or the same pods would be placed again and again."""
    problem = packing.problem
    untried = packing.kept & ~problem.fixed & (problem.cost > 0)
    most_at_once = len(untried) if len(problem.home) > FEW_PODS else 1
    while True:
        spare = packing.spare
        untried &= (packing.capacity <= spare[:, None]).all(axis=0)
        if not len(nodes := np.flatnonzero(untried)):
            return
        # The less is spare of a resource, the more it is worth.
        worth = (packing.unit / (1 + spare * packing.unit) ** 2) @ packing.capacity[:, nodes] / problem.cost[nodes]
        nodes = nodes[np.lexsort((nodes * _GOLDEN % 1, packing.pod_count[nodes], worth))[:most_at_once]]
        within_half = (packing.capacity[:, nodes].cumsum(axis=1) <= spare[:, None] / 2).all(axis=0)
        nodes = nodes[: max(1, np.count_nonzero(within_half))]
        if packing.change(nodes.tolist(), [], PATIENCE if packing.steps < last_step else 0) or len(nodes) == 1:
            untried[nodes] = False
        else:
            most_at_once = len(nodes) // 2


def _trade(packing: Packing, last_step: int, *, for_cost: bool) -> None:
    failures = np.zeros(len(packing.kept), np.int64)
    failed: set[Trade] = set()
    while packing.steps < last_step:
        packing.steps += STEPS_PER_LISTING
        untried = (trade for trade in _trades(packing, failures, for_cost) if trade not in failed)
        for emptied, kept in islice(untried, FAILED_TRADES):
            if packing.change(emptied, kept, PATIENCE):
                break
            failed.add((emptied, kept))
            failures[list(emptied)] += 1
        else:
            return


def _trades(packing: Packing, failures: Ints, for_cost: bool) -> Iterator[Trade]:
    """Those that lower the cost, the likeliest to fit first; or those that spare moves, the best first."""
    problem = packing.problem
    outs = _up_to_two(packing, packing.kept & ~problem.fixed & (failures < FAILURES_PER_NODE), packing.pod_count)
    ins = _up_to_two(packing, ~packing.kept, -packing.pod_count)

    def lost(values: Floats | Ints) -> Floats:
        padded = np.append(values, 0.0)
        difference: Floats = padded[outs].sum(axis=1)[:, None] - padded[ins].sum(axis=1)
        return difference

    saved, moves = lost(problem.cost), lost(packing.pod_count)
    resources = zip(packing.capacity, packing.spare, packing.unit, strict=True)
    spare = np.min([(left - lost(capacity)) * unit for capacity, left, unit in resources], axis=0)
    worthwhile = saved > 0 if for_cost else (saved >= 0) & (moves < 0)
    out, into = np.nonzero(worthwhile & (spare >= 0))
    moves, spare = moves[out, into], spare[out, into]
    while len(out):
        first, second = (-spare, moves) if for_cost else (moves, -spare)
        best = int(np.where(first == first.min(), second, np.inf).argmin())
        yield _nodes(outs[out[best]]), _nodes(ins[into[best]])
        rest = np.append(failures, 0)[outs].max(axis=1)[out] < FAILURES_PER_NODE
        rest[best] = False
        out, into, moves, spare = out[rest], into[rest], moves[rest], spare[rest]


def _up_to_two(packing: Packing, among: Mask, rank: Ints) -> Ints:
    """Every choice of none, one or two from the first nodes of each kind, as pairs filled up with NONE."""
    nodes = np.flatnonzero(among)
    nodes = nodes[np.argsort(rank[nodes], kind="stable")]
    counters: dict[int, Iterator[int]] = defaultdict(count)
    turns = [next(counters[kind]) for kind in packing.problem.kind[nodes].tolist()]
    chosen = np.append(nodes[np.argsort(turns, kind="stable")[:TRADED_NODES]], NONE)
    one, other = np.triu_indices(len(chosen), 1)
    return np.vstack((np.column_stack((chosen[one], chosen[other])), [NONE, NONE]))


def _nodes(pair: Ints) -> tuple[int, ...]:
    return tuple(node for node in pair.tolist() if node != NONE)
