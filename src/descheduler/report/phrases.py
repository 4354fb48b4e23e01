"""The words that several pages share."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import UTC, datetime

from descheduler.planning.results import Eviction, Method, Plan
from descheduler.report.page import CODE, Words
from descheduler.scheduler.forecast import Fate, Forecast
from descheduler.wording import some_of

Caution = tuple[str, tuple[Words, ...]]
"""What would go wrong, and how to keep it from happening."""

_AGAINST_WASTE = (
    "To evict only pods whose move helps, add ",
    ("guards: {placement: Improve}", CODE),
    " to the policy.",
)
_AGAINST_HARM = ("To keep such pods, add ", ("guards: {placement: Fit}", CODE), " to the policy.")
_AGAINST_OUTAGES = (
    ("guards: {minAvailablePerWorkload: 1}", CODE),
    " forbids that, and ",
    ("moves: {surge: WhenNeeded}", CODE),
    " starts the replacement first where it can.",
)
_MOST_NAMES = 5
HOURS_A_MONTH = 730
FATES = {
    Fate.MOVES: "Moved",
    Fate.RETURNS: "Came back",
    Fate.PENDING: "Left Pending",
    Fate.UNKNOWN: "No forecast",
    Fate.NOT_REPLACED: "Not replaced",
}


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:].removesuffix('.')}." if text else ""


def price(hourly: float) -> str:
    return f"{hourly:,.{2 if abs(hourly) >= 0.1 else 4}f} an hour, or {hourly * HOURS_A_MONTH:,.2f} a month"


def scope(plan: Plan, now: datetime | None = None) -> str:
    time = f"{(now or plan.now).astimezone(UTC):%Y-%m-%d %H:%M} UTC"
    return f"{count(plan.node_count, 'node')} and {count(plan.pod_count, 'pod')} at {time}"


def chance(share: float) -> str:
    """Rounding never turns a doubt into a certainty, nor a possibility into none."""
    if 0 < share < 0.01:
        return "<1%"
    return "99%" if 0.99 < share < 1 - 1e-9 else f"{share:.0%}"


def expected_node(forecast: Forecast, origin: str) -> str:
    """It follows the fate: a pod that will probably move can still have its own node first among equals."""
    others = (node for node in forecast.chances or () if node != origin)
    return origin if forecast.fate is Fate.RETURNS else next(others, origin)


def landing_label(eviction: Eviction) -> str:
    """A node, or what happens instead."""
    if (fate := eviction.forecast.fate) is Fate.MOVES:
        return expected_node(eviction.forecast, eviction.node)
    return "Back to the same node" if fate is Fate.RETURNS else FATES[fate]


def outcome(eviction: Eviction) -> str:
    return "; ".join([destination(eviction.forecast, eviction.node), *remarks(eviction)])


def destination(forecast: Forecast, origin: str) -> str:
    """Where the replacement of a pod from the node `origin` is expected, in a few words."""
    note = f": {forecast.note}" if forecast.note else ""
    if forecast.fate is Fate.NOT_REPLACED:
        return "not replaced"
    if forecast.fate is Fate.PENDING:
        return f"Pending{', unless it preempts other pods' if forecast.could_preempt else ''}{note}"
    if not forecast.chances:
        return f"unknown{note}"
    node = expected_node(forecast, origin)
    odds = chance(forecast.chances.get(node, 0))
    name = "the same node" if node == origin else node
    return name if odds == "100%" else f"{name} ({odds})"


def remarks(eviction: Eviction) -> list[str]:
    """What there is to know beyond where the replacement lands."""
    found = (
        "by surge" if eviction.method is Method.SURGE else "",
        "an outage" if eviction.outage else "",
        eviction.no_surge and f"it cannot surge: {eviction.no_surge}",
        eviction.forecast.harm,
    )
    return list(filter(None, found))


def cautions(evictions: Sequence[Eviction]) -> list[Caution]:
    found = (
        (_outages(evictions), _AGAINST_OUTAGES),
        (_harm(evictions), _AGAINST_HARM),
        (_waste(evictions), _AGAINST_WASTE),
    )
    return [caution for caution in found if caution[0]]


def _outages(evictions: Sequence[Eviction]) -> str:
    workloads = [eviction.workload for eviction in evictions if eviction.outage]
    names = some_of(list(dict.fromkeys(workloads)), _MOST_NAMES)
    return names and f"{count(len(workloads), 'eviction')} would leave a workload with no Ready pod: {names}."


def _harm(evictions: Sequence[Eviction]) -> str:
    if not (harmful := [eviction for eviction in evictions if eviction.forecast.harm]):
        return ""
    first = harmful[0]
    return (
        f"{count(len(harmful), 'eviction')} would do harm. For {first.namespace}/{first.name}: {first.forecast.harm}."
    )


def _waste(evictions: Sequence[Eviction]) -> str:
    fates = [eviction.forecast.fate for eviction in evictions if eviction.wasted]
    if not fates:
        return ""
    pending = fates.count(Fate.PENDING)
    outcomes = ((len(fates) - pending, "come back to the same node"), (pending, "stay Pending"))
    parts = " and ".join(f"{count(number, 'pod')} would {outcome}" for number, outcome in outcomes if number)
    return f"{count(len(fates), 'eviction')} would be wasted: {parts}."
