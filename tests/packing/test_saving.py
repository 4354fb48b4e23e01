"""Only what an autoscaler will remove counts, at its true price, and the rest is explained."""

import pytest

from descheduler import cluster_of
from descheduler.planning.simulation import nodes_in_use
from testbed.builders import node, pod, workload
from tests.packing.clusters import ONE_AND_TWO, freed, kept, nodes, packing, replicas
from tests.planned import landings, plan_of

CAPACITY = "eks.amazonaws.com/capacityType"
MIXED = [node("n1", labels={"type": "m", CAPACITY: "SPOT"}), node("n2", labels={"type": "m", CAPACITY: "ON_DEMAND"})]


def prices(result):
    return {outcome.name: outcome.per_hour for outcome in result.nodes}


def test_a_control_plane_node_is_not_emptied():
    cluster = [node("n1", labels={"node-role.kubernetes.io/control-plane": ""}), node("n2"), *ONE_AND_TWO]
    assert kept(plan_of(cluster, packing()))["n1"][1] == "the node belongs to the control plane"


@pytest.mark.parametrize(
    "annotations",
    [{"karpenter.sh/do-not-disrupt": "true"}, {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}],
)
def test_a_daemon_that_forbids_the_removal_of_its_node_keeps_it(annotations):
    agent = replicas("agent", ["n1"], 100, kind="DaemonSet", annotations=annotations)
    result = plan_of([*nodes(2), *ONE_AND_TWO, *agent], packing())
    assert (freed(result), kept(result)["n1"][0]) == (["n2"], "default/agent-0")


@pytest.mark.parametrize(("millicpu", "warns"), [(2000, False), (2100, True)])
def test_it_warns_where_daemons_alone_keep_a_node_above_half(millicpu, warns):
    cluster = [*nodes(2), pod("one", "n1"), pod("bare", "n2", owner=None)]
    result = plan_of([*cluster, *replicas("agent", ["n1"], millicpu, kind="DaemonSet")], packing())
    assert (freed(result), "DaemonSets request over half of n1" in result.strategies[0].summary) == (["n1"], warns)


def test_several_labels_decide_the_price():
    costs = {"label": ["type", CAPACITY], "perHour": {"m/SPOT": 0.1, "m/ON_DEMAND": 0.3}}
    result = plan_of([*MIXED, *ONE_AND_TWO], packing({"costs": costs}))
    assert prices(result) == {"n1": 0.1, "n2": 0.3}
    assert (freed(result), [operation.saves_per_hour for operation in result.operations]) == (["n1"], [0.1])


def test_a_label_that_only_spot_nodes_have_is_left_out_for_the_others():
    cluster = [node("n1", labels={"type": "m", "cloud.google.com/gke-spot": "true"}), node("n2", labels={"type": "m"})]
    costs = {"label": ["type", "cloud.google.com/gke-spot"], "perHour": {"m/true": 0.1, "m": 0.3}}
    assert prices(plan_of([*cluster, *ONE_AND_TWO], packing({"costs": costs}))) == {"n1": 0.1, "n2": 0.3}


def test_a_spot_node_does_not_get_the_price_of_its_like_on_demand():
    result = plan_of([*MIXED, *ONE_AND_TWO], packing({"costs": {"label": "type", "perHour": {"m": 0.3}}}))
    assert prices(result) == {"n1": None, "n2": 0.3}
    assert f"no price for the spot nodes n1: add {CAPACITY} to costs.label" in result.strategies[0].summary


def test_a_node_that_comes_into_use_is_reported():
    cluster = [*nodes(2), node("large", cpu=8), pod("one", "n1", 3000), pod("two", "n2", 3000)]
    assert [outcome.name for outcome in plan_of(cluster, packing()).nodes if outcome.opened] == ["large"]


def test_its_own_pod_as_a_cron_job_keeps_no_node_and_is_not_moved():
    own = workload("run", ["n1"], 100, kind="Job", labels={"app.kubernetes.io/name": "descheduler"})
    own[1]["spec"]["priority"] = 2_000_000_000
    result = plan_of([*nodes(2), *ONE_AND_TWO, *own], packing())
    assert (landings(result), freed(result)) == ({"one": "n2"}, ["n1"])
    assert nodes_in_use(cluster_of([*nodes(1), *own])) == set()


def test_every_kind_of_pod_that_keeps_a_node_is_named_with_its_remedy():
    critical = pod("dns", "n1", spec={"priority": 2_000_000_000})
    cluster = [*nodes(2), critical, *workload("db", ["n1"], kind="StatefulSet"), pod("bare", "n2", owner=None)]
    document = packing(guards={"minAvailablePerWorkload": 1})
    assert {outcome.name: sorted(outcome.obstacles) for outcome in plan_of(cluster, document).nodes} == {
        "n1": [
            ("single StatefulSets", 'a second replica, or the annotation descheduler/allow-outage: "true"'),
            ("system-critical pods", "podProtections.defaultDisabled: [SystemCriticalPods]"),
        ],
        "n2": [("pods without an owner", "a controller for each")],
    }
