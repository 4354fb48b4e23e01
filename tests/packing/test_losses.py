"""With no other strategy enabled, packing takes nothing from a workload."""

import pytest

from descheduler import cluster_of, policy_of
from descheduler.planning.simulation import simulate
from testbed.builders import HOST, NOW, ZONE, node, pod, spread, workload
from tests.packing.clusters import at_rest, freed, kept, nodes, packing, replicas
from tests.planned import landings, plan_of

LOSS = "on every other node that can take it, its workload would lose a node, a zone or a preference"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
PINNED = [pod(f"bare{number}", f"n{number}", owner=None) for number in (2, 3)]


def preferring(*labels):
    terms = ({"matchExpressions": [{"key": key, "operator": "Exists"}]} for key in labels)
    return {"affinity": {"nodeAffinity": {PREFERRED: [{"weight": 10, "preference": term} for term in terms]}}}


def near(kind, app):
    term = {"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": HOST}
    return {"affinity": {kind: {PREFERRED: [{"weight": 10, "podAffinityTerm": term}]}}}


def test_replicas_are_not_gathered_on_one_node():
    assert kept(plan_of([*nodes(2), *replicas("web", ["n1", "n2"])], packing()))["n1"] == ("default/web-0", LOSS)
    assert len(at_rest([*nodes(4), *replicas("web", ["n1", "n2", "n3", "n4"])], packing())[0]) == 2


def test_replicas_that_each_could_join_a_node_do_not_all():
    in_use, _ = at_rest([*nodes(3), *replicas("web", ["n1", "n2"]), PINNED[1]], packing(maxNoOfPodsToEvictTotal=1))
    assert len(in_use) == 2


def test_the_pods_of_a_job_are_no_replicas():
    assert len(freed(plan_of([*nodes(2), *workload("work", ["n1", "n2"], kind="Job")], packing()))) == 1


def test_a_workload_keeps_its_number_of_zones():
    cluster = [node(name, name[0]) for name in ("a1", "a2", "b1", "c1")]
    bare = [pod(f"bare-{name}", name, owner=None) for name in ("a1", "a2")]
    assert kept(plan_of([*cluster[:3], *bare, *replicas("web", ["a1", "b1"])], packing()))["b1"][1] == LOSS
    in_c = pod("bare-c1", "c1", 2000, owner=None)
    assert landings(plan_of([*cluster, *bare, in_c, *replicas("web", ["a1", "b1"])], packing())) == {"web-1": "c1"}


@pytest.mark.parametrize(("keep", "expected"), [(False, ["a1", "b1"]), (True, ["b1"])])
def test_a_single_replica_keeps_its_zone_if_asked(keep, expected):
    cluster = [*(node(name, name[0]) for name in ("a1", "b1", "b2")), pod("bare", "b2", owner=None)]
    assert freed(plan_of([*cluster, pod("one", "a1"), pod("two", "b1")], packing({"keepZones": keep}))) == expected


@pytest.mark.parametrize(
    ("labels", "expected"), [({}, []), ({"fast": ""}, []), ({"spot": ""}, ["n1"]), ({"spot": "", "fast": ""}, ["n1"])]
)
def test_a_pod_keeps_each_node_preference_that_it_has(labels, expected):
    cluster = [node("n1", labels={"spot": ""}), node("n2", labels=labels), PINNED[0]]
    assert freed(plan_of([*cluster, pod("one", "n1", spec=preferring("spot", "fast"))], packing())) == expected


def test_a_preferred_anti_affinity_is_kept():
    web = replicas("web", ["n1", "n2", "n3"], spec=near("podAntiAffinity", "web"))
    assert kept(plan_of([*nodes(3), *PINNED, *web], packing()))["n1"] == ("default/web-0", LOSS)


def test_a_pod_is_not_taken_from_one_that_prefers_it():
    pair = [pod("cache", "n1", 1000), pod("client", "n1", 1000, spec=near("podAffinity", "cache"))]
    assert not plan_of([*nodes(3), *PINNED, *pair], packing({"targetThresholds": {"cpu": 50}})).evictions


def test_a_soft_spread_constraint_is_kept():
    rule = spread("web", HOST)
    rule["topologySpreadConstraints"][0]["whenUnsatisfiable"] = "ScheduleAnyway"
    cluster = [*nodes(3), *PINNED, *replicas("web", ["n1", "n2", "n3"], spec=rule)]
    assert kept(plan_of(cluster, packing()))["n1"] == ("default/web-0", LOSS)


def test_no_node_is_filled_above_its_ceiling_though_the_scheduler_would():
    """It would take the node without a replica, which is the fuller."""
    bare = [pod("bare2", "n2", 1900, owner=None), pod("bare3", "n3", 100, owner=None), pod("b4", "n4", 100, owner=None)]
    cluster = [*nodes(4), *bare, *replicas("web", ["n1", "n3", "n4"], 200)]
    assert landings(plan_of(cluster, packing())) == {"web-0": "n2"}
    assert landings(plan_of(cluster, packing({"targetThresholds": {"cpu": 50}}))) == {"web-0": "n3"}


@pytest.mark.parametrize(("percent", "most"), [(0, 4), (10, 5), (25, 7)])
def test_remove_duplicates_may_tolerate_a_share_more(percent, most):
    cluster = [*(node(zone, zone) for zone in "abc"), *replicas("web", ["a"] * 10 + ["b", "c"], 100)]
    document = packing(
        guards={"placement": "Improve"}, RemoveDuplicates={"topologyKey": ZONE, "tolerancePercent": percent}
    )
    document["profiles"][0]["plugins"]["balance"]["enabled"] = ["RemoveDuplicates"]
    assert len(simulate(cluster_of(cluster), policy_of(document), NOW).after.pods_on("a")) == most
