import io
import json
import sys
from pathlib import Path

import pytest

from testbed.builders import node, policy, workload
from tests.commands.sample import CLUSTER, FILES, POLICY, save
from tests.report.results import MANIFESTS
from tests.usage.providers import metrics_policy, prometheus_policy

AT = "--now 2026-01-06T08:00:00Z"


@pytest.mark.parametrize("program", ["descheduler", "kubectl deschedule"])
def test_plan_names_the_pods_and_where_they_land(run, program):
    result = run(f"{program} plan {FILES} -o json")
    assert sorted(result.evicted) == ["default/api-0", "shop/web-0"]
    assert [each["forecast"] for each in result.json["evictions"]] == [{"new": 1}] * 2
    assert result.err == ""


@pytest.mark.parametrize("command", ["plan", "explain shop/web-0", "simulate"])
def test_results_go_to_standard_output_and_warnings_once_to_standard_error(run, command):
    Path("policy.yaml").write_text(json.dumps({**POLICY, "owner": "platform"}))
    text, html, as_json = (run(f"descheduler {command} {FILES} -o {form}") for form in ("text", "html", "json"))
    assert "RemovePodsViolatingNodeTaints" in text.out and "owner" not in text.out
    assert html.out.lower().startswith("<!doctype html>") and "web" in html.out
    assert "web-0" in str(as_json.json)
    for result in (text, html, as_json):
        assert result.status == 0
        assert result.err.startswith("warning: policy.yaml:1: owner") and result.err.count("\n") == 1


def test_a_namespace_narrows_what_is_shown_and_not_what_is_planned(run):
    shown = run(f"descheduler plan {FILES} -o json -n shop")
    assert (shown.evicted, shown.json["strategies"][0]["evictions"]) == (["shop/web-0"], 1)
    assert "Not shown: 1 eviction" in shown.err
    assert shown.json["strategies"][0]["summary"] == "in other namespaces: 1 evicted and 0 held back"
    Path("policy.yaml").write_text(json.dumps({**POLICY, "maxNoOfPodsToEvictTotal": 1}))
    parts = [run(f"descheduler plan {FILES} -o json -n {name}").evicted for name in ("default", "shop")]
    assert parts[0] + parts[1] == run(f"descheduler plan {FILES} -o json").evicted
    assert "no pod is in the namespace shpo" in run(f"descheduler plan {FILES} -n shpo").err
    assert run(f"descheduler plan {FILES} -n \udcff -o json").json["namespace"] == r"\udcff"


@pytest.mark.parametrize(
    ("words", "pod"),
    [
        ("shop/web-0", "shop/web-0"),
        ("web-0 -n shop", "shop/web-0"),
        ("pod/web-0 -nshop", "shop/web-0"),
        ("api-0", "default/api-0"),
    ],
)
def test_explain_takes_a_pod_as_kubectl_does(run, words, pod):
    answer = run(f"kubectl deschedule explain {words} {FILES} -o json").json
    assert (f"{answer['namespace']}/{answer['name']}", answer["evicted"]) == (pod, True)


def test_the_plugin_takes_flags_before_the_command(run):
    assert run(f"kubectl deschedule -n shop -ojson --now=2026-01-06T08:00:00Z plan {FILES}").evicted == ["shop/web-0"]


def test_now_decides_whether_a_window_is_open(run):
    guards = {"windows": [{"schedule": "0 2 * * *", "duration": "1h"}]}
    Path("policy.yaml").write_text(json.dumps({**POLICY, "guards": guards}))
    assert len(run(f"descheduler plan {FILES} -o json --now 2026-03-01T03:30:00+01:00").evicted) == 2
    assert run(f"descheduler plan {FILES} -o json --now 2026-03-01T03:30:00Z").evicted == []


@pytest.mark.parametrize("name", ["cluster.json", "policy.yaml"])
def test_either_file_can_be_standard_input(run, monkeypatch, name):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path(name).read_bytes())))
    assert len(run(f"descheduler plan {FILES.replace(name, '-')} -o json").evicted) == 2


def test_chart_defaults_preview_values_as_the_chart_would_render_them(run):
    Path("policy.yaml").write_text("deschedulerPolicy: {maxNoOfPodsToEvictTotal: 1}")
    bare = run(f"descheduler plan {FILES} -o json")
    assert bare.evicted == [] and "--chart-defaults" in bare.err
    assert len(run(f"kubectl deschedule --chart-defaults plan {FILES} -o json").evicted) == 1
    assert run("descheduler validate --chart-defaults policy.yaml") == (0, "policy.yaml is valid\n", "")


