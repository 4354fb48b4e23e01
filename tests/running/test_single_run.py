import json
import re
import subprocess
import sys

from testbed.builders import READ_AND_EVICT, apart_from, node, pod, workload
from testbed.lab import wait_until
from testbed.process import SUMMARY
from tests.running.scenes import NODES, events, misplaced, once, taints, terminating

V1ALPHA1 = {
    "apiVersion": "descheduler/v1alpha1",
    "kind": "DeschedulerPolicy",
    "strategies": {
        "RemoveDuplicates": {"enabled": True},
        "RemovePodsViolatingInterPodAntiAffinity": {"enabled": True},
        "LowNodeUtilization": {
            "enabled": True,
            "params": {
                "nodeResourceUtilizationThresholds": {
                    "thresholds": {"cpu": 20, "memory": 20, "pods": 20},
                    "targetThresholds": {"cpu": 50, "memory": 50, "pods": 50},
                }
            },
        },
    },
}


def test_a_v1alpha1_policy_under_the_least_role_moves_pods_to_the_empty_node(lab, start):
    lab.load(
        [
            *(node(name) for name in ("n1", "n2", "n3")),
            node("empty", cpu=32),
            *workload("twin", ["n1", "n1"], 500),
            *workload("loner", ["n2"], 200, spec=apart_from("noisy")),
            *workload("noisy", ["n2"], 1000),
            *(part for name in ("big-a", "big-b", "big-c") for part in workload(name, ["n3"], 900)),
        ]
    )
    before = lab.pods()
    lab.start_controllers()
    lab.start_kubelet()

    run = start(policy=V1ALPHA1, kubeconfig=lab.grant(READ_AND_EVICT))

    assert run.exit_code() == 0
    assert sorted((line["strategy"], line["node"]) for line in run.logged("Evicted pod")) == [
        ("LowNodeUtilization", "n3"),
        ("RemoveDuplicates", "n1"),
        ("RemovePodsViolatingInterPodAntiAffinity", "n2"),
    ]

    def landings():
        nodes = [found["spec"].get("nodeName") for name, found in lab.pods().items() if name not in before]
        return len(nodes) == 3 and all(nodes) and nodes

    assert wait_until(landings, 90, "the replacements") == ["empty"] * 3
    assert len(run.logged("leave no Events")) == 1
    assert not run.errors


def test_an_eviction_carries_the_uid_and_the_grace_period(lab, proxy, start):
    lab.load([*NODES, *misplaced("a"), pod("content", "new")])

    run = start(policy=taints(gracePeriodSeconds=7), kubeconfig=proxy.kubeconfig)

    assert run.exit_code() == 0
    assert terminating(lab) == ["a"]
    evicted = lab.pods()["a"]["metadata"]
    assert evicted["deletionGracePeriodSeconds"] == 7
    assert [request.body["deleteOptions"]["preconditions"] for request in proxy.evictions] == [{"uid": evicted["uid"]}]


def test_a_single_run_only_lists_and_asks_for_no_kind_that_the_policy_does_not_need(lab, proxy, start):
    lab.load([*NODES, *misplaced("a", "b")])

    assert start(kubeconfig=proxy.kubeconfig).exit_code() == 0

    reads = [request.path for request in proxy.requests if request.method == "GET"]
    kinds = {path.partition("?")[0].rpartition("/")[2] for path in reads}
    assert kinds == {"version", "nodes", "pods", "poddisruptionbudgets", "services", "replicasets"}
    assert not [path for path in reads if "watch" in path]


def test_each_eviction_has_its_event_by_the_time_of_the_exit(lab, proxy, start):
    names = [f"pod-{number:02}" for number in range(30)]
    lab.load([*NODES, *misplaced(*names), *misplaced("z" * 229 + "-" + "z" * 23, app="long")])
    run = start(kubeconfig=proxy.kubeconfig)

    def hold_events_back_until_the_cycle_is_over(request):
        if request.path.endswith("/events"):
            run.until_logged(SUMMARY)

    proxy.intercept = hold_events_back_until_the_cycle_is_over

    assert run.exit_code() == 0
    pods, written = lab.pods(), events(lab)
    assert sorted(event["regarding"]["uid"] for event in written) == sorted(p["metadata"]["uid"] for p in pods.values())
    assert {(event["type"], event["reason"], event["action"]) for event in written} == {
        ("Normal", "RemovePodsViolatingNodeTaints", "Descheduled")
    }
    assert all(re.match("pod eviction from old node by .*retiring", event["note"]) for event in written)


