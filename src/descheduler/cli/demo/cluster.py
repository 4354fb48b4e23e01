"""The cluster and the policy of `demo`."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import Any

from descheduler.cluster.nodes import HOSTNAME, ZONE
from descheduler.cluster.workloads import TEMPLATE_HASH

Manifest = dict[str, Any]

STORY = (
    "A cluster of nine nodes. Zone c is back after an outage and nearly empty. node-a3 is being retired: it has the "
    "only GPU, and the only replica of shop/payments. The same policy is simulated twice: as the Go descheduler would "
    "apply it, and with guards.",
    "A guard is a rule in the policy that every eviction must pass. Here a pod goes only if the forecast has its "
    "replacement land where it helps, and only a quarter of a workload goes at a time. A single replica moves by "
    "surge: its replacement starts first, so it has no outage.",
)
NOW = datetime(2026, 1, 6, 8, tzinfo=UTC)
POD_TO_EXPLAIN = "ml/trainer-0"
POLICY = """\
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
# Remove guards and moves to see what the strategies do unchecked.
guards:
  placement: Improve
  maxUnavailablePerWorkload: 25%
  minAvailablePerWorkload: 1
  honorOptOuts: true
  pauseWhen: {unreadyNodes: 20%}
moves:
  surge: WhenNeeded
profiles:
  - name: default
    pluginConfig:
      - name: DefaultEvictor
        args:
          podProtections:
            config: {PodsWithLocalStorage: {scratchVolumes: []}}
      - name: RemovePodsViolatingNodeTaints
      - name: RemovePodsHavingTooManyRestarts
        args: {podRestartThreshold: 100}
      - name: RemoveDuplicates
      - name: RemovePodsViolatingTopologySpreadConstraint
      - name: LowNodeUtilization
        args:
          thresholds: {cpu: 30, memory: 30, pods: 30}
          targetThresholds: {cpu: 60, memory: 60, pods: 60}
    plugins:
      deschedule:
        enabled: [RemovePodsViolatingNodeTaints, RemovePodsHavingTooManyRestarts]
      balance:
        enabled: [RemovePodsViolatingTopologySpreadConstraint, RemoveDuplicates, LowNodeUtilization]
"""

_CREATED = "2026-01-05T08:00:00Z"
_NODES = "a1 a2 a3 b1 b2 b3 c1 c2 c3"
_GPU = "example.com/gpu"


def manifests() -> list[Manifest]:
    over_zones = {"topologyKey": ZONE, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": _app("web")}
    fast_disk = {
        "weight": 100,
        "preference": {"matchExpressions": [{"key": "disk", "operator": "In", "values": ["nvme"]}]},
    }
    near_fast_disk = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [fast_disk]}}
    return [
        *map(_node, _NODES.split()),
        *_workload("kube-system/log-agent", _NODES, 200, kind="DaemonSet", tolerations=[{"operator": "Exists"}]),
        *_workload("shop/web", "a1 a1 a2 a2 a3 b1 b2 b3 b3", 700, topologySpreadConstraints=[over_zones]),
        *_workload("shop/checkout", "a1 a1 a1 a1", 500),
        *_workload("shop/catalog", "a2 a3 b2 b3", 1000),
        *_workload("shop/mailer", "b3", 300, restarts=214, ready=False),
        # A single replica, which an eviction would take down.
        *_workload("shop/payments", "a3", 400, kind="Deployment"),
        *_workload("search/indexer", "a1 a2 b2", 1500),
        *_workload("search/query", "a2 a3 b2 b3", 800),
        *_workload("data/queue", "a2 b2 b3", 900, kind="StatefulSet"),
        # Duplicates, which the scheduler puts straight back.
        *_workload("data/cache", "b1 b1 b1 b1", 800, affinity=near_fast_disk),
        # On the retiring node, with nowhere else to go. It may be restarted, so only the forecast keeps it.
        *_workload("ml/trainer", "a3", 2000, gpus=1, annotations={"descheduler/allow-outage": "true"}),
    ]


def _node(short_name: str) -> Manifest:
    name = f"node-{short_name}"
    labels = {HOSTNAME: name, ZONE: f"zone-{short_name[0]}", "disk": "nvme" if short_name == "b1" else "ssd"}
    room = {"cpu": "8", "memory": "32Gi", "pods": "40"}
    spec = {}
    if short_name == "a3":
        room[_GPU] = "1"
        spec = {"taints": [{"key": "retiring", "effect": "NoSchedule"}]}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": labels, "creationTimestamp": _CREATED},
        "spec": spec,
        "status": {"capacity": room, "allocatable": room, "conditions": [{"type": "Ready", "status": "True"}]},
    }


def _workload(
    full_name: str,
    nodes: str,
    millicpu: int,
    *,
    kind: str = "ReplicaSet",
    gpus: int = 0,
    restarts: int = 0,
    ready: bool = True,
    annotations: dict[str, str] | None = None,
    **spec: Any,
) -> list[Manifest]:
    """A controller, and a pod on each of `nodes`."""
    namespace, name = full_name.split("/")
    requests = {"cpu": f"{millicpu}m", "memory": f"{millicpu * 3}Mi", **({_GPU: str(gpus)} if gpus else {})}
    container = {"name": name, "image": f"example.com/{name}:1", "resources": {"requests": requests}}
    controllers = [_controller(kind, namespace, name, name, nodes)]
    labels = {"app": name}
    if kind == "Deployment":
        labels[TEMPLATE_HASH] = "7d9f"
        replica_set = _controller("ReplicaSet", namespace, f"{name}-7d9f", name, nodes)
        replica_set["metadata"]["ownerReferences"] = [_reference(controllers[0])]
        replica_set["spec"]["selector"] = {"matchLabels": labels}
        controllers.append(replica_set)
    shared = {
        "namespace": namespace,
        "labels": labels,
        **({"annotations": annotations} if annotations else {}),
        "ownerReferences": [_reference(controllers[-1])],
        "creationTimestamp": _CREATED,
    }
    pods = [
        {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": f"{name}-{index}", "uid": f"{full_name}-{index}", **shared},
            "spec": {"nodeName": f"node-{node}", "containers": [container], **spec},
            "status": {
                "phase": "Running",
                "startTime": _CREATED,
                "conditions": [{"type": "Ready", "status": str(ready)}],
                "containerStatuses": [{"name": name, "restartCount": restarts}],
            },
        }
        for index, node in enumerate(nodes.split())
    ]
    return [*controllers, *pods]


def _controller(kind: str, namespace: str, name: str, app: str, nodes: str) -> Manifest:
    replicas = len(nodes.split())
    return {
        "apiVersion": "apps/v1",
        "kind": kind,
        "metadata": {"namespace": namespace, "name": name, "uid": f"{namespace}/{name}"},
        "spec": {"selector": _app(app), **({} if kind == "DaemonSet" else {"replicas": replicas})},
        **({"status": {"replicas": replicas, "updatedReplicas": replicas}} if kind == "Deployment" else {}),
    }


def _reference(owner: Manifest) -> Manifest:
    name, uid = owner["metadata"]["name"], owner["metadata"]["uid"]
    return {"apiVersion": "apps/v1", "kind": owner["kind"], "name": name, "uid": uid, "controller": True}


def _app(name: str) -> Manifest:
    return {"matchLabels": {"app": name}}
