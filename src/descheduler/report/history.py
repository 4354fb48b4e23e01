"""What the journal holds about a cluster, a namespace, a workload or a pod."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from descheduler.cluster.journal import Failure, MoveOutcome, MoveRecord
from descheduler.planning.explanation import Explanation
from descheduler.report.phrases import count
from descheduler.wording import span

OUTCOMES = {
    MoveOutcome.SUCCEEDED: "succeeded",
    MoveOutcome.FAILED: "failed",
    MoveOutcome.UNDONE: "undone",
    MoveOutcome.UNFOLLOWED: "not followed",
    MoveOutcome.STARTED: "not seen to end",
}
_CALLED_OFF = "called off"


@dataclass(frozen=True)
class History:
    scope: str
    """Such as "the namespace shop"."""
    moves: tuple[MoveRecord, ...]
    failures: tuple[Failure, ...] = ()

    @property
    def outcomes(self) -> Counter[MoveOutcome]:
        return Counter(move.outcome for move in self.moves)

    @property
    def outages(self) -> int:
        return sum(move.outage for move in self.moves)

    @property
    def headline(self) -> str:
        if not self.moves:
            return f"The journal has no move for {self.scope}."
        found = Counter(map(outcome_of, self.moves))
        totals = ", ".join(f"{found[words]:,} {words}" for words in (*OUTCOMES.values(), _CALLED_OFF) if found[words])
        outages = f"; {self.outages:,} with an outage" if self.outages else ""
        return f"The journal has {count(len(self.moves), 'move')} for {self.scope}: {totals}{outages}."


@dataclass(frozen=True)
class Answer:
    """What `explain` says of a pod, a workload, or a pod that is gone."""

    workload: str
    explanations: tuple[Explanation, ...]
    history: History
    is_pod: bool
    """Whether one live pod was asked about."""

    @property
    def warnings(self) -> tuple[str, ...]:
        return self.explanations[0].warnings if self.explanations else ()

    @property
    def headline(self) -> str:
        if not self.explanations:
            return self.history.headline
        going = sum(each.evicted for each in self.explanations)
        return f"{self.workload}: {going:,} of {count(len(self.explanations), 'pod')} would be evicted."


def pod_named(text: str, moves: Sequence[MoveRecord]) -> str | None:
    """The pod of these moves, if that is what `text` names, and not its workload."""
    return next((move.pod for move in moves if move.pod.endswith(f"/{text.rpartition('/')[2]}")), None)


def moment(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M:%S} UTC"


def outcome_of(move: MoveRecord) -> str:
    return _CALLED_OFF if move.called_off else OUTCOMES[move.outcome]


def what_was_expected(move: MoveRecord) -> str:
    where = f", likeliest on {move.likeliest}" if move.likeliest else ""
    return f"{move.method}{' with an outage' if move.outage else ''}; forecast: {move.forecast}{where}"


def what_came(move: MoveRecord) -> str:
    took = f" after {span(move.seconds)}" if move.seconds else ""
    where = f" on {move.landed}" if move.landed else ""
    replaced = f"the replacement{move.replacement and f' is {move.replacement}'}{where}"
    stable = f", and was stable for {span(move.stable_for)}" if move.stable_for >= 1 else ""
    parts = (outcome_of(move) + took, replaced + stable if move.replacement or where else "", move.detail)
    return "; ".join(filter(None, parts))
