"""What a team says on its pods or its Namespace, and a profile that looks after one pool of nodes."""

import pytest

from descheduler import Cluster, DeschedulerError, Rule, cluster_of, plan, policy_of
from descheduler.cluster.objects import Kind
from descheduler.cluster.pods import ALLOW_OUTAGE, DO_NOT_EVICT, PREFER_NO_EVICTION, WINDOW
from descheduler.planning.needs import needs
from testbed.builders import NOW, merged, namespace, node, pod, policy, workload
from tests.planned import IMPROVE, details, evicted, landings, plan_of, rules
from tests.planning.moving import KEEP_UP, RETIRING, draining, methods, single

HONOR = {"honorOptOuts": True}


def team(on_pod=None, on_namespace=None):
    annotated = merged(namespace("default"), {"metadata": {"annotations": on_namespace or {}}})
    return [*RETIRING, annotated, *single(annotations=on_pod)]


@pytest.mark.parametrize("where", ["on_pod", "on_namespace"])
@pytest.mark.parametrize(
    ("annotations", "cause"),
    [
        ({PREFER_NO_EVICTION: ""}, PREFER_NO_EVICTION),
        ({DO_NOT_EVICT: "true"}, DO_NOT_EVICT),
        ({DO_NOT_EVICT: "false"}, None),
        ({WINDOW: "0 7 * * * 2h"}, None),
        ({WINDOW: "0 9 * * * 1h Europe/Berlin"}, None),
        ({WINDOW: "0 7 * * * 2h Europe/Berlin"}, "the next opens at 2026-01-07T07:00+01:00"),
        ({WINDOW: "at night"}, "cannot be read"),
        ({WINDOW: ""}, "cannot be read"),
    ],
)
def test_a_team_is_heard_only_under_honor_opt_outs(where, annotations, cause):
    cluster = team(**{where: annotations})
    result = plan_of(cluster, draining(HONOR, None))
    assert rules(result) == ({"web-0": Rule.OPT_OUT} if cause else {})
    assert all(cause in detail for detail in details(result).values())
    assert [WINDOW in warning for warning in result.warnings] == [True] * (cause == "cannot be read")
    assert evicted(cluster, draining({}, None)) == ["web-0"]


def test_a_window_that_lasts_for_ages_is_open():
    assert evicted(team({WINDOW: "0 2 * * * 2000000h"}), draining(HONOR, None)) == ["web-0"]


@pytest.mark.parametrize(
    ("on_pod", "on_namespace", "goes"),
    [("true", None, True), (None, "true", True), ("false", "true", False), ("yes", None, False)],
)
def test_a_team_may_allow_an_outage(on_pod, on_namespace, goes):
    cluster = team(*(value and {ALLOW_OUTAGE: value} for value in (on_pod, on_namespace)))
    assert evicted(cluster, draining(KEEP_UP | HONOR, None)) == ["web-0"] * goes
    assert not evicted(cluster, draining(KEEP_UP, None))


def test_a_pod_that_allows_an_outage_still_surges():
    assert methods(plan_of(team({ALLOW_OUTAGE: "true"}), draining(KEEP_UP | HONOR))) == {"web": "surge"}


def test_opt_outs_need_the_namespaces_of_a_live_cluster_and_a_dump_without_them_gets_a_warning():
    honoring, unread = policy_of(draining(HONOR, None)), {Kind.NAMESPACE: "forbidden"}
    objects = list(cluster_of([*RETIRING, *single()]).objects())
    assert needs(honoring).required[Kind.NAMESPACE] == "honorOptOuts"
    with pytest.raises(DeschedulerError, match=r"honorOptOuts needs the Namespace objects.*forbidden"):
        plan(Cluster(objects, unread, exhaustive=True), honoring, NOW)
    (warning,) = plan(Cluster(objects, unread), honoring, NOW).warnings
    assert "opt-outs are not seen" in warning


POOLS = [node(f"{pool}{n}", labels={"pool": pool}) for pool in ("web", "data") for n in (1, 2)]


def in_pool(pool, on, millicpu=500):
    return workload(pool, on, millicpu, spec={"nodeSelector": {"pool": pool}})


def profile_for(pool, **strategies):
    return {**policy(**strategies)["profiles"][0], "name": pool, "nodeSelector": f"pool={pool}"}


@pytest.mark.parametrize("guards", [None, IMPROVE])
def test_a_profile_takes_pods_from_its_own_pool_only(guards):
    cluster = [*POOLS, *in_pool("web", ["web1", "web1"]), *in_pool("data", ["data1", "data1"])]
    document = policy(profiles=[profile_for("web", RemoveDuplicates={})], guards=guards)
    assert list(landings(plan_of(cluster, document)).values()) == ["web2"]
    narrowed = plan_of(cluster, {**document, "nodeSelector": "pool=data"})
    assert narrowed.skipped.startswith("the profile web selects 0 of the Ready nodes")


def test_on_any_node_stays_within_the_pool():
    cluster = [*POOLS[:1], node("down", labels={"pool": "data"}, ready=False), *workload("app", ["web1", "down"])]
    old = {"maxPodLifeTimeSeconds": 1, "onAnyNode": True}
    assert evicted(cluster, policy(profiles=[profile_for("data", PodLifeTime=old)])) == ["app-1"]


def test_a_pool_is_packed_though_another_profile_spreads_its_own():
    cluster = [*POOLS, *in_pool("web", ["web1", "web2"]), *in_pool("data", ["data1"])]
    cluster += [pod("bare", "data2", owner=None)]
    profiles = [profile_for("web", RemoveDuplicates={}), profile_for("data", Consolidate={})]
    (eviction,) = plan_of(cluster, policy(profiles=profiles, guards=IMPROVE, moves={"steer": True})).evictions
    assert eviction.workload == "default/ReplicaSet/data"
