"""Which pods Fit lets go from a retiring node, by what their owners would do next."""

from datetime import timedelta

import pytest

from descheduler.cluster.cluster import Cluster
from descheduler.cluster.pods import EVICT, GROUP_SIZE, POD_GROUP, REQUEST_EVICT_ONLY, REVISION
from descheduler.reading.snapshot import cluster_of
from descheduler.scheduler.replacement import replacement_of
from testbed.builders import (
    NOW,
    ZONE,
    apart_from,
    merged,
    mounts,
    node,
    pod,
    policy,
    quota,
    requires,
    spread,
    stamp,
    tolerates,
    workload,
    zonal_volume,
)
from tests.planned import FIT, details, evicted, landings, plan_of
from tests.reading.specimens import operated_pod

NODES = [node("n1", taint="retiring"), node("n2", cpu=2), node("n3", "b")]
POLICY = policy(RemovePodsViolatingNodeTaints={}, guards=FIT)
DISRUPTED = {"onPodConditions": [{"type": "DisruptionTarget"}]}
DELETED = {"metadata": {"deletionTimestamp": stamp(NOW)}}


def changed(objects, *changes):
    """A workload whose controller is changed."""
    return [merged(objects[0], *changes), *objects[1:]]


def templated(objects, spec):
    return changed(objects, {"spec": {"template": {"spec": spec}}})


def sharing_a_claim(access, *others_on):
    """A pod on n1, and pods that may stay where they are and mount the same claim."""
    others = workload("backup", list(others_on), spec=mounts("data") | tolerates("retiring"))
    return [*zonal_volume("data", "", access), *workload("web", ["n1"], spec=mounts("data")), *others]


def job(spec, status=None, pods=1, **options):
    return changed(workload("export", ["n1"] * pods, kind="Job", **options), {"spec": spec, "status": status})


def failure_policy(*rules, **spec):
    return {"podFailurePolicy": {"rules": [{"action": action, **when} for action, when in rules]}, **spec}


def exits(operator, *codes, **more):
    return {"onExitCodes": {"operator": operator, "values": list(codes), **more}}


def job_with_setup(rule, phase="Running", **spec):
    """Its pod has an init container, setup."""
    setup = {"initContainers": [sized("setup")]}
    objects = workload("export", ["n1"], kind="Job", spec=setup, status={"phase": phase})
    return changed(objects, {"spec": failure_policy(rule, **spec)})


def stateful(on, spec=None, unready=None):
    objects = changed(workload("db", on, kind="StatefulSet"), {"spec": spec or {}})
    if unready is not None:
        objects[1 + unready] = pod(f"db-{unready}", on[unready], app="db", owner="StatefulSet", ready=False)
    return objects


def rolling(ready, partition=0):
    """db-0 on n1 is of the old revision, and db-1 of the new."""
    owner, old, new = stateful(
        ["n1", "n2"], {"updateStrategy": {"rollingUpdate": {"partition": partition}}}, None if ready else 1
    )
    labelled = (merged(each, {"metadata": {"labels": {REVISION: name}}}) for each, name in ((old, "a"), (new, "b")))
    return [merged(owner, {"status": {"updateRevision": "b"}}), *labelled]


def warming_up(ready_for, available):
    """db-1 is on n1. Without `ready_for`, the time at which db-0 got Ready is not known, as in a live read."""
    owner, lower, higher = stateful(["n2", "n1"], {"minReadySeconds": 600})
    since = {"lastTransitionTime": stamp(NOW - timedelta(seconds=ready_for))} if ready_for else {}
    lower["status"]["conditions"] = [{"type": "Ready", "status": "True", **since}]
    return [merged(owner, {"status": {"availableReplicas": available}}), lower, higher]


def grouped(size):
    return workload("llm", ["n1"], labels={"leaderworkerset.sigs.k8s.io/name": "llm"}, annotations={GROUP_SIZE: size})


def sized(name="main", **resources):
    return {"name": name, "image": "example.test/web:1", "resources": resources}


def replacement(objects):
    cluster = cluster_of(objects)
    return replacement_of(cluster, cluster.pods[-1])


def step(restart="Never", kind="Workflow", wrote="containers", **options):
    made = operated_pod("step", "n1", wrote, spec={"restartPolicy": restart}, **options)
    made["metadata"]["ownerReferences"][0]["kind"] = kind
    return [made]


