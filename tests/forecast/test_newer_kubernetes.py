"""What Kubernetes 1.36 adds to scheduling, and what a snapshot of an earlier release cannot tell."""

import pytest

from descheduler import cluster_of
from testbed.builders import merged, node, pod, policy, workload
from tests.planned import FIT, details, evicted, landings, plan_of
from tests.reading.specimens import operated_pod

OLD = node("old", taint="retiring")


def draining(version="1.36", guards=FIT):
    return policy(RemovePodsViolatingNodeTaints={}, guards=guards, scheduler={"version": version})


@pytest.mark.parametrize(
    ("feature", "options"),
    [
        (
            "RestartAllContainersOnContainerExits",
            {"container": {"restartPolicyRules": [{"action": "RestartAllContainers"}]}},
        ),
        ("UserNamespacesHostNetworkSupport", {"spec": {"hostNetwork": True, "hostUsers": False}}),
        ("VolumeBindMountOptions", {"container": {"volumeMounts": [{"name": "v", "bindMountOptions": ["noexec"]}]}}),
    ],
)
def test_a_pod_needs_a_node_that_declares_the_features_it_uses(feature, options):
    cluster = [OLD, node("large", cpu=16), *workload("web", ["old"], **options)]
    declaring = merged(node("small"), {"status": {"declaredFeatures": [feature]}})
    assert f"does not declare {feature} (1)" in details(plan_of(cluster, draining()))["web-0"]
    assert landings(plan_of(cluster, draining("1.34"))) == {"web-0": "large"}
    assert landings(plan_of([*cluster, declaring], draining("1.35"))) == {"web-0": "small"}


INFEASIBLE = {"conditions": [{"type": "PodResizePending", "status": "True", "reason": "Infeasible"}]}


@pytest.mark.parametrize(
    ("asked", "allocated", "applied", "more", "held"),
    [(1, 1, 3, {}, 3), (1, 3, 1, {}, 3), (3, 1, 1, {}, 3), (3, 1, 1, INFEASIBLE, 1)],
)
def test_a_resize_of_the_pod_as_a_whole_holds_the_most_that_it_asks_for_or_has(asked, allocated, applied, more, held):
    status = {"allocatedResources": {"cpu": allocated}, "resources": {"requests": {"cpu": applied}}, **more}
    resized = pod("cache", "n1", 0, spec={"resources": {"requests": {"cpu": asked}}}, status=status)
    assert cluster_of([resized]).pods[0].held["cpu"] == 1000 * held


def snapshot(version, *items):
    return [{"kind": "List", "items": [OLD, *items], "descheduler": {"format": version}}]


@pytest.mark.parametrize("version", [1, 2, 3])
def test_an_older_snapshot_cannot_show_that_a_pod_is_safe_to_move(version):
    tolerant = {"tolerations": [{"key": "maintenance", "effect": "NoExecute"}]}
    for cluster in (
        snapshot(version, node("new"), operated_pod("web", "old", wrote="containers")),
        snapshot(version, node("new", taint="maintenance:NoExecute"), *workload("web", ["old"], spec=tolerant)),
    ):
        assert len(evicted(cluster, draining())) == (version == 3)
        assert len(evicted(cluster, draining(guards=None))) == 1
    warnings = plan_of(cluster, draining(guards={"honorOptOuts": True})).warnings
    assert any("older format" in warning for warning in warnings) == (version < 3)
