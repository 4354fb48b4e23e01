"""Past moves, the newest first, and what `explain` says of more than one live pod."""

from __future__ import annotations

from collections.abc import Sequence
from operator import attrgetter

from descheduler.cluster.journal import MoveRecord
from descheduler.report.history import Answer, History, moment, what_came, what_was_expected
from descheduler.report.page import BAD, CODE, FAINT, STRONG, Page
from descheduler.report.phrases import count, destination, remarks
from descheduler.report.text.explanation import print_explanation
from descheduler.report.text.plan import SEE_ALL

MOST_SHOWN = 20


def print_history(history: History, page: Page) -> None:
    page.line((history.headline, STRONG))
    if not history.moves:
        page.line("A run keeps it under a policy with ", ("moves", CODE), ", in the ConfigMap that the policy names.")
    _print_moves(page, history.moves)
    print_failures(page, history)
    if max(len(history.moves), len(history.failures)) > MOST_SHOWN:
        page.gap()
        page.line(*SEE_ALL)


def print_failures(page: Page, history: History) -> None:
    if history.failures:
        page.heading("Failures", f": {len(history.failures):,}")
    for failure in sorted(history.failures, key=attrgetter("at"), reverse=True)[:MOST_SHOWN]:
        page.line((f"{moment(failure.at)} ", FAINT), f"{failure.workload}: {failure.cause}", indent=2)


def print_answer(answer: Answer, page: Page) -> None:
    if answer.is_pod:
        print_explanation(answer.explanations[0], page)
    else:
        page.line((answer.headline, STRONG))
        _print_pods(page, answer)
    _print_moves(page, answer.history.moves)


def _print_pods(page: Page, answer: Answer) -> None:
    if answer.explanations:
        page.heading("Pods")
    for each in sorted(answer.explanations, key=attrgetter("evicted"), reverse=True)[:MOST_SHOWN]:
        page.line(str(each.pod), (f" on {each.pod.node_name or 'no node'}", FAINT), indent=2)
        page.line(each.summary, indent=4)
        if eviction := each.eviction:
            page.line(
                "Replacement: " + "; ".join([destination(eviction.forecast, eviction.node), *remarks(eviction)]),
                indent=4,
            )
    if answer.explanations[MOST_SHOWN:]:
        page.line((f"and {count(len(answer.explanations) - MOST_SHOWN, 'other pod')}", FAINT), indent=2)


def _print_moves(page: Page, moves: Sequence[MoveRecord]) -> None:
    if moves:
        page.heading("Past moves", f": the newest {MOST_SHOWN}" if moves[MOST_SHOWN:] else "")
    for move in sorted(moves, key=attrgetter("at"), reverse=True)[:MOST_SHOWN]:
        page.line((f"{moment(move.at)} ", FAINT), f"{move.pod} from {move.node or 'no node'}", indent=2)
        page.line(f"{move.strategy}: {move.reason}", indent=4)
        page.line((what_was_expected(move), FAINT), indent=4)
        page.line((what_came(move), BAD if move.has_failed else ""), indent=4)
