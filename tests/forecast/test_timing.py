"""Who is scheduled when, and what the what-if cluster holds afterwards."""

import pytest

from descheduler.cluster.marks import AVOID
from descheduler.reading.snapshot import cluster_of
from descheduler.scheduler.forecast import Fate
from descheduler.scheduler.forecaster import Forecaster
from descheduler.scheduler.settings import SchedulerSettings
from descheduler.scheduler.what_if import View, WhatIf
from testbed import builders as make
from testbed.builders import merged, node, pod, policy, workload
from tests.planned import FIT, details, evicted, plan_of

TWO = [node("n1"), node("n2")]
HIGH = {"priority": 1000}
OLD_WEB = {"maxPodLifeTimeSeconds": 1, "labelSelector": make.selects("web")}
PORT = {"ports": [{"containerPort": 80, "hostPort": 80}]}


def playing(*manifests):
    cluster = cluster_of(manifests)
    return Forecaster(WhatIf(cluster), SchedulerSettings()), {each.name: each for each in cluster.pods}


def moved(forecaster, old):
    forecaster.settle(prediction := forecaster.evict(old))
    return prediction.forecast.chances


def test_fit_refuses_a_move_that_could_preempt_a_bystander():
    cluster = [*TWO, *workload("web", ["n1"], 3000, spec=HIGH), *workload("db", ["n2"], 3000)]
    assert "could preempt pods on n2" in details(plan_of(cluster, policy(PodLifeTime=OLD_WEB, guards=FIT)))["web-0"]
    assert evicted(cluster, policy(PodLifeTime=OLD_WEB)) == ["web-0"]


@pytest.mark.parametrize(
    ("web", "db"),
    [
        pytest.param({"spec": HIGH | {"preemptionPolicy": "Never"}}, 3000, id="it may not preempt"),
        pytest.param({"spec": HIGH, "kind": "StatefulSet"}, 3000, id="it comes once the old pod is gone"),
        pytest.param({"spec": HIGH}, 500, id="it has room"),
        pytest.param({"spec": HIGH | {"nodeSelector": {make.HOST: "n1"}}}, 3000, id="the other node would not do"),
    ],
)
def test_nobody_is_preempted_if(web, db):
    cluster = [*TWO, *workload("web", ["n1"], 3000, **web), *workload("db", ["n2"], db)]
    assert evicted(cluster, policy(PodLifeTime=OLD_WEB, guards=FIT)) == ["web-0"]


def test_replicas_that_keep_apart_preempt_nobody_as_that_would_not_help():
    web = workload("web", ["n1", "n2"], spec=HIGH | make.apart_from("web"))
    forecaster, pods = playing(*TWO, *web, *workload("db", ["n1", "n2"]))
    forecast = forecaster.evict(pods["web-0"]).forecast
    assert (forecast.fate, forecast.harm) == (Fate.RETURNS, "")


def test_a_surge_needs_room_beside_the_old_pod_and_leaves_no_trace():
    forecaster, pods = playing(*TWO, *workload("web", ["n1"], 3000, spec=HIGH), *workload("db", ["n2"], 3000))
    forecast = forecaster.forecast(pods["web-0"], surge=True).forecast
    assert (forecast.fate, forecast.could_preempt, bool(forecast.harm)) == (Fate.PENDING, True, True)
    assert forecaster.what_if.mark() == 0
    assert forecaster.what_if.requested("cpu").on_nodes(View.LIVE).tolist() == [3000, 3000]


def test_a_pending_pod_gets_the_room_only_if_the_replacement_goes_elsewhere():
    large = pod("large", "", 3500, spec={"nodeSelector": {make.HOST: "n1"}})
    for liked, placed in (("n1", False), ("n2", True)):
        web = workload("web", ["n1"], 1800, spec=make.prefers(make.HOST, liked, 100))
        forecaster, pods = playing(*TWO, *web, large)
        assert moved(forecaster, pods["web-0"]) == {liked: 1}
        assert forecaster.what_if.has_placed(pods["large"]) == placed


def test_room_that_a_pending_pod_waits_for_is_open_to_the_next_replacement():
    large = pod("large", "", 3500, spec={"nodeSelector": {make.HOST: "n1"}})
    first = workload("first", ["n1"], 1000, spec=make.prefers(make.HOST, "n2", 100))
    second = workload("second", ["n2"], 1000, spec=make.prefers(make.HOST, "n1", 100))
    forecaster, pods = playing(*TWO, *first, *second, large)
    assert [moved(forecaster, pods[name]) for name in ("first-0", "second-0")] == [{"n2": 1}, {"n1": 1}]