def moves(result):
    evictions = [each for cycle in result.json["cycles"] for each in cycle["evictions"]]
    return sorted((each["name"], *each["forecast"]) for each in evictions)


def test_simulate_asks_what_if_nodes_were_tainted_or_cordoned(run):
    save([*map(node, "abcd"), *workload("web", ["a"]), *workload("api", ["b"])])
    assert moves(run(f"descheduler simulate {FILES} -o json")) == []
    flags = "--taint a:example.test/old=yes:NoSchedule --taint b:old:NoSchedule --cordon c"
    assert moves(run(f"descheduler simulate {FILES} -o json {flags}")) == [("api-0", "d"), ("web-0", "d")]


def test_added_nodes_do_not_copy_a_taint_that_is_only_asked_about(run):
    save([node("a"), node("b", cordoned=True), *workload("web", ["a"])])
    assert moves(run(f"descheduler simulate {FILES} -o json --taint a:old:NoSchedule")) == []
    ((name, target),) = moves(run(f"descheduler simulate {FILES} -o json --taint a:old:NoSchedule --add-nodes 1:a"))
    assert name == "web-0" and target not in ("a", "b")


@pytest.mark.parametrize("form", ["text", "html", "markdown"])
def test_what_was_assumed_is_said(run, form):
    shown = run(f"descheduler simulate {FILES} -o {form} --add-nodes 2:new --taint new:x=y:NoSchedule --cordon old").out
    assert "Assumed: 2 more nodes like new; new has the taint x=y:NoSchedule; old is cordoned." in " ".join(
        shown.split()
    )
    assert ("cluster.json" in shown and "policy.yaml" in shown) == (form != "text")


@pytest.fixture
def risky(folder):
    """Under risky.yaml, trainer is left Pending and cache loops. Under policy.yaml, neither is evicted."""
    save(MANIFESTS)
    Path("risky.yaml").write_text(json.dumps(policy(RemovePodsViolatingNodeTaints={}, RemoveDuplicates={})))


@pytest.mark.parametrize(("name", "workload"), [("loops", "cache"), ("pending", "trainer")])
def test_fail_on_exits_with_2_after_the_result_and_names_the_workloads(run, risky, name, workload):
    failed = run(f"descheduler simulate {FILES} --policy-config-file risky.yaml --fail-on {name} -o json")
    assert (failed.status, json.loads(failed.out)["ending"]) == (2, "loops")
    assert failed.err.startswith(f"--fail-on {name}:") and failed.err.endswith(f": default/ReplicaSet/{workload}\n")
    assert run(f"descheduler simulate {FILES} --fail-on loops,pending").status == 0


def test_fail_on_outage_passes_once_the_guard_forbids_it(run, risky):
    failed = run(f"descheduler simulate {FILES} --fail-on outage")
    assert (failed.status, failed.err) == (2, "--fail-on outage: left with no Ready pod: default/ReplicaSet/web\n")
    Path("policy.yaml").write_text(json.dumps({**POLICY, "guards": {"minAvailablePerWorkload": 1}}))
    assert run(f"descheduler simulate {FILES} --fail-on outage").status == 0


def test_fail_on_fails_as_it_judged_nothing_outside_a_window(run):
    guards = {"windows": [{"schedule": "0 2 * * *", "duration": "1h"}]}
    Path("policy.yaml").write_text(json.dumps({**POLICY, "guards": guards}))
    closed, opened = (run(f"descheduler simulate {FILES} --fail-on loops --now 2030-01-01T0{h}:30:00Z") for h in (1, 2))
    assert (closed.status, opened.err) == (2, "") and "--fail-on cannot judge: no window" in closed.err


@pytest.mark.parametrize(
    ("rules", "usage"),
    [
        (metrics_policy(), {"nodes": {"old": {"cpu": 1, "memory": 1}}, "pods": {"shop/web-0": {"cpu": 1}}}),
        (prometheus_policy("https://example.test"), {"queries": {"busy": {"old": 0.5}}}),
    ],
)
def test_fail_on_fails_without_usage_figures(run, rules, usage):
    Path("policy.yaml").write_text(json.dumps(rules))
    failed = run(f"descheduler simulate {FILES} --fail-on loops")
    assert failed.status == 2 and "--fail-on cannot judge: there are no usage figures" in failed.err
    assert run(f"descheduler simulate {FILES}").status == 0
    Path("cluster.json").write_text(json.dumps({"items": CLUSTER, "descheduler": {"format": 2, "usage": usage}}))
    assert run(f"descheduler simulate {FILES} --fail-on loops").status == 0


