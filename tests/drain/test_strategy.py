"""DrainNodes: which pods go, in which order, and where to."""

import pytest

from testbed.builders import apart_from, beside, node, pod, policy, prefers, tolerates, workload
from tests.planned import details, evicted, landings, plan_of, reasons, rules, summary
from tests.planning.moving import deployment, methods, single

GUARDS = {"placement": "Fit", "minAvailablePerWorkload": 1, "maxUnavailablePerWorkload": 1}
MOVES = {"surge": "WhenNeeded", "steer": True}
OLD = node("old", cordoned=True)


def helping(**args):
    return policy(DrainNodes=args, guards=GUARDS, moves=MOVES)


def deadlocked(name):
    sick = node(name)
    sick["status"]["conditions"].append({"type": "KernelDeadlock", "status": "True"})
    return sick


@pytest.mark.parametrize(
    ("old", "args", "reason"),
    [
        (OLD, {}, "its node is cordoned"),
        (OLD, {"cordoned": False}, None),
        (node("old"), {}, None),
        (node("old", taint="karpenter.sh/disrupted"), {}, "its node has the taint karpenter.sh/disrupted"),
        (
            node("old", taint="ToBeDeletedByClusterAutoscaler=1"),
            {},
            "its node has the taint ToBeDeletedByClusterAutoscaler",
        ),
        (node("old", taint="reboot"), {}, None),
        (node("old", taint="reboot"), {"taints": ["reboot"]}, "its node has the taint reboot"),
        (deadlocked("old"), {}, None),
        (deadlocked("old"), {"conditions": ["KernelDeadlock"]}, "its node has the condition KernelDeadlock"),
        (OLD, {"namespaces": {"exclude": ["default"]}}, None),
        (OLD, {"labelSelector": {"matchLabels": {"app": "other"}}}, None),
    ],
)
def test_a_node_is_drained_only_for_the_causes_that_are_asked_for(old, args, reason):
    result = plan_of([old, node("new"), *single()], helping(**args))
    assert reasons(result) == ({"web-0": reason} if reason else {})
    assert landings(result) == ({"web-0": "new"} if reason else {})


def test_it_says_why_it_has_nothing_to_do():
    assert "no node is being drained" in summary([node("old"), node("new"), *single()], helping())
    assert "no pod is left" in summary([OLD, node("new"), pod("agent", "old", owner="DaemonSet")], helping())


def test_a_single_replica_surges_and_one_that_cannot_stays():
    others = [*deployment("api", ["old", "new"]), *workload("db", ["old"], kind="StatefulSet")]
    result = plan_of([OLD, node("new"), *single(), *others], helping())
    assert methods(result) == {"web": "surge", "api": "evict"}
    assert rules(result) == {"db-0": "minAvailablePerWorkload"}


def test_only_max_nodes_lose_pods_and_a_node_whose_pods_all_stay_takes_no_turn():
    nodes = [*(node(f"n{index}", cordoned=True) for index in range(4)), node("new")]
    pods = [*single("huge", "n0", millicpu=9000), *single("a", "n1"), *single("b", "n2"), *single("c", "n3")]
    result = plan_of([*nodes, *pods], helping())
    assert list(reasons(result)) == ["a-0", "b-0"]
    assert details(result)["c-0"] == "2 other nodes go first, which is maxNodes"
    assert evicted([*nodes, *pods], helping(maxNodes=3)) == ["a-0", "b-0", "c-0"]


def test_a_jobs_pod_goes_after_all_others_and_is_no_outage():
    result = plan_of([OLD, node("new"), *workload("a-job", ["old"], kind="Job"), *single()], helping())
    assert [(each.name, each.outage) for each in result.evictions] == [("web-0", False), ("a-job-0", False)]
    assert result.operations[1].after == {0}


def test_a_workload_keeps_its_zone_though_the_scheduler_would_leave_it():
    nodes = [OLD, node("a2"), node("b1", "b"), node("b2", "b", labels={"disk": "ssd"})]
    web = deployment("web", ["old", "b1"], spec=prefers("disk", "ssd"))
    assert landings(plan_of([*nodes, *web], helping())) == {"web-0": "a2"}


def test_a_zone_without_room_is_given_up():
    nodes = [OLD, node("a2", cpu=1), node("b1", "b"), node("b2", "b")]
    web = deployment("web", ["old", "b1"], 2000, spec=apart_from("web"))
    assert landings(plan_of([*nodes, *web], helping())) == {"web-0": "b2"}


def test_a_pod_that_tolerates_a_cordon_lands_on_no_node_that_is_being_drained():
    nodes = [OLD, node("next", cpu=64, cordoned=True), node("new", cpu=1)]
    result = plan_of([*nodes, *single(spec=tolerates("node.kubernetes.io/unschedulable"))], helping())
    assert landings(result) == {"web-0": "new"}
    assert "next" in result.operations[0].avoid


def test_without_room_a_pod_surges_only_if_it_need_not_fit():
    cluster = [OLD, node("new", cpu=1), *deployment("web", ["old", "old"], 2000)]
    assert rules(plan_of(cluster, helping())) == {"web-0": "placement", "web-1": "placement"}
    assert methods(plan_of(cluster, helping(requireFit=False))) == {"web": "surge"}


@pytest.mark.parametrize("require_fit", [True, False])
def test_two_pods_that_must_share_a_node_stay_and_no_autoscaler_is_waited_for(require_fit):
    cluster = [OLD, node("new"), *single("cache"), *single(spec=beside("cache"))]
    result = plan_of(cluster, helping(requireFit=require_fit))
    assert result.evictions == ()
    assert details(result)["web-0"].startswith("it must share a node with default/cache-0, and neither can go first")
    assert "away from a pod that requires it" in details(result)["cache-0"]