@pytest.mark.parametrize(("priority", "chances"), [(999, {}), (1000, {}), (1001, {"n2": 1})])
def test_a_nominated_pod_holds_its_room_against_pods_of_no_higher_priority(priority, chances):
    victim = merged(pod("victim", "n2", 2000), {"metadata": {"deletionTimestamp": "2026-01-06T07:59:59Z"}})
    urgent = pod("urgent", "", 3000, spec=HIGH, status={"nominatedNodeName": "n2"})
    web = pod("web", "n1", 1500, spec={"priority": priority})
    forecaster, pods = playing(node("n1", taint="old"), node("n2"), victim, urgent, web)
    assert moved(forecaster, pods["web"]) == chances


def test_a_nominated_pod_takes_its_own_node_once_that_has_room():
    forecaster, pods = playing(
        node("large", cpu=64), node("n2"), pod("p", "", 3000, status={"nominatedNodeName": "n2"})
    )
    assert forecaster.placed == {pods["p"]: 1}


def test_a_node_that_has_the_steering_taint_is_not_given_a_second():
    nodes = node("a", taint=f"{AVOID}=1:PreferNoSchedule"), node("b"), node("c")
    for spec, scores in (({}, [0, 0, 300]), ({"tolerations": [{"operator": "Exists"}]}, [300, 300, 300])):
        forecaster, pods = playing(*nodes, pod("p", "c", spec=spec))
        forecaster.avoided = forecaster.what_if.table.named(["a", "b"])
        assert forecaster.evict(pods["p"]).ranking.scores["taints"].tolist() == scores


def changed(name, on, **now):
    """A StatefulSet whose template has changed since its pods were made."""
    controller, *_ = workload(name, on, kind="StatefulSet", **now)
    controller["spec"]["updateStrategy"] = {"type": "OnDelete"}
    return [controller, *workload(name, on, kind="StatefulSet")[1:]]


@pytest.mark.parametrize("now", [{"millicpu": 3000}, {"container": PORT}, {"spec": make.apart_from("web")}])
def test_a_replacement_of_a_new_shape_keeps_the_next_one_off_its_node(now):
    forecaster, pods = playing(node("old", taint="old"), node("new"), *changed("web", ["old", "old"], **now))
    assert [moved(forecaster, pods[name]) for name in ("web-0", "web-1")] == [{"new": 1}, {}]
    replicas = forecaster.what_if.tally("replicas", lambda: {pods["web-0"].template, pods["web-1"].template})
    assert replicas.on_nodes(View.LIVE).tolist() == [1, 0]


def test_the_new_anti_affinity_of_a_replacement_repels_others_until_it_is_rolled_back():
    web = changed("web", ["old"], spec=make.apart_from("db"))
    forecaster, pods = playing(
        node("old", taint="old"), node("new"), *web, *workload("db", ["old"], kind="StatefulSet")
    )
    forecaster.take_off(pods["db-0"])
    with forecaster.what_if.supposing():
        assert moved(forecaster, pods["web-0"]) == {"new": 1}
        assert not forecaster.feasible(pods["db-0"]).any()
    assert forecaster.feasible(pods["db-0"]).tolist() == [True, False]


def test_a_gated_replacement_stays_pending():
    forecaster, pods = playing(*TWO, *changed("web", ["n1"], spec={"schedulingGates": [{"name": "quota"}]}))
    forecast = forecaster.evict(pods["web-0"]).forecast
    assert forecast.fate is Fate.PENDING
    assert "scheduling gate" in forecast.note


def test_every_replacement_needs_an_ephemeral_volume_of_its_own():
    spec = {"volumes": [{"name": "tmp", "ephemeral": {"volumeClaimTemplate": {}}}]}
    driver = {"name": "disk.example.test", "nodeID": "new", "allocatable": {"count": 1}}
    limit = make.manifest("storage.k8s.io/v1", "CSINode", "new", spec={"drivers": [driver]})
    volumes = [*make.zonal_volume("web-0-tmp", "a"), *make.zonal_volume("web-1-tmp", "a")]
    nodes = node("old", "a", taint="old"), node("new", "b")
    forecaster, pods = playing(*nodes, limit, *volumes, *workload("web", ["old", "old"], spec=spec))
    assert [moved(forecaster, pods[name]) for name in ("web-0", "web-1")] == [{"new": 1}, {}]
