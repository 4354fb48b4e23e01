"""Manifests and policies in a few words. They suit `cluster_of(...)` and `lab.load(...)` alike.

[node("n1", taint="retiring"), node("n2"), *workload("web", ["n1", "n1"], spec=spread("web", ZONE))]
"""

import time
import uuid
from datetime import UTC, datetime, timedelta
from typing import Any

Json = dict[str, Any]

ZONE, HOST = "topology.kubernetes.io/zone", "kubernetes.io/hostname"
NOW = datetime(2026, 1, 6, 8, tzinfo=UTC)
BORN = NOW - timedelta(days=1)
BALANCE = {
    "Consolidate",
    "RemoveDuplicates",
    "LowNodeUtilization",
    "HighNodeUtilization",
    "RemovePodsViolatingTopologySpreadConstraint",
}
READ_AND_EVICT = [
    {"apiGroups": [""], "resources": ["nodes", "pods"], "verbs": ["get", "list", "watch"]},
    {"apiGroups": [""], "resources": ["pods/eviction"], "verbs": ["create"]},
]
"""The least role under which a plain policy works."""


def stamp(moment: datetime | float) -> str:
    seconds = moment.timestamp() if isinstance(moment, datetime) else moment
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def merged(*parts: Json | None) -> Json:
    """Later parts win; mappings are merged at every depth."""
    whole: Json = {}
    for key, value in (item for part in parts for item in (part or {}).items()):
        both = isinstance(value, dict) and isinstance(whole.get(key), dict)
        whole[key] = merged(whole[key], value) if both else value
    return whole


def uid(kind: str, name: str, namespace: str = "default") -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_URL, f"{kind}/{namespace}/{name}"))


def manifest(api_version: str, kind: str, name: str, namespace: str = "", meta: Json | None = None, **rest) -> Json:
    metadata = {"name": name, "uid": uid(kind, name, namespace), "creationTimestamp": stamp(BORN)}
    scope = {"namespace": namespace} if namespace else {}
    return {"apiVersion": api_version, "kind": kind, "metadata": merged(metadata, scope, meta), **rest}


def node(
    name: str,
    zone: str = "a",
    cpu: int = 4,
    labels: Json | None = None,
    taint: str = "",
    *,
    ready: bool = True,
    cordoned: bool = False,
    room: Json | None = None,
) -> Json:
    """It has 4 GiB for each core. `taint` is spelt as for kubectl, `key=value:Effect`, and only the key is needed."""
    allocatable = {"cpu": str(cpu), "memory": f"{cpu * 4}Gi", "pods": "110", **(room or {})}
    spec: Json = {"unschedulable": True} if cordoned else {}
    if taint:
        pair, _, effect = taint.partition(":")
        key, _, value = pair.partition("=")
        spec["taints"] = [{"key": key, "effect": effect or "NoSchedule", **({"value": value} if value else {})}]
    status = {
        "capacity": allocatable,
        "allocatable": allocatable,
        "conditions": [{"type": "Ready", "status": str(ready)}],
    }
    return manifest(
        "v1", "Node", name, meta={"labels": {HOST: name, ZONE: zone, **(labels or {})}}, spec=spec, status=status
    )


def running_status(since: datetime | float = BORN, ready: bool = True) -> Json:
    states = {"PodScheduled": True, "Initialized": True, "ContainersReady": ready, "Ready": ready}
    conditions = [{"type": kind, "status": str(on), "lastTransitionTime": stamp(since)} for kind, on in states.items()]
    return {"phase": "Running", "startTime": stamp(since), "conditions": conditions}


def pod(
    name: str,
    on: str = "",
    millicpu: int = 500,
    *,
    app: str = "",
    owner: str | None = "ReplicaSet",
    namespace: str = "default",
    labels: Json | None = None,
    annotations: Json | None = None,
    spec: Json | None = None,
    container: Json | None = None,
    status: Json | None = None,
    born: datetime = BORN,
    ready: bool = True,
) -> Json:
    """Running on the node `on`, or Pending. It requests 2 MiB for each millicore.

    `app`, by default its name, is its label and the name of its controller, whose kind is `owner`.
    """
    app = app or name
    meta: Json = {"labels": {"app": app, **(labels or {})}, "creationTimestamp": stamp(born)}
    if annotations:
        meta["annotations"] = annotations
    if owner:
        reference = {"apiVersion": _api_version(owner), "kind": owner, "name": app, "uid": uid(owner, app, namespace)}
        meta["ownerReferences"] = [{**reference, "controller": True}]
    return manifest(
        "v1",
        "Pod",
        name,
        namespace,
        meta,
        spec=merged(_pod_spec(app, millicpu, container, spec), {"nodeName": on} if on else {}),
        status=merged(running_status(born, ready) if on else {"phase": "Pending"}, status),
    )


def workload(name: str, on: list[str], millicpu: int = 500, *, kind: str = "ReplicaSet", **options) -> list[Json]:
    """A controller, then its pods NAME-0, NAME-1 and so on, one on each entry of `on`. `options` are those of `pod`."""
    labels = {"app": name, **(options.get("labels") or {})}
    template = {
        "metadata": {"labels": labels, "annotations": options.get("annotations") or {}},
        "spec": _pod_spec(name, millicpu, options.get("container"), options.get("spec")),
    }
    selector = {"app": name} if kind == "ReplicationController" else selects(name)
    spec = {"selector": selector, "template": template} | ({} if kind == "DaemonSet" else {"replicas": len(on)})
    if kind == "Job":
        template["spec"]["restartPolicy"] = "Never"
        spec = {"template": template, "parallelism": len(on), "completions": len(on)}
    controller = manifest(_api_version(kind), kind, name, options.get("namespace", "default"), spec=spec)
    return [controller, *(pod(f"{name}-{i}", at, millicpu, app=name, owner=kind, **options) for i, at in enumerate(on))]


