import subprocess
import sys
from datetime import UTC, datetime, timedelta

import jsonschema
import pytest
import yaml

from descheduler import cluster_of, load_policy, plan
from descheduler.policy.schema import policy_schema
from testbed.builders import NOW, ZONE, apart_from, node, pod, prefers, spread, workload
from tests.commands.sample import ROOT, save
from tests.planning.moving import deployment

EXAMPLES = ROOT / "examples"
STRATEGY = EXAMPLES / "image-strategy"
OPTED_OUT = {"karpenter.sh/do-not-disrupt": "true"}
MAY_GO_DOWN = {"descheduler/allow-outage": "true"}


def planned(example, manifests, now=NOW):
    return plan(cluster_of(manifests), load_policy(EXAMPLES / f"{example}.yaml"), now)


def moves(result):
    return sorted((each.workload.rpartition("/")[2], each.node, each.forecast.likeliest) for each in result.evictions)


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.yaml")), ids=lambda path: path.stem)
def test_each_example_is_valid_guarded_and_listed(path):
    policy = load_policy(path)
    assert policy.warnings == ()
    for profile in policy.profiles:
        assert profile.guards.min_available_per_workload and profile.guards.pause_above_unready_nodes
        only_failed = [step.strategy.name for step in profile.steps] == ["RemoveFailedPods"]
        assert only_failed or profile.evictor.scratch_volumes == ()
    jsonschema.validate(yaml.safe_load(path.read_text()), policy_schema())
    assert f"({path.name})" in (EXAMPLES / "README.md").read_text()


def test_the_charts_policy_moves_what_loses_nothing_and_replaces_what_is_broken():
    def holding(path):
        mounted = {"volumeMounts": [{"name": "v", "mountPath": path}]}
        return {"spec": {"volumes": [{"name": "v", "emptyDir": {}}]}, "container": mounted}

    crashing = {"conditions": [], "containerStatuses": [{"name": "main", "restartCount": 200}]}
    cluster = [
        *(node("old", taint="retiring"), node("n1"), node("n2")),
        *workload("web", ["old", "n1"], **holding("/tmp")),
        *workload("store", ["old", "n1"], **holding("/data")),
        *workload("single", ["old"]),
        *workload("broken", ["n1"], status=crashing),
    ]
    shipped = load_policy(ROOT / "charts/descheduler/values.yaml")
    result = plan(cluster_of(cluster), shipped, NOW)
    assert sorted(each.name for each in result.evictions) == ["broken-0", "web-0"]
    held = {each.name: each.rule for each in result.refusals}
    assert held == {"store-0": "localStorage", "single-0": "minAvailablePerWorkload"}
    assert "pauseWhen" in plan(cluster_of([*cluster, node("down", ready=False)]), shipped, NOW).skipped


def test_after_adding_nodes_a_busy_node_gives_pods_to_the_new_one():
    pods = [*workload("web", ["busy"] * 4), *workload("db", ["busy"], 800, annotations=OPTED_OUT)]
    assert moves(planned("after-adding-nodes", [node("busy"), node("new"), *pods])) == [("web", "busy", "new")]


def test_after_a_zone_outage_replicas_return_but_not_while_nodes_are_down():
    cluster = [node("a1", "a"), node("b1", "b"), *workload("web", ["a1"] * 4, spec=spread("web", ZONE))]
    assert moves(planned("after-a-zone-outage", cluster)) == [("web", "a1", "b1")]
    assert moves(planned("after-a-zone-outage", [*cluster, node("b2", "b", ready=False)])) == []


@pytest.mark.parametrize("rule", [spread("web", ZONE, when="ScheduleAnyway"), apart_from("web", ZONE, 100), {}])
def test_after_a_zone_outage_replicas_return_under_soft_rules_and_none(rule):
    cluster = [node("a1", "a"), node("a2", "a"), node("b1", "b"), *workload("web", ["a1", "a2"], spec=rule)]
    assert [landing for _, _, landing in moves(planned("after-a-zone-outage", cluster))] == ["b1"]


def test_after_a_reboot_single_replicas_surge_onto_the_empty_node():
    apps = [each for index in range(12) for each in deployment(f"app{index}", [f"n{index % 2}"])]
    result = planned("after-a-reboot", [node("n0"), node("n1"), node("rebooted"), *apps])
    assert [(e.method, e.outage, e.forecast.likeliest) for e in result.evictions] == [("surge", False, "rebooted")] * 4


