"""Nodes that the scheduler accepts, but on which a replacement could not run or would strand another pod."""

from datetime import timedelta

import pytest

from testbed.builders import (
    BORN,
    HOST,
    NOW,
    ZONE,
    beside,
    manifest,
    merged,
    mounts,
    node,
    pod,
    policy,
    prefers,
    requires,
    tolerates,
    workload,
    zonal_volume,
)
from tests.planned import FIT, IMPROVE, details, evicted, landings, plan_of
from tests.planning.moving import draining

OS, ARCH = "kubernetes.io/os", "kubernetes.io/arch"
OLD = node("old", labels={OS: "linux", ARCH: "amd64"}, taint="retiring")
NEW, ARM = node("new", cpu=16), node("new", cpu=16, labels={ARCH: "arm64"})
MAINTAINED = node("new", cpu=16, taint="maintenance:NoExecute")
WEB = workload("web", ["old"])
HOUR_AGO, STAYS = NOW - timedelta(hours=1), tolerates("retiring")
DRIVER = "disk.example.test"


def stuck(name, on="new", born=HOUR_AGO, status=None, **options):
    return pod(
        name, on, 10, born=born, ready=False, spec=STAYS, status={"phase": "Pending", **(status or {})}, **options
    )


def csi_nodes(*on_new):
    def csi_node(name, drivers):
        return manifest("storage.k8s.io/v1", "CSINode", name, spec={"drivers": [{"name": each} for each in drivers]})

    return [csi_node("old", [DRIVER]), csi_node("new", on_new)]


def tolerating(**more):
    return workload("web", ["old"], spec={"tolerations": [{"key": "maintenance", "effect": "NoExecute", **more}]})


def worker(key, on="old"):
    return pod("worker", on, spec=beside("web", key) | STAYS)


CLAIMING = [*zonal_volume("data", ""), *workload("web", ["old"], spec=mounts("data"))]
INLINE = workload("web", ["old"], spec={"volumes": [{"name": "secrets", "csi": {"driver": DRIVER}}]})
RESIDENT = pod("resident", "new", 10, born=BORN)
INITIALIZING = {"initContainerStatuses": [{"name": "setup", "state": {"running": {}}}]}
CLOSED = {
    "two workloads are stuck": ([NEW, *WEB, RESIDENT, stuck("a"), stuck("b")], "stuck starting"),
    "its only pod is stuck": ([NEW, *WEB, stuck("a")], "stuck starting"),
    "replicas are stuck that run elsewhere": (
        [NEW, *WEB, RESIDENT, stuck("a1", app="a"), stuck("a2", app="a"), pod("a", "old", spec=STAYS)],
        "stuck starting",
    ),
    "another operating system": ([node("new", cpu=16, labels={OS: "windows"}), *WEB], "operating system is not linux"),
    "another architecture": ([ARM, *WEB], "CPU architecture is not amd64"),
    "a sibling crashes on that architecture": ([ARM, *WEB[1:], pod("w", "new", app="web", ready=False)], "amd64"),
    "no driver for a claim": ([NEW, *CLAIMING, *csi_nodes("other")], f"lacks the CSI driver {DRIVER}"),
    "no driver for an inline volume": ([NEW, *INLINE, *csi_nodes()], f"lacks the CSI driver {DRIVER}"),
    "a taint that it tolerates for a time": ([MAINTAINED, *tolerating(tolerationSeconds=0)], "only for a time"),
    "a pod on its node requires it": ([NEW, *WEB, worker(HOST)], f"requires it in its {HOST}"),
    "a pod in its zone requires it": ([node("new", "b", 16), *WEB, worker(ZONE)], f"requires it in its {ZONE}"),
}
OPEN = {
    "one pod is stuck beside others": [NEW, *WEB, RESIDENT, stuck("a")],
    "a pod has started since": [NEW, *WEB, stuck("a", born=BORN), stuck("b", born=BORN), pod("c", "new", born=NOW)],
    "pods have only just come": [NEW, *WEB, stuck("a", born=NOW), stuck("b", born=NOW)],
    "init containers take long": [NEW, *WEB, stuck("a", status=INITIALIZING), stuck("b", status=INITIALIZING)],
    "an agent is stuck everywhere": [
        NEW,
        *WEB,
        *(stuck(on, on, app="agent", owner="DaemonSet") for on in ("old", "new")),
    ],
    "it names the architecture": [ARM, *workload("web", ["old"], spec=requires(ARCH, "amd64", "arm64"))],
    "it prefers the architecture": [ARM, *workload("web", ["old"], spec=prefers(ARCH, "arm64"))],
    "a sibling runs on that architecture": [ARM, *workload("web", ["old", "new"])],
    "the driver is there": [NEW, *CLAIMING, *csi_nodes(DRIVER)],
    "the file has no CSINodes": [NEW, *CLAIMING],
    "a taint that it tolerates for ever": [MAINTAINED, *tolerating()],
    "it stays in the zone of the pod that requires it": [NEW, *WEB, worker(ZONE)],
    "another replica stays with that pod": [NEW, *WEB[1:], worker(HOST), pod("w", "old", app="web", spec=STAYS)],
    "the pod that requires it is elsewhere": [NEW, *WEB, worker(HOST, "new")],
}


