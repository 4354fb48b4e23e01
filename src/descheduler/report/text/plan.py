"""A Plan, strategy by strategy. Its length does not grow with the cluster."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from operator import attrgetter
from typing import TypeVar

from rich.console import Console

from descheduler.planning.results import Eviction, Plan, Refusal
from descheduler.report.phrases import (
    WASTE_ADVICE,
    count,
    destination,
    has_several_profiles,
    plan_headline,
    scope,
    waste,
)
from descheduler.report.terminal import BAD, FAINT, GOOD, STRONG, Page
from descheduler.scheduler.forecast import Fate

T = TypeVar("T")

MOST_PODS = 40
"""A plan with more evictions than this is shown by workload."""
MOST_WORKLOADS = 5
MOST_HELD_PER_RULE = 3
SEE_ALL = "This is a summary: `-o html` or `-o json` lists everything."

_FATES = {
    Fate.MOVES: "moving",
    Fate.RETURNS: "coming back",
    Fate.PENDING: "left Pending",
    Fate.UNKNOWN: "with no forecast",
    Fate.NOT_REPLACED: "not replaced",
}


def print_plan(plan: Plan, console: Console) -> None:
    page = Page(console)
    page.line((plan_headline(plan), STRONG))
    page.line((scope(plan), FAINT))
    shortened = print_strategies(page, plan)
    print_waste(page, plan.evictions)
    if shortened:
        page.gap()
        page.line((SEE_ALL, FAINT))


def print_strategies(page: Page, plan: Plan) -> bool:
    """Returns whether any pod went unnamed."""
    step = attrgetter("profile", "strategy")
    evictions, refusals = grouped(plan.evictions, step), grouped(plan.refusals, step)
    several_profiles = has_several_profiles(plan)
    shortened = by_workload = len(plan.evictions) > MOST_PODS
    for result in plan.strategies:
        going = evictions.get(step(result), [])
        profile = f" in {result.profile}" if several_profiles else ""
        page.heading(result.strategy, profile, f": {count(len(going), 'eviction') if going else 'no evictions'}")
        if not going:
            page.line(result.summary, indent=2)
        elif by_workload:
            _print_workloads(page, going)
        else:
            _print_pods(page, going)
        shortened |= _print_held_back(page, refusals.get(step(result), []))
    return shortened


def print_waste(page: Page, evictions: Iterable[Eviction]) -> None:
    if sentence := waste(evictions):
        page.gap()
        page.line((sentence, BAD))
        page.line(WASTE_ADVICE)


def grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> dict[Hashable, list[T]]:
    """The largest group first."""
    groups: dict[Hashable, list[T]] = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(sorted(groups.items(), key=lambda group: -len(group[1])))


def _print_pods(page: Page, evictions: Sequence[Eviction]) -> None:
    for reason, alike in grouped(evictions, attrgetter("reason")).items():
        page.line(("Evict", GOOD), f": {reason}", indent=2)
        for eviction in alike:
            page.line(
                f"{eviction.namespace}/{eviction.name}  ",
                (f"{eviction.node or 'no node'} -> ", FAINT),
                (destination(eviction.forecast, eviction.node), BAD if eviction.wasted else ""),
                indent=4,
            )


def _print_workloads(page: Page, evictions: Sequence[Eviction]) -> None:
    workloads = list(grouped(evictions, attrgetter("workload")).values())
    for pods in workloads[:MOST_WORKLOADS]:
        page.line(("Evict", GOOD), f" {count(len(pods), 'pod')} of {pods[0].workload}: {_fates(pods)}", indent=2)
        page.line((f"{pods[0].name}: {pods[0].reason}", FAINT), indent=4)
    if others := workloads[MOST_WORKLOADS:]:
        pods = [eviction for workload in others for eviction in workload]
        whose = count(len(others), "other workload")
        page.line(("Evict", GOOD), f" {count(len(pods), 'pod')} of {whose}: {_fates(pods)}", indent=2)


def _fates(evictions: Iterable[Eviction]) -> str:
    fates = Counter(eviction.forecast.fate for eviction in evictions)
    return ", ".join(f"{fates[fate]:,} {words}" for fate, words in _FATES.items() if fates[fate])


def _print_held_back(page: Page, refusals: Sequence[Refusal]) -> bool:
    shortened = False
    for rule, held in grouped(refusals, attrgetter("rule")).items():
        page.line(("Held back", BAD), f" by {rule}: {count(len(held), 'pod')}", indent=2)
        examples = list(grouped(held, attrgetter("detail")).values())[:MOST_HELD_PER_RULE]
        for first, *others in examples:
            more = f" and {len(others):,} more" if others else ""
            page.line(f"{first.namespace}/{first.name}{more}: ", (first.detail, FAINT), indent=4)
        shortened |= len(examples) < len(held)
    return shortened
