"""The cluster changes after a guarded run has planned: as `a-0` is evicted, and before it is the turn of `web-0`."""

import json
import time

import pytest

from testbed.builders import HOST, READ_AND_EVICT, apart_from, budget, node, pod, policy, workload
from testbed.lab import object_path
from tests.running.proxy import refusal
from tests.running.scenes import NODES, once, remove, singles, taints, terminating

GUARDS = {"placement": "Fit", "maxUnavailablePerWorkload": 1, "honorOptOuts": True, "pauseWhen": {"unreadyNodes": 0}}
SLOWLY = ("--client-connection-qps=1.5", "--client-connection-burst=1")
WEB = workload("web", ["old", "new"], 2000)
SCENE = [*NODES, *singles("a"), *WEB]
NOT_READY = {"status": {"conditions": [{"type": "Ready", "status": "False"}]}}


def patch(of, body, part=""):
    return lambda lab: lab.call("PATCH", object_path(of) + part, body) and None


def add(*objects):
    return lambda lab: lab.load(objects) and None


OPT_OUT = patch(pod("web-0"), {"metadata": {"annotations": {"karpenter.sh/do-not-disrupt": "true"}}})
CHANGES = {
    "the other replica is deleted": lambda lab: remove(lab, "web-1"),
    "the workload is scaled up": patch(WEB[0], {"spec": {"replicas": 3}}),
    "the pod opts out": OPT_OUT,
    "the pod loses its owner": patch(pod("web-0"), {"metadata": {"ownerReferences": None}}),
    "a spent budget appears": add(budget("web", 0)),
    "the destination is tainted": patch(node("new"), {"spec": {"taints": [{"key": "x", "effect": "NoSchedule"}]}}),
    "the destination fills up": add(pod("large", "new", 61000)),
    "a pod that shuns it arrives": add(pod("loner", "new", spec=apart_from("web"))),
    "another node fails": add(node("third", ready=False)),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_pod_stays_if_meanwhile(lab, proxy, start, change):
    lab.load(SCENE)
    proxy.intercept = once(lambda: CHANGES[change](lab), lambda request: request.evicts)

    run = start(*SLOWLY, policy=taints(guards=GUARDS), kubeconfig=proxy.kubeconfig)

    assert run.exit_code() == 0
    assert run.logged("Planned strategy")[0]["evictions"] == 2
    assert [request.evicts for request in proxy.evictions] == ["a-0"]


def test_an_unrelated_change_costs_no_new_plan_and_no_second_list(lab, proxy, start):
    lab.load(SCENE)
    proxy.intercept = once(lambda: add(pod("other", "new"))(lab), lambda request: request.evicts)

    run = start(*SLOWLY, policy=taints(guards=GUARDS), kubeconfig=proxy.kubeconfig)

    assert run.exit_code() == 0
    assert terminating(lab) == ["a-0", "web-0"]
    assert not run.logged("Skipped pod")
    assert sum("/pods?resourceVersion" in request.path for request in proxy.requests) == 1


def test_a_stateful_set_that_creates_pods_in_order_loses_one_however_quickly_they_could_go(lab, start):
    lab.load([*NODES, *workload("db", ["old"] * 3, kind="StatefulSet")])

    run = start(policy=taints(guards={"placement": "Fit"}))

    assert run.exit_code() == 0
    assert terminating(lab) == ["db-0"]
    assert not run.logged("Skipped pod")


def test_a_role_without_watch_is_kept_current_by_lists(lab, start):
    lab.load(SCENE)
    lists_only = lab.grant(
        [{**READ_AND_EVICT[0], "resources": ["nodes", "pods", "namespaces"], "verbs": ["list"]}, READ_AND_EVICT[1]]
    )
    run = start("--client-connection-qps=0.4", SLOWLY[1], policy=taints(guards=GUARDS), kubeconfig=lists_only)
    run.until(lambda: run.evicted)

    patch(pod("web-1"), NOT_READY, "/status")(lab)

    assert run.exit_code() == 0
    assert terminating(lab) == ["a-0"]


def test_a_pod_that_is_found_gone_counts_as_unavailable_though_the_watch_lags(lab, proxy, start):
    lab.load([*NODES, *workload("web", ["old", "old"])])

    def remove_unseen():
        proxy.watches_flow.clear()
        remove(lab, "web-0")

    proxy.intercept = once(remove_unseen, lambda request: request.evicts)

    assert start(policy=taints(guards=GUARDS), kubeconfig=proxy.kubeconfig).exit_code() == 0
    assert [(request.evicts, request.status) for request in proxy.evictions] == [("web-0", 404)]


def test_nothing_is_sent_while_the_watch_does_not_show_an_earlier_eviction(lab, proxy, start):
    lab.load(SCENE)
    proxy.intercept = once(lambda: proxy.watches_flow.clear() or OPT_OUT(lab), lambda request: request.evicts)
    run = start("--client-connection-qps=0.6", SLOWLY[1], policy=taints(guards=GUARDS), kubeconfig=proxy.kubeconfig)
    run.until(lambda: run.evicted and time.monotonic() > proxy.evictions[0].at + 2.5)

    proxy.watches_flow.set()

    assert run.exit_code() == 0
    assert terminating(lab) == ["a-0"]


def test_an_eviction_is_checked_again_before_it_is_retried(lab, proxy, start):
    lab.load(SCENE)
    proxy.intercept = once(
        lambda: OPT_OUT(lab) or refusal(429, "Too many requests", 1), lambda request: request.evicts == "web-0"
    )

    assert start(policy=taints(guards=GUARDS), kubeconfig=proxy.kubeconfig).exit_code() == 0
    assert terminating(lab) == ["a-0"]


def test_a_changed_policy_ends_the_plan_and_its_limits_count_what_was_done(lab, proxy, start, policy_file):
    lab.load([*NODES, *singles("abcd")])
    stricter = json.dumps(taints(guards=GUARDS, maxNoOfPodsToEvictTotal=2))
    proxy.intercept = once(lambda: policy_file.write_text(stricter) and None, lambda request: request.evicts)

    assert start(policy=taints(guards=GUARDS), kubeconfig=proxy.kubeconfig).exit_code() == 0
    assert terminating(lab) == ["a-0", "b-0"]


def test_a_throttled_watch_is_waited_out_without_a_list_and_nothing_is_sent_meanwhile(lab, proxy, start):
    lab.load(SCENE)
    proxy.intercept = once(
        lambda: OPT_OUT(lab) or refusal(429, "Too many requests", 2), lambda request: "/pods?watch" in request.path
    )

    assert start(policy=taints(guards=GUARDS), kubeconfig=proxy.kubeconfig).exit_code() == 0

    _, throttled, *resumed = [request for request in proxy.requests if "/pods?" in request.path]
    assert all("watch" in request.path and request.at >= throttled.at + 2 for request in resumed)
    assert terminating(lab) == ["a-0"]


def test_pods_that_go_only_together_all_stay_if_the_last_would_be_refused(lab, proxy, start):
    lab.load([node("spare"), node("busy"), *singles("abc", "spare"), pod("big", "busy", 2000)])

    def refuse_the_third(request):
        return request.evicts and len(proxy.evictions) == 3 and refusal(400, "admission webhook denied the request")

    proxy.intercept = refuse_the_third
    packing = policy(
        HighNodeUtilization={"thresholds": {"cpu": 20}},
        guards={"placement": "Improve"},
        scheduler={"scoringStrategy": "MostAllocated"},
    )

    assert start(policy=packing, kubeconfig=proxy.kubeconfig).exit_code() == 0
    assert [request.status for request in proxy.evictions] == [201, 201, 400]
    assert terminating(lab) == []


def test_without_guards_too_room_is_not_made_by_half(lab, proxy, start):
    large = pod("large", millicpu=3800, spec={"nodeSelector": {HOST: "n1"}})
    lab.load([node("n1"), node("n2", cpu=16), *singles("ab", "n1", 1500), large])
    proxy.intercept = lambda request: request.evicts == "b-0" and refusal(400, "admission webhook denied the request")

    run = start(policy=policy(MakeRoom={"minPendingSeconds": 0}), kubeconfig=proxy.kubeconfig)

    assert run.exit_code() == 0
    assert (run.logged("Planned strategy")[0]["evictions"], terminating(lab)) == (2, [])
