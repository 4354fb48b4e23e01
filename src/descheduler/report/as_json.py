"""Results as JSON. Scripts rely on these keys: add to them, and never rename one."""

from __future__ import annotations

import json
import re
from datetime import UTC, datetime
from typing import Any

import msgspec

from descheduler.cluster.journal import MoveOutcome, MoveRecord
from descheduler.planning.explanation import Explanation
from descheduler.planning.results import Eviction, Method, Nomination, Plan, Refusal
from descheduler.planning.simulation import Simulation, Standing
from descheduler.report.course import Comparison
from descheduler.report.effects import HOURS_A_MONTH, effects_of, operations_of, tainted_by
from descheduler.report.history import Answer, History
from descheduler.report.part import Part
from descheduler.scheduler.forecast import Forecast

Document = dict[str, Any]

_BEYOND_ASCII = re.compile(rb"[\x7f-\xff]+")


def plan_json(plan: Plan) -> Document:
    return {
        "now": plan.now,
        "nodes": plan.node_count,
        "pods": plan.pod_count,
        "wasted": sum(eviction.wasted for eviction in plan.evictions),
        "evictions": [eviction_json(eviction) for eviction in plan.evictions],
        "operations": _operations(plan),
        **_effects(plan),
        **_findings(plan),
        "warnings": plan.warnings,
    }


def part_json(part: Part) -> Document:
    return {**plan_json(part.plan), "namespace": part.namespace}


def explanation_json(explanation: Explanation) -> Document:
    nodes = [
        {"name": node.node, "chance": node.chance, "ruledOutBy": node.ruled_out_by, "scores": dict(node.scores)}
        for node in explanation.nodes
    ]
    return {**_verdicts(explanation), "nodes": nodes, "warnings": explanation.warnings}


def _verdicts(explanation: Explanation) -> Document:
    pod = explanation.pod
    return {
        "namespace": pod.namespace,
        "name": pod.name,
        "node": pod.node_name,
        "workload": explanation.workload,
        "evicted": explanation.evicted,
        "summary": explanation.summary,
        "strategies": [
            {
                "profile": verdict.profile,
                "strategy": verdict.strategy,
                "outcome": verdict.outcome,
                "reason": verdict.reason,
                "rule": verdict.rule,
                "detail": verdict.detail,
                "facts": verdict.facts,
            }
            for verdict in explanation.verdicts
        ],
        **_forecast(explanation.forecast),
        **_method(explanation.eviction),
        "tainted": tainted_by([explanation.operation] if explanation.operation else []),
    }


def answer_json(answer: Answer) -> Document:
    moves = list(map(_move, answer.history.moves))
    if answer.is_pod:
        return {**explanation_json(answer.explanations[0]), "moves": moves}
    pods = [_verdicts(each) for each in answer.explanations]
    return {
        "workload": answer.workload,
        "summary": answer.headline,
        "pods": pods,
        "moves": moves,
        "warnings": answer.warnings,
    }


def history_json(history: History) -> Document:
    outcomes = history.outcomes
    return {
        "totals": {
            "moves": len(history.moves),
            **{str(each): outcomes[each] for each in MoveOutcome},
            "outages": history.outages,
        },
        "moves": list(map(_move, history.moves)),
        "failures": [
            {
                "at": datetime.fromtimestamp(int(each.at), UTC),
                "workload": each.workload,
                "cause": each.cause,
                "node": each.node,
            }
            for each in history.failures
        ],
    }


def comparison_json(comparison: Comparison) -> Document:
    return {**simulation_json(comparison.second), "compared": simulation_json(comparison.first)}


def demo_json(demo: Comparison) -> Document:
    return {"withoutGuards": simulation_json(demo.first), "withGuards": simulation_json(demo.second)}


def encoded(document: Document) -> bytes:
    # The hook turns numpy's numbers into Python's.
    compact = msgspec.json.encode(document, enc_hook=lambda number: number.item())
    return msgspec.json.format(_BEYOND_ASCII.sub(_escaped, compact), indent=2) + b"\n"


def _escaped(run: re.Match[bytes]) -> bytes:
    """JSON escapes only the first 32 control characters, and a terminal acts on others too."""
    text = run[0].decode()
    return run[0] if text.isprintable() else json.dumps(text)[1:-1].encode()


