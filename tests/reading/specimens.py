"""A small cluster that sets every field that is read, and some that must never be saved."""

from testbed.builders import (
    BORN,
    HOST,
    NOW,
    ZONE,
    apart_from,
    beside,
    budget,
    manifest,
    merged,
    namespace,
    node,
    pod,
    prefers,
    priority_class,
    quota,
    service,
    spread,
    stamp,
    workload,
    zonal_volume,
)

SECRET = "hunter2"
DISKS = {
    "awsElasticBlockStore": {"volumeID": "vol-1"},
    "gcePersistentDisk": {"pdName": "pd-1"},
    "azureDisk": {"diskName": "disk-1", "diskURI": SECRET},
    "cinder": {"volumeID": "cinder-1"},
    "portworxVolume": {"volumeID": "px-1"},
}
NEGATIVE = {"resources": {"requests": {"cpu": "-1"}}}


def token_volume(name):
    """What admission adds to each pod, under a name of its own."""
    volume = {"name": name, "projected": {"sources": [{"serviceAccountToken": {"path": "token"}}]}}
    return {"spec": {"volumes": [volume]}, "container": {"volumeMounts": [{"name": name, "mountPath": "/run/token"}]}}


def _busy_pod():
    expression = {"key": "tier", "operator": "In", "values": ["web", "api"]}
    term = {"matchExpressions": [expression], "matchFields": [{**expression, "key": "metadata.name", "values": ["n1"]}]}
    anywhere = {"namespaces": ["default", "shop"], "namespaceSelector": {"matchExpressions": [expression]}}
    policies = {
        "minDomains": 2,
        "nodeAffinityPolicy": "Ignore",
        "nodeTaintsPolicy": "Honor",
        "matchLabelKeys": ["tier"],
    }
    spec = merged(
        {
            "affinity": {
                "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
            }
        },
        prefers("disk", "ssd", 30),
        beside("cache", **anywhere),
        beside("db", ZONE, weight=10),
        apart_from("busy"),
        apart_from("batch", weight=20),
        spread("busy", ZONE, HOST, **policies),
        {
            "nodeSelector": {"pool": "general"},
            "schedulerName": "other",
            "priority": -5,
            "priorityClassName": "gold",
            "activeDeadlineSeconds": 60,
            "preemptionPolicy": "Never",
            "overhead": {"cpu": "10m"},
            "resources": {"requests": {"memory": "3Gi"}},
            "tolerations": [
                {"key": "gpu", "operator": "Equal", "value": "yes", "effect": "NoSchedule"},
                {"key": "brief", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 0},
            ],
            "hostNetwork": True,
            "hostUsers": False,
            "schedulingGates": [{"name": "example.test/wait"}],
            "resourceClaims": [{"name": "gpu", "resourceClaimName": "gpu"}],
            "initContainers": [{"name": "proxy", "image": "example.test/proxy:1", "restartPolicy": "Always"}],
            "volumes": [
                {"name": "a", "emptyDir": {"medium": "Memory"}},
                {"name": "b", "hostPath": {"path": f"/{SECRET}"}},
                {"name": "c", "persistentVolumeClaim": {"claimName": "data"}},
                {"name": "d", "ephemeral": {"volumeClaimTemplate": {"spec": {}}}},
                *({"name": key.lower(), key: disk} for key, disk in DISKS.items()),
                *({"name": key.lower(), key: {}} for key in ("iscsi", "rbd", "fc", "vsphereVolume")),
                {"name": "f", "csi": {"driver": "secrets.example.test", "volumeAttributes": {"key": SECRET}}},
                {"name": "e", "secret": {"secretName": SECRET}},
            ],
        },
    )
    container = {
        "command": ["login", SECRET],
        "args": [SECRET],
        "restartPolicyRules": [{"action": "RestartAllContainers"}],
        "volumeMounts": [{"name": "a", "mountPath": "/tmp"}, {"name": "e", "mountPath": f"/{SECRET}"}],
        "env": [{"name": "PASSWORD", "value": SECRET}],
        "ports": [{"containerPort": 53, "hostPort": 5353, "protocol": "UDP", "hostIP": "127.0.0.1"}],
        "resources": {"limits": {"cpu": "2"}},
    }
    held = {"allocatedResources": {"cpu": "700m"}, "resources": {"requests": {"cpu": "900m"}}}
    waiting = {"waiting": {"reason": "CrashLoopBackOff", "message": SECRET}}
    ended = {"terminated": {"exitCode": 137, "reason": "OOMKilled", "message": SECRET}}
    status = {
        "reason": "Odd",
        "nominatedNodeName": "n2",
        "resize": "InProgress",
        "qosClass": "Burstable",
        "conditions": [{"type": "Ready", "status": "False", "reason": "Slow", "lastTransitionTime": stamp(NOW)}],
        "containerStatuses": [{"name": "main", "restartCount": 7, "state": waiting, **held}],
        "initContainerStatuses": [{"name": "proxy", "state": ended}],
        "ephemeralContainerStatuses": [{"name": "debug", "state": {"terminated": {"exitCode": 0}}}],
    }
    annotations = {"karpenter.sh/do-not-disrupt": "true", "descheduler.alpha.kubernetes.io/evict": "", "note": SECRET}
    busy = pod(
        "busy", "n1", labels={"tier": "web"}, annotations=annotations, spec=spec, container=container, status=status
    )
    return merged(busy, {"metadata": {"deletionTimestamp": stamp(NOW)}})


