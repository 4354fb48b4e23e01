"""The exact answers, from OR-Tools CP-SAT. A program of its own, so that the solver can live in another environment.

It reads a question as JSON and prints `{"best": N, "bound": N}`: the best value found, and the least that is possible.
Only requests and the nodes open to a pod count. The solver places pods itself, so it needs no scheduler's consent.
"""

import json
import math
import sys
from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from ortools.sat.python import cp_model

SOLVED = (cp_model.OPTIMAL, cp_model.FEASIBLE)


class Shape(NamedTuple):
    size: tuple[int, ...]
    nodes: tuple[int, ...] = ()
    """Those that it may run on, if not all."""


def solve(question: dict) -> dict:
    """`nodes` are sizes, `pods` are each a node's index and a Shape, and `pending` are sizes.

    Without `most_nodes` it asks for the fewest nodes. With it, for the fewest moves that leave no more nodes than that
    in use and give a node to `placed` of the pending pods.
    """
    nodes = question["nodes"]
    found = Counter((Shape(tuple(size), tuple(open_to)), node) for node, size, open_to in question["pods"])
    running = Counter(shape for shape, _ in found.elements())
    pending = Counter(Shape(tuple(size)) for size in question.get("pending", ()))
    model = cp_model.CpModel()
    in_use = [model.new_bool_var("") for _ in nodes]
    counts = {
        (shape, node): model.new_int_var(0, min(most, total), "")
        for shape, total in (running + pending).items()
        for node, room in enumerate(nodes)
        if node in (shape.nodes or [node])
        if (most := min(left // want for want, left in zip(shape.size, room, strict=True) if want))
    }
    placed = {shape: model.new_int_var(0, total, "") for shape, total in pending.items()}
    model.add(sum(placed.values()) == question.get("placed", 0))
    for shape in running + pending:
        everywhere = sum(counts.get((shape, node), 0) for node in range(len(nodes)))
        model.add(everywhere == running[shape] + placed.get(shape, 0))
    for resource in range(len(nodes[0])):
        for node, room in enumerate(nodes):
            used = sum(shape.size[resource] * counts.get((shape, node), 0) for shape in running + pending)
            model.add(used <= room[resource] * in_use[node])
        # Implied by the above, and much the quickest way to a bound.
        demand = sum(shape.size[resource] for shape in running.elements())
        model.add(sum(room[resource] * used for room, used in zip(nodes, in_use, strict=True)) >= demand)
    if "most_nodes" in question:
        model.add(sum(in_use) <= question["most_nodes"])
        stays = {key: model.new_int_var(0, count, "") for key, count in found.items()}
        for (shape, node), staying in stays.items():
            model.add(staying <= counts.get((shape, node), 0))
            model.add(staying <= found[shape, node] * in_use[node])
        model.minimize(found.total() - sum(stays.values()))
    else:
        # Of nodes of one size, it makes no difference which are used.
        by_size = sorted(range(len(nodes)), key=nodes.__getitem__)
        for one, other in pairwise(by_size):
            if nodes[one] == nodes[other] and not any(shape.nodes for shape in running):
                model.add(in_use[one] >= in_use[other])
        model.minimize(sum(in_use))
    # Emptying whole nodes and leaving the others alone is far easier to solve, and gives the search a good start.
    whole_nodes = model.clone()
    for (shape, node), count in found.items():
        whole_nodes.add(counts.get((shape, node), 0) >= count * in_use[node])
    solver = cp_model.CpSolver()
    solver.parameters.num_workers = 1
    solver.parameters.max_deterministic_time = question["effort"] / 2
    solver.parameters.linearization_level = 2
    if solver.solve(whole_nodes) in SOLVED:
        for index, value in enumerate(solver.response_proto.solution):
            model.add_hint(model.get_int_var_from_proto_index(index), value)
    solver.parameters.interleave_search = True
    solved = solver.solve(model) in SOLVED
    return {
        "best": round(solver.objective_value) if solved else None,
        "bound": math.ceil(solver.best_objective_bound - 1e-6),
    }


if __name__ == "__main__":
    json.dump(solve(json.load(sys.stdin)), sys.stdout)