def simulation_json(simulation: Simulation) -> Document:
    return {
        "ending": simulation.ending,
        "looping": simulation.looping,
        "before": _standing(simulation.standing_before),
        "after": _standing(simulation.standing_after),
        "cycles": [
            {
                "now": cycle.plan.now,
                "moved": cycle.moved,
                "returned": cycle.returned,
                "leftPending": cycle.left_pending,
                "outages": sum(eviction.outage for eviction in cycle.plan.evictions),
                "after": _standing(cycle.standing),
                "evictions": [eviction_json(eviction) for eviction in cycle.plan.evictions],
                "operations": _operations(cycle.plan),
            }
            for cycle in simulation.cycles
        ],
        **_effects(*(cycle.plan for cycle in simulation.cycles)),
        **_findings(simulation.cycles[-1].plan),
        "warnings": simulation.warnings,
    }


def _standing(standing: Standing) -> Document:
    return {
        "misplaced": dict(standing.misplaced),
        "pendingPods": standing.pending_pods,
        "nodesInUse": standing.nodes_in_use,
        "busiestCpuPercent": round(standing.busiest_cpu, 1),
        "idlestCpuPercent": round(standing.idlest_cpu, 1),
    }


def _findings(plan: Plan) -> Document:
    return {
        "skipped": plan.skipped,
        "paused": plan.paused,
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
        "heldBack": list(map(refusal_json, plan.refusals)),
    }


def refusal_json(refusal: Refusal) -> Document:
    return {**_nomination(refusal), "rule": refusal.rule, "detail": refusal.detail}


def eviction_json(eviction: Eviction) -> Document:
    return {**_nomination(eviction), **_forecast(eviction.forecast), "wasted": eviction.wasted, **_method(eviction)}


def _method(eviction: Eviction | None) -> Document:
    if eviction is None:
        return {"method": None, "noSurge": "", "outage": False}
    return {"method": eviction.method, "noSurge": eviction.no_surge, "outage": eviction.outage}


def _operations(plan: Plan) -> list[Document]:
    return [
        {
            "id": at,
            "pods": [f"{eviction.namespace}/{eviction.name}" for eviction in operation.evictions],
            "after": sorted(operation.after),
            "avoid": sorted(operation.avoid),
            "empties": sorted(operation.empties),
            "holdForSeconds": operation.hold_for,
            "makesRoomFor": list(map(str, operation.makes_room_for)),
        }
        for at, operation in operations_of(plan).items()
    ]


def _effects(*plans: Plan) -> Document:
    effects, evictions = effects_of(*plans), [eviction for plan in plans for eviction in plan.evictions]
    hourly = effects.per_hour
    return {
        "outages": sum(eviction.outage for eviction in evictions),
        "surges": sum(eviction.method is Method.SURGE for eviction in evictions),
        "tainted": effects.tainted,
        "placed": effects.placed,
        "freed": effects.freed,
        "kept": [{"node": n.name, "pod": n.kept_by, "reason": n.reason} for n in effects.nodes if not n.freed],
        "savedPerHour": None if hourly is None else round(hourly, 6),
        "savedPerMonth": None if hourly is None else round(hourly * HOURS_A_MONTH, 2),
    }


def _move(move: MoveRecord) -> Document:
    namespace, _, name = move.pod.partition("/")
    return {
        "at": datetime.fromtimestamp(int(move.at), UTC),
        "namespace": namespace,
        "name": name,
        "node": move.node,
        "workload": move.workload,
        "profile": move.profile,
        "strategy": move.strategy,
        "reason": move.reason,
        "method": move.method,
        "outage": move.outage,
        "fate": move.forecast,
        "likeliest": move.likeliest,
        "outcome": move.outcome,
        "replacement": move.replacement,
        "landed": move.landed,
        "seconds": move.seconds,
        "detail": move.detail,
        "calledOff": move.called_off,
        "stableForSeconds": move.stable_for,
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
        "forecast": None if chances is None else dict(chances),
        "fate": forecast.fate,
        "forecastNote": forecast.note,
        "couldPreempt": forecast.could_preempt,
        "harm": forecast.harm,
    }
