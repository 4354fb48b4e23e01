from descheduler import Rule
from testbed.builders import node, pod, policy, prefers, requires, tolerates, workload
from tests.planned import IMPROVE, landings, plan_of, rules
from tests.planning.moving import RETIRING, draining, failure, plan_after

LOW = {"thresholds": {"cpu": 20}, "targetThresholds": {"cpu": 50}}
SSD = {"disk": "ssd"}
STEER = {"steer": True}


def relieving(moves=STEER, **more):
    return policy(LowNodeUtilization=LOW, guards=IMPROVE, moves=moves, **more)


def busy(name, **options):
    return [node(name, labels=SSD), *workload(name, [name] * 5, spec=prefers("disk", "ssd") | options)]


def test_a_pod_that_would_come_back_is_steered_off_its_node():
    cluster = [*busy("fast"), node("slow")]
    assert set(rules(plan_of(cluster, relieving({}))).values()) == {Rule.PLACEMENT}
    plan = plan_of(cluster, relieving())
    assert [(operation.avoid, *landings(operation).values()) for operation in plan.operations] == [({"fast"}, "slow")]


def test_nothing_is_tainted_for_a_move_that_is_right_by_itself():
    plan = plan_of([*RETIRING, pod("web", "old")], draining(IMPROVE, STEER))
    assert [operation.avoid for operation in plan.operations] == [set()]


def test_a_pod_that_tolerates_the_taint_cannot_be_steered():
    assert not plan_of([*busy("fast", **tolerates("descheduler/avoid")), node("slow")], relieving()).evictions


def test_at_most_twenty_nodes_are_tainted():
    def steered(count):
        cluster = [node("slow"), *(item for index in range(count) for item in busy(f"fast{index}"))]
        return [len(operation.avoid) for operation in plan_of(cluster, relieving()).operations[:1]]

    assert (steered(20), steered(21)) == ([20], [])


def test_a_node_outside_the_policys_selector_is_never_tainted():
    outsider = node("other", "b", labels=SSD), *workload("full", ["other"] * 4)
    cluster = [*busy("fast"), node("slow"), *outsider]
    assert plan_of(cluster, relieving()).operations[0].avoid == {"fast", "other"}
    assert not plan_of(cluster, relieving(nodeSelector="topology.kubernetes.io/zone=a")).evictions


def test_a_node_where_a_replacement_did_not_get_ready_is_steered_around():
    cluster = [*RETIRING, node("broken", cpu=64), pod("web", "old")]
    failures = (failure("other", 0.5, node="broken"),)
    assert rules(plan_after(failures, cluster, draining(IMPROVE, {}))) == {"web": Rule.FAILED_MOVE}
    (operation,) = plan_after(failures, cluster, draining(IMPROVE, STEER)).operations
    assert (operation.avoid, landings(operation)) == ({"broken"}, {"web": "new"})


def swappable(with_siblings=("hot", "cold")):
    nodes = [node("ssd", labels=SSD), node("hdd", labels={"disk": "hdd"}), node("full", cpu=1)]
    return [
        *nodes,
        *(pod(f"{app}-sibling", "full", app=app) for app in with_siblings),
        pod("hot", "hdd", 3000, spec=requires("disk", "ssd")),
        pod("cold", "ssd", 3000, spec=requires("disk", "hdd")),
    ]


def by_affinity(guards=IMPROVE, **more):
    rule = {"nodeAffinityType": ["requiredDuringSchedulingIgnoredDuringExecution"]}
    return policy(RemovePodsViolatingNodeAffinity=rule, guards=guards, **more)


def test_two_pods_that_need_each_others_place_go_together_only_with_moves():
    assert rules(plan_of(swappable(), by_affinity())) == dict.fromkeys(["hot", "cold"], Rule.PLACEMENT)
    plan = plan_of(swappable(), by_affinity(moves={}))
    (operation,) = plan.operations
    assert (landings(operation), plan.refusals) == ({"hot": "ssd", "cold": "hdd"}, ())


def test_a_swap_is_all_or_nothing():
    assert not plan_of(swappable(), by_affinity(moves={}, maxNoOfPodsToEvictTotal=1)).evictions
    assert not plan_of(swappable(), by_affinity({**IMPROVE, "minAvailablePerWorkload": 2}, moves={})).evictions


def test_a_last_ready_replica_is_never_swapped():
    assert not plan_of(swappable(with_siblings=["hot"]), by_affinity(moves={})).evictions


def test_no_swap_is_made_that_a_pending_pod_would_spoil():
    rival = pod("rival", "", 3000, spec={"priority": 10, "preemptionPolicy": "Never"})
    assert not plan_of([*swappable(), rival], by_affinity(moves={})).evictions
