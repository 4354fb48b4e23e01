"""LowNodeUtilization on measured use, through the commands. By their requests, the nodes would rank the other way."""

import json
import subprocess
import sys

import pytest

from testbed.builders import node, pod, workload
from tests.usage.providers import metrics_policy, metrics_server, node_use, pod_use, prometheus_policy

CLUSTER = [
    *(node(name) for name in ("hot", "cool", "unmeasured")),
    *workload("hungry", ["hot"] * 4, 50),
    pod("sleepy", "cool", 2800),
]


def figures(cool_age=0):
    """Made when a test runs, as they go stale within minutes."""
    nodes = [node_use("hot", "3600m"), node_use("cool", "100m", age=cool_age)]
    return nodes, [*(pod_use(f"hungry-{index}", "800m") for index in range(4)), pod_use("sleepy", "10m")]


@pytest.fixture
def command(lab, tmp_path):
    lab.load(CLUSTER)

    def run(policy, *arguments):
        (tmp_path / "policy.json").write_text(json.dumps(policy))
        line = [sys.executable, "-m", "descheduler", *arguments, f"--policy-config-file={tmp_path / 'policy.json'}"]
        done = subprocess.run(line, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stderr
        return done

    return run


def evictions(done):
    return json.loads(done.stdout)["evictions"]


def terminating(lab):
    return sorted(name for name, found in lab.pods().items() if "deletionTimestamp" in found["metadata"])


def live_and_offline(lab, command, policy):
    """The evictions of a live plan, once a snapshot has been seen to give the same."""
    live = evictions(command(policy, "plan", f"--kubeconfig={lab.kubeconfig}", "-o", "json"))
    snapshot = lab.dir / "snapshot.json"
    snapshot.write_text(command(policy, "snapshot", f"--kubeconfig={lab.kubeconfig}").stdout)
    assert evictions(command(policy, "plan", f"--snapshot={snapshot}", "-o", "json")) == live
    return live


def test_a_node_is_relieved_of_as_many_pods_as_their_measured_use_demands(lab, command):
    with metrics_server(lab, *figures()):
        planned = live_and_offline(lab, command, metrics_policy())
        command(metrics_policy(), f"--kubeconfig={lab.kubeconfig}", "--secure-port=0")
    assert [eviction["node"] for eviction in planned] == ["hot", "hot"]
    assert terminating(lab) == sorted(eviction["name"] for eviction in planned)


def test_a_node_with_a_stale_figure_or_none_is_not_taken_for_idle(lab, command):
    with metrics_server(lab, *figures(cool_age=600)):
        assert live_and_offline(lab, command, metrics_policy()) == []
        log = command(metrics_policy(), f"--kubeconfig={lab.kubeconfig}", "--secure-port=0").stderr
    assert "left out the node cool" in log
    assert terminating(lab) == []


def test_prometheus_has_no_figures_for_pods_so_a_busy_node_loses_one(lab, command, prometheus_url):
    planned = live_and_offline(lab, command, prometheus_policy(prometheus_url))
    command(prometheus_policy(prometheus_url), f"--kubeconfig={lab.kubeconfig}", "--secure-port=0")
    assert [(eviction["node"], eviction["strategy"]) for eviction in planned] == [("hot", "LowNodeUtilization")]
    assert terminating(lab) == [planned[0]["name"]]


def test_a_provider_that_fails_evicts_nothing_and_says_why(lab, command, prometheus_url):
    done = command(prometheus_policy(prometheus_url, "busy{"), "plan", f"--kubeconfig={lab.kubeconfig}", "-o", "json")
    assert evictions(done) == []
    assert "parse error" in done.stderr
