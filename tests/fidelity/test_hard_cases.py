"""Small clusters in which a simple forecast would be wrong. Each is forecast, then played on the real scheduler.

No kubelet runs, so a deleted pod goes on terminating, and holds its room.
"""

import pytest

from descheduler.cluster.marks import AVOID
from descheduler.kube.auth.credentials import connect
from descheduler.kube.listing import read_cluster
from descheduler.planning.needs import needs
from descheduler.policy.files.load import policy_of
from descheduler.scheduler.forecaster import Forecaster
from descheduler.scheduler.settings import SchedulerSettings
from descheduler.scheduler.what_if import WhatIf
from testbed import builders as make
from testbed.builders import HOST, node, pod, workload
from testbed.lab import wait_until

OLD = "/api/v1/namespaces/default/pods/web-0"
URGENT = {"priorityClassName": "urgent"}
PORT = {"ports": [{"containerPort": 80, "hostPort": 80}]}
EBS = "ebs.csi.aws.com"


def was_tried(found):
    conditions = found["status"].get("conditions", ())
    return "nodeName" in found["spec"] or any(each.get("reason") == "Unschedulable" for each in conditions)


def stage(lab, *manifests):
    """A Forecaster of the cluster once the scheduler has tried every Pending pod, and the pod web-0."""
    lab.load([make.priority_class("urgent", 1000), *manifests])
    lab.start_controllers()
    wait_until(lambda: all(map(was_tried, lab.pods().values())), what="the scheduler")
    lab.sync()
    with connect(str(lab.kubeconfig), None, search=False, qps=-1) as client:
        cluster = read_cluster(client, needs(policy_of(make.policy(RemoveFailedPods={}, guards={"placement": "Fit"}))))
    return Forecaster(WhatIf(cluster), SchedulerSettings()), cluster.pod("default", "web-0")


def replacement(lab, method="DELETE", body=None):
    """The pod that comes once web-0 is deleted or patched, as the scheduler's first attempt leaves it."""
    known = lab.pods()
    lab.call(method, OLD, body)

    def find():
        pods = (found for name, found in lab.pods().items() if name.startswith("web-") and name not in known)
        return next(filter(was_tried, pods), None)

    return wait_until(find, what="the replacement")


def landing(lab, *change):
    return replacement(lab, *change)["spec"].get("nodeName")


@pytest.mark.parametrize(
    ("web", "db", "preempts"),
    [
        pytest.param({"millicpu": 3000, "spec": URGENT}, {"millicpu": 3000}, True, id="for room"),
        pytest.param({"container": PORT, "spec": URGENT}, {"container": PORT}, True, id="for a port"),
        pytest.param({"spec": URGENT | make.apart_from("web")}, {"spec": make.apart_from("web")}, True, id="repelled"),
        pytest.param({"millicpu": 3000, "spec": URGENT}, {"millicpu": 3000, "spec": URGENT}, False, id="not an equal"),
    ],
)
def test_a_replacement_preempts_rather_than_wait_for_the_old_pod(lab, web, db, preempts):
    manifests = node("n1"), node("n2"), *workload("web", ["n1"], **web), pod("db", "n2", owner=None, **db)
    forecaster, old = stage(lab, *manifests)
    assert ("could preempt pods on n2" in forecaster.evict(old).forecast.harm) == preempts
    assert replacement(lab)["status"].get("nominatedNodeName") == ("n2" if preempts else None)


@pytest.mark.parametrize(("image", "harmless"), [("example.test/pause:3.10", True), ("example.test/pause/db:1", False)])
def test_a_replacement_preempts_a_placeholder_before_any_other_pod_and_that_is_no_harm(lab, image, harmless):
    low = pod("low", "n3", 3000, owner=None, container={"image": image}, spec={"priorityClassName": "spare"})
    others = make.priority_class("spare", -10), pod("db", "n2", 3000, owner=None), low
    web = workload("web", ["n1"], 3000, spec=URGENT)
    forecaster, old = stage(lab, node("n1"), node("n2"), node("n3"), *others, *web)
    forecast = forecaster.evict(old).forecast
    assert (not forecast.harm, forecast.likeliest == "n3", forecast.could_preempt) == (harmless, harmless, True)
    assert replacement(lab)["status"].get("nominatedNodeName") == "n3"


def test_a_pending_pod_cannot_take_the_room_before_the_replacement_has_come_back(lab):
    ssd = {"disk": "ssd"}
    web = workload("web", ["n1"], 1800, spec=make.prefers("disk", "ssd", 100))
    large = pod("large", "", 3500, owner=None, spec={"nodeSelector": ssd})
    forecaster, old = stage(lab, node("n1", labels=ssd), node("n2", cpu=16), *web, large)
    assert forecaster.evict(old).forecast.chances == {landing(lab): 1} == {"n1": 1}


