"""In a long plan under a high rate limit, requests overlap. The proxy holds one back to see which pass it."""

import threading

import pytest

from descheduler.controller.executor import most_in_flight
from testbed.builders import budget
from testbed.lab import wait_until
from testbed.process import SUMMARY
from tests.running.proxy import refusal
from tests.running.scenes import NODES, events, misplaced, taints, terminating

WARM_UP = [f"a-{number:02}" for number in range(21)]


def test_requests_do_not_overlap_under_the_default_rate_limit():
    assert [most_in_flight(qps) for qps in (0, 5, 50, 51, -1)] == [1, 1, 1, 32, 32]


def holding_after(proxy, successes, answer=lambda request: None):
    """Every eviction of a pod `z-…` is held, once all others have been answered."""
    proxy.intercept = lambda request: answer(request) or ((request.evicts or "")[:1] == "z" and proxy.closing.wait())
    return [f"a-{number:03}" for number in range(successes)], [f"z-{number:02}" for number in range(40)]


def held(proxy):
    return sorted(request.evicts for request in proxy.evictions if request.evicts.startswith("z"))


@pytest.mark.parametrize(("successes", "in_flight"), [(19, 1), (21, 4), (50, 10), (200, 32)])
def test_more_overlap_the_longer_all_goes_well_and_sigterm_accounts_for_them_all(
    lab, proxy, start, successes, in_flight
):
    before, after = holding_after(proxy, successes)
    lab.load([*NODES, *misplaced(*before, *after)])
    run = start(kubeconfig=proxy.kubeconfig)
    run.until(lambda: len(held(proxy)) >= in_flight and len(events(lab)) == successes)

    assert run.terminate() == 0

    assert sorted(run.evicted) == terminating(lab) == before
    assert [line["pod"]["name"] for line in run.logged("may have been evicted")] == held(proxy) == after[:in_flight]
    assert run.logged(SUMMARY)[0]["untried"] == len(after) - in_flight


def test_after_a_refusal_each_eviction_waits_again(lab, proxy, start):
    denied = refusal(403, 'admission webhook "keep" denied the request')
    before, after = holding_after(proxy, 50, lambda request: request.evicts == "refused" and denied)
    web = [*misplaced("refused", app="web"), *misplaced("waits", app="web"), budget("web", 2)]
    lab.load([*NODES, *misplaced(*before, *after), *web])
    run = start(kubeconfig=proxy.kubeconfig)
    run.until(lambda: held(proxy) and len(events(lab)) == 51)

    assert run.terminate() == 0

    assert held(proxy) == after[:1]


def test_events_overlap_as_well_and_each_is_written_once(lab, proxy, start):
    lab.load([*NODES, *misplaced(*"abc")])
    all_three = threading.Barrier(3, timeout=60)

    def hold_until_all_have_come(request):
        if request.path.endswith("/events"):
            all_three.wait()

    proxy.intercept = hold_until_all_have_come

    assert start(kubeconfig=proxy.kubeconfig).exit_code() == 0

    assert sorted(event["regarding"]["name"] for event in events(lab)) == [*"abc"]
    assert [request.status for request in proxy.requests if request.path.endswith("/events")] == [201] * 3


def test_an_eviction_waits_for_one_under_the_same_budget_and_limits_hold(lab, proxy, start):
    web = misplaced("web-0", "web-2", app="web")
    lab.load([*NODES, *misplaced(*WARM_UP, "web-1", *"xyz"), *web, budget("web", 2)])
    spent = refusal(429, "Cannot evict pod", causes=["DisruptionBudget"])

    def refuse_once_it_is_passed(request):
        return request.evicts == "web-0" and wait_until(lambda: "web-1" in terminating(lab)) and spent

    proxy.intercept = refuse_once_it_is_passed

    run = start(policy=taints(maxNoOfPodsToEvictTotal=len(WARM_UP) + 3), kubeconfig=proxy.kubeconfig)

    assert run.exit_code() == 0
    assert terminating(lab) == [*WARM_UP, "web-1", "x", "y"]
    assert "web-2" not in [request.evicts for request in proxy.evictions]
