import pytest

from descheduler.cluster.controllers import Deployment
from descheduler.cluster.marks import AVOID, RELEASED, Mark, expiry_of, release_of
from descheduler.cluster.nodes import Taint
from descheduler.cluster.workloads import Workloads
from descheduler.errors import DeschedulerError
from descheduler.reading.snapshot import cluster_of
from testbed.builders import budget, manifest, merged, namespace, node, pod, workload, zonal_volume
from tests.reading.specimens import DISKS, specimens


@pytest.fixture(scope="module")
def cluster():
    return cluster_of(specimens())


def deployment(spec=None, status=None):
    given = manifest("apps/v1", "Deployment", "web", meta={"generation": 2}, spec=spec, status=status)
    return cluster_of([given]).deployments["default", "web"]


def test_a_pod_leads_to_its_deployment(cluster):
    found = cluster.deployment_of(cluster.pod("default", "web-1").template)
    assert found == Deployment("default", "shop", 5, paused=True, rolling_out=True, max_surge=2, min_ready_seconds=7)


@pytest.mark.parametrize(
    ("strategy", "extra"),
    [
        ({}, 3),
        ({"type": "Recreate"}, 0),
        ({"rollingUpdate": {"maxSurge": "1%"}}, 1),
        ({"rollingUpdate": {"maxSurge": "0%"}}, 0),
        ({"rollingUpdate": {"maxSurge": 4}}, 4),
    ],
)
def test_max_surge_is_a_number_of_pods_rounded_up(strategy, extra):
    assert deployment({"replicas": 10, "strategy": strategy}).max_surge == extra


def test_a_bad_max_surge_is_named():
    with pytest.raises(DeschedulerError, match="Deployment web: maxSurge: 'lots'"):
        deployment({"strategy": {"rollingUpdate": {"maxSurge": "lots"}}})


@pytest.mark.parametrize(("seen", "updated", "rolling"), [(2, 3, False), (2, 2, True), (1, 3, True)])
def test_a_deployment_rolls_out_while_it_has_old_pods_or_an_old_status(seen, updated, rolling):
    status = {"observedGeneration": seen, "replicas": 3, "updatedReplicas": updated}
    assert deployment({"replicas": 4}, status).rolling_out == rolling


def test_in_tree_disks_count_against_the_drivers_that_they_are_migrated_to(cluster):
    inline = cluster.pod("default", "busy").spec.inline_disks
    assert inline[:2] == (("ebs.csi.aws.com", "vol-1"), ("pd.csi.storage.gke.io", "pd-1"))
    assert [cluster.volumes[key.lower()].csi_driver for key in DISKS] == [driver for driver, _ in inline]


def test_ephemeral_claims_are_those_named_after_the_pod_that_no_other_pod_owns():
    def claim(name, owner):
        owners = [{"apiVersion": "v1", "kind": "Pod", "name": owner}]
        return manifest("v1", "PersistentVolumeClaim", name, meta={"ownerReferences": owners})

    web = pod("web", "n1", spec={"volumes": [{"name": "tmp", "ephemeral": {}}]})
    cluster = cluster_of([web, claim("web-tmp", "web"), claim("web-1-tmp", "web-1"), claim("webb-tmp", "webb")])
    assert [each.name for each in cluster.ephemeral_claims(cluster.pods[0])] == ["web-tmp"]


@pytest.mark.parametrize(
    "options",
    [
        {"spec": {"workloadRef": {"name": "train"}}},
        {"spec": {"schedulingGroup": {"podGroupName": "train"}}},
        {"labels": {"scheduling.x-k8s.io/pod-group": "train"}},
    ],
)
def test_a_gang_is_known_by_its_field_or_its_label(options):
    assert [each.spec.in_gang for each in cluster_of([pod("a", **options), pod("b")]).pods] == [True, False]


@pytest.mark.parametrize(("allowed", "none"), [(0, True), ("0%", True), (1, False), ("10%", False), (None, False)])
def test_a_budget_may_allow_none_by_its_spec(allowed, none):
    assert cluster_of([merged(budget("web"), {"spec": {"maxUnavailable": allowed}})]).budgets[0].allows_none == none


@pytest.mark.parametrize(
    ("modes", "single"), [(["ReadWriteOnce"], True), (["ReadWriteOnce", "ReadOnlyMany"], False), ([], False)]
)
def test_a_claim_is_for_a_single_node_unless_a_mode_allows_many(modes, single):
    claim = merged(zonal_volume("data", "a")[1], {"spec": {"accessModes": modes}})
    assert cluster_of([claim]).claims["default", "data"].single_node == single


@pytest.mark.parametrize("key", ["cluster-autoscaler.kubernetes.io/scale-down-disabled", "karpenter.sh/do-not-disrupt"])
def test_an_autoscaler_may_be_told_to_keep_a_node(key):
    nodes = [merged(node(value), {"metadata": {"annotations": {key: value}}}) for value in ("false", "true")]
    assert [each.is_removable for each in cluster_of(nodes).nodes] == [True, False]


def test_a_namespace_keeps_only_the_annotations_that_are_read():
    given = merged(namespace("shop"), {"metadata": {"annotations": {"karpenter.sh/do-not-disrupt": "true", "a": "b"}}})
    assert cluster_of([given]).namespaces["shop"].annotations == {"karpenter.sh/do-not-disrupt": "true"}


@pytest.mark.parametrize(
    ("text", "release"),
    [
        (Mark(99.2, "0123abcd", "5d8f").annotation(), Mark(100, "0123abcd", "5d8f")),
        ("hash=5d8f,deadline=100", Mark(100, "", "5d8f")),
        ("yes", None),
        ("hash=,deadline=1", None),
    ],
)
def test_a_release_is_read_back_unless_it_is_garbled(text, release):
    template = cluster_of([pod("p", annotations={RELEASED: text})]).pods[0].template
    assert template.is_released and release_of(template) == release


def test_only_our_own_soft_taint_expires():
    taints = [(AVOID, "17", "PreferNoSchedule"), (AVOID, "nan", "PreferNoSchedule"), (AVOID, "17", "NoSchedule")]
    assert [expiry_of(Taint(*each)) for each in taints] == [17, 0, None]


def test_a_released_pod_belongs_to_its_workload_but_is_not_available():
    released = pod("web-old", "n1", app="web", annotations={RELEASED: "hash=abc,deadline=1"})
    released["metadata"]["ownerReferences"][0]["controller"] = False
    cluster = cluster_of([*workload("web", ["n1"], ready=False), released, pod("bare", "n1", owner=None)])
    workloads = Workloads(cluster)
    assert workloads.names() == ["default/Pod/bare", "default/ReplicaSet/web"]
    assert [each.name for each in workloads.pods_of("default/ReplicaSet/web")] == ["web-0", "web-old"]
    availability = workloads.availability_of(cluster.pod("default", "web-old"))
    assert (availability.size, availability.ready, availability.unavailable) == (1, 0, 1)