WEB = workload("web", ["n1"])
ONE_FAILURE = {"batch.kubernetes.io/job-index-failure-count": "1"}
REPLICA_FAILURE = {"type": "ReplicaFailure", "status": "True", "reason": "FailedCreate"}
KEPT = {
    "no retries": (job({"backoffLimit": 0}), "no retry left"),
    "the default of six retries, spent": (job({}, {"failed": 6}), "backoffLimit: 6"),
    "a failure that is not counted yet": (
        job({"backoffLimit": 1}, {"uncountedTerminatedPods": {"failed": ["u"]}}),
        "no retry left",
    ),
    "a disruption fails the Job": (job(failure_policy(("FailJob", DISRUPTED))), "podFailurePolicy"),
    "a kill fails the Job before it is ignored": (
        job(failure_policy(("FailJob", exits("In", 137)), ("Ignore", DISRUPTED))),
        "podFailurePolicy",
    ),
    "all other exit codes fail the Job": (job(failure_policy(("FailJob", exits("NotIn", 1)))), "podFailurePolicy"),
    "only one way to end is ignored": (job(failure_policy(("Ignore", exits("In", 143)), backoffLimit=0)), "no retry"),
    "only an init container's end is ignored": (
        job_with_setup(("Ignore", exits("In", 137, 143, containerName="setup")), backoffLimit=0),
        "no retry left",
    ),
    "an init container that may be running fails the Job": (
        job_with_setup(("FailJob", exits("NotIn", 42, containerName="setup")), "Pending"),
        "podFailurePolicy",
    ),
    "a disruption fails the index": (job(failure_policy(("FailIndex", DISRUPTED))), "index"),
    "the index has no retry left": (job({"backoffLimitPerIndex": 1}, annotations=ONE_FAILURE), "backoffLimitPerIndex"),
    "a suspended Job": (job({"suspend": True}), "suspended"),
    "a Job that is failing": (job({}, {"conditions": [{"type": "FailureTarget", "status": "True"}]}), "has ended"),
    "a work queue that is done": (job({"completions": None}, {"succeeded": 1}), "starts no more pods"),
    "a Job that is not there": (job({})[1:], "could not be read"),
    "a lower ordinal is unready": (stateful(["n2", "n2", "n1"], unready=1), "until db-1 is Ready"),
    "a lower ordinal is missing": (stateful(["n2", "n1"])[::2], "until db-0 is Ready"),
    "an ordinal that is no longer wanted": (stateful(["n2", "n1"], {"replicas": 1}), "scaled down"),
    "a ReplicaSet that is gone": ([*workload("other", ["n2"]), *WEB[1:]], "is gone"),
    "another of its name": (changed(WEB, {"metadata": {"uid": "new"}}), "is gone"),
    "a ReplicaSet that is being deleted": (changed(WEB, DELETED), "being deleted"),
    "a ReplicaSet that is scaled to 0": (changed(WEB, {"spec": {"replicas": 0}}), "scaled to 0"),
    "a ReplicaSet with a pod too many": (
        changed(workload("web", ["n1", "n2"]), {"spec": {"replicas": 1}}),
        "more pods than it wants",
    ),
    "ReplicaFailure": (changed(WEB, {"status": {"conditions": [REPLICA_FAILURE]}}), "FailedCreate"),
    "a template that fits nowhere": (templated(WEB, {"containers": [sized(requests={"cpu": "5"})]}), "cpu"),
    "a limit that becomes the request": (templated(WEB, {"containers": [sized(limits={"cpu": "5"})]}), "cpu"),
    "a pod's own limit that becomes its request": (
        templated(workload("web", ["n1"], 0), {"resources": {"limits": {"cpu": "5"}}}),
        "cpu",
    ),
    "a template that names a node that is gone": (templated(WEB, {"nodeName": "n9"}), "n9, which is gone"),
    "a template that names a full node": (templated(workload("web", ["n1"], 3000), {"nodeName": "n2"}), "no room"),
    "a claim that is being deleted": (
        [*changed(zonal_volume("data", "")[::-1], DELETED), *workload("web", ["n1"], spec=mounts("data"))],
        "its claim data is being deleted",
    ),
    "a volume that another pod keeps attached": (sharing_a_claim("ReadWriteOnce", "n1"), "keeps it attached to n1"),
    "an owner that creates no pods": (
        [merged(WEB[1], {"metadata": {"ownerReferences": [{"apiVersion": "v1", "kind": "ConfigMap", "name": "web"}]}})],
        "the ConfigMap web, which will not recreate it",
    ),
    "a step of a workflow": (step(), "it runs once for the Workflow step"),
    "a build that is retried in place": (step("OnFailure", "Build"), "it runs once for the Build step"),
    "a step whose node its owner wrote": (step(wrote="nodeName"), "it runs once"),
    "a quota that was lowered": ([*WEB, quota({"pods": "2"}, {"pods": "3"})], "within the quota team on pods"),
    "a rollout that is stuck": (rolling(ready=False), "a new revision, on which db-1 is not Ready"),
    "a rollout whose new pod is missing": (rolling(ready=True)[:2], "a new revision, on which db-1 is not Ready"),
    "a lower ordinal is not available yet": (warming_up(599, 2), "db-0 has not been Ready for minReadySeconds"),
    "some ordinal is not available yet": (warming_up(None, 1), "has not been Ready for minReadySeconds"),
    "a member of a LeaderWorkerSet": (grouped("3"), "would restart its whole group"),
    "a member of a Kueue group": (workload("train", ["n1"], annotations={POD_GROUP: "train"}), "a gang"),
    "eviction responders": (workload("web", ["n1"], spec={"evictionResponders": [{"name": "a.test/b"}]}), "responders"),
    "a template with a gate": (templated(WEB, {"schedulingGates": [{"name": "example.test/wait"}]}), "gate"),
    "a template with a bad quantity": (templated(WEB, {"overhead": {"cpu": "-1"}}), "cannot be understood"),
}
LET_GO = {
    "a retry is left": job({}, {"failed": 5}),
    "disruptions are ignored": job(failure_policy(("FailJob", exits("In", 42)), ("Ignore", DISRUPTED), backoffLimit=0)),
    "a rule about an init container that is done": job_with_setup(
        ("FailJob", exits("NotIn", 42, containerName="setup"))
    ),
    "the named container's end is ignored": job_with_setup(
        ("Ignore", exits("In", 137, 143, containerName="main")), backoffLimit=0
    ),
    "the index has a retry left": job({"backoffLimitPerIndex": 2}, {"failed": 50}, annotations=ONE_FAILURE),
    "a higher ordinal is unready": stateful(["n1", "n2"], unready=1),
    "a Parallel StatefulSet": stateful(["n2", "n1"], {"podManagementPolicy": "Parallel"}, unready=0),
    "ordinals that start later": stateful(["n2", "n1"], {"ordinals": {"start": 1}})[::2],
    "a template that names another node": templated(WEB, {"nodeName": "n2"}),
    "a pod's own limit beside a container's request": templated(WEB, {"resources": {"limits": {"cpu": "5"}}}),
    "a renamed container": templated(
        workload("web", ["n1"], 3000), {"containers": [sized("app", requests={"cpu": "3"})]}
    ),
    "a container that grows within what an init container asks": templated(
        workload("web", ["n1"], spec={"initContainers": [sized("setup", requests={"cpu": "4"})]}),
        {"containers": [sized(requests={"cpu": "1"})]},
    ),
    "a volume of its own": sharing_a_claim("ReadWriteOnce"),
    "a volume for many nodes": sharing_a_claim("ReadWriteMany", "n1"),
    "a volume that two nodes use, whatever its mode": sharing_a_claim("ReadWriteOnce", "n1", "n2"),
    "a pod too many that is terminating already": changed(
        changed(workload("web", ["n1", "n2"]), {"spec": {"replicas": 1}})[::-1], DELETED
    ),
    "an ordinal that outlasts a scale-down": stateful(["n1", "n2"], {"replicas": 1}),
    "an operator's server": step("Always", "PodSet"),
    "a VM": step(kind="VirtualMachineInstance"),
    "a pod whose eviction only asks it to move": step(annotations={REQUEST_EVICT_ONLY: ""}),
    "a quota that is just full": [*WEB, quota({"pods": "2"}, {"pods": "2"})],
    "a rollout whose new pod is Ready": rolling(ready=True),
    "a stuck rollout above the partition": rolling(ready=False, partition=1),
    "a lower ordinal that is available": warming_up(600, 1),
    "all ordinals are available": warming_up(None, 2),
    "a LeaderWorkerSet of groups of one": grouped("1"),
    "a file without ReplicaSets": WEB[1:],
    "a ReplicaFailure that is over": changed(WEB, {"status": {"conditions": [{**REPLICA_FAILURE, "status": "False"}]}}),
    "an operator that leaves it to the scheduler": [operated_pod("engine", "n1", wrote="containers")],
}


