"""The searches against brute force, and whole runs against a scheduler that draws by chance."""

import random
from itertools import combinations, product

import numpy as np
import pytest

from descheduler import cluster_of, policy_of
from descheduler.strategies.builtin.consolidate.packing import Problem
from descheduler.strategies.builtin.consolidate.search import search
from descheduler.strategies.builtin.make_room.fewest import fewest
from testbed.builders import NOW, node, pod, policy
from testbed.by_chance import Run, nodes_in_use
from testbed.gpu_cluster import gpu_cluster


def small_problem(rng, nodes=5, pods=7):
    home = rng.integers(nodes, size=pods)
    size, room = rng.integers(1, 5, (2, pods)).astype(float), rng.integers(0, 12, (2, nodes)).astype(float)
    apart = rng.integers(2, size=pods)
    allowed = (rng.random((pods, nodes)) < 0.9) & (np.arange(nodes) != home[:, None])
    allowed[np.ix_(apart == 1, home[apart == 1])] = False
    cost, fixed = rng.integers(1, 4, nodes), rng.random(nodes) < 0.1
    return Problem(size, home, allowed, np.arange(pods), apart, room, cost, cost, fixed)


def is_valid(problem, kept, at):
    moved = np.flatnonzero(at != problem.home)
    arriving = problem.size[:, moved] @ (at[moved, None] == np.arange(len(kept)))
    apart = at[moved][problem.apart[moved] == 1]
    rules = kept[at], kept[problem.fixed], ~kept[problem.home[moved]], problem.allowed[moved, at[moved]]
    return all(rule.all() for rule in rules) and (arriving <= problem.room).all() and len(set(apart)) == len(apart)


def lowest_cost(problem):
    def is_enough(kept):
        pods = zip(problem.home, problem.allowed, strict=True)
        choices = [[home] if kept[home] else np.flatnonzero(kept & allowed) for home, allowed in pods]
        return any(is_valid(problem, kept, np.array(at)) for at in product(*choices))

    cheapest_first = sorted(map(np.array, product([False, True], repeat=len(problem.cost))), key=problem.cost.dot)
    return problem.cost @ next(filter(is_enough, cheapest_first))


def test_a_packing_is_always_valid_and_nearly_always_the_cheapest():
    rng, cheapest = np.random.default_rng(1), 0
    for problem in (small_problem(rng) for _ in range(100)):
        packing = search(problem)
        assert is_valid(problem, packing.kept, packing.at)
        cheapest += problem.cost @ packing.kept == lowest_cost(problem)
    assert cheapest >= 95


def test_fewest_finds_the_first_of_the_smallest_sets():
    rng = np.random.default_rng(1)
    for _ in range(200):
        sizes, lacking = rng.integers(0, 5, (7, 2)).astype(float), rng.integers(1, 14, 2).astype(float)
        sets = (list(rows) for count in range(1, 5) for rows in combinations(range(7), count))
        assert fewest(sizes, lacking, 4) == next(
            (rows for rows in sets if (sizes[rows].sum(axis=0) >= lacking).all()), None
        )


def run(manifests, **settings):
    return Run(cluster_of(manifests), policy_of(policy(moves={"steer": True}, **settings)), NOW, random.Random(1))


def fewest_nodes_for(cluster, resource):
    largest_first = np.sort(cluster.node_table.allocatable(resource))[::-1]
    return int(largest_first.cumsum().searchsorted(cluster.requested(resource).sum())) + 1


@pytest.mark.parametrize("limit", [None, 7])
def test_cycles_end_near_the_bound_and_move_no_pod_twice(limit):
    result = run(gpu_cluster(30, seed=2), Consolidate={}, maxNoOfPodsToEvictTotal=limit).until_rest()
    bound = max(fewest_nodes_for(result.cluster, resource) for resource in ("cpu", "nvidia.com/gpu"))
    assert len(nodes_in_use(result.cluster)) <= bound + 1
    assert (result.moves_by_cycle[-1], max(result.times_moved.values()), result.cluster.unscheduled) == (0, 1, [])


def test_where_the_scheduler_samples_nodes_the_goal_is_still_reached():
    pods = [pod(f"app{number}", f"n{number}", 1000) for number in range(0, 120, 3)]
    result = run([*(node(f"n{number}") for number in range(120)), *pods], Consolidate={}).until_rest()
    assert len(nodes_in_use(result.cluster)) <= 11
    assert (result.moves_by_cycle[-1], max(result.times_moved.values())) == (0, 1)


def test_whole_machines_are_cleared_for_training_jobs():
    result = run(gpu_cluster(30, seed=1, pending=3), MakeRoom={}).until_rest()
    assert (result.moves_by_cycle[1:], max(result.times_moved.values()), result.cluster.unscheduled) == ([0], 1, [])
