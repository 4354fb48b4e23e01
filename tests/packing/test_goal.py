"""One choice of nodes lasts from cycle to cycle, and other strategies respect it."""

from collections import Counter
from datetime import timedelta
from itertools import pairwise

import pytest
from msgspec.structs import replace

from descheduler import cluster_of, plan, policy_of
from descheduler.cluster.journal import Journal
from descheduler.cluster.marks import Mark
from descheduler.moves.recovery import leftovers
from descheduler.planning.results import CycleSoFar
from descheduler.planning.simulation import Ending, nodes_in_use, simulate
from testbed.builders import NOW, node, pod, stamp
from tests.packing.clusters import ONE_AND_TWO, freed, kept, nodes, packing, replicas
from tests.planned import landings, plan_of

SINCE = NOW.timestamp()
FULLER_FIRST = [*nodes(2), pod("one", "n1"), pod("two", "n2"), pod("three", "n2")]


def goal_of(*names, document=None):
    (goal,) = plan_of([*nodes(2), *ONE_AND_TWO], document or packing()).goals
    return replace(goal, nodes=names)


def later(goal, manifests, minutes, document=None):
    cluster = cluster_of(manifests).with_journal(Journal(goals=(goal,)))
    return plan(cluster, policy_of(document or packing()), NOW + timedelta(minutes=minutes))


def arrived(name, on):
    arrival = pod(name, on)
    arrival["metadata"]["creationTimestamp"] = stamp(NOW + timedelta(seconds=5))
    return arrival


def thin_cluster(count):
    """Twelve small pods to a node, of workloads that each run on three nodes."""
    places = ([f"n{(first + step) % count + 1}" for step in range(3)] for first in range(4 * count))
    return [*nodes(count), *(each for at, on in enumerate(places) for each in replicas(f"app{at}", on, 100))]


def test_the_goal_names_every_node_though_a_limit_lets_few_pods_go():
    result = plan_of(thin_cluster(9), packing(maxNoOfPodsToEvictTotal=1))
    (goal,) = result.goals
    assert (goal.profile, len(goal.nodes), len(result.evictions)) == ("main", 6, 1)
    assert result.operations[0].avoid == set(goal.nodes) == result.lasting_taints.keys()


@pytest.mark.parametrize("minutes", [1, 600])
def test_a_later_cycle_follows_the_goal_where_another_would_save_as_much(minutes):
    assert freed(later(goal_of("n2"), FULLER_FIRST, minutes)) == ["n2"]


def test_other_arguments_call_for_another_goal():
    assert freed(later(goal_of("n2"), FULLER_FIRST, 1, packing({"minNodeAge": "1m"}))) == ["n1"]


@pytest.mark.parametrize(("minutes", "expected", "left"), [(14, [], ("n1",)), (16, ["n2"], ("n2",))])
def test_a_chosen_node_that_is_held_up_is_not_filled_for_a_while(minutes, expected, left):
    result = later(goal_of("n1"), [*nodes(2), pod("held", "n1", owner=None), pod("two", "n2")], minutes)
    assert (freed(result), result.goals[0].nodes) == (expected, left)


def test_a_node_that_took_pods_is_emptied_only_once_the_cluster_has_changed_and_hold_for_has_passed():
    before = [*nodes(2), arrived("one", "n1"), arrived("two", "n2")]
    finished = later(goal_of("gone"), before, 1)
    assert kept(finished)["n1"][1] == "the node has taken pods of others, and no pod is moved twice"
    (goal,), changed = finished.goals, [*before, pod("three", "n2")]
    assert [freed(later(goal, *each)) for each in [(before, 600), (changed, 14), (changed, 16)]] == [[], [], ["n1"]]


@pytest.mark.parametrize("limit", [None, 10])
def test_a_large_cluster_is_packed_under_any_limit_and_no_pod_moves_twice(limit):
    document = packing(**({"maxNoOfPodsToEvictTotal": limit} if limit else {}))
    result = simulate(cluster_of(thin_cluster(48)), policy_of(document), NOW, count_misplaced=False)
    assert (result.ending, len(nodes_in_use(result.after))) == (Ending.RESTS, 15)
    assert set(Counter(str(eviction.pod) for eviction in result.evictions).values()) == {1}
    assert result.cycles[-1].plan.now > NOW + timedelta(minutes=15)
    sources = [eviction.node for eviction in result.evictions]
    assert sum(one != other for one, other in pairwise(sources)) == len(set(sources)) - 1


def test_a_plan_stops_at_its_horizon_and_keeps_the_rest_as_its_goal():
    result = plan(cluster_of(thin_cluster(9)), policy_of(packing()), NOW, so_far=CycleSoFar(horizon=13))
    assert (len(result.evictions), len(freed(result)), len(result.goals[0].nodes)) == (24, 2, 6)
    assert result.goals[0].nodes[:2] == (result.evictions[0].node, result.evictions[-1].node)


def test_other_strategies_send_no_pod_to_a_node_that_is_to_be_emptied():
    bare = [pod(f"bare{number}", f"n{number}", 1500, owner=None) for number in (1, 2)]
    cluster = [*nodes(3), *bare, *replicas("web", ["n1", "n1"]), pod("small", "n3", 100)]
    document = packing(guards={"placement": "Improve"}, RemoveDuplicates={})
    document["profiles"][0]["plugins"]["balance"]["enabled"] = ["RemoveDuplicates", "Consolidate"]
    result = plan_of(cluster, document)
    assert (landings(result)["web-1"], freed(result)) == ("n2", ["n3"])


def test_where_taints_are_refused_it_frees_what_it_can_and_says_so():
    cluster = cluster_of([node("n1"), node("n2"), node("n3", cordoned=True), *ONE_AND_TWO, pod("four", "n3")])
    result = plan(cluster, policy_of(packing()), NOW, so_far=CycleSoFar(untaintable=frozenset({"n1", "n2", "n3"})))
    assert (freed(result), result.operations[0].avoid) == (["n3"], set())
    assert "the API server refuses the taint on n1, n2, n3" in result.strategies[0].summary


def tainted(name):
    return node(name, taint=str(Mark(SINCE + 600).taint()).replace("-:", ":"))


def test_the_next_run_leaves_the_taints_of_the_goal_and_takes_back_others():
    cluster = cluster_of([tainted("n1"), tainted("n2"), *ONE_AND_TWO]).with_journal(Journal(goals=(goal_of("n1"),)))
    assert leftovers(cluster, policy_of(packing()).moves, SINCE).tainted == ("n2",)


def test_a_node_that_has_left_the_goal_is_forecast_without_its_taint():
    bare = pod("bare", "n2", owner=None)
    assert landings(later(goal_of("n2"), [node("n1"), tainted("n2"), pod("one", "n1"), bare], 16)) == {"one": "n2"}
