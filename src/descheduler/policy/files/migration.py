"""Writing an accepted policy out as v1alpha2."""

from __future__ import annotations

import json
from typing import Any

import yaml

from descheduler.policy.files.checking import items_at, value_at
from descheduler.policy.files.scalars import unquoted


class _Dumper(yaml.SafeDumper):
    def represent_text(self, text: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", text, None if unquoted(text) == text else '"')

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)


_Dumper.add_representer(str, _Dumper.represent_text)


def migrated(policy: dict[str, Any]) -> str:
    """YAML in the spelling that the Go descheduler reads too."""
    policy = json.loads(json.dumps(policy))
    for _, profile in items_at(policy, "profiles"):
        for _, entry in items_at(profile, "pluginConfig"):
            if entry["name"] == "RemovePodsViolatingTopologySpreadConstraint" and value_at(entry, "args"):
                _spell_out_constraints(entry["args"])
    is_printable = json.dumps(policy, ensure_ascii=False).isprintable()
    return yaml.dump(policy, Dumper=_Dumper, sort_keys=False, allow_unicode=is_printable, width=120)


def _spell_out_constraints(args: dict[str, Any]) -> None:
    if args.pop("includeSoftConstraints", False):
        args["constraints"] = list(dict.fromkeys([*(args.get("constraints") or ["DoNotSchedule"]), "ScheduleAnyway"]))
