"""In a long plan under a high rate limit, requests overlap. The proxy holds one back to see which pass it."""

from descheduler.controller.execution import most_in_flight
from tests.builders import budget
from tests.lab import wait_until
from tests.running.process import SUMMARY
from tests.running.proxy import refusal
from tests.running.scenes import NODES, events, misplaced, taints, terminating

WARM_UP = [f"a-{number:02}" for number in range(21)]


def test_requests_do_not_overlap_under_the_default_rate_limit():
    assert [most_in_flight(qps) for qps in (0, 5, 50, 51, -1)] == [1, 1, 1, 4, 4]


def test_up_to_three_pass_an_unanswered_eviction_and_sigterm_accounts_for_them_all(lab, proxy, start):
    lab.load([*NODES, *misplaced(*WARM_UP, "held", *"pqrstu")])
    proxy.intercept = lambda request: request.evicts == "held" and proxy.closing.wait()
    run = start(kubeconfig=proxy.kubeconfig)
    run.until(lambda: "r" in terminating(lab) and len(events(lab)) == len(WARM_UP))

    assert run.terminate() == 0

    assert run.evicted == terminating(lab) == [*WARM_UP, *"pqr"]
    assert [line["pod"]["name"] for line in run.logged("may have been evicted")] == ["held"]
    assert run.logged(SUMMARY)[0]["untried"] == 3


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