def operated_pod(name, on, wrote="nodeName", **options):
    """A pod of a custom resource, whose operator wrote this field of its spec."""
    made = pod(name, on, **options)
    owner = {"apiVersion": "example.test/v1", "kind": "Engine", "name": name, "uid": "u2", "controller": True}
    fields = {"f:metadata": {"f:annotations": {f"f:{SECRET}": {}}}, "f:spec": {f"f:{wrote}": {}}}
    entry = {"manager": "operator", "operation": "Update", "apiVersion": "v1", "fieldsType": "FieldsV1"}
    return merged(made, {"metadata": {"ownerReferences": [owner], "managedFields": [{**entry, "fieldsV1": fields}]}})


def _owners():
    secretive = {"command": [SECRET], "env": [{"name": "PASSWORD", "value": SECRET}]}
    options = {"container": secretive, "annotations": {"note": SECRET}}
    failure = {"type": "ReplicaFailure", "status": "True", "reason": "FailedCreate", "message": SECRET}
    ordering = {
        "podManagementPolicy": "Parallel",
        "minReadySeconds": 7,
        "ordinals": {"start": 5},
        "updateStrategy": {"type": "RollingUpdate", "rollingUpdate": {"partition": 1}},
    }
    rules = [
        {"action": "FailJob", "onExitCodes": {"containerName": "main", "operator": "NotIn", "values": [1, 143]}},
        {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]},
    ]
    retries = {"backoffLimit": 9, "backoffLimitPerIndex": 0, "podFailurePolicy": {"rules": rules}, "suspend": True}
    counts = {"succeeded": 1, "failed": 2, "uncountedTerminatedPods": {"succeeded": ["a"], "failed": ["b"]}}
    counts["terminating"] = 1
    return [
        merged(workload("full", ["n1"], **options)[0], {"status": {"availableReplicas": 1, "conditions": [failure]}}),
        merged(
            workload("queue", ["n1"], kind="StatefulSet", **options)[0],
            {"spec": ordering, "status": {"updateRevision": "queue-2", "availableReplicas": 1}},
        ),
        workload("export", ["n1"], kind="Job", **options)[0],
        merged(
            workload("import", ["n1"], kind="Job")[0],
            {
                "spec": {**retries, "podReplacementPolicy": "Failed"},
                "status": {**counts, "conditions": [{"type": "Suspended", "status": "True"}]},
            },
        ),
        merged(workload("agent", [], kind="DaemonSet", **options)[0], {"metadata": {"deletionTimestamp": stamp(NOW)}}),
        *(
            merged(
                workload(name, ["n1"] * 5, kind="Deployment", **options)[0],
                {
                    "metadata": {"generation": 2},
                    "spec": {
                        "paused": True,
                        "minReadySeconds": 7,
                        "strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": surge}},
                    },
                    "status": {"observedGeneration": 2, "replicas": 5, "updatedReplicas": 4},
                },
            )
            for name, surge in (("shop", "30%"), ("till", 3), ("safe", 0))
        ),
    ]


def specimens():
    """For `lab.etcd.store`, as no valid pod could set all of these fields at once."""
    images = [{"names": ["example.test/web@sha256:00", "example.test/web:1"], "sizeBytes": 5 * 2**30}]
    deployment = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "shop", "uid": "u1", "controller": True}
    rolled_out = {"ownerReferences": [deployment], "annotations": {"deployment.kubernetes.io/desired-replicas": "4"}}
    of_class = {"matchExpressions": [{"scopeName": "PriorityClass", "operator": "In", "values": ["gold"]}]}
    drivers = [
        {"name": "disk.example.test", "nodeID": "n1", "allocatable": {"count": 3}},
        {"name": "nfs", "nodeID": "n1"},
    ]
    return [
        merged(node("n1", taint="gpu=yes:NoSchedule", cordoned=True), {"status": {"images": images}}),
        node("n2", "b", ready=False),
        namespace("shop", {"tier": "web"}),
        priority_class("gold", 1000),
        _busy_pod(),
        pod("waiting", owner=None, millicpu=0, spec={"priority": 0}),
        *(
            pod(f"web-{i}", f"n{i}", app="web", annotations={"ip": str(i)}, born=born, **token_volume(f"token-{i}"))
            for i, born in ((1, BORN), (2, NOW))
        ),
        merged(workload("web", ["n1", "n2"])[0], {"metadata": rolled_out}),
        workload("idle", [], spec={"nodeName": "n2"})[0],
        *workload("db", ["n2"], kind="StatefulSet"),
        merged(budget("web", 1), {"spec": {"unhealthyPodEvictionPolicy": "AlwaysAllow"}}),
        {**budget("everything"), "spec": {"selector": {}}},
        {**budget("nothing"), "spec": {}},
        quota({"pods": "90"}, {"pods": "2"}, namespace="shop", scopes=["NotBestEffort"], scopeSelector=of_class),
        service("web"),
        *_owners(),
        operated_pod("engine", "n1"),
        operated_pod("free", "n1", wrote="containers"),
        *(manifest("v1", "PersistentVolume", key.lower(), spec={key: disk}) for key, disk in DISKS.items()),
        *zonal_volume("data", "a", "ReadWriteOncePod"),
        manifest("storage.k8s.io/v1", "CSINode", "n1", spec={"drivers": drivers}),
    ]


def store_specimens(lab):
    lab.etcd.store(specimens())
    controller, replica = workload("old", ["n2"], kind="ReplicationController", spec={"nodeName": "n2"})
    lab.load([{**controller, "status": {"replicas": 1, "readyReplicas": 1, "availableReplicas": 1}}, replica])