def test_a_nominated_pod_holds_its_room(lab):
    others = pod("victim", "n2", 2000, owner=None), pod("urgent", "", 3000, owner=None, spec=URGENT)
    forecaster, old = stage(lab, node("n1", taint="old"), node("n2"), *workload("web", ["n1"], 1500), *others)
    assert "a Pending pod is nominated to it (1)" in forecaster.evict(old).forecast.note
    assert landing(lab) is None


def test_an_infeasible_resize_holds_only_what_the_pod_has(lab):
    has = {"cpu": "100m", "memory": "200Mi"}
    container = {"name": "main", "image": "i", "imageID": "", "allocatedResources": has, "resources": {"requests": has}}
    refused = {"type": "PodResizePending", "status": "True", "reason": "Infeasible"}
    big = pod("big", "n2", 64000, owner=None, status={"conditions": [refused], "containerStatuses": [container]})
    forecaster, old = stage(lab, node("n1", taint="old"), node("n2"), *workload("web", ["n1"]), big)
    assert forecaster.evict(old).forecast.chances == {landing(lab): 1} == {"n2": 1}


def test_migrated_inline_and_ephemeral_volumes_count_against_the_attach_limit(lab):
    def ebs(claim, **source):
        volume, bound = make.zonal_volume(claim, "")
        del volume["spec"]["csi"]
        return make.merged(volume, {"spec": source or {"csi": {"driver": EBS, "volumeHandle": claim}}}), bound

    def limited(name, cpu):
        meta = {"annotations": {"storage.alpha.kubernetes.io/migrated-plugins": "kubernetes.io/aws-ebs"}}
        spec = {"drivers": [{"name": EBS, "nodeID": name, "allocatable": {"count": 1}}]}
        csi_node = make.manifest("storage.k8s.io/v1", "CSINode", name, meta=meta, spec=spec)
        return node(name, cpu=cpu, taint="old" * (name == "old")), csi_node

    inline = {"volumes": [{"name": "data", "awsElasticBlockStore": {"volumeID": "vol-2"}}]}
    wanted = {"spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}}
    scratch = pod(
        "c", "n3", owner=None, spec={"volumes": [{"name": "tmp", "ephemeral": {"volumeClaimTemplate": wanted}}]}
    )
    volume, claim = ebs("c-tmp")
    owner = {"apiVersion": "v1", "kind": "Pod", "name": "c", "uid": scratch["metadata"]["uid"], "controller": True}
    claim["metadata"]["ownerReferences"] = [owner]
    forecaster, old = stage(
        lab,
        *(each for name in ("old", "n1", "n2", "n3") for each in limited(name, 64)),
        *limited("small", 1),
        *ebs("a", awsElasticBlockStore={"volumeID": "vol-1"}),
        pod("a", "n1", owner=None, spec=make.mounts("a")),
        pod("b", "n2", owner=None, spec=inline),
        *(scratch, volume, claim),
        *ebs("web"),
        *workload("web", ["old"], spec=make.mounts("web")),
    )
    assert forecaster.evict(old).forecast.chances == {landing(lab): 1} == {"small": 1}


@pytest.mark.parametrize(("more", "lands_on"), [({}, "small"), ({"matchLabelKeys": ["pod-template-hash"]}, "large")])
def test_a_released_pod_counts_for_a_selector_unless_that_needs_its_hash(lab, more, lands_on):
    labels = {"pod-template-hash": "abc"}
    web = workload("web", ["large"], labels=labels, spec=make.spread("web", HOST, **more))
    web[0]["spec"]["selector"]["matchLabels"] |= labels
    forecaster, old = stage(lab, node("large", cpu=64), node("small", cpu=1), *web)
    release = {"metadata": {"labels": {"pod-template-hash": None}}}
    assert forecaster.forecast(old, surge=True).forecast.chances == {landing(lab, "PATCH", release): 1} == {lands_on: 1}


def test_an_avoided_node_is_scored_as_if_it_had_the_taint(lab):
    nodes = node("old", taint="old"), node("large", cpu=64), node("small", cpu=1)
    forecaster, old = stage(lab, *nodes, *workload("web", ["old"]))
    forecaster.take_off(old)
    assert forecaster.forecast(old).forecast.chances == {"large": 1}
    forecaster.avoided = forecaster.what_if.table.named(["large"])
    lab.call("PATCH", "/api/v1/nodes/large", {"spec": {"taints": [{"key": AVOID, "effect": "PreferNoSchedule"}]}})
    # The scheduler has seen the taint once it has seen a node that was made after it.
    lab.create(node("later", taint="later"))
    lab.create(pod("probe", owner=None, spec={"nodeSelector": {HOST: "later"}} | make.tolerates("later")))
    wait_until(lambda: "nodeName" in lab.pods()["probe"]["spec"], what="the probe")
    assert forecaster.forecast(old).forecast.chances == {landing(lab): 1} == {"small": 1}
