"""`demo`."""

from __future__ import annotations

import json
import shlex
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from descheduler.cli.inputs import Output
from descheduler.cli.streams import show, write_result
from descheduler.errors import DeschedulerError

_NEXT = """
Next
  descheduler demo -o html > demo.html   the same as a report
  descheduler demo --save demo           its files, to try more
"""


def demo(
    *,
    save: Annotated[
        Path | None,
        Parameter(help="Instead, write cluster.json and policy.yaml to this folder, to try the commands on."),
    ] = None,
    output: Output = "text",
) -> None:
    """Simulate a built-in cluster, without guards and with them. Needs no cluster."""
    if save:
        _save(save)
    else:
        _compare(output)


def _compare(output: Output) -> None:
    from descheduler.cli.demo.cluster import NOW, POLICY, STORY, manifests
    from descheduler.planning.simulation import simulate
    from descheduler.policy.files.load import parse_policy
    from descheduler.policy.model import Guards
    from descheduler.reading.snapshot import cluster_of
    from descheduler.report.basis import Basis
    from descheduler.report.simulation import Demo

    cluster, policy = cluster_of(manifests()), parse_policy(POLICY, "the demo's policy")
    plain = replace(
        policy, moves=None, profiles=tuple(replace(profile, guards=Guards()) for profile in policy.profiles)
    )
    comparison = Demo(simulate(cluster, plain, NOW), simulate(cluster, policy, NOW), ("No guards", "Guards"), STORY)
    show(comparison, output, Basis(cluster, policy))
    if output == "text":
        write_result(_NEXT)


def _save(folder: Path) -> None:
    from descheduler.cli.demo.cluster import POD_TO_EXPLAIN, POLICY, manifests

    snapshot, policy = folder / "cluster.json", folder / "policy.yaml"
    items = json.dumps({"apiVersion": "v1", "kind": "List", "items": manifests()}, indent=2)
    contents = {snapshot: f"{items}\n".encode(), policy: POLICY.encode()}
    try:
        for path, content in contents.items():
            if path.exists() and path.read_bytes() != content:
                raise DeschedulerError(f"{path} exists and is not the demo's; remove it, or name another folder")
        folder.mkdir(parents=True, exist_ok=True)
        for path, content in contents.items():
            path.write_bytes(content)
    except OSError as error:
        raise DeschedulerError(f"cannot save the demo in {folder}: {error.strerror}") from None
    flags = shlex.join(["--snapshot", str(snapshot), "--policy-config-file", str(policy)])
    commands = ("plan", f"explain {POD_TO_EXPLAIN}", "simulate")
    write_result("Saved. Try:\n" + "".join(f"  descheduler {command} {flags}\n" for command in commands))
