"""What `drain` and `move` say that they would do."""

import json
import re

import pytest

from testbed.builders import budget, node, pod, tolerates, workload
from tests.commands.sample import ROOT, save
from tests.planning.moving import deployment, single

NODES = [node("old", labels={"pool": "v1"}), node("new", labels={"pool": "v2"})]
DRY = "--dry-run --snapshot cluster.json"
EMPTY_DIR = {"volumes": [{"name": "work", "emptyDir": {}}]}
OPTED_OUT = {"karpenter.sh/do-not-disrupt": "true"}
PAGE = ROOT / "docs" / "draining.md"


@pytest.fixture
def dry(run):
    def dry(line, status):
        result = run(f"descheduler {line} {DRY} -o json")
        assert result.status == status, result
        return json.loads(result.out)

    return dry


@pytest.fixture
def text(run):
    return lambda line: " ".join(run(f"descheduler {line} {DRY}").out.split())


def going(result):
    return [(each["name"], each["method"], *each["forecast"]) for each in result["evictions"]]


def staying(result):
    return {each["name"]: (each["rule"], each["flags"]) for each in result["remaining"]}


def test_every_pod_goes_once_but_for_daemonsets_and_a_budget_only_sets_the_pace(dry):
    api = [*workload("api", ["old", "old", "older"], 100), budget("api")]
    agents = workload("agent", ["old", "new"], kind="DaemonSet")
    save([*NODES, node("older", cpu=64, labels={"pool": "v1"}), *api, *agents, *single()])
    result = dry("drain -l pool=v1", 0)
    assert sorted(going(result)) == [*((f"api-{i}", "evict", "new") for i in range(3)), ("web-0", "surge", "new")]
    assert (result["drained"], result["remaining"], result["dryRun"]) == (["old", "older"], [], True)


@pytest.mark.parametrize(
    ("objects", "rule", "flags"),
    [
        (single(spec=EMPTY_DIR), "localStorage", ["--delete-emptydir-data"]),
        (single(annotations=OPTED_OUT), "honorOptOuts", ["--force"]),
        ([pod("web-0", "old", owner=None)], "noOwner", ["--force"]),
        (workload("web", ["old"], kind="StatefulSet"), "minAvailablePerWorkload", ["--allow-outage"]),
        (single(spec={"nodeSelector": {"pool": "v1"}}), "minAvailablePerWorkload", ["--require-fit=false"]),
        (
            workload("web", ["old"], kind="StatefulSet", spec=EMPTY_DIR),
            "localStorage",
            ["--delete-emptydir-data", "--allow-outage"],
        ),
    ],
)
def test_a_pod_that_stays_goes_with_the_flags_that_are_named_for_it(dry, text, objects, rule, flags):
    save([*NODES, *objects])
    result = dry("drain old", 2)
    assert (staying(result), result["evictions"], result["drained"]) == ({"web-0": (rule, flags)}, [], [])
    assert f"pass `{' '.join(flags)}`" in text("drain old")
    assert [each["name"] for each in dry(f"drain old {' '.join(flags)}", 0)["evictions"]] == ["web-0"]


def test_a_scratch_volume_keeps_no_pod(dry):
    save([*NODES, *single(spec=EMPTY_DIR)])
    assert going(dry("drain old --scratch-volumes=logs,wo*", 0)) == [("web-0", "surge", "new")]


def test_no_flag_overrides_a_budget_and_none_is_advised_for_a_pod_that_one_would_still_keep(dry, text):
    save([*NODES, *workload("db", ["old", "new"], spec=EMPTY_DIR), budget("db", 0, healthy=2)])
    everything = "--force --allow-outage --delete-emptydir-data --require-fit=false"
    assert staying(dry(f"drain old {everything}", 2)) == {"db-0": ("disruptionBudget", [])}
    said = text("drain old")
    assert "No flag would let it go: the budget db is spent" in said
    assert "--" not in said


def test_the_pods_for_which_no_room_is_left_are_named(dry, text):
    save([node("old"), node("new", cpu=1), *single("a", millicpu=800), *single("b", millicpu=800)])
    result = dry("drain old", 2)
    assert (going(result), list(staying(result))) == ([("a-0", "surge", "new")], ["b-0"])
    assert "2 pods would move, 2 by surge, 1 with no room until a node is added." in text(
        "drain old --require-fit=false"
    )


def test_draining_every_node_moves_nothing(dry, text):
    save([*NODES, node("control-plane", taint="control-plane"), *single()])
    result = dry("drain old new", 2)
    assert (result["evictions"], staying(result)) == ([], {"web-0": ("placement", ["--require-fit=false"])})
    assert text("drain old new").startswith("Nothing is cordoned or moved: no other node is left that takes pods.")


