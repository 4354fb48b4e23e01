import json
from pathlib import Path

import jsonschema

from tests.commands.sample import FILES, POLICY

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