def test_evictions_keep_to_the_rate_limit(lab, proxy, start):
    lab.load([*NODES, *misplaced(*"abcdefghijk")])

    run = start("--client-connection-qps=5", "--client-connection-burst=1", kubeconfig=proxy.kubeconfig)

    assert run.exit_code() == 0
    assert len(proxy.evictions) == 11
    assert proxy.evictions[-1].at - proxy.requests[0].at >= 10 / 5


HURRIED = """
from descheduler.cli.main import main
from descheduler.controller import executor, sources
executor.PLAN_LIFETIME = sources.LIST_STAYS_FRESH = 0.5
main()
"""


def test_a_plan_that_has_grown_old_is_made_anew_and_spares_pods_newer_than_the_cycle(lab, proxy, start):
    lab.load([*NODES, *misplaced(*"abcd")])

    def change_the_cluster():
        tolerations = [*lab.pods()["c"]["spec"]["tolerations"], {"operator": "Exists"}]
        lab.call("PATCH", "/api/v1/namespaces/default/pods/c", {"spec": {"tolerations": tolerations}})
        lab.load(misplaced("a-again", app="a"))

    proxy.intercept = once(change_the_cluster, lambda request: request.evicts)
    slow = ["--client-connection-qps=1", "--client-connection-burst=1"]

    run = start(*slow, kubeconfig=proxy.kubeconfig, python_flags=["-c", HURRIED])

    assert run.exit_code() == 0
    assert terminating(lab) == run.evicted == ["a", "b", "d"]


def test_a_dry_run_prints_what_plan_prints_and_writes_nothing(lab, proxy, start, policy_file):
    lab.load([*NODES, *misplaced("a", "b")])

    run = start(
        "--dry-run",
        policy=taints(evictionFailureEventNotification=True, maxNoOfPodsToEvictTotal=1),
        kubeconfig=proxy.kubeconfig,
    )

    assert run.exit_code() == 0
    assert {request.method for request in proxy.requests} == {"GET"}
    assert [line["pod"]["name"] for line in run.logged("Evicted pod in dry run mode")] == ["a"]
    plan = ["plan", f"--policy-config-file={policy_file}", f"--kubeconfig={lab.kubeconfig}"]
    planned = subprocess.run([sys.executable, "-m", "descheduler", *plan], capture_output=True, text=True, check=True)
    assert "retiring" in run.stdout
    assert run.stdout == planned.stdout


def test_flags_are_read_as_go_reads_them_and_logs_are_in_klogs_form(lab, launch, policy_file):
    lab.load([*NODES, *misplaced("a"), *misplaced("bare", owner=None)])
    files = [
        "--policy-config-file",
        policy_file,
        "--kubeconfig=/absent",
        "--client-connection-kubeconfig",
        lab.kubeconfig,
    ]

    run = launch(*files, "--dry-run", "--dry-run=false", "--v", "9", "-v=3", "--enable-http2", "--vmodule=x=1")

    assert run.exit_code() == 0
    assert terminating(lab) == ["a"]
    assert all(
        re.match(r'[IW]\d{4} \d\d:\d\d:\d\d\.\d{6} +\d+ \w+\.py:\d+\] "', line) for line in run.stderr.splitlines()
    )
    assert re.search(
        r'\] "Evicted pod" pod="default/a" reason=".+" strategy="RemovePodsViolatingNodeTaints"'
        r' node="old" profile="main"',
        run.stderr,
    )
    assert re.findall(r'has no effect" flag="(.+)"', run.stderr) == ["--vmodule", "--enable-http2"]
    assert "Pod held back" not in run.stderr


def test_a_single_run_without_a_port_loads_no_library_for_serving_or_reports(lab, start):
    lab.load([*NODES, *misplaced("a")])

    run = start(python_flags=["-X", "importtime", "-m", "descheduler"])

    assert run.exit_code() == 0
    loaded = set(re.findall(r"^import time:.*\| +(\w+)", run.stderr, re.MULTILINE))
    assert "numpy" in loaded
    assert not loaded & {"cryptography", "prometheus_client", "rich", "jinja2", "opentelemetry", "grpc"}


def test_a_cluster_of_one_node_is_skipped(lab, start):
    lab.load([NODES[0], *misplaced("a")])

    run = start()

    assert run.exit_code() == 0
    assert run.logged("Skipping descheduling cycle")
    assert terminating(lab) == []


def test_nothing_is_evicted_under_a_policy_that_was_refused(lab, proxy, start):
    lab.load([*NODES, *misplaced("a")])

    run = start(policy=taints({"minReplicas": "many"}), kubeconfig=proxy.kubeconfig)

    assert run.exit_code() == 1
    assert "minReplicas" in json.dumps(run.errors)
    assert proxy.requests == []
