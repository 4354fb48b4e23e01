"""The Cycle through which a strategy proposes pods, and the record that it leaves."""

from __future__ import annotations

from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from descheduler.cluster.node_table import Mask
from descheduler.cluster.pods import Pod, Template
from descheduler.planning.gate.admission import Candidate
from descheduler.planning.gate.gate import Gate
from descheduler.planning.gate.scope import Scope
from descheduler.planning.results import Objection, Refusal, Rule
from descheduler.scheduler.replacement import replacement_of
from descheduler.strategies.protocol import Move, NodeOutcome, Proposal, Rejection, Trial, Vacancy


@dataclass(kw_only=True)
class StrategyRecord:
    """What one strategy of one profile did. Two profiles may have the same name, so a record is known by its place."""

    profile: str
    strategy: str
    not_run: str | None
    findings: dict[str, bool] = field(default_factory=dict)
    """Each with whether it holds only if the strategy wants no pod."""
    refusals: dict[Pod, Refusal] = field(default_factory=dict)
    nodes: dict[str, NodeOutcome] = field(default_factory=dict)


class StrategyCycle(Scope):
    """See `strategies.protocol.Cycle` for what each member means."""

    def __init__(self, scope: Scope, gate: Gate, record: StrategyRecord) -> None:
        super().__init__(scope.state, scope.profile, scope.protections, scope.step)
        self.scope, self._gate, self._record = scope, gate, record
        self.findings, self.horizon, self.untaintable = record.findings, gate.so_far.horizon, gate.so_far.untaintable
        self._deferred: dict[tuple[Pod, ...], Proposal] = {}
        self.stranded: dict[Pod, Candidate] = {}
        """The pods that were refused only because their replacements fit nowhere."""

    @cached_property
    def _covered(self) -> dict[Template, None]:
        return self.scope._covered

    @property
    def evictions_left(self) -> int | None:
        return self._gate.allowances.evictions_left

    def evaluate(self, proposal: Proposal) -> Trial | Rejection:
        if stray := self._stray(proposal):
            return Rejection(stray, Rule.STRATEGY, "it is taken already, or is not on a node that the policy selects")
        return self._gate.evaluate(self.scope, proposal)

    def commit(self, trial: Trial) -> None:
        self._gate.commit(trial)

    def submit(self, proposal: Proposal) -> bool:
        holds = self.state.holds
        if not self._gate.rehearsing and any(holds.failed_before(p) and not holds.objection(p) for p in proposal.pods):
            self._deferred[tuple(proposal.pods)] = proposal
            return False
        return self._submit(proposal, strict=False)

    def submit_deferred(self) -> None:
        """Workloads that failed before go last. Others may have gone in their stead, so the move must still help."""
        for proposal in self._deferred.values():
            self._submit(proposal, strict=self.strategy.measure is not None)

    def rehearsal(self) -> AbstractContextManager[None]:
        return self._gate.rehearsal()

    def repeat(self, trial: Trial, proposal: Proposal) -> Trial | Rejection:
        return self._gate.repeat(self.scope, trial, proposal)

    def vacate(self, vacancy: Vacancy) -> None:
        self._gate.vacate(self.scope, vacancy)

    def why_stays(self, pod: Pod, *, now_only: bool = False) -> Rejection | None:
        if rejection := self._gate.why_stays(self.scope, pod, now_only=now_only):
            return rejection
        cause = replacement_of(self.cluster, pod).harm or self.unknown(pod)
        return Rejection(pod, Rule.PLACEMENT, cause) if cause else None

    def harms(self, pod: Pod) -> Mask:
        table = self.cluster.node_table
        worsened = self._gate.measures.worsened(Move(pod, self.position(pod), np.arange(len(table))), alone=False)
        return np.asarray(np.any([table.none, *(nodes for by, nodes in worsened if by is not self.scope)], axis=0))

    def refuse(self, proposal: Proposal, rejection: Rejection) -> None:
        with_it = Objection(Rule.GROUP, f"it goes only with {rejection.pod}, which stays: {rejection.detail}")
        for pod in proposal.pods:
            objection = Objection(Rule(rejection.rule), rejection.detail) if pod is rejection.pod else with_it
            self._refuse(pod, proposal.reason, objection)

    def hold_back(self, pod: Pod, reason: str, because: str) -> None:
        self._refuse(pod, reason, self.protections.protects(pod) or Objection(Rule.STRATEGY, because))

    def report_node(self, outcome: NodeOutcome) -> None:
        self._record.nodes[outcome.name] = outcome

    def _submit(self, proposal: Proposal, *, strict: bool) -> bool:
        if not proposal.pods or self._stray(proposal):
            return False
        answer = self._gate.evaluate(self.scope, proposal, strict=strict)
        if isinstance(answer, Trial):
            self.commit(answer)
            return True
        self.refuse(proposal, answer)
        if answer.fits_nowhere and len(proposal.pods) == 1 and not proposal.targets and self.strategy.measure:
            self.stranded[answer.pod] = Candidate(self.scope, answer.pod, proposal.reason)
        return False

    def _refuse(self, pod: Pod, reason: str, objection: Objection) -> None:
        if not self._gate.rehearsing:
            self._record.refusals[pod] = self._gate.refusal(self.scope, pod, reason, objection)

    def _stray(self, proposal: Proposal) -> Pod | None:
        """A third party's strategy can reach every pod through `cluster`, but not past the policy's nodeSelector."""
        pods = proposal.pods
        if len(set(pods)) < len(pods):
            return pods[0]
        return next((pod for pod in pods if pod in self.state.taken or not self.reaches(pod.node_name)), None)