@pytest.mark.parametrize("case", KEPT)
def test_a_pod_stays_if_it_would_not_be_replaced_or_its_owner_would_suffer(case):
    objects, why = KEPT[case]
    plan = plan_of([*NODES, *objects], POLICY)
    assert not plan.evictions
    (detail,) = details(plan).values()
    assert why in detail


@pytest.mark.parametrize("case", LET_GO)
def test_a_pod_goes_if_its_owner_would_replace_it(case):
    assert len(evicted([*NODES, *LET_GO[case]], POLICY)) == 1


LOST = [
    "no retries",
    "a disruption fails the Job",
    "a step of a workflow",
    "a ReplicaSet that is gone",
    "a ReplicaSet that is being deleted",
    "an ordinal that is no longer wanted",
    "an owner that creates no pods",
    "ReplicaFailure",
]
IN_DOUBT = [
    "a Job that is not there",
    "a lower ordinal is unready",
    "a ReplicaSet with a pod too many",
    "a template with a bad quantity",
    "a template that fits nowhere",
    "a rollout that is stuck",
    "eviction responders",
]


@pytest.mark.parametrize("guards", [None, {"cooldown": "1s"}])
@pytest.mark.parametrize("case", LOST + IN_DOUBT)
def test_without_placement_only_a_pod_that_is_known_to_be_lost_stays(case, guards):
    objects, why = KEPT[case]
    plan = plan_of([*NODES, *objects], policy(RemovePodsViolatingNodeTaints={}, guards=guards))
    assert len(plan.evictions) == (case in IN_DOUBT)
    assert [why in detail for detail in details(plan).values()] == [True] * (case in LOST)