def test_where_every_node_is_tainted_one_pod_that_stays_does_not_stop_the_drain(dry):
    pods = [*single(spec=tolerates("team")), *single("huge", millicpu=9000, spec=tolerates("team"))]
    save([node("old", taint="team"), node("new", taint="team"), *pods])
    assert going(dry("drain old", 2)) == [("web-0", "surge", "new")]


def test_a_workload_that_loses_a_zone_is_warned_of(dry):
    save([node("old"), node("new", "b"), *deployment("web", ["old", "new"])])
    assert dry("drain old", 0)["warnings"] == [
        "these are expected to end up in fewer zones than now: default/Deployment/web"
    ]


def test_a_pod_selector_leaves_the_other_pods_and_says_so(dry, text):
    save([*NODES, *single(), *single("api")])
    assert going(dry("drain old --pod-selector app=api", 0)) == [("api-0", "surge", "new")]
    assert "would be drained of the pods that match" in text("drain old --pod-selector app=api")


@pytest.mark.parametrize(
    "line",
    [
        "node/old --ignore-daemonsets --delete-emptydir-data --force --timeout=300s --grace-period=-1",
        "--selector=pool=v1 --ignore-daemonsets=true --delete-local-data --grace-period 30 --timeout 0",
        "old --chunk-size=100 --skip-wait-for-delete-timeout=60 --disable-eviction=false",
    ],
)
def test_the_words_of_kubectl_drain_are_understood(run, line):
    save([*NODES, *single()])
    result = run(f"kubectl deschedule drain {line} --dry-run=client --snapshot cluster.json -o json")
    assert result.evicted == ["default/web-0"]


@pytest.mark.parametrize(
    ("line", "error"),
    [
        ("drain olf", "there is no node olf"),
        ("drain -l pool=v3", "no node matches the selector pool=v3"),
        ("drain -l ''", "--selector is empty"),
        ("drain", "name the nodes to drain, or give --selector"),
        ("drain old -l pool=v1", "but not both"),
        ("drain old --disable-eviction", "a disruption budget is never overridden"),
        ("drain old --timeout=5", "--timeout: "),
        ("drain old --ready-within=0s", "--ready-within must be at least 1s"),
        ("move web-1", "there is no pod default/web-1"),
        ("move web-0 --to nex", "there is no node nex"),
        ("move web-0 --to ''", "--to is empty"),
        ("move web-0 --to old", "is on old already"),
    ],
)
def test_a_mistake_is_an_error(run, line, error):
    save([*NODES, *single()])
    assert error in run(f"descheduler {line} {DRY}").error


def test_a_snapshot_is_only_for_a_dry_run(run):
    assert "--snapshot needs --dry-run" in run("descheduler drain old --snapshot cluster.json").error


@pytest.mark.parametrize(("to", "landing"), [("", "new"), ("--to small", "small"), ("--to size=s", "small")])
def test_a_move_takes_one_pod_to_where_it_is_asked(dry, to, landing):
    small = node("small", cpu=1, labels={"size": "s"})
    save([node("old", cpu=64), node("new"), small, *single(), *single("other")])
    assert going(dry(f"move default/web-0 {to}", 0)) == [("web-0", "surge", landing)]


@pytest.mark.parametrize(
    ("objects", "words", "detail"),
    [
        (single(), "--to gpu", "it cannot run on gpu: an untolerated taint"),
        (workload("web", ["old"], kind="StatefulSet"), "", "its workload would have 0 Ready"),
        (workload("web", ["old"], kind="DaemonSet"), "--force", "it belongs to a DaemonSet"),
        ([pod("web-0", "old", owner=None)], "--force --to new", "nothing would recreate it"),
    ],
)
def test_a_move_that_cannot_be_promised_is_not_made(dry, objects, words, detail):
    save([*NODES, node("gpu", taint="gpu"), *objects])
    result = dry(f"move web-0 {words}", 2)
    assert result["evictions"] == []
    assert result["remaining"][0]["detail"].startswith(detail)


def first_column(heading):
    section = PAGE.read_text().split(f"# {heading}\n")[1].split("\n#")[0]
    spans = re.findall("`([^`]+)`", "".join(re.findall(r"^\|([^|]*)", section, re.MULTILINE)))
    return {each.partition("=")[0] for each in spans}


def test_the_manual_lists_every_flag_and_every_key(dry, run):
    save([*NODES, *single()])
    assert first_column("JSON") == dry("drain old", 0).keys()
    shown = re.findall(r"^  (-.*)", run("descheduler drain --help").out, re.MULTILINE)
    assert first_column("Flags") == set(re.findall(r"(?<!\S)--?[a-z-]+", " ".join(shown)))
