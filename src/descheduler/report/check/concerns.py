"""Risks and what holds up an upgrade, grouped by cause, each with its remedy."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache, partial
from operator import attrgetter
from typing import NamedTuple

from descheduler.planning.audit.risks import Risk
from descheduler.planning.audit.upgrade import LIFTED_BY, Upgrade
from descheduler.planning.losses.damage import Damage
from descheduler.planning.losses.loss import LossKind
from descheduler.planning.losses.rescheduling import Cause, Stranding
from descheduler.planning.results import Rule
from descheduler.report.drain import flags_of
from descheduler.report.phrases import count
from descheduler.report.shares import grouped

_MOVES = "The suggested moves fix it"
_ANY = dict(zip(LossKind, ("a zone", "all spot nodes", "a node", "those nodes"), strict=True))
_CAUSES = {
    Cause.NO_OWNER: ("nothing recreates the pod", "Run it under a controller"),
    Cause.ORDER: ("an earlier pod is not Ready", "Get that pod Ready"),
    Cause.VOLUME: ("a volume is tied there", "Keep a replica elsewhere, or use a regional disk"),
    Cause.NODES: ("no other node matches", "Add a matching node elsewhere"),
    Cause.SPREAD: ("a DoNotSchedule spread counts the dead nodes", "Set nodeTaintsPolicy: Honor, or ScheduleAnyway"),
    Cause.POD_RULE: ("pod affinity or a host port rules the rest out", "Add a node, or make the rule preferred"),
    Cause.ROOM: ("room is short", ""),
}
_RULES = {
    Rule.BUDGET: ("would block every drain by a disruption budget", "Change the budget"),
    Rule.MIN_AVAILABLE: ("would go down in a drain, with no way to surge", "Add a replica"),
    Rule.PLACEMENT: ("would find no safe place in a drain", "Add a node that can take them"),
    Rule.LOCAL_STORAGE: ("would lose local data in a drain", "Name scratch ones in --scratch-volumes"),
    Rule.MAX_UNAVAILABLE: ("would keep a drain waiting for unready replicas", "Get those Ready"),
    Rule.OPT_OUT: ("opted out of eviction", "Ask the owners"),
    Rule.NO_OWNER: ("would not be recreated after a drain", "Run them under a controller"),
}


class Concern(NamedTuple):
    rank: int
    """The lowest matters most."""
    problem: str
    names: Sequence[str]
    remedy: str


class Entry(NamedTuple):
    """What one loss does to one workload."""

    rank: int
    effect: str
    """With a place for the loss."""
    remedy: str
    workload: str
    risk: Risk
    why: Stranding | None = None


def entries_of(risk: Risk) -> Iterator[Entry]:
    today, room = risk.today, cache(partial(_room, risk.today))
    spread = "Keep a replica off spot nodes" if risk.loss.kind is LossKind.SPOT else "Spread the replicas"
    for name in sorted({*today.down} - {*today.stay_down}):
        if name in risk.singles:
            yield Entry(7, "with one replica would restart after losing {}", "Add a second replica", name, risk)
        else:
            remedy = spread if name in risk.after.down else _MOVES
            yield Entry(3, "would have to restart every replica after losing {}", remedy, name, risk)
    for name, pods in today.stranded.items():
        why, stays_down = next(iter(pods.values())), name in today.stay_down
        cause, remedy = _CAUSES[why.cause]
        effect = f"would stay {'down' if stays_down else 'short of replicas'} after losing {{}}, as {cause}"
        remedy = (remedy or room(why.zones)) if name in risk.after.stranded else _MOVES
        yield Entry(2 if stays_down else 8 if why.cause is Cause.VOLUME else 5, effect, remedy, name, risk, why)


def _room(damage: Damage, zones: tuple[str, ...]) -> str:
    needed = Counter[str]()
    for pod, why in (each for pods in damage.stranded.values() for each in pods.items()):
        needed.update(pod.spec.requests if why.cause is Cause.ROOM and why.zones == zones else {})
    parts = [count(math.ceil(needed["cpu"] / 1000), "core"), f"{math.ceil(needed['memory'] / 2**30):,} GiB"]
    parts += (f"{amount:,} {name}" for name, amount in needed.items() if "/" in name)
    return f"Add room for {count(needed['pods'], 'pod')} ({', '.join(parts)}){' in ' * bool(zones)}{' or '.join(zones)}"


def of_risks(risks: Sequence[Risk]) -> Iterator[Concern]:
    """Each workload is named once for each effect, with the remedy for the worst loss that moves leave."""
    entries = (entry for risk in risks for entry in entries_of(risk))
    for first, *others in sorted(grouped(entries, lambda entry: entry[:2]).values(), key=lambda own: own[0][:2]):
        losses = {entry.risk.loss for entry in (first, *others)}
        kinds = [words for kind, words in _ANY.items() if any(loss.kind is kind for loss in losses)]
        remedies = {e.workload: e.remedy for e in sorted([*others[::-1], first], key=lambda e: e.remedy != _MOVES)}
        common = Counter(remedies.values()).most_common()
        advice = ". ".join(f"For {n:,}: {text}" if common[1:] else text for text, n in common[:2])
        effect = first.effect.format(
            ("their nodes" if kinds[2:] else " or ".join(kinds)) if len(losses) > 1 else first.risk.loss.name
        )
        yield Concern(first.rank, f"{count(len(remedies), 'workload')} {effect}", sorted(remedies), advice)


def of_upgrade(upgrade: Upgrade) -> Iterator[Concern]:
    by_rule = grouped(upgrade.blockers, attrgetter("rule"))
    for rule in dict.fromkeys(
        [*(rule for rule in _RULES if rule in by_rule), *(each.rule for each in upgrade.blockers)]
    ):
        names, problem = [each.workload for each in by_rule[rule]], _RULES.get(rule, (f"would be held by {rule}",))[0]
        yield Concern(
            4 if rule is Rule.BUDGET else 9, f"{count(len(names), 'workload')} {problem}", names, drain_remedy(rule)
        )


def drain_remedy(rule: Rule) -> str:
    return ", or pass ".join([*_RULES.get(rule, ())[1:], *flags_of(LIFTED_BY.get(rule))])
