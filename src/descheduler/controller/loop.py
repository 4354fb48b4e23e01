"""Cycle after cycle, each on a current view and under the newest good policy."""

from __future__ import annotations

import gc
import time
from dataclasses import dataclass

from descheduler.controller import logs
from descheduler.controller.cycle import Cycles
from descheduler.controller.election import LeaseError
from descheduler.controller.landings import Landings
from descheduler.controller.policy_file import PolicyFile
from descheduler.controller.views import WatchedView
from descheduler.errors import DeschedulerError

_POLL = 0.05
_CHORES_EVERY = 1.0
_REMIND_EVERY = 30.0
_QUIET_WAIT = 2.0
# An API server that has just started denies everything until it has loaded the roles.
_DENIED_FOR = 5.0


@dataclass(frozen=True, kw_only=True)
class Loop:
    interval: float
    policy_file: PolicyFile
    view: WatchedView
    cycles: Cycles
    landings: Landings

    def run(self) -> None:
        """Ends only by an exception: Stopped, a LeaseError, or a permission that is missing from the start."""
        self._wait_for_view(first=True)
        while True:
            next_cycle = time.monotonic() + self.interval
            try:
                self.cycles.run(self.policy_file.policy)
            except LeaseError:
                raise
            except DeschedulerError as error:
                logs.error("The cycle was cut short", error)
            # A cycle's Cluster is garbage now, and there is time to spare.
            gc.collect()
            while (left := next_cycle - time.monotonic()) > 0:
                self.cycles.pace.sleep(min(left, _CHORES_EVERY))
                self._follow_up()
            self._wait_for_view(first=False)
            self._follow_up()

    def _wait_for_view(self, *, first: bool) -> None:
        now = time.monotonic()
        reload_at, remind_at, give_up_at = now, now + _QUIET_WAIT, now + _DENIED_FOR
        while True:
            self.cycles.pace.checkpoint()
            # Also while waiting: a new policy may need less than the one that cannot be served.
            if now >= reload_at:
                self.policy_file.reload()
                self.view.follow(self.policy_file.policy)
                reload_at = now + _CHORES_EVERY
            if (problem := self.view.why_not_current()) is None:
                return
            if (denied := self.view.denied) is None:
                give_up_at = now + _DENIED_FOR
            elif first and now >= give_up_at:
                raise denied
            if now >= remind_at:
                logs.warning("No cycle runs until the view of the cluster is current", cause=problem)
                remind_at = now + _REMIND_EVERY
            self.cycles.pace.sleep(_POLL)
            now = time.monotonic()

    def _follow_up(self) -> None:
        if self.view.why_not_current() is None:
            self.landings.expire(self.view.pod)
            if self.cycles.background:
                self.cycles.background.settle(self.view.pod)
