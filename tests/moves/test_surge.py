"""Surge and steering, against the real scheduler and controllers, and what can cross a surge's path."""

import pytest

from testbed.builders import node, policy, prefers
from testbed.lab import object_path
from tests.moves.stage import deployment, is_released, keeps
from tests.running.proxy import refusal
from tests.running.scenes import bring_to_life, events, journal, singles, taints

NO_PATCH = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch", "create", "update"]}]
PREFERRING_FAST = [
    node("fast", labels={"disk": "ssd"}),
    node("slow"),
    *singles("abcdef", "fast", 500, spec=prefers("disk", "ssd")),
]


def surging(ready_within="5m"):
    guards = {"placement": "Fit", "minAvailablePerWorkload": 1, "honorOptOuts": True}
    return taints(guards=guards, moves={"surge": "WhenNeeded", "readyWithin": ready_within, "stableFor": "200ms"})


def steering(**more):
    low = {"thresholds": {"cpu": 20}, "targetThresholds": {"cpu": 50}}
    return policy(
        LowNodeUtilization=low, guards={"placement": "Improve"}, moves={"steer": True, "stableFor": "200ms"}, **more
    )


def ends(lab):
    return [move["outcome"] for move in journal(lab)]


def reported(lab):
    return [(event["type"], event["reason"]) for event in events(lab)]


@pytest.fixture
def mid_surge(stage, start):
    """A run that has released the only replica, whose replacement has a node but does not start by itself."""

    def begin(ready_within="5m"):
        stage.set(deployment("web"))
        stage.hold_new_pods()
        run = start(policy=surging(ready_within))
        run.until(lambda: stage.places() == ["new", "old"])
        return run

    return begin


def test_the_old_pod_is_evicted_after_min_ready_seconds_and_within_a_budget_of_one(lab, stage, start):
    stage.set(deployment("web", minReadySeconds=2), keeps("web", 1))

    run = start(policy=surging())

    assert run.exit_code() == 0
    stage.expect_clean()
    [move] = journal(lab)
    assert (move["method"], move["outcome"], set(run.evicted)) == ("surge", "succeeded", stage.first)
    assert move["seconds"] >= 2


def test_a_surge_is_undone_past_its_deadline(lab, stage, mid_surge):
    run = mid_surge("3s")

    assert run.exit_code() == 0
    stage.expect_clean()
    assert (ends(lab), stage.places()) == (["undone"], ["old"])
    assert [each["node"] for each in journal(lab, "failures")] == ["new"]
    assert (len(run.logged("Move failed")), reported(lab)) == (1, [("Warning", "MoveFailed")])


def test_sigterm_undoes_a_surge(lab, stage, mid_surge):
    assert mid_surge().terminate() == 0

    stage.expect_clean()
    assert (ends(lab), stage.places()) == (["undone"], ["old"])


def test_a_pod_that_opts_out_during_its_surge_is_not_evicted(lab, stage, mid_surge):
    run = mid_surge()
    [released] = filter(is_released, stage.pods())

    lab.call("PATCH", object_path(released), {"metadata": {"annotations": {"karpenter.sh/do-not-disrupt": "true"}}})
    stage.start_new_pods()

    assert run.exit_code() == 0
    stage.expect_clean()
    assert (ends(lab), stage.places(), journal(lab, "failures")) == (["undone"], ["old"], [])
    assert (run.logged("Move failed"), reported(lab)) == ([], [("Normal", "MoveCalledOff")])
    [called_off] = run.logged("Move called off")
    assert "karpenter.sh/do-not-disrupt" in called_off["cause"]


def test_an_undo_makes_the_replica_set_delete_the_replacement_and_no_older_pod(lab, stage, start):
    stage.set(deployment("web", 2))
    stage.hold_new_pods()
    run = start(policy=taints(guards={"honorOptOuts": True}, moves={"surge": "Always", "stableFor": "1s"}))
    run.until(lambda: stage.places() == ["new", "old", "old"])

    for each in stage.pods():
        lab.call("PATCH", object_path(each), {"metadata": {"annotations": {"karpenter.sh/do-not-disrupt": "true"}}})
    stage.start_new_pods()

    assert run.exit_code() == 0
    stage.expect_clean()
    assert set(lab.pods()) == stage.first


def test_admission_is_told_that_a_dry_run_is_one(lab, stage, start, proxy):
    stage.set(deployment("web"))
    assert start(policy=surging(), kubeconfig=proxy.kubeconfig).exit_code() == 0
    assert [(each.path.endswith("?dryRun=All"), each.status) for each in proxy.evictions] == [(True, 201), (False, 201)]


def test_a_node_that_may_not_be_tainted_costs_only_the_moves_that_need_it(lab, proxy, start):
    retiring = [node("old", taint="retiring"), *singles("z", "old")]
    bring_to_life(lab, [*PREFERRING_FAST, *retiring])
    denial = refusal(422, "ValidatingAdmissionPolicy 'house-rule' denied request")
    proxy.intercept = lambda request: request.method == "PATCH" and "/nodes/" in request.path and denial

    run = start(policy=steering(RemovePodsViolatingNodeTaints={}), kubeconfig=proxy.kubeconfig)

    assert (run.exit_code(), run.evicted) == (0, ["z-0"])
    assert [line["node"] for line in run.logged("do without the taint")] == ["fast"]


def test_without_patch_on_pods_the_rule_is_named_and_only_what_needs_no_surge_goes(lab, stage, start):
    stage.set(deployment("alone"), deployment("pair", 2))

    run = start(policy=surging(), kubeconfig=lab.grant(NO_PATCH))

    assert run.exit_code() == 1
    assert "patch on pods" in run.errors[-1]
    assert {name.partition("-")[0] for name in run.evicted} == {"pair"}


def test_moves_that_avoid_the_same_node_share_one_taint_which_is_gone_at_the_end(lab, proxy, start):
    bring_to_life(lab, PREFERRING_FAST)

    assert start(policy=steering(), kubeconfig=proxy.kubeconfig).exit_code() == 0

    assert [(move["outcome"], move["landed"]) for move in journal(lab)] == [("succeeded", "slow")] * 2
    tainted, _ = (r for r in proxy.requests if r.method == "PATCH" and "dryRun" not in r.path and r.status == 200)
    assert proxy.evictions[0].at >= tainted.at + 1
    assert "taints" not in lab.call("GET", "/api/v1/nodes/fast")["spec"]


def test_without_patch_on_nodes_the_rule_is_named_and_nothing_steered_is_evicted(lab, start):
    lab.load(PREFERRING_FAST)

    run = start(policy=steering(), kubeconfig=lab.grant(NO_PATCH))

    assert run.exit_code() == 1
    assert "patch on nodes" in run.errors[-1]
    assert run.evicted == []
