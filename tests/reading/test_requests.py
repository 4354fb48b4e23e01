import pytest

from descheduler.reading.snapshot import cluster_of
from testbed.builders import node, pod

MIB = 2**20


def container(name="main", limits=None, **requests):
    return {"name": name, "resources": {"requests": requests, "limits": limits}}


def sidecar(name, **requests):
    return {**container(name, **requests), "restartPolicy": "Always"}


def read(*containers, status=None, **spec):
    return cluster_of([pod("p", "n1", spec={"containers": list(containers), **spec}, status=status)]).pods[0]


def test_containers_add_up_and_the_pod_counts_as_one():
    spec = read(container(cpu="100m", memory="1Mi"), container(cpu="0.2", **{"example.test/gpu": 1})).spec
    assert spec.requests == {"cpu": 300, "memory": MIB, "example.test/gpu": 1, "pods": 1}
    assert spec.container_resources == {"cpu", "memory", "example.test/gpu"}


def test_the_sum_is_rounded_once():
    assert read(container(memory="500m"), container(memory="500m")).spec.requests["memory"] == 1


def test_the_largest_init_container_counts_for_each_resource_apart():
    inits = [container("a", cpu="2", memory="1Mi"), container("b", cpu="1", memory="2Mi")]
    assert read(container(cpu="1", memory="8Mi"), initContainers=inits).spec.requests == {
        "cpu": 2000,
        "memory": 8 * MIB,
        "pods": 1,
    }


def test_a_sidecar_counts_beside_the_containers_and_the_init_containers_after_it():
    main, setup, proxy = container(cpu="1"), container("setup", cpu="3"), sidecar("proxy", cpu="500m")
    assert read(main, initContainers=[proxy]).spec.requests["cpu"] == 1500
    assert read(main, initContainers=[proxy, setup]).spec.requests["cpu"] == 3500
    assert read(main, initContainers=[setup, proxy]).spec.requests["cpu"] == 3000


def test_pods_of_one_cluster_with_the_same_containers_in_other_roles_are_counted_apart():
    one = container(cpu="1")
    specs = [
        {"containers": [one, one]},
        {"containers": [one], "initContainers": [one]},
        {"containers": [one], "initContainers": [sidecar("main", cpu="1")]},
        {"containers": [one, one], "overhead": {"cpu": "1"}},
        {"containers": [one, one], "resources": {"requests": {"cpu": "4"}}},
    ]
    cluster = cluster_of(pod(f"p{i}", spec=spec) for i, spec in enumerate(specs))
    assert [each.spec.requests["cpu"] for each in cluster.pods] == [2000, 1000, 2000, 3000, 4000]


def test_pod_level_requests_replace_the_sum_and_overhead_is_added():
    spec = read(container(cpu="1", memory="1Mi"), resources={"requests": {"cpu": "2"}}, overhead={"cpu": "50m"}).spec
    assert spec.requests == {"cpu": 2050, "memory": MIB, "pods": 1}


def test_the_score_sees_a_default_for_each_container_that_names_no_request():
    assert read(container(), container(cpu="1"), container(cpu="0", memory="0")).spec.scored_requests == (
        1100,
        400 * MIB,
    )


def test_with_pod_level_requests_the_default_is_only_for_what_nothing_names():
    at_pod_level = {"requests": {"cpu": "2"}}
    assert read(container(memory="1Mi"), container(), resources=at_pod_level).spec.scored_requests == (2000, MIB)
    assert read(container(), resources=at_pod_level).spec.scored_requests == (2000, 200 * MIB)


EXACT = container(cpu="1", memory="1Gi", limits={"cpu": "1000m", "memory": "1024Mi"})


@pytest.mark.parametrize(
    ("containers", "spec", "qos"),
    [
        ([container()], {}, "BestEffort"),
        ([container(cpu="0", **{"example.test/gpu": 1})], {}, "BestEffort"),
        ([container(cpu="1")], {}, "Burstable"),
        ([container(cpu="1", limits={"cpu": "1"})], {}, "Burstable"),
        ([EXACT], {}, "Guaranteed"),
        ([EXACT], {"initContainers": [container()]}, "Burstable"),
        ([container()], {"resources": EXACT["resources"]}, "Guaranteed"),
    ],
)
def test_the_qos_class_follows_from_cpu_and_memory(containers, spec, qos):
    assert read(*containers, **spec).spec.qos == qos


def holding(allocated, running):
    report = {"name": "main", "allocatedResources": {"cpu": allocated}, "resources": {"requests": {"cpu": running}}}
    return {"containerStatuses": [report]}


def test_a_shrinking_pod_holds_the_largest_of_its_figures():
    assert read(container(cpu="1"), container("b", cpu="1"), status=holding("2", "3")).resized == {
        "cpu": 4000,
        "pods": 1,
    }
    assert read(container(cpu="1"), status=holding("2", "1")).resized == {"cpu": 2000, "pods": 1}


@pytest.mark.parametrize(
    "verdict",
    [
        {"resize": "Infeasible"},
        {"conditions": [{"type": "PodResizePending", "status": "True", "reason": "Infeasible"}]},
    ],
)
def test_an_infeasible_resize_holds_only_what_the_pod_has(verdict):
    assert read(container(cpu="64"), container("b", cpu="1"), status=holding("1", "2") | verdict).held["cpu"] == 3000
    assert read(container(cpu="64"), status=holding("1", "2") | {"resize": "Deferred"}).held["cpu"] == 64000


@pytest.mark.parametrize("held", ["1", "1000m", "500m"])
def test_a_pod_that_holds_no_more_than_its_spec_is_not_resized(held):
    assert read(container(cpu="1"), status=holding(held, held)).resized is None


def test_the_largest_requests_add_up_without_wrapping_round():
    huge = {"resources": {"requests": {"memory": "9Ei"}}}
    cluster = cluster_of([node("n1"), pod("a", "n1", container=huge), pod("b", "n1", container=huge)])
    assert cluster.requested("memory").tolist() == [2**64]
