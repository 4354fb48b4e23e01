import json
from pathlib import Path

import jsonschema
import pytest
import yaml

from testbed.builders import node, workload
from tests.commands.sample import FILES, POLICY, save

OLD = """\
apiVersion: descheduler/v1alpha1
kind: DeschedulerPolicy
strategies:
  RemovePodsViolatingNodeTaints:
    enabled: true
    params: {namespaces: {include: [shop]}}
"""


def test_validate_passes_a_good_policy(run):
    assert run("descheduler validate policy.yaml") == (0, "policy.yaml is valid\n", "")
    assert run("descheduler validate --policy-config-file policy.yaml") == (0, "policy.yaml is valid\n", "")


def test_validate_fails_on_a_warning_and_not_on_a_note(run):
    Path("warned.yaml").write_text(json.dumps({**POLICY, "gards": {}}))
    assert run("descheduler validate warned.yaml").error.startswith("warning: warned.yaml:1: gards: unknown key")
    Path("idle.yaml").write_text(json.dumps({**POLICY, "profiles": []}))
    idle = run("descheduler validate idle.yaml")
    assert idle.status == 0 and idle.err.startswith("note: idle.yaml:1: profiles: no strategy is enabled")


def test_validate_goes_on_after_a_bad_file(run):
    result = run("descheduler validate absent.yaml policy.yaml")
    assert (result.status, result.out) == (1, "policy.yaml is valid\n")
    assert "absent.yaml" in result.err


def test_a_migrated_policy_evicts_the_same_pods(run):
    Path("policy.yaml").write_text(OLD)
    before = run(f"descheduler plan {FILES} -o json").evicted
    migrated = run("descheduler migrate policy.yaml").out
    assert migrated.startswith("apiVersion: descheduler/v1alpha2\n")
    Path("policy.yaml").write_text(migrated)
    assert run(f"descheduler plan {FILES} -o json").evicted == before == ["shop/web-0"]


def test_the_schema_is_a_json_schema_that_the_policy_fits(run):
    schema = run("descheduler schema").json
    jsonschema.Draft202012Validator.check_schema(schema)
    jsonschema.validate(POLICY, schema)


def test_the_commands_say_which_file_they_need(run):
    assert "name a policy file" in run("descheduler validate").error
    assert "unknown option: --strict" in run("descheduler validate policy.yaml --strict").error
    assert "one policy at a time" in run("descheduler migrate policy.yaml policy.yaml").error


def test_check_needs_no_policy_and_writes_one_that_does_what_it_says(run):
    save([node("n1"), node("n2"), *workload("web", ["n1", "n1"])])
    result = run("descheduler check --snapshot cluster.json --write-policy suggested.yaml -o json").json
    assert [(each["kind"], each["pods"], each["mended"]) for each in result["findings"]] == [
        ("oneNode", ["default/web-1"], True)
    ]
    assert yaml.safe_load(Path("suggested.yaml").read_text()) == result["policy"]
    assert run("descheduler validate suggested.yaml") == (0, "suggested.yaml is valid\n", "")
    plan = run("descheduler plan --snapshot cluster.json --policy-config-file suggested.yaml -o json")
    assert plan.evicted == ["default/web-1"]


@pytest.mark.parametrize("output", ["text", "markdown", "html"])
def test_check_shows_each_finding_and_cluster_text_stays_text(run, output):
    save([node("<b>\x1b[2J"), node("n2"), *workload("web", ["<b>\x1b[2J"] * 2)])
    shown = run(f"descheduler check --snapshot cluster.json -o {output}").out
    assert "Every replica on one node: 1 workload" in shown and "all fixed" in shown
    assert "\x1b" not in shown and (output == "text" or "node <b>" not in shown)


def test_check_replaces_a_file_only_with_force(run):
    line, before = (
        "descheduler check --snapshot cluster.json --write-policy policy.yaml",
        Path("policy.yaml").read_text(),
    )
    assert "add --force" in run(line).error and Path("policy.yaml").read_text() == before
    assert run(f"{line} --force").status == 0 and Path("policy.yaml").read_text().startswith("# Suggested")


def test_check_says_why_it_cannot_save_the_policy(run):
    assert "cannot write the policy" in run("descheduler check --snapshot cluster.json --write-policy no/p.yaml").error
    assert (
        "overwrite the snapshot" in run("descheduler check --snapshot cluster.json --write-policy cluster.json").error
    )