@pytest.mark.parametrize(
    ("document", "options"),
    [
        (policy(RemovePodsViolatingNodeTaints={}, guards={"placement": "Any"}), {}),
        (policy(RemovePodsViolatingNodeTaints={}), {"annotations": {EVICT: "true"}}),
        (policy(PodLifeTime={"maxPodLifeTimeSeconds": 1}, moves={}), {}),
        (
            policy(RemovePodsHavingTooManyRestarts={"podRestartThreshold": 1}),
            {"status": {"containerStatuses": [{"name": "main", "restartCount": 1}]}},
        ),
    ],
)
def test_a_pod_is_lost_only_where_that_is_asked_for_and_no_replacement_is_then_awaited(document, options):
    (eviction,) = plan_of([*NODES, *step(**options)], document).evictions
    assert (eviction.name, eviction.followed) == ("step", False)


def test_a_plan_takes_one_pod_of_a_stateful_set_that_creates_them_in_order():
    plan = plan_of([*NODES, *stateful(["n1"] * 3)], POLICY)
    assert [eviction.pod.name for eviction in plan.evictions] == ["db-0"]
    why = "its StatefulSet creates pods in order, and another of them is leaving"
    assert details(plan) == {"db-1": why, "db-2": why}


@pytest.mark.parametrize(("management", "guards"), [("Parallel", FIT), ("OrderedReady", {})])
def test_a_stateful_set_loses_several_pods_if_it_is_parallel_or_placement_is_not_checked(management, guards):
    objects = [*NODES, *stateful(["n1"] * 3, {"podManagementPolicy": management})]
    assert evicted(objects, policy(RemovePodsViolatingNodeTaints={}, guards=guards)) == ["db-0", "db-1", "db-2"]


def test_the_evictions_of_one_plan_share_a_jobs_retries():
    assert len(evicted([*NODES, *job({"backoffLimit": 3}, {"failed": 1}, pods=3)], POLICY)) == 2


@pytest.mark.parametrize(
    ("replaced", "counted"), [("Failed", 0), ("TerminatingOrFailed", 0), ("TerminatingOrFailed", 1)]
)
def test_a_terminating_pod_of_a_job_spends_one_retry(replaced, counted):
    def harm(limit):
        owner, first, second = job({"backoffLimit": limit, "podReplacementPolicy": replaced}, {"failed": counted}, 2)
        return replacement([owner, merged(first, DELETED), second]).harm

    assert harm(1) and not harm(2)


@pytest.mark.parametrize(
    ("status", "phase", "goes"),
    [
        ({"failed": 1, "terminating": 0}, "Running", False),
        ({"failed": 1, "terminating": 0}, "Failed", False),
        ({"failed": 1, "terminating": 1}, "Running", True),
    ],
)
def test_an_eviction_that_the_jobs_status_does_not_show_yet_adds_to_earlier_failures(status, phase, goes):
    owner, first, second = job({"backoffLimit": 2}, status, 2)
    leaving = merged(first, DELETED, {"status": {"phase": phase}})
    assert evicted([*NODES, owner, leaving, second], POLICY) == ["export-1"] * goes


