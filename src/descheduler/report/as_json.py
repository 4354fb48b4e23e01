"""Results as JSON. Scripts rely on these keys: add to them, and never rename one."""

from __future__ import annotations

from typing import Any

import msgspec

from descheduler.planning.results import Nomination, Plan
from descheduler.scheduler.forecast import Forecast

Document = dict[str, Any]


def plan_json(plan: Plan) -> bytes:
    return encoded(_plan(plan))


def encoded(document: Document) -> bytes:
    return msgspec.json.format(msgspec.json.encode(document), indent=2) + b"\n"


def _plan(plan: Plan) -> Document:
    return {
        "now": plan.now,
        "nodes": plan.node_count,
        "pods": plan.pod_count,
        "skipped": plan.skipped,
        "wasted": sum(eviction.wasted for eviction in plan.evictions),
        "strategies": [
            {
                "profile": result.profile,
                "strategy": result.strategy,
                "evictions": result.evictions,
                "heldBack": result.held_back,
                "summary": result.summary,
            }
            for result in plan.strategies
        ],
        "evictions": [
            {**_nomination(eviction), **_forecast(eviction.forecast), "wasted": eviction.wasted}
            for eviction in plan.evictions
        ],
        "heldBack": [
            {**_nomination(refusal), "rule": refusal.rule, "detail": refusal.detail} for refusal in plan.refusals
        ],
        "warnings": plan.warnings,
    }


def _nomination(nomination: Nomination) -> Document:
    return {
        "namespace": nomination.namespace,
        "name": nomination.name,
        "node": nomination.node,
        "workload": nomination.workload,
        "profile": nomination.profile,
        "strategy": nomination.strategy,
        "reason": nomination.reason,
    }


def _forecast(forecast: Forecast) -> Document:
    chances = forecast.chances
    return {
        "forecast": None if chances is None else {node: float(chance) for node, chance in chances.items()},
        "fate": forecast.fate,
        "forecastNote": forecast.note,
        "couldPreempt": forecast.could_preempt,
    }
