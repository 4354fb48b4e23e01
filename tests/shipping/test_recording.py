"""What the logs, the metrics and the Events say about moves."""

import subprocess

import pytest

from descheduler.cluster.journal import Failure, Journal, MoveOutcome
from descheduler.controller.telemetry.metrics import Metrics
from descheduler.controller.telemetry.recorder import Recorder
from descheduler.kube.auth.credentials import connect
from descheduler.kube.events import EventWriter
from descheduler.moves.view import ClusterView
from descheduler.planning import planner
from descheduler.policy.files.load import policy_of
from descheduler.reading.snapshot import cluster_of
from testbed.builders import NOW, manifest, node, policy, uid, workload
from testbed.lab import tool
from tests.planned import plan_of
from tests.shipping.recorded import NODES, TAINTS, record_of, released

CLUSTER = [*NODES, *workload("web", ["retiring"])]


@pytest.fixture
def metrics():
    return Metrics(dry_run=False, interval=1)


def see(recorder, manifests):
    recorder.cluster_seen(cluster_of(manifests), plan := plan_of(manifests, TAINTS))
    return plan


def test_an_eviction_is_logged_with_its_method_and_whether_it_is_an_outage(metrics, caplog):
    caplog.set_level("INFO")
    for eviction in plan_of([*CLUSTER, *workload("api", ["retiring", "n1"])], TAINTS).evictions:
        Recorder(metrics, None).evicted(eviction)
    logged = {line.fields["pod"].name: (line.fields["method"], line.fields["outage"]) for line in caplog.records}
    assert logged == {"web-0": ("evict", True), "api-0": ("evict", False)}


@pytest.mark.parametrize(
    ("outcome", "warns"), [("succeeded", False), ("unfollowed", False), ("failed", True), ("undone", True)]
)
def test_a_move_is_counted_and_a_failure_warned_of(metrics, caplog, outcome, warns):
    (eviction,) = plan_of(CLUSTER, TAINTS).evictions
    Recorder(metrics, None).move_ended(record_of(eviction, MoveOutcome(outcome), detail="no room"), None)
    assert metrics.moves.read() == {("main", "RemovePodsViolatingNodeTaints", "evict", outcome): 1}
    assert [line.fields["cause"] for line in caplog.records if line.levelname == "WARNING"] == ["no room"] * warns


def test_the_series_of_a_deleted_node_are_dropped(metrics):
    recorder = Recorder(metrics, None)
    other = [node("old", taint="retiring"), *workload("api", ["old"])]
    for eviction in see(recorder, CLUSTER + other).evictions:
        recorder.evicted(eviction)
    assert {labels[1] for labels in metrics.evictions.read()} == {"old", "retiring"}
    see(recorder, CLUSTER)
    assert {labels[1] for labels in metrics.evictions.read()} == {"retiring"}


def test_a_released_pod_is_overdue_once_two_plans_have_found_it_past_its_deadline(metrics):
    recorder, now = Recorder(metrics, None), NOW.timestamp()
    leaving = released("leaving", now - 1)
    leaving["metadata"]["deletionTimestamp"] = "2026-01-06T08:00:00Z"
    pods = [released("late", now - 1), released("garbled", "soon"), released("in-time", now + 1), leaving]
    counts = []
    for manifests in (pods, pods, []):
        see(recorder, NODES + manifests)
        counts.append(metrics.overdue.read())
    assert counts == [{}, {("default",): 2}, {}]


@pytest.mark.parametrize(
    ("journal", "paused"),
    [
        (Journal(failures=(Failure(NOW.timestamp(), "default/Deployment/other", "no room"),) * 2), False),
        (Journal(failures=(Failure(NOW.timestamp(), "default/Deployment/other", "no room"),) * 3), True),
        (Journal(problem="it is damaged"), True),
    ],
)
def test_a_pause_shows_in_the_metrics_and_as_a_warning(metrics, caplog, journal, paused):
    recorder, cluster = Recorder(metrics, None), cluster_of(CLUSTER).with_journal(journal)
    rules = policy_of(TAINTS | {"moves": {}})
    recorder.cluster_seen(cluster, planned := planner.plan(cluster, rules, NOW))
    recorder.first_plan(planned, rules)
    assert metrics.paused == paused
    assert [line.message for line in caplog.records if line.levelname == "WARNING"] == [
        "Skipping descheduling cycle"
    ] * paused


def test_profiles_of_one_name_add_up(metrics):
    (first,) = policy({"labelSelector": {"matchLabels": {"app": "web"}}}, RemovePodsViolatingNodeTaints={})["profiles"]
    plan = plan_of([*CLUSTER, *workload("api", ["retiring"])], TAINTS | {"profiles": [first, *TAINTS["profiles"]]})
    Recorder(metrics, None).first_plan(plan, None)
    assert metrics.planned.read() == {("main", "RemovePodsViolatingNodeTaints"): 2}


def test_kubectl_describes_a_move_with_its_deployment(lab):
    replica_set, pod = workload("web", ["retiring"])
    owner = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "shop", "uid": uid("Deployment", "shop")}
    replica_set["metadata"]["ownerReferences"] = [owner | {"controller": True}]
    deployment = manifest("apps/v1", "Deployment", "shop", "default", spec=replica_set["spec"])
    client, warnings = connect(str(lab.kubeconfig), None, search=False), []
    events = EventWriter(client, warnings.append, 1)
    recorder = Recorder(Metrics(dry_run=False, interval=1), events)

    stored = lab.load([*NODES, deployment, replica_set, pod])
    (eviction,), cluster = see(recorder, stored).evictions, cluster_of(stored)
    owner = ClusterView.of(cluster).workload(eviction.workload).owner
    recorder.move_ended(record_of(eviction, MoveOutcome.SUCCEEDED, landed="n1"), owner)
    recorder.move_ended(record_of(eviction, MoveOutcome.FAILED, detail="it never got Ready"), owner)
    events.close(lambda: 10)
    client.close()

    command = [
        tool("kubectl"),
        f"--kubeconfig={lab.kubeconfig}",
        f"--cache-dir={lab.dir}/cache",
        "describe",
        "deploy/shop",
    ]
    described = subprocess.run(command, check=True, capture_output=True, text=True, timeout=60).stdout
    assert "Moved pod web-0 from retiring to n1. It was chosen by RemovePodsViolatingNodeTaints" in described
    assert "Failed to move pod web-0 from retiring: it never got Ready" in described
    assert warnings == []