def test_a_job_may_wait_for_the_old_pod():
    specs = [{}, {"podReplacementPolicy": "Failed"}, failure_policy(("Ignore", DISRUPTED))]
    assert [replacement(job(spec)).waits_for_old_pod for spec in specs] == [False, True, True]


def test_where_all_was_listed_the_only_replica_set_can_be_gone():
    cluster = Cluster(cluster_of(WEB[1:]).objects(), exhaustive=True)
    assert replacement_of(cluster, cluster.pods[0]).harm == "its ReplicaSet web is gone"


@pytest.mark.parametrize("kind", ["StatefulSet", "Job"])
def test_a_custom_resource_is_not_taken_for_the_built_in_kind_of_its_name(kind):
    custom = pod("custom-3", "n1", owner=kind)
    custom["metadata"]["ownerReferences"][0]["apiVersion"] = "apps.example.test/v1"
    assert evicted([*NODES, *stateful(["n2"]), custom], POLICY) == ["custom-3"]


def test_a_pod_whose_operator_wrote_its_node_comes_back():
    plan = plan_of([*NODES, operated_pod("engine", "n1")], policy(RemovePodsViolatingNodeTaints={}))
    assert landings(plan) == {"engine": "n1"}


def test_what_admission_added_does_not_make_the_template_differ():
    hashed = {"labelSelector": {"matchLabels": {"app": "web", "pod-template-hash": "abc"}}}
    narrowed = requires(ZONE, "a")
    term = narrowed["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"][
        0
    ]
    term["matchExpressions"].append({"key": "arch", "operator": "Exists"})
    admitted = merged(
        tolerates("gpu"),
        narrowed,
        apart_from("web", **hashed),
        spread("web", ZONE),
        {
            "containers": [sized(requests={"cpu": "1", "memory": "2Gi"}), sized("proxy", requests={"cpu": "100m"})],
            "nodeSelector": {"pool": "general"},
            "priority": 100,
            "schedulerName": "packing",
        },
    )
    owner = workload("web", ["n1"], spec=merged(requires(ZONE, "a"), apart_from("web")))[0]
    cluster = cluster_of([owner, pod("web-0", "n1", app="web", labels={"injected": "yes"}, spec=admitted)])
    assert replacement_of(cluster, cluster.pods[0]).template is cluster.pods[0].template


def test_an_injected_sidecar_comes_on_top_of_the_larger_of_each_request():
    owner = templated(WEB, {"containers": [sized(requests={"cpu": "3", "memory": "1"})]})[0]
    containers = [sized(requests={"cpu": "1", "memory": "50"}), sized("proxy", requests={"cpu": "100m"})]
    cluster = cluster_of([owner, pod("web-0", "n1", app="web", spec={"containers": containers, "priority": 7})])
    coming = replacement_of(cluster, cluster.pods[0]).template
    assert (coming.spec.requests, coming.spec.priority) == ({"cpu": 3100, "memory": 50, "pods": 1}, 7)
    assert replacement_of(cluster, cluster.pods[0]).template is coming


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"nodeSelector": {ZONE: "b"}}, {"nodeSelector": {ZONE: "a"}}),
        (requires(ZONE, "b"), requires(ZONE, "a")),
        ({}, apart_from("other")),
        ({}, mounts("data")),
    ],
)
def test_a_changed_template_decides_where_the_replacement_lands(before, after):
    others = [*NODES, *workload("other", ["n3"], 0), *zonal_volume("data", "a")]
    objects = workload("db", ["n1"], kind="StatefulSet", spec=before)
    assert landings(plan_of([*others, *objects], POLICY)) == {"db-0": "n3"}
    assert landings(plan_of([*others, *templated(objects, after)], POLICY)) == {"db-0": "n2"}


def test_below_the_partition_a_pod_is_recreated_as_it_was():
    objects = templated(stateful(["n1", "n1"]), {"containers": [sized(requests={"cpu": "5"})]})
    partition = {"spec": {"updateStrategy": {"rollingUpdate": {"partition": 1}}}}
    assert evicted([*NODES, *changed(objects, partition)], POLICY) == ["db-0"]


def test_a_placeholder_for_a_volume_claim_template_is_no_claim():
    assert evicted([*NODES, *templated(stateful(["n1"]), mounts("placeholder"))], POLICY) == ["db-0"]
