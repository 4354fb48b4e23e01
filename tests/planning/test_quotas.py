"""A surge needs room for one more pod under every ResourceQuota that covers it."""

import pytest

from descheduler import Cluster, cluster_of, plan, policy_of
from descheduler.cluster.marks import RELEASED
from descheduler.cluster.objects import Kind
from descheduler.cluster.quotas import exceeded_quota
from descheduler.planning.results import CycleSoFar
from testbed.builders import NOW, ZONE, apart_from, merged, namespace, pod, priority_class, quota
from testbed.lab import LabError, wait_until
from tests.planned import details, evicted, plan_of
from tests.planning.moving import RETIRING, draining, methods, of_kind, single

LIMITED = {"resources": {"limits": {"cpu": "2", "example.test/gpu": "1"}, "requests": {"example.test/gpu": "1"}}}
NODES = [
    {**each, "status": {"allocatable": {**each["status"]["allocatable"], "example.test/gpu": 4}}} for each in RETIRING
]
WEB = single(container=LIMITED, spec={"priorityClassName": "gold"})


def full(**spec):
    return quota({"pods": "1"}, {"pods": "1"}, **spec)


def by_class(operator, *values):
    expression = {"scopeName": "PriorityClass", "operator": operator, "values": list(values)}
    return full(scopeSelector={"matchExpressions": [expression]})


@pytest.mark.parametrize(
    ("resource", "used", "too_little", "enough"),
    [
        ("pods", "3", "3", "4"),
        ("count/pods", "3", "3", "4"),
        ("cpu", "500m", "999m", "1"),
        ("requests.cpu", "500m", "999m", "1"),
        ("requests.memory", "1000Mi", "1999Mi", "2000Mi"),
        ("limits.cpu", "2", "3999m", "4"),
        ("requests.example.test/gpu", "1", "1", "2"),
    ],
)
def test_a_pod_surges_only_if_its_extra_replica_passes_the_quota(resource, used, too_little, enough):
    def planned(hard):
        return plan_of([*NODES, *WEB, quota({resource: hard}, {resource: used})], draining())

    assert methods(planned(enough)) == {"web": "surge"}
    assert details(planned(too_little))["web-0"].endswith(f"would exceed the quota team on {resource}")


@pytest.mark.parametrize(
    ("limit", "covers"),
    [
        (full(namespace="other"), False),
        (full(scopes=["BestEffort"]), False),
        (full(scopes=["Terminating"]), False),
        (full(scopes=["CrossNamespacePodAffinity"]), False),
        (full(scopes=["NotBestEffort", "NotTerminating"]), True),
        (by_class("In", "gold"), True),
        (by_class("In", "silver"), False),
        (by_class("NotIn", "gold"), False),
        (by_class("Exists"), True),
        (quota({"secrets": "1", "limits.memory": "1Gi"}, {"secrets": "9", "limits.memory": "2Gi"}), False),
        (quota({"pods": "1"}), True),
        (quota({"pods": "2"}), False),
    ],
)
def test_which_quotas_cover_a_pod(limit, covers):
    assert evicted([*NODES, *WEB, limit], draining()) == ([] if covers else ["web-0"])


def test_an_affinity_to_other_namespaces_is_a_scope():
    web = single(spec=apart_from("db", ZONE, namespaces=["shop"]))
    assert not evicted([*RETIRING, *web, full(scopes=["CrossNamespacePodAffinity"])], draining())


def test_the_surges_of_a_cycle_share_the_quota():
    cluster = [*RETIRING, *single("a"), *single("b"), *single("c"), quota({"pods": "5"}, {"pods": "3"})]
    result = plan_of(cluster, draining())
    assert methods(result) == {"a": "surge", "b": "surge"}
    assert "the quota team on pods, beside the replacements of this cycle" in details(result)["c-0"]


def test_a_surge_under_way_is_not_counted_again_beside_the_quotas_status():
    first, rest = single("a"), [*RETIRING, *single("b")]
    planned = plan_of([*rest, *first, quota({"pods": "4"}, {"pods": "2"})], draining())
    of_kind("Pod", first)["metadata"]["annotations"] = {RELEASED: "hash=abc,deadline=1"}
    later = [*rest, *first, pod("a-new", "new", app="a"), quota({"pods": "4"}, {"pods": "3"})]
    assert methods(plan_of(later, draining(), so_far=CycleSoFar(evicted=planned.evictions[:1]))) == {"b": "surge"}


def test_a_role_that_may_not_list_quotas_surges_without_a_warning():
    cluster = Cluster(cluster_of([*RETIRING, *single()]).objects(), {Kind.QUOTA: "forbidden"})
    result = plan(cluster, policy_of(draining()), NOW)
    assert (methods(result), result.warnings) == ({"web": "surge"}, ())


def test_the_api_server_refuses_the_same_pods(lab):
    sidecar = {"name": "proxy", "image": "i", "restartPolicy": "Always", "resources": {"limits": {"cpu": "1"}}}
    spec = {"priorityClassName": "gold", "initContainers": [sidecar], **apart_from("db", ZONE, namespaces=["shop"])}
    quotas = [
        *(
            quota({name: hard}, {name: "1"})
            for name, most in (("cpu", 2500), ("limits.cpu", 4000))
            for hard in (f"{most - 1}m", f"{most}m")
        ),
        *(
            full(scopes=[scope])
            for scope in ("Terminating", "NotTerminating", "BestEffort", "CrossNamespacePodAffinity")
        ),
        by_class("In", "gold"),
        by_class("NotIn", "gold"),
    ]
    spaces = [f"team-{index}" for index in range(len(quotas))]
    quotas = [merged(each, {"metadata": {"namespace": space}}) for each, space in zip(quotas, spaces, strict=True)]
    lab.load([priority_class("gold", 1), *map(namespace, spaces)])
    lab.etcd.store(quotas)

    def create(space):
        made = pod("web", owner=None, namespace=space, spec=spec, container=LIMITED)
        try:
            return lab.call("POST", f"/api/v1/namespaces/{space}/pods?dryRun=All", made)
        except LabError as error:
            assert "exceeded quota" in str(error)

    defaulted = create("default")
    cluster = cluster_of([*quotas, *(merged(defaulted, {"metadata": {"namespace": space}}) for space in spaces)])
    foretold = [each.namespace for each in cluster.pods if exceeded_quota(cluster, each.template, {})]
    assert len(foretold) == 5
    wait_until(lambda: [space for space in spaces if not create(space)] == foretold, what="the same refusals")
