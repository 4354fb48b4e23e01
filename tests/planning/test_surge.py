import pytest

from descheduler import Rule
from descheduler.cluster.marks import RELEASED, Mark
from testbed.builders import (
    HOST,
    NOW,
    ZONE,
    budget,
    manifest,
    mounts,
    node,
    pod,
    selects,
    service,
    spread,
    workload,
    zonal_volume,
)
from tests.planned import IMPROVE, plan_of
from tests.planning.moving import KEEP_UP, RETIRING, deployment, draining, methods, of_kind, single

HASH = "pod-template-hash"


def must_keep(app, healthy):
    kept = budget(app, 0, healthy=healthy)
    kept["spec"] = {"minAvailable": healthy, "selector": selects(app)}
    return kept


def test_an_eviction_that_takes_the_last_ready_replica_is_an_outage():
    cluster = [
        *RETIRING,
        *workload("one", ["old"]),
        *workload("two", ["old", "old"]),
        *workload("safe", ["old", "new"]),
    ]
    cluster += workload("down", ["old"], ready=False)
    plan = plan_of(cluster, draining({}, None))
    assert [eviction.name for eviction in plan.evictions if eviction.outage] == ["one-0", "two-1"]
    guarded = plan_of(cluster, draining(KEEP_UP, None))
    assert [eviction.name for eviction in guarded.evictions] == ["down-0", "safe-0", "two-0"]
    assert {refusal.name: refusal.rule for refusal in guarded.refusals} == dict.fromkeys(
        ["one-0", "two-1"], Rule.MIN_AVAILABLE
    )


def scaled_down(on, replicas):
    manifests = deployment("web", on)
    of_kind("ReplicaSet", manifests)["spec"]["replicas"] = replicas
    return [*RETIRING, *manifests]


def test_a_replica_that_its_controller_is_about_to_delete_is_no_stand_in():
    plan = plan_of(scaled_down(["old", "new"], 1), draining({"minAvailablePerWorkload": 1}))
    assert not plan.evictions
    (refusal,) = plan.refusals
    assert refusal.rule == Rule.MIN_AVAILABLE
    assert refusal.detail.endswith("it cannot surge, as its ReplicaSet has more pods than it wants")


@pytest.mark.parametrize(("replicas", "awaited"), [(2, False), (3, True)])
def test_no_replacement_is_awaited_from_a_controller_with_a_pod_too_many(replicas, awaited):
    (eviction,) = plan_of(scaled_down(["old", "new", "new"], replicas), draining({}, {})).evictions
    assert (eviction.name, eviction.followed, eviction.outage) == ("web-0", awaited, False)


def test_a_percentage_to_keep_is_rounded_up():
    cluster = [*RETIRING, *workload("web", ["old"] * 5)]
    assert len(plan_of(cluster, draining({"minAvailablePerWorkload": "50%"}, None)).evictions) == 2


@pytest.mark.parametrize(
    ("surge", "expected"),
    [
        ("Never", {"lone": "evict", "pair": "evict"}),
        ("WhenNeeded", {"budgeted": "surge", "lone": "surge", "pair": "evict"}),
        ("Always", {"budgeted": "surge", "lone": "surge", "pair": "surge"}),
    ],
)
def test_which_pods_surge(surge, expected):
    cluster = [*RETIRING, *single("lone"), *deployment("pair", ["old", "new"]), *deployment("budgeted", ["old", "new"])]
    plan = plan_of([*cluster, must_keep("budgeted", 2)], draining(IMPROVE, {"surge": surge}))
    assert methods(plan) == expected
    assert [eviction.outage for eviction in plan.evictions].count(True) == (surge == "Never")


def test_a_surge_counts_once_against_the_limits_and_not_against_the_cap():
    cluster = [*RETIRING, *deployment("web", ["old"] * 4)]
    plan = plan_of(cluster, draining({"maxUnavailablePerWorkload": 1}, maxNoOfPodsToEvictTotal=3))
    assert [eviction.method for eviction in plan.evictions] == ["evict", "surge", "surge"]
    assert [operation.after for operation in plan.operations] == [set(), {0}, {1}]
    assert [refusal.rule for refusal in plan.refusals] == [Rule.TOTAL_LIMIT]


def changed(path, value):
    manifests = single()
    *parents, key = path.split(".")
    part = of_kind("Deployment", manifests)
    for name in parents:
        part = part.setdefault(name, {})
    part[key] = value
    return manifests