def test_back_to_spot_nodes_go_as_many_pods_as_fit():
    apps = [each for index in range(3) for each in deployment(f"app{index}", ["n1"], spec=prefers("capacity", "spot"))]
    nodes = [node("n1"), node("spot", cpu=1, labels={"capacity": "spot"})]
    result = planned("back-to-spot-nodes", [*nodes, *apps])
    assert [(each.method, each.forecast.likeliest) for each in result.evictions] == [("surge", "spot")] * 2


def test_retiring_nodes_lose_one_replica_at_a_time_and_only_pods_that_fit():
    nodes = [node("old", cpu=16, taint="retiring=true"), node("gpu", taint="gpu"), node("new")]
    result = planned(
        "retiring-nodes",
        [
            *nodes,
            *workload("web", ["old", "old"]),
            *workload("huge", ["old", "gpu"], 8000),
            *workload("train", ["gpu"]),
        ],
    )
    assert moves(result) == [("web", "old", "new")]
    assert sorted(each.rule for each in result.refusals) == ["maxUnavailablePerWorkload", "placement"]


def test_packing_empties_an_idle_node_only_if_all_of_its_pods_can_go():
    pods = [
        *workload("base", ["full"], 2500),
        *workload("web", ["idle"], 300, annotations=MAY_GO_DOWN),
        *workload("api", ["stuck"], 100, annotations=MAY_GO_DOWN),
        *workload("db", ["stuck"], 100, annotations=OPTED_OUT),
    ]
    result = planned("packing-for-an-autoscaler", [node("full"), node("idle"), node("stuck"), *pods])
    assert moves(result) == [("web", "idle", "full")]


def test_clearing_takes_old_failed_pods_but_not_those_of_jobs():
    failed = {"phase": "Failed"}
    pods = [
        pod("old", "n1", status=failed),
        pod("bare", "n1", status=failed, owner=None),
        pod("fresh", "n1", status=failed, born=NOW - timedelta(minutes=10)),
        pod("job", "n1", status=failed, owner="Job"),
        pod("running", "n1"),
    ]
    result = planned("clearing-failed-pods", [node("n1"), node("n2"), *pods])
    assert sorted(each.name for each in result.evictions) == ["bare", "old"]


@pytest.mark.parametrize(("day", "hour", "is_open"), [(6, 1, True), (6, 4, False), (6, 0, False), (10, 1, False)])
def test_nights_only_evicts_on_weekday_nights_in_berlin(day, hour, is_open):
    cluster = [node("n1"), node("n2"), *workload("web", ["n1", "n1"])]
    result = planned("nights-only", cluster, datetime(2026, 1, day, hour, 30, tzinfo=UTC))
    assert moves(result) == ([("web", "n1", "n2")] if is_open else [])


@pytest.fixture
def installed_strategy(tmp_path, monkeypatch):
    """A wheel on the path is as good as installed, entry points and all."""
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path / "dist"]
    subprocess.run(build, cwd=STRATEGY, check=True, capture_output=True)
    monkeypatch.syspath_prepend(next((tmp_path / "dist").glob("*.whl")))
    yield
    sys.modules.pop("image_strategy", None)


def test_a_third_party_strategy_runs_behind_the_same_gate(run, installed_strategy):
    old = {"image": "example.test/proxy:1.4"}
    pods = [
        *workload("old", ["n1", "n1"], container=old),
        pod("new", "n1", container={"image": "example.test/proxy:2.0"}),
        pod("system", "n1", container=old, namespace="kube-system"),
        pod("daemon", "n1", container=old, owner="DaemonSet"),
    ]
    save([node("n1"), node("n2"), *pods])
    result = run(f"descheduler plan --snapshot cluster.json --policy-config-file '{STRATEGY}/policy.yaml' -o json")
    assert result.evicted == ["default/old-0"]
    assert result.json["evictions"][0]["reason"] == "runs the withdrawn image example.test/proxy:1.4"
    assert [(each["name"], each["rule"]) for each in result.json["heldBack"]] == [
        ("daemon", "daemonSet"),
        ("old-1", "maxUnavailablePerWorkload"),
    ]
    jsonschema.validate(yaml.safe_load((STRATEGY / "policy.yaml").read_text()), run("descheduler schema").json)


def test_a_strategy_that_is_not_installed_is_refused(run):
    assert "unknown plugin" in run(f"descheduler validate '{STRATEGY}/policy.yaml'").err
