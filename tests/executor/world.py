"""A small cluster in memory, on a clock that only waiting turns: Deployments, ReplicaSets, a scheduler and kubelets.

The real planner, gate and executor run on it. Its controllers keep to the rules that a move relies on, and
tests/moves holds those against the real ones.
"""

import itertools
from collections import defaultdict
from dataclasses import dataclass, field

from msgspec.structs import replace

from descheduler import cluster_of
from descheduler.cluster.cluster import Cluster
from descheduler.cluster.marks import RELEASED, SURPLUS, Mark, mark_of
from descheduler.cluster.objects import Kind
from descheduler.cluster.pods import ContainerState, Pod, PodStatus
from descheduler.cluster.selectors import Selector
from descheduler.cluster.workloads import TEMPLATE_HASH
from testbed.builders import NOW, node
from tests.planning.moving import deployment

START = NOW.timestamp()
TICK = 0.25
PENDING, RUNNING = PodStatus(phase="Pending"), PodStatus(phase="Running", ready=True)
UNREADY = PodStatus(phase="Running")
CRASHED = PodStatus(phase="Running", containers=(ContainerState(restarts=1, waiting_reason="CrashLoopBackOff"),))


@dataclass
class App:
    """A Deployment with a `maxSurge` of 1 and a `maxUnavailable` of 0."""

    name: str
    replicas: int
    deployment: object
    replica_set: object
    template: object
    sets: dict = field(default_factory=dict)
    """How many pods each ReplicaSet wants, by its hash, the oldest first."""
    refusal: str = ""
    """Why no pod can be created."""