def test_fail_on_fails_on_a_snapshot_without_pods(run):
    save([node("a"), node("b")])
    assert run(f"descheduler simulate {FILES} --fail-on outage")[::2] == (
        2,
        "--fail-on cannot judge: the cluster has no pods\n",
    )


FORGED = "x\nerror: forged\x1b[2J\x9b\u202e"


@pytest.mark.parametrize("form", ["text", "json", "markdown"])
def test_text_from_a_cluster_neither_starts_a_line_nor_acts_on_the_terminal(run, form):
    save([node("old", taint="retiring"), node("new"), *workload("web", ["old"], spec={"schedulerName": FORGED})])
    result = run(f"descheduler plan {FILES} -o {form}")
    lines = (result.out + result.err).split("\n")
    assert "forged" in result.err and all(line.isprintable() and not line.startswith("error") for line in lines)
    if form == "json":
        assert FORGED in result.json["warnings"][0]


def test_nor_does_the_name_of_a_broken_object(run):
    save([node(FORGED, room={"memory": "lots"})])
    assert run(f"descheduler plan {FILES}").error.isprintable()


def test_a_comparison_says_which_policy_it_cautions_about(run, risky):
    line = f"descheduler simulate {FILES} --policy-config-file risky.yaml --compare policy.yaml -o html"
    assert '<div class="notice"><span class="yellow">Proposed: ' in run(line).out


def test_compare_plays_both_policies_and_fails_only_on_the_proposed_one(run, risky):
    both = run(f"descheduler simulate {FILES} {AT} --compare risky.yaml --fail-on loops -o json").json
    assert (
        both.pop("compared") == run(f"descheduler simulate {FILES} {AT} --policy-config-file risky.yaml -o json").json
    )
    assert both == run(f"descheduler simulate {FILES} {AT} -o json").json
    assert (
        "| Comes to rest |  | never | yes |"
        in run(f"descheduler simulate {FILES} --compare risky.yaml -o markdown").out
    )
    assert "Compared is the policy risky.yaml" in run(f"descheduler simulate {FILES} --compare risky.yaml -o html").out


@pytest.mark.parametrize(
    ("words", "says"),
    [
        ("plan --now tomorrow", "RFC 3339"),
        ("plan --now 2026-03-01T02:00:00", "with a zone"),
        ("plan --now 9999-12-31T23:59:59-12:00", "RFC 3339"),
        ("plan -o yaml", "json"),
        ("plan --snapshot absent.json", "absent.json"),
        ("plan --snapshot policy.yaml", "policy.yaml"),
        ("plan --policy-config-file absent.yaml", "cannot read the policy absent.yaml"),
        ("plan --policy-config-file cluster.json", "not a DeschedulerPolicy"),
        ("plan --context prod", "leave out --kubeconfig and --context"),
        ("plan --snapshot - --policy-config-file -", "only one"),
        ("plan --dry-run", "Unknown option"),
        ("explain", "POD"),
        ("explain shop/web-9", "shop/web-0"),
        ("explain a/b/c", "no workload a/b/c"),
        ("explain shop/web-0 -n default", "leave out --namespace"),
        ("simulate --add-nodes new", "such as 3:worker-1"),
        ("simulate --add-nodes 0:new", "1"),
        ("simulate --add-nodes 2:neww", "the nearest: new"),
        ("simulate --taint new:old", "NODE:KEY:EFFECT"),
        ("simulate --taint new:old:noschedule", "NoSchedule, PreferNoSchedule, NoExecute"),
        ("simulate --fail-on loop", "loops, pending, outage"),
        ("simulate --fail-on=", "loops, pending, outage"),
        ("simulate --compare absent.yaml", "absent.yaml"),
        ("simulate --compare - --snapshot -", "only one"),
        ("simulate --cordon neww", "the nearest: new"),
    ],
)
def test_bad_input_gets_one_message_and_exit_status_1(run, words, says):
    command, _, rest = words.partition(" ")
    assert says in run(f"descheduler {command} {FILES} {rest}").error


def test_without_a_snapshot_or_a_kubeconfig_the_message_says_so(run):
    assert "kubeconfig" in run("descheduler plan --policy-config-file policy.yaml").error


def test_a_refused_policy_plans_nothing(run):
    Path("policy.yaml").write_text(json.dumps(policy(RemovePodsViolatingNodeTaints={"namespace": "shop"})))
    assert "did you mean namespaces?" in run(f"descheduler plan {FILES}").error
