"""The result of `check`, as JSON and on a page."""

from __future__ import annotations

from itertools import groupby

from descheduler.planning.audit.audit import Audit
from descheduler.planning.audit.findings import Finding
from descheduler.planning.audit.suggestion import Goal, Trouble
from descheduler.planning.simulation import Ending
from descheduler.policy.files.migration import migrated
from descheduler.report.as_json import Document
from descheduler.report.page import BAD, CODE, FAINT, GOOD, STRONG, Page
from descheduler.report.phrases import count, scope

MOST_OF_A_KIND = 10

_TITLES = {
    Trouble.PENDING: "Pending pods that moves would place",
    Trouble.ONE_NODE: "Every replica on one node",
    Trouble.ONE_ZONE: "Every replica in one zone",
    Trouble.HARD_RULE: "Broken hard rules",
    Trouble.CROWDED: "Replicas that could be spread more evenly",
    Trouble.SOFT_RULE: "Broken soft rules",
    Trouble.LOAD: "Uneven load",
    Trouble.SPARE_NODES: "Nodes that could be freed",
    Trouble.CLEANUP: "Pods to clean up",
}


def headline(audit: Audit) -> str:
    if not audit.findings:
        return "Nothing is misplaced."
    evictions = audit.simulation.evictions
    mended = [finding for finding in audit.findings if finding.mended]
    zones = "both zones" if audit.zones == 2 else f"all {audit.zones} zones"
    packs = audit.goal is Goal.COST
    freed, at_most = audit.packing
    nodes = count(len(audit.simulation.before.nodes), "node")
    gains = [
        *([f"put {count(audit.in_every_zone, 'workload')} in {zones}"] if audit.in_every_zone else []),
        *([f"place {count(audit.pods_placed, 'Pending pod')}"] if audit.pods_placed else []),
        *([f"free {freed:,} of {nodes}"] if packs and freed else []),
        f"mend {len(mended):,} of {count(len(audit.findings), 'finding')}",
    ]
    if evictions:
        outages = audit.simulation.outages
        effect = f"{', '.join(gains[:-1])} and {gains[-1]}" if gains[1:] else gains[0]
        text = f"{count(len(evictions), 'move')}, {f'{outages:,}' if outages else 'none'} with downtime, would {effect}"
    else:
        text = f"{count(len(audit.findings), 'finding')}, for which the suggested policy would move no pod"
    if at_most:
        return f"{text}; packing could free up to {at_most:,} of {nodes}."
    if packs:
        return f"{text}." if freed else f"{text}; no node would be freed."
    return f"{text}; packing would free {freed:,} of {nodes}." if freed else f"{text}."


def remedy(finding: Finding) -> str:
    if finding.mended:
        return f"{count(finding.moves, 'move')} would mend it." if finding.moves else "Other moves would mend it."
    left = f"In the way after {count(finding.moves, 'move')}" if finding.moves else "In the way"
    sentences = (finding.advice, *(f"{left}: {obstacle}" for obstacle in finding.obstacles[:1]))
    return " ".join(f"{sentence}." for sentence in sentences if sentence)


def policy_text(audit: Audit) -> str:
    needs = "".join(f"#   {permission}\n" for permission in audit.permissions)
    header = f"# Suggested by descheduler check --goal {audit.goal}. It needs permission to:\n{needs}"
    return header + migrated(audit.policy)


def check_json(audit: Audit) -> Document:
    simulation = audit.simulation
    return {
        "now": simulation.cycles[0].plan.now,
        "nodes": len(simulation.before.nodes),
        "pods": len(simulation.before.pods),
        "goal": audit.goal,
        "summary": headline(audit),
        "findings": [
            {
                "kind": finding.trouble,
                "subject": finding.subject,
                "problem": finding.problem,
                "pods": finding.pods,
                "strategy": finding.strategy,
                "moves": finding.moves,
                "mended": finding.mended,
                "obstacles": finding.obstacles,
                "remedy": remedy(finding),
            }
            for finding in audit.findings
        ],
        "policy": audit.policy,
        "permissions": audit.permissions,
        "simulation": {
            "ending": simulation.ending,
            "cycles": len(simulation.cycles),
            "moves": len(simulation.evictions),
            "outages": simulation.outages,
            "pendingPodsPlaced": audit.pods_placed,
        },
        "packing": {"nodesFreed": audit.packing.freed, "atMost": audit.packing.at_most},
        "warnings": audit.warnings,
    }


def print_check(audit: Audit, page: Page) -> None:
    page.line((headline(audit), STRONG))
    page.line((scope(audit.simulation.cycles[0].plan), FAINT))
    for trouble, group in groupby(audit.findings, key=lambda finding: finding.trouble):
        findings = list(group)
        page.heading(_TITLES[trouble])
        for finding in findings[:MOST_OF_A_KIND]:
            page.line((finding.subject, STRONG), f": {finding.problem}", indent=2)
            page.line((remedy(finding), GOOD if finding.mended else BAD), indent=4)
        if rest := findings[MOST_OF_A_KIND:]:
            mended = sum(finding.mended for finding in rest)
            page.line(
                (f"and {len(rest):,} more, of which moves would mend {mended:,}; -o json has all", FAINT), indent=2
            )
    if audit.findings:
        _print_policy(audit, page)


def _print_policy(audit: Audit, page: Page) -> None:
    simulation = audit.simulation
    page.heading("The suggested policy")
    if not simulation.evictions:
        skipped = simulation.cycles[0].plan.skipped
        page.line(f"Simulated, it moves no pod{f': {skipped}' if skipped else ''}.", indent=2)
    elif simulation.ending is Ending.RESTS:
        page.line(f"Simulated, it comes to rest after {count(len(simulation.cycles) - 1, 'cycle')} of moves.", indent=2)
    else:
        page.line(
            (f"Simulated, it is still moving pods after {count(len(simulation.cycles), 'cycle')}.", BAD), indent=2
        )
    for profile in audit.policy["profiles"]:
        for entry in profile["pluginConfig"]:
            if target := entry.get("args", {}).get("targetThresholds"):
                shares = " or ".join(f"{share}% of its {resource}" for resource, share in target.items())
                page.line(f"It takes a node for overused above {shares}.", indent=2)
    page.line("It needs permission to:", indent=2)
    for permission in audit.permissions:
        page.line(permission, indent=4)
    page.gap()
    page.line(("--write-policy FILE", CODE), " saves it, and ", ("plan", CODE), " shows its first cycle.")