class World:
    def __init__(self, nodes=("new",), **apps):
        """Each app is given as the nodes of its pods. The node `old` is retiring."""
        self.now = START
        self.startup, self.shutdown = 2.0, 1.0
        self.starts = lambda pod: RUNNING
        """What becomes of a pod after `startup`; None leaves it Pending."""
        self.destination = None
        """The node for every new pod, or "" for none. By default the emptiest."""
        self.outages, self.on_changes = [], lambda changes: None
        self._objects, self._events, self._numbers = defaultdict(dict), [], itertools.count()
        self._templates, self._cluster, self._serving = {}, None, set()
        self.apps = {}
        for each in cluster_of([node("old", cpu=64, taint="retiring"), *(node(name, cpu=64) for name in nodes)]).nodes:
            self.put(Kind.NODE, each)
        for name, places in apps.items():
            found = cluster_of(deployment(name, places))
            (owner,), (above,) = found.controllers.values(), found.deployments.values()
            app = self.apps[name] = App(name, len(places), above, owner, found.pods[0].template, {"abc": len(places)})
            for pod in found.pods:
                self.put(Kind.POD, replace(pod, template=self._template(app, "abc"), status=RUNNING))
        self.reconcile()

    # What a LiveView offers

    watches_pods = True

    def why_not_current(self):
        return None

    def objects(self, kind, namespace):
        return self._objects[kind]

    def cluster(self, usage=None):
        if self._cluster is None:
            self._cluster = Cluster(
                [each for kind in self._objects.values() for each in kind.values()], exhaustive=True
            )
        return self._cluster

    # What a test looks at, and does

    def pods(self, app=None):
        pods = self._objects[Kind.POD].values()
        return [pod for pod in pods if not pod.terminating and app in (None, pod.template.labels["app"])]

    def places(self, app=None):
        return sorted(pod.node_name for pod in self.pods(app) if not pod.finished)

    def newest(self, app="web"):
        return self.pods(app)[-1]

    def marks(self):
        pods = [pod.name for pod in self.pods() if pod.template.is_released or SURPLUS in pod.template.annotations]
        return pods + [each.name for each in self._objects[Kind.NODE].values() if any(map(mark_of, each.taints))]

    def after(self, seconds, action):
        self._events.append((self.now + seconds, next(self._numbers), action))

    def pass_time(self, seconds=TICK):
        end = self.now + seconds
        while self.now < end:
            self.now += TICK
            for event in sorted(each for each in self._events if each[0] <= self.now):
                self._events.remove(event)
                event[2]()
                # What others do to a pod is no outage of ours.
                self._serving = self._apps_serving()
                self.reconcile()

    def scale(self, name, replicas):
        self.apps[name].replicas = replicas

    def roll_out(self, name):
        self.apps[name].sets[f"v{next(self._numbers)}"] = 0

    def set_status(self, pod, status):
        if (now := self.current(pod)) and not now.terminating:
            self.put(Kind.POD, replace(now, status=status))

    def annotate(self, pod, **changes):
        template = self.current(pod).template
        annotations = {key: value for key, value in {**template.annotations, **changes}.items() if value is not None}
        self.put(Kind.POD, replace(self.current(pod), template=replace(template, annotations=annotations)))

    def delete(self, pod):
        if not (now := self.current(pod)).terminating:
            self.put(Kind.POD, replace(now, terminating=True))
            self.after(self.shutdown, lambda: self._remove(pod))

    def current(self, pod):
        return self._objects[Kind.POD].get(pod.name)

    def release(self, pod, annotation):
        template = self.current(pod).template
        labels = {key: value for key, value in template.labels.items() if key != TEMPLATE_HASH}
        owners = tuple(replace(each, controller=False) for each in template.owners)
        self.put(Kind.POD, replace(self.current(pod), template=replace(template, labels=labels, owners=owners)))
        self.annotate(pod, **{RELEASED: annotation})

    def restore(self, pod):
        template = self.current(pod).template
        labels = {**template.labels, TEMPLATE_HASH: self._hash_of(pod)}
        owners = tuple(replace(each, controller=True) for each in template.owners)
        self.put(Kind.POD, replace(self.current(pod), template=replace(template, labels=labels, owners=owners)))
        self.annotate(pod, **{RELEASED: None})

    def taint(self, name, mark: Mark | None):
        found = self._objects[Kind.NODE][name]
        others = tuple(each for each in found.taints if not mark_of(each))
        self.put(Kind.NODE, replace(found, taints=(*others, mark.taint()) if mark else others))

    def put(self, kind, new):
        old = self._objects[kind].get(new.name)
        if old != new:
            self._objects[kind][new.name], self._cluster = new, None
            self.on_changes([(old, new)])

    # The control plane

    def reconcile(self):
        for app in self.apps.values():
            for _ in range(2):
                self._roll(app)
                for hashed, wanted in app.sets.items():
                    self._replicate(app, hashed, wanted)
            self._publish(app)
        for pod in self.pods():
            if not pod.node_name and (target := self._schedule()):
                self.put(Kind.POD, bound := replace(pod, node_name=target, started=self.now))
                self.after(
                    self.startup, lambda pod=bound: (status := self.starts(pod)) and self.set_status(pod, status)
                )
        serving = self._apps_serving()
        self.outages += [name for name in self._serving - serving if self.apps[name].replicas]
        self._serving = serving

    def _apps_serving(self):
        return {pod.template.labels["app"] for pod in self.pods() if pod.status.ready}

    def _schedule(self):
        def cost(each):
            return bool(each.taints), self.places().count(each.name)

        nodes = [each for each in self._objects[Kind.NODE].values() if each.name != "old"]
        return min(nodes, key=cost).name if self.destination is None else self.destination

    def _roll(self, app):
        *older, newest = sets = app.sets
        active = [hashed for hashed in sets if sets[hashed]]
        if not app.replicas:
            sets.update(dict.fromkeys(sets, 0))
        elif active in ([], [newest]):
            sets[newest] = app.replicas
        else:
            ready = {hashed: sum(pod.status.ready for pod in self._replicas(app, hashed)) for hashed in sets}
            sets[newest] = min(app.replicas, sets[newest] + max(0, app.replicas + 1 - sum(sets.values())))
            spare = sum(sets.values()) - app.replicas - (sets[newest] - ready[newest])
            for hashed in older:
                unhealthy = max(0, min(spare, sets[hashed] - ready[hashed]))
                sets[hashed], spare = sets[hashed] - unhealthy, spare - unhealthy
            spare = min(spare, sum(ready.values()) - app.replicas)
            for hashed in older:
                cut = max(0, min(spare, sets[hashed]))
                sets[hashed], spare = sets[hashed] - cut, spare - cut

    def _replicate(self, app, hashed, wanted):
        pods = self._replicas(app, hashed)
        crowding = [pod.node_name for pod in pods].count

        def first_to_go(pod):
            keep = SURPLUS not in pod.template.annotations
            return bool(pod.node_name), pod.status.ready, keep, -crowding(pod.node_name), -pod.created

        for pod in sorted(pods, key=first_to_go)[: max(0, len(pods) - wanted)]:
            self.delete(pod)
        for _ in range(0 if app.refusal else wanted - len(pods)):
            name = f"{app.name}-{hashed}-{next(self._numbers):04}"
            fields = {"template": self._template(app, hashed), "status": PENDING, "created": self.now, "started": None}
            self.put(Kind.POD, Pod(name=name, uid=name, node_name="", **fields))

    def _replicas(self, app, hashed):
        return [
            pod for pod in self.pods(app.name) if pod.template.labels.get(TEMPLATE_HASH) == hashed and not pod.finished
        ]

    def _publish(self, app):
        for hashed, wanted in app.sets.items():
            name, labels = f"{app.name}-{hashed}", {"app": app.name, TEMPLATE_HASH: hashed}
            failure = app.refusal if len(self._replicas(app, hashed)) < wanted else ""
            fields = {"replicas": wanted, "selector": Selector.of(labels), "replica_failure": failure, "template": None}
            self.put(Kind.REPLICA_SET, replace(app.replica_set, name=name, uid=name, **fields))
        rolling = any(list(app.sets.values())[:-1])
        self.put(Kind.DEPLOYMENT, replace(app.deployment, replicas=app.replicas, rolling_out=rolling, max_surge=1))

    def _template(self, app, hashed):
        name = f"{app.name}-{hashed}"
        if name not in self._templates:
            owner = replace(app.template.owners[0], name=name, uid=name)
            self._templates[name] = replace(
                app.template, labels={"app": app.name, TEMPLATE_HASH: hashed}, owners=(owner,)
            )
        return self._templates[name]

    def _hash_of(self, pod):
        return pod.template.owners[0].name.rpartition("-")[2]

    def _remove(self, pod):
        self._cluster = None
        self.on_changes([(self._objects[Kind.POD].pop(pod.name), None)])
