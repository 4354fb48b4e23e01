"""Keeps the steering taints as the queue wants them. A taint that it did not set or adopt is left as it is."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from functools import partial

from descheduler.cluster.marks import mark_of
from descheduler.controller.clock import Clock
from descheduler.controller.moves.ledger import Ledger
from descheduler.controller.moves.requests import Requests
from descheduler.controller.moves.writer import Writer
from descheduler.moves.answers import Answer, Result
from descheduler.moves.view import ClusterView

SCHEDULER_LAG = 1.0
"""The scheduler learns of a taint through a watch of its own."""
_SPARE_TIME = 60.0
_LONGEST_WATCH_LAG = 10.0
_MOST_AT_ONCE = 16


class Taints:
    def __init__(
        self,
        writer: Writer,
        requests: Requests,
        view: ClusterView,
        clock: Clock,
        ledger: Ledger,
        lasting: Mapping[str, float],
    ) -> None:
        """`lasting` nodes keep a taint for so many seconds, so that the next Plan or run need not set it again."""
        self._lasting = {name: seconds for name, seconds in lasting.items() if seconds}
        self._writer, self._requests, self._view, self._clock, self._ledger = writer, requests, view, clock, ledger
        self._ours: dict[str, float] = {}
        """Each node that may have a taint which must go again, with its expiry."""
        self._to_hold: dict[str, float] = {}
        self._unanswered: set[str] = set()
        self._unseen: dict[str, bool] = {}
        """What was written, until the watch shows it."""
        self._changed_at = float("-inf")
        self.changes = 0

    def adopt(self, nodes: Collection[str]) -> None:
        self._ours.update({name: self._expiry(name) or 0.0 for name in nodes})

    def let_none_last(self) -> None:
        self._lasting = {}

    def hold(self, nodes: Collection[str], seconds: float) -> None:
        """Keep emptied nodes tainted beyond this cycle."""
        self._to_hold.update(dict.fromkeys(nodes, self._clock.now() + seconds))

    def reconcile(self, wanted: frozenset[str], kept: frozenset[str], needed_for: float) -> bool:
        """Whether the taints are as wanted, and the watch shows that."""
        now = self._clock.now()
        writes: dict[str, float | None] = dict.fromkeys(
            sorted(self._ours.keys() - wanted - kept - self._lasting.keys())
        )
        for name in sorted(wanted - self._ledger.progress.untaintable):
            if self._ours[name] < now + needed_for if name in self._ours else self._is_tainted(name) is False:
                writes[name] = now + needed_for + max(_SPARE_TIME, self._lasting.get(name, 0))
        for name, expires in (writes | self._to_hold).items():
            if name not in self._unanswered and name not in self._unseen and len(self._unanswered) < _MOST_AT_ONCE:
                self._write(name, expires)
        patient = now < self._changed_at + _LONGEST_WATCH_LAG
        self._unseen = {n: on for n, on in self._unseen.items() if patient and self._is_tainted(n) is (not on)}
        return not (writes or self._to_hold or self._unanswered or self._unseen)

    def abandon(self) -> bool:
        """Remove them without a look at the watch. Whether that is done."""
        self._unseen.clear()
        self.let_none_last()
        self.reconcile(frozenset(), frozenset(), 0)
        return not (self._ours or self._to_hold or self._unanswered)

    def has_reached_the_scheduler(self) -> bool:
        return self._clock.now() >= self._changed_at + SCHEDULER_LAG

    def _is_tainted(self, name: str) -> bool | None:
        return self._expiry(name) is not None if self._view.node(name) else None

    def _expiry(self, name: str) -> float | None:
        node = self._view.node(name)
        return next((mark.deadline for mark in map(mark_of, node.taints if node else ()) if mark), None)

    def _write(self, name: str, expires: float | None) -> None:
        was_ours, changes = name in self._ours, self._is_tainted(name) != (expires is not None)
        # Noted first: a write whose answer is lost must be taken back too.
        if self._to_hold.pop(name, None) or expires is None:
            self._ours.pop(name, None)
        else:
            self._ours[name] = expires

        def answered(answer: Answer) -> None:
            self._unanswered.remove(name)
            if answer.result is Result.DONE and changes:
                self._unseen[name], self._changed_at = expires is not None, self._clock.now()
                self.changes += 1
            elif answer.result not in (Result.DONE, Result.UNKNOWN) and not was_ours:
                self._ours.pop(name, None)
            self._ledger.taint_answered(name, answer, removal=expires is None)

        self._unanswered.add(name)
        self._requests.start(partial(self._writer.set_taint, name, expires), answered)
