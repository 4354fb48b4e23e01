"""Figures from metrics.k8s.io."""

from descheduler.cluster.objects import Usage
from testbed.builders import READ_AND_EVICT, policy
from testbed.lab import wait_until
from tests.usage.providers import METRICS_API, metrics_policy, metrics_server, node_use, pod_use, usage_under

LIST_METRICS = {"apiGroups": ["metrics.k8s.io"], "resources": ["nodes", "pods"], "verbs": ["list"]}


def test_a_pod_uses_what_its_containers_use_and_the_right_to_list_is_enough(lab):
    with metrics_server(lab, [node_use("n1", "1500000001n", "2048Ki")], [pod_use("web", "100m", "0", "50000u")]):
        usage, warnings = usage_under(metrics_policy(), lab.grant([LIST_METRICS]))
    assert usage.nodes == {"n1": {"cpu": 1501, "memory": 2 << 20}}
    assert usage.pods == {("default", "web"): {"cpu": 150, "memory": 3 << 20}}
    assert warnings == []


def test_a_stale_or_unsound_figure_is_left_out_and_named(lab):
    nodes = [
        node_use("good", "1", age=120),
        node_use("old", "0", age=400),
        node_use("future", "0", age=-400),
        node_use("blank", "0", "0"),
        node_use("garbled", "lots"),
        node_use("negative", "-1"),
        {**node_use("partial", "0"), "usage": {"memory": "1Gi"}},
        {**node_use("undated", "0"), "timestamp": None},
    ]
    with metrics_server(lab, nodes, [pod_use("good", "1"), pod_use("old", "1", age=400)]):
        usage, warnings = usage_under(metrics_policy(), lab.kubeconfig)
    assert (list(usage.nodes), list(usage.pods)) == (["good"], [("default", "good")])
    assert [warning.removeprefix("the metrics API: left out the ") for warning in warnings] == [
        "nodes garbled, negative, partial and 1 more, whose figure is incomplete or unreadable",
        "nodes future, old, whose figure is more than 5 minutes off this machine's clock",
        "node blank, whose figure shows no memory in use",
        "pod default/old, whose figure is more than 5 minutes off this machine's clock",
    ]


def failure(kubeconfig):
    usage, (warning,) = usage_under(metrics_policy(), kubeconfig)
    assert usage == Usage()
    return warning


def test_a_cluster_without_metrics_server_is_told_to_install_it(lab):
    wait_until(lambda: "metrics.k8s.io" not in str(lab.call("GET", "/apis")), 30, "an earlier test's API to go")
    assert "install metrics-server" in failure(lab.kubeconfig)


def test_a_cluster_may_serve_only_v1(lab):
    with metrics_server(lab, [node_use("n1", "1")], version="v1"):
        usage, warnings = usage_under(metrics_policy(), lab.grant([LIST_METRICS]))
    assert (list(usage.nodes), warnings) == (["n1"], [])


def test_a_missing_rule_is_named_and_half_of_the_figures_are_not_used(lab):
    with metrics_server(lab, [node_use("n1", "1")]):
        warning = failure(lab.grant([{**LIST_METRICS, "resources": ["nodes"]}]))
    assert "list on pods in the API group metrics.k8s.io" in warning


def test_a_metrics_server_that_is_down_or_garbled_gives_no_figures(lab):
    with metrics_server(lab, [node_use("n1", "1")]) as server:
        sound = server.respond
        server.respond = lambda request: sound(request) if request.path == METRICS_API else request.answer({})
        assert "its list of nodes is unreadable" in failure(lab.kubeconfig)
    assert "answered 503" in failure(lab.kubeconfig)


def test_a_policy_that_needs_no_figures_asks_for_none(lab):
    unused = policy(RemoveDuplicates={}, metricsProviders=[{"source": "KubernetesMetrics"}])
    assert usage_under(unused, lab.grant(READ_AND_EVICT)) == (Usage(), [])