def _api_version(owner_kind: str) -> str:
    return {"Job": "batch/v1", "ReplicationController": "v1", "Node": "v1"}.get(owner_kind, "apps/v1")


def _pod_spec(app: str, millicpu: int, container: Json | None, spec: Json | None) -> Json:
    requests = {"cpu": f"{millicpu}m", "memory": f"{millicpu * 2}Mi"} if millicpu else {}
    main = {"name": "main", "image": f"example.test/{app}:1", "resources": {"requests": requests}}
    return merged({"containers": [merged(main, container)]}, spec)


def selects(app: str) -> Json:
    return {"matchLabels": {"app": app}}


def spread(app: str, *keys: str, when: str = "DoNotSchedule", **more) -> Json:
    common = {"maxSkew": 1, "whenUnsatisfiable": when, "labelSelector": selects(app), **more}
    return {"topologySpreadConstraints": [{"topologyKey": key, **common} for key in keys]}


def apart_from(app: str, key: str = HOST, weight: int = 0, **more) -> Json:
    """Required anti-affinity, or preferred if it has a weight."""
    return _pod_affinity("podAntiAffinity", {"labelSelector": selects(app), "topologyKey": key, **more}, weight)


def beside(app: str, key: str = HOST, weight: int = 0, **more) -> Json:
    """Required affinity, or preferred if it has a weight."""
    return _pod_affinity("podAffinity", {"labelSelector": selects(app), "topologyKey": key, **more}, weight)


def _pod_affinity(kind: str, term: Json, weight: int) -> Json:
    preferred = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": weight, "podAffinityTerm": term}]}
    return {"affinity": {kind: preferred if weight else {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}}


def _node_term(key: str, *values: str) -> Json:
    return {"matchExpressions": [{"key": key, "operator": "In", "values": list(values)}]}


def requires(key: str, *values: str) -> Json:
    terms = {"nodeSelectorTerms": [_node_term(key, *values)]}
    return {"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}}


def prefers(key: str, value: str, weight: int = 100) -> Json:
    terms = [{"weight": weight, "preference": _node_term(key, value)}]
    return {"affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": terms}}}


def tolerates(*keys: str) -> Json:
    return {"tolerations": [{"key": key, "operator": "Exists"} for key in keys]}


def mounts(claim: str) -> Json:
    return {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]}


def zonal_volume(claim: str, zone: str, access: str = "ReadWriteMany", namespace: str = "default") -> list[Json]:
    """A volume that only nodes in `zone` can mount, or all if that is empty, and the claim that is bound to it."""
    common = {"accessModes": [access], "storageClassName": "zonal"}
    volume = {
        **common,
        "capacity": {"storage": "1Gi"},
        "csi": {"driver": "disk.example.test", "volumeHandle": claim},
        **({"nodeAffinity": {"required": {"nodeSelectorTerms": [_node_term(ZONE, zone)]}}} if zone else {}),
    }
    request = {**common, "volumeName": claim, "resources": {"requests": {"storage": "1Gi"}}}
    bound, completed = {"phase": "Bound"}, {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}}
    return [
        manifest("v1", "PersistentVolume", claim, spec=volume, status=bound),
        manifest("v1", "PersistentVolumeClaim", claim, namespace, completed, spec=request, status=bound),
    ]


def budget(app: str, allowed: int = 1, *, healthy: int = 3, namespace: str = "default", name: str = "") -> Json:
    """A PodDisruptionBudget whose status allows `allowed` disruptions among `healthy` pods."""
    status = {"observedGeneration": 1, "disruptionsAllowed": allowed, "expectedPods": healthy}
    status |= {"currentHealthy": healthy, "desiredHealthy": max(0, healthy - allowed)}
    spec = {"maxUnavailable": allowed, "selector": selects(app)}
    return manifest(
        "policy/v1", "PodDisruptionBudget", name or app, namespace, {"generation": 1}, spec=spec, status=status
    )


def quota(hard: Json, used: Json | None = None, *, name: str = "team", namespace: str = "default", **spec) -> Json:
    """A ResourceQuota. Without `used` it has no status yet."""
    status = {"status": {"hard": hard, "used": used}} if used else {}
    return manifest("v1", "ResourceQuota", name, namespace, spec={"hard": hard, **spec}, **status)


def service(app: str, namespace: str = "default", selector: Json | None = None) -> Json:
    spec = {"selector": selector or {"app": app}, "clusterIP": "None"}
    return manifest("v1", "Service", app, namespace, spec=spec)


def namespace(name: str, labels: Json | None = None) -> Json:
    return manifest("v1", "Namespace", name, meta={"labels": labels or {}})


def priority_class(name: str, value: int) -> Json:
    return manifest("scheduling.k8s.io/v1", "PriorityClass", name, value=value)


def policy(evictor: Json | None = None, **settings) -> Json:
    """A policy of one profile, `main`. A keyword with a capital is a strategy; any other is a key of the policy.

    policy({"nodeFit": True}, RemoveDuplicates={}, guards={"placement": "Fit"})
    """
    strategies = {name: args for name, args in settings.items() if name[0].isupper()}
    configs = [{"name": name, "args": args} for name, args in {"DefaultEvictor": evictor or {}, **strategies}.items()]
    plugins = {
        "deschedule": {"enabled": [name for name in strategies if name not in BALANCE]},
        "balance": {"enabled": [name for name in strategies if name in BALANCE]},
    }
    return {
        "apiVersion": "descheduler/v1alpha2",
        "kind": "DeschedulerPolicy",
        "profiles": [{"name": "main", "pluginConfig": configs, "plugins": plugins}],
        **{key: value for key, value in settings.items() if key not in strategies},
    }