def by_hash():
    manifests = single()
    return [*manifests, service("web", selector={HASH: of_kind("Pod", manifests)["metadata"]["labels"][HASH]})]


def short_of_healthy_pods():
    short = must_keep("web", 2)
    short["status"]["currentHealthy"] = 1
    return [*single(), short]


ADOPTS = {"selector": selects("web"), "template": {"spec": {"containers": []}}}


@pytest.mark.parametrize(
    ("manifests", "cause"),
    [
        (workload("web", ["old"]), "it does not belong to a Deployment"),
        (single()[1:], "its Deployment was not found"),
        (changed("spec.paused", True), "its Deployment is paused"),
        (changed("spec.strategy", {"type": "Recreate"}), "never runs an extra replica"),
        (changed("spec.strategy.rollingUpdate", {"maxSurge": 0}), "never runs an extra replica"),
        (changed("metadata.generation", 9), "its Deployment is rolling out"),
        ([*single(), budget("web", 0, healthy=1)], "has a maxUnavailable of 0"),
        (short_of_healthy_pods(), "lacks healthy pods already"),
        ([*single(), must_keep("web", 1), budget("web", name="other")], "would refuse the old pod all the same"),
        ([*single(spec=mounts("data")), *zonal_volume("data", "a", "ReadWriteOnce")], "data is ReadWriteOnce"),
        (single(spec={"volumes": [{"name": "d", "gcePersistentDisk": {"pdName": "d"}}]}), "an inline disk"),
        (single(spec={"volumes": [{"name": "d", "iscsi": {}}]}), "an inline disk"),
        (by_hash(), "the Service web selects on pod-template-hash"),
        ([*single(), *workload("web", [])], "the ReplicaSet web would adopt it"),
        ([*single(), manifest("apps/v1", "DaemonSet", "agent", "default", spec=ADOPTS)], "DaemonSet agent would adopt"),
    ],
)
def test_a_pod_that_cannot_surge_is_held_back_with_the_cause(manifests, cause):
    plan = plan_of([*RETIRING, *manifests], draining())
    assert not plan.evictions
    (refusal,) = plan.refusals
    assert cause in refusal.detail.partition("; it cannot surge, as ")[2]


def test_a_pod_with_no_place_while_it_runs_is_evicted_plainly_if_the_guards_allow():
    apart = {"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": []}}}
    terms = apart["affinity"]["podAntiAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
    terms.append({"labelSelector": selects("web"), "topologyKey": ZONE})
    cluster = [*RETIRING, *single(spec=apart)]
    (eviction,) = plan_of(cluster, draining(IMPROVE)).evictions
    assert (eviction.method, eviction.outage) == ("evict", True)
    assert "no sure place while it still runs" in eviction.no_surge
    assert [refusal.rule for refusal in plan_of(cluster, draining()).refusals] == [Rule.MIN_AVAILABLE]


def test_a_surge_that_would_leave_a_hard_spread_broken_is_not_made():
    cluster = [node("n1"), node("n2", cpu=64), *deployment("web", ["n1", "n2"], spec=spread("web", HOST))]
    document = {**draining(IMPROVE, {"surge": "Always"})}
    document["profiles"][0]["plugins"]["deschedule"]["enabled"] = ["PodLifeTime"]
    document["profiles"][0]["pluginConfig"][1] = {"name": "PodLifeTime", "args": {"maxPodLifeTimeSeconds": 1}}
    first = plan_of(cluster, document).evictions[0]
    assert (first.node, first.method, first.forecast.likeliest) == ("n1", "evict", "n1")
    assert "hard rules" in first.no_surge


def test_a_released_pod_is_leaving_already_and_is_not_counted_twice():
    manifests = deployment("web", ["old", "old"])
    released = of_kind("Pod", manifests)
    replacement = pod("web-new", "new", app="web", labels=released["metadata"]["labels"], born=NOW, ready=False)
    replacement["metadata"]["ownerReferences"] = [dict(released["metadata"]["ownerReferences"][0])]
    released["metadata"]["ownerReferences"][0]["controller"] = False
    mark = Mark(NOW.timestamp() + 60, "0123abcd", released["metadata"]["labels"].pop(HASH))
    released["metadata"]["annotations"] = {RELEASED: mark.annotation()}
    plan = plan_of([*RETIRING, *manifests, replacement], draining())
    assert not plan.evictions
    (refusal,) = plan.refusals
    assert (refusal.workload, refusal.rule) == ("default/Deployment/web", Rule.MIN_AVAILABLE)
    assert "already runs 1 extra" in refusal.detail