@pytest.mark.parametrize("guards", [FIT, IMPROVE])
@pytest.mark.parametrize("case", CLOSED)
def test_a_replacement_must_have_no_chance_of_such_a_node(case, guards):
    objects, why = CLOSED[case]
    result = plan_of([OLD, *objects], draining(guards, None))
    assert not result.evictions
    assert details(result)["web-0"].startswith("its replacement could land on new, ")
    assert why in details(result)["web-0"]


@pytest.mark.parametrize("case", [case for case in CLOSED if "requires" not in case])
def test_without_guards_the_forecast_names_that_node_and_steering_finds_another(case):
    cluster = [OLD, *CLOSED[case][0], node("small", cpu=1)]
    cluster.append(manifest("storage.k8s.io/v1", "CSINode", "small", spec={"drivers": [{"name": DRIVER}]}))
    assert landings(plan_of(cluster, draining(FIT, {"steer": True}))) == {"web-0": "small"}
    assert landings(plan_of(cluster, draining({}, None))) == {"web-0": "new"}


@pytest.mark.parametrize("case", OPEN)
def test_a_node_is_not_closed_without_cause(case):
    assert landings(plan_of([OLD, *OPEN[case]], draining(IMPROVE, None))) == {"web-0": "new"}


def test_only_the_last_replica_that_a_pod_requires_stays():
    cluster = [OLD, NEW, *workload("web", ["old", "old"]), worker(HOST)]
    result = plan_of(cluster, draining(FIT, {"steer": True}))
    assert [eviction.forecast.likeliest for eviction in result.evictions] == ["new"]
    assert list(details(result)) == ["web-1"]


def test_a_stuck_pod_may_be_cleared_though_it_could_come_back_but_a_healthy_one_may_not():
    cluster = [node("full", cpu=0), NEW, RESIDENT, stuck("a"), stuck("b")]
    assert evicted(cluster, policy(PodLifeTime={"maxPodLifeTimeSeconds": 60}, guards=FIT)) == ["a", "b"]


def test_packing_plans_around_such_a_node():
    linux = [node(name, labels={OS: "linux"}) for name in ("l1", "l2")]
    cluster = [*linux, node("w", cpu=16, labels={OS: "windows"}), pod("a", "l1"), pod("b", "l2", 1000), pod("iis", "w")]
    assert landings(plan_of(cluster, policy(Consolidate={}, moves={"steer": True}))) in ({"a": "l2"}, {"b": "l1"})


@pytest.mark.parametrize(
    ("guards", "args", "drains"),
    [(FIT, {}, False), (FIT, {"includedTaints": ["ebs.csi.aws.com/agent-not-ready"]}, True), (None, {}, True)],
)
def test_the_passing_taint_of_an_agent_drains_a_node_only_if_it_is_named(guards, args, drains):
    restarting = merged(OLD, node("old", taint="ebs.csi.aws.com/agent-not-ready"))
    assert (
        evicted([restarting, NEW, *WEB], policy(RemovePodsViolatingNodeTaints=args, guards=guards))
        == ["web-0"] * drains
    )
