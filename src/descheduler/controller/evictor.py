"""One eviction: the last checks, the request, and its retries."""

from __future__ import annotations

from dataclasses import dataclass

from descheduler.controller import logs
from descheduler.controller.landings import Landings
from descheduler.controller.pace import Pace
from descheduler.controller.shutdown import Stopped
from descheduler.controller.views import View
from descheduler.errors import DeschedulerError
from descheduler.kube.client import Client
from descheduler.kube.evictions import Answer, Verdict, request_eviction
from descheduler.planning.results import Eviction

_RETRY_DELAYS = (0.25, 0.5, 1.0, 2.0)
_LONGEST_WAIT = 30.0
_GRACE_ON_SIGNAL = 0.7


@dataclass(frozen=True)
class Evictor:
    client: Client
    view: View
    pace: Pace
    landings: Landings | None

    def evict(self, eviction: Eviction, grace_period_seconds: int | None) -> Answer:
        """The answer is THROTTLED or UNKNOWN only once the retries are used up."""
        answer = self._attempt(eviction, grace_period_seconds)
        may_have_worked = False
        waited = 0.0
        for delay in _RETRY_DELAYS:
            delay = max(delay, answer.retry_after or 0)
            waited += delay
            if answer.verdict not in (Verdict.THROTTLED, Verdict.UNKNOWN) or waited > _LONGEST_WAIT:
                break
            may_have_worked |= answer.verdict is Verdict.UNKNOWN
            logs.info("Retrying eviction", v=1, pod=eviction.pod, err=answer.message, delaySeconds=delay)
            self.pace.sleep(delay)
            answer = self._attempt(eviction, grace_period_seconds)
        # If only the answer was lost, the eviction must still count against the limits.
        return Answer(Verdict.EVICTED) if may_have_worked and answer.verdict is Verdict.GONE else answer

    def _attempt(self, eviction: Eviction, grace_period_seconds: int | None) -> Answer:
        # Whatever can take time comes before the checks, so that they still hold when the request leaves.
        with self.pace.shutdown.interruptible():
            self.client.wait_for_turn()
            changed = self.view.has_changed(eviction.pod)
        self.pace.checkpoint()
        if problem := self.view.why_not_current():
            raise DeschedulerError(f"the view of the cluster is not current: {problem}")
        if changed:
            return Answer(Verdict.GONE, "it was deleted, replaced or moved after the plan was made")
        if self.landings:
            self.landings.expect(eviction)
        answer = self._request(eviction, grace_period_seconds)
        if self.landings and answer.verdict is not Verdict.EVICTED:
            self.landings.withdraw(eviction)
        return answer

    def _request(self, eviction: Eviction, grace_period_seconds: int | None) -> Answer:
        try:
            with self.pace.shutdown.interruptible(_GRACE_ON_SIGNAL):
                return request_eviction(self.client, eviction, grace_period_seconds)
        except Stopped:
            logs.warning("Stopping without an answer; the pod may have been evicted", pod=eviction.pod)
            raise
