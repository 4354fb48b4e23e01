"""Carrying out a Plan under `moves`: each operation is steered, made by surge or eviction, and followed to its end.

Operations start in the Plan's order, each once the replacements of the last have a node, because that is the order in
which they were forecast. Only the waits for Ready overlap: none at first, and more with each success. After a failure
nothing more starts, and what is under way is still seen to its end.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable
from functools import partial

from descheduler.cluster.journal import Failure, MoveOutcome
from descheduler.controller.moves.checking import Checker
from descheduler.controller.moves.execution import Execution
from descheduler.controller.moves.following import Follower, Move
from descheduler.controller.moves.journaling import JournalKeeper
from descheduler.controller.moves.marks import MissingPermission, release, restore, set_taint
from descheduler.controller.moves.steering import Steering
from descheduler.controller.moves.surging import Surges
from descheduler.controller.sources import WatchedSource
from descheduler.kube.evictions import EvictionResult
from descheduler.planning.results import Method, Objection, Operation, Plan
from descheduler.policy.model import Moves

PLAN_LIFETIME = 180.0
MOST_AT_ONCE = 32

_MORE_PER_SUCCESS = 2
_BINDING_PATIENCE = 2.0
_DEPARTURE_PATIENCE = 120.0
_IDLE_TAINTS = 5.0


class Moving:
    """Lasts for one Plan."""

    def __init__(
        self, execution: Execution, checker: Checker, source: WatchedSource, journal: JournalKeeper, settings: Moves
    ) -> None:
        self._execution, self._checker, self._source, self._journal = execution, checker, source, journal
        self._progress, self._client, self._pace = execution.progress, execution.sender.client, execution.sender.pace
        self._ready_within, self._steers = settings.ready_within.total_seconds(), settings.steer
        self._follower = Follower(source, execution.policy, self._ready_within)
        self._steering = Steering(self._client, source, self._pace, self._ready_within)
        self._surges = Surges(execution, checker, source, self._follower)
        self._made: dict[int, Operation] = {}
        self._proven_nodes: set[str] = set()
        self._followed: set[str] = set()
        self._permitted: set[str] = set()
        self._alone: int | None = None
        self._steered_at = 0.0
        checker.on_change = self._follower.on_change

    def carry_out(self, plan: Plan) -> bool:
        """Whether a new Plan would add nothing."""
        expires = time.monotonic() + PLAN_LIFETIME
        try:
            for index, operation in enumerate(plan.operations):
                self._await_turn(operation)
                ended = self._progress.move_failed or self._execution.policy_has_changed()
                if ended or time.monotonic() > expires or not self._try(index, operation):
                    break
            self._await(lambda: self._follower.are_placed(self._follower.moves))
            self._steer(frozenset())
            self._await(lambda: not self._follower.moves)
            self._steer(frozenset())
            done = self._progress.move_failed or not (self._execution.given_up or self._progress.untried)
            if not done:
                self._await_departure(self._made)
            return done
        except BaseException:
            self._take_back()
            self._execution.abandon_requests()
            raise

    def _await_turn(self, operation: Operation) -> None:
        moves = self._follower.moves
        patience = max((move.started + _BINDING_PATIENCE - time.monotonic() for move in moves), default=0)
        self._await(lambda: all(move.replacement for move in moves), patience)
        self._await(lambda: self._progress.move_failed or self._may_start(operation))
        self._await_departure(operation.after)

    def _may_start(self, operation: Operation) -> bool:
        moves = self._follower.moves
        running = {move.index for move in moves}
        if not running.isdisjoint(operation.after):
            return False
        if not running or not any(eviction.followed for eviction in operation.evictions):
            return not running or not operation.avoid
        # Taints are seen by every pod, and room that was made for a Pending pod is open to every pod.
        exclusive = (m for m in moves if m.operation.avoid != operation.avoid or m.operation.makes_room_for)
        if not self._follower.are_placed(exclusive):
            return False
        if self._alone in running or self._could_land_on_unproven_node(operation):
            return False
        if not all(self._is_proven(move.replacement.node_name) for move in moves if move.replacement):
            return False
        return len(running) < min(1 + _MORE_PER_SUCCESS * self._progress.moves_succeeded, MOST_AT_ONCE)

    def _could_land_on_unproven_node(self, operation: Operation) -> bool:
        landings = (node for each in operation.evictions if each.followed for node in each.forecast.chances or ())
        return not all(map(self._is_proven, landings))

    def _is_proven(self, node: str) -> bool:
        """Whether the node is known to start pods. A DaemonSet's prove little, as many need no pod network."""
        pods = self._source.last.pods_on(node)
        return node in self._proven_nodes or any(pod.status.ready and pod.template.is_movable for pod in pods)

    def _try(self, index: int, planned: Operation) -> bool:
        """False if the Plan no longer holds."""
        execution = self._execution
        if not execution.may_try(index, planned) or not self._is_permitted(index, planned):
            return True
        operation = self._steer_and_confirm(planned)
        must_be_alone = isinstance(operation, Objection) or self._could_land_on_unproven_node(operation)
        if must_be_alone and (self._follower.moves or not self._have_departed(self._made)):
            # What stands in the way may be only what is still under way.
            self._checker.invalidate()
            self._await(lambda: not self._follower.moves)
            self._await_departure(self._made)
            operation = self._steer_and_confirm(planned)
        if self._progress.move_failed or execution.policy_has_changed():
            return False
        if isinstance(operation, Objection):
            execution.give_up(index, planned.evictions, operation.detail)
            return False
        self._made[index] = operation
        self._alone = index if self._could_land_on_unproven_node(operation) else self._alone
        for move in self._follower.prepare(index, operation):
            if index in execution.given_up:
                execution.give_up(index, [move.eviction], "it was to go only together with a pod that stays")
            else:
                self._begin(move)
        self._end_operation(index)
        self._journal.save_now_and_then()
        return True

    def _is_permitted(self, index: int, operation: Operation) -> bool:
        """Tries the writes that the operation counts on, each kind once a Plan, before any of them is made."""
        missing = self._progress.missing_permissions
        surging = [each.pod for each in operation.evictions if each.method is Method.SURGE]
        tries: dict[str, Callable[[], object]] = {}
        if surging:
            tries["surge"] = lambda: release(self._client, surging[0], time.time(), dry_run=True)
        if operation.avoid:
            tries["steer"] = lambda: set_taint(self._client, min(operation.avoid), time.time(), dry_run=True)
        for purpose, attempt in tries.items():
            if purpose not in missing and purpose not in self._permitted:
                try:
                    with self._pace.shutdown.interruptible():
                        attempt()
                    self._permitted.add(purpose)
                except MissingPermission as error:
                    missing[purpose] = str(error)
            if purpose in missing:
                self._progress.refused.update({each.pod.uid: missing[purpose] for each in operation.evictions})
                self._execution.give_up(index, operation.evictions, missing[purpose])
                return False
        return True

    def _steer_and_confirm(self, operation: Operation) -> Operation | Objection:
        if any(eviction.followed for eviction in operation.evictions) or operation.avoid:
            self._steer(operation.avoid)
            self._steered_at = float("inf")
            self._await(self._steering.has_reached_the_scheduler)
            self._steered_at = time.monotonic()
        return self._checker.confirm(operation)

    def _steer(self, nodes: frozenset[str]) -> None:
        emptying = frozenset(name for move in self._follower.moves for name in move.operation.empties)
        if self._steering.avoid(nodes, keep=emptying):
            self._checker.invalidate()

    def _begin(self, move: Move) -> None:
        eviction, execution = move.eviction, self._execution
        self._checker.take_changes()
        execution.begin(eviction)
        self._follower.moves.append(move)
        if eviction.method is Method.SURGE:
            goes = self._surges.release(move, self._ready_within)
        else:
            answer = execution.ask(move.index, move.operation, eviction)
            goes = execution.settle(move.index, eviction, answer)
            if goes and not (eviction.followed and answer.result is EvictionResult.EVICTED):
                self._end(move, MoveOutcome.UNFOLLOWED)
                return
        if goes:
            self._journal.add(move.record(MoveOutcome.STARTED))
        else:
            self._follower.end(move)

    def _await(self, done: Callable[[], object], seconds: float = float("inf")) -> None:
        """Every wait keeps the moves going."""

        def advance_and_ask() -> object:
            self._advance()
            return done()

        self._pace.wait(advance_and_ask, seconds)

    def _have_departed(self, indexes: Iterable[int]) -> bool:
        pods = (each.pod for index in indexes if index in self._made for each in self._made[index].evictions)
        return not any(pod.uid in self._followed and self._source.same_pod(pod) for pod in pods)

    def _await_departure(self, indexes: Iterable[int]) -> None:
        """The room that a pod leaves is free only once it has shut down."""
        self._await(lambda: self._progress.move_failed or self._have_departed(indexes), _DEPARTURE_PATIENCE)

    def _advance(self) -> None:
        self._source.await_current()
        self._checker.take_changes()
        for move in list(self._follower.moves):
            self._advance_move(move)
            if move not in self._follower.moves:
                self._end_operation(move.index)
        all_bound = self._follower.are_placed(move for move in self._follower.moves if move.operation.avoid)
        if self._steering.avoided and all_bound and time.monotonic() > self._steered_at + _IDLE_TAINTS:
            self._steer(frozenset())
        self._journal.save_now_and_then()

    def _advance_move(self, move: Move) -> None:
        follower, surges = self._follower, self._surges
        if move.released and (cause := surges.why_call_off(move)):
            self._call_off(move, cause)
        elif failure := follower.look_at(move):
            self._fail(move, failure)
        elif follower.is_needless(move):
            self._call_off(move, "its controller was scaled down or deleted")
        elif not follower.is_ready(move) or time.monotonic() < move.ask_again_at:
            return
        elif move.released and (cause := surges.why_keep(move)):
            self._call_off(move, cause)
        elif move.released and (cause := surges.evict(move)):
            self._fail(move, move.failure(f"the old pod could not be evicted: {cause}"))
        elif not move.released and not follower.still_pending(move):
            self._end(move, MoveOutcome.SUCCEEDED)

    def _fail(self, move: Move, failure: Failure) -> None:
        first, self._progress.move_failed = not self._progress.move_failed, True
        self._execution.given_up.add(move.index)
        # Recorded first, so that the hold stands even if the pod cannot be restored.
        self._journal.add(move.record(MoveOutcome.FAILED, failure.cause), failure)
        self._end(move, MoveOutcome.UNDONE if self._surges.restore(move) else MoveOutcome.FAILED, failure.cause)
        self._journal.save_now_and_then(now=first)

    def _call_off(self, move: Move, cause: str) -> None:
        """End a move that has lost its point. That is no failure."""
        if restored := self._surges.restore(move):
            self._execution.given_up.add(move.index)
            self._progress.refused[move.eviction.pod.uid] = cause
        self._end(move, MoveOutcome.UNDONE if restored else MoveOutcome.UNFOLLOWED, cause, called_off=restored)

    def _end(self, move: Move, outcome: MoveOutcome, detail: str = "", *, called_off: bool = False) -> None:
        self._follower.end(move)
        record = move.record(outcome, detail)
        self._journal.add(record)
        self._execution.recorder.move_ended(move.eviction, record, called_off=called_off)
        if outcome is MoveOutcome.SUCCEEDED:
            self._proven_nodes.add(record.landed)
            self._followed.add(record.uid)

    def _end_operation(self, index: int) -> None:
        operation = self._made[index]
        if index in self._execution.given_up or any(move.index == index for move in self._follower.moves):
            return
        self._progress.moves_succeeded += any(each.pod.uid in self._followed for each in operation.evictions)
        if self._steers and operation.empties and operation.hold_for:
            try:
                self._steering.hold(operation.empties, operation.hold_for)
            except MissingPermission as error:
                self._progress.missing_permissions["steer"] = str(error)

    def _take_back(self) -> None:
        """The cycle is cut short. What cannot be taken back in the time left, the next cycle mends from the marks."""

        def restore_pod(move: Move) -> None:
            if restore(self._client, move.eviction.pod):
                self._journal.add(move.record(MoveOutcome.UNDONE, "the cycle was cut short"))

        for move in self._follower.moves:
            self._journal.add(move.record(MoveOutcome.STARTED))
        if self._pace.move_lease is None or self._pace.move_lease.leads():
            # A pod whose eviction has been asked for stays released, as that may yet take effect.
            jobs = [partial(restore_pod, m) for m in self._follower.moves if m.released and not m.ask_again_at]
            self._pace.in_the_time_left([*jobs, self._steering.abandon], after_signal=0.6)
