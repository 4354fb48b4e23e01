"""Following, the slow start, the journal and the Lease. Unless a test says so, no pod starts until the test lets it."""

import pytest

from testbed.builders import READ_AND_EVICT, pod, running_status, workload
from testbed.lab import object_path
from tests.running.scenes import JOURNAL, NODES, bring_to_life, journal, outcomes, singles, taints, terminating

LEASE = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/descheduler-journal"


def following(ready_within="5m", **settings):
    return taints(guards={"placement": "Fit"}, moves={"readyWithin": ready_within, "stableFor": "200ms"}, **settings)


def starting(lab):
    pods = lab.pods().values()
    return [each for each in pods if each["spec"].get("nodeName") and each["status"]["phase"] == "Pending"]


def test_one_move_goes_alone_and_more_overlap_as_moves_succeed(lab, start):
    bring_to_life(lab, [*NODES, *singles("abcdef")], startup_s=None)
    run = start(policy=following())

    for wave, evicted in ((1, "a"), (3, "abcd"), (2, "abcdef")):
        run.until(lambda wave=wave: len(starting(lab)) >= wave)
        lab.sync()
        assert run.evicted == [f"{name}-0" for name in evicted]
        for each in starting(lab):
            lab.call("PATCH", f"{object_path(pod(each['metadata']['name']))}/status", {"status": running_status()})

    assert run.exit_code() == 0
    assert outcomes(lab) == [(f"{name}-0", "succeeded") for name in "abcdef"]
    assert {move["landed"] for move in journal(lab)} == {"new"}
    assert not lab.call("GET", LEASE)["spec"]["holderIdentity"]


def test_a_node_that_starts_no_pod_gets_one_and_the_next_run_remembers(lab, start):
    bring_to_life(lab, [*NODES, *singles("abc")], startup_s=None)

    first = start(policy=following("2s"))
    assert first.exit_code() == 0
    second = start()
    assert second.exit_code() == 0

    assert (first.evicted, second.evicted) == (["a-0"], [])
    assert "is not Ready on new" in first.stderr
    assert [(each["workload"], each["node"]) for each in journal(lab, "failures")] == [("default/ReplicaSet/a", "new")]


def test_a_move_that_a_stopped_run_began_is_judged_by_the_next(lab, start):
    bring_to_life(lab, [*NODES, *singles("ab")], startup_s=None)
    first = start(policy=following())
    first.until(lambda: starting(lab))
    assert first.terminate() == 0
    assert outcomes(lab) == [("a-0", "started")]

    second = start(policy=following("3s"))

    assert second.exit_code() == 0
    assert (second.evicted, outcomes(lab)) == ([], [("a-0", "failed")])


def test_a_second_run_does_nothing_while_the_first_renews_the_lease(lab, start):
    lab.load([*NODES, *singles("ab")])
    first = start(policy=following())
    first.until(lambda: first.evicted)

    second = start()

    assert second.exit_code() == 0
    assert "is moving pods" in second.logged("Skipping")[0]["reason"]
    assert terminating(lab) == ["a-0"]


def test_a_run_that_loses_the_lease_stops(lab, start):
    lab.load([*NODES, *singles("ab")])
    run = start(policy=following())
    run.until(lambda: run.evicted)

    lab.call("PATCH", LEASE, {"spec": {"holderIdentity": "another"}})

    assert run.exit_code() == 1
    assert "lost the Lease" in run.errors[-1]


def test_a_replacement_that_never_comes_fails_its_move_unless_the_controller_wants_fewer(lab, start):
    lab.load([*NODES, *singles("abc")])
    run = start(policy=following("3s"))
    run.until(lambda: run.evicted)

    lab.call("PATCH", object_path(singles("a")[0]), {"spec": {"replicas": 0}})

    assert run.exit_code() == 0
    assert outcomes(lab) == [("a-0", "unfollowed"), ("b-0", "failed")]
    assert [each["wanted"] for each in journal(lab, "failures")] == [1]


def test_unready_pods_hold_up_nothing_and_the_journal_is_written_a_few_times(lab, proxy, start):
    names = [f"pod-{number:02}" for number in range(20)]
    lab.load([*NODES, *singles(names, ready=False)])

    assert start(policy=following(), kubeconfig=proxy.kubeconfig).exit_code() == 0

    assert outcomes(lab) == [(f"{name}-0", "unfollowed") for name in names]
    assert sum("configmaps" in request.path and request.method != "GET" for request in proxy.requests) == 2


JOURNAL_RULES = {"configmaps": "", "leases": "coordination.k8s.io"}


@pytest.mark.parametrize("lacking", ["get configmaps", "create configmaps", "update leases", "create leases"])
def test_without_permission_for_the_journal_or_the_lease_nothing_is_evicted_and_the_rule_is_named(lab, start, lacking):
    lab.load([*NODES, *workload("web", ["old", "old"])])
    rules = [
        {"apiGroups": [group], "resources": [resource], "verbs": [verb]}
        for resource, group in JOURNAL_RULES.items()
        for verb in ("get", "create", "update")
        if f"{verb} {resource}" != lacking
    ]

    run = start(policy=following(), kubeconfig=lab.grant([*READ_AND_EVICT, *rules]))

    assert (run.exit_code(), terminating(lab)) == (1, [])
    assert all(word in run.errors[-1] for word in lacking.split())


def test_a_damaged_journal_stops_all_moves_and_is_kept(lab, start):
    damaged = {"version": "1", "moves": "[{", "failures": "[]"}
    lab.load([*NODES, *singles("a")])
    lab.call("POST", JOURNAL.rpartition("/")[0], {"metadata": {"name": "descheduler-journal"}, "data": damaged})

    run = start(policy=following())

    run.exit_code()
    assert "damaged" in run.stderr
    assert (terminating(lab), lab.call("GET", JOURNAL)["data"]) == ([], damaged)


def test_a_dry_run_takes_no_lease_and_writes_no_journal(lab, proxy, start):
    lab.load([*NODES, *singles("a")])

    run = start("--dry-run", policy=following(), kubeconfig=proxy.kubeconfig)

    assert run.exit_code() == 0
    assert run.logged("Evicted pod in dry run mode")
    assert {request.method for request in proxy.requests} == {"GET"}
