"""What one strategy of one profile sees of a cycle, and how it judges a move."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from typing import NoReturn, TypeVar

import numpy as np

from descheduler.cluster.node_table import Floats, Mask
from descheduler.cluster.nodes import Node
from descheduler.cluster.pods import FINISHED, Pod, Template
from descheduler.cluster.selectors import EVERYTHING
from descheduler.errors import DeschedulerError
from descheduler.planning.gate.protections import Protections
from descheduler.planning.gate.state import CycleState
from descheduler.policy.model import Placement, Policy, Profile, Step
from descheduler.scheduler.what_if import WhatIf
from descheduler.strategies.protocol import Bars, Measure, Move, NodeOutcome, Proposal, Rejection, Trial, Vacancy
from descheduler.strategies.table import BUILT_IN

T = TypeVar("T")


class Scope:
    """A `Cycle` that can only be read. Measures get this one, so judging a move never leads back into the gate."""

    def __init__(self, state: CycleState, profile: Profile, protections: Protections, step: Step) -> None:
        self.state, self.profile, self.protections, self.step = state, profile, protections, step
        self.cluster, self.now = state.cluster, state.now
        self._selector = state.policy.node_selector & profile.node_selector
        self.pool = state.cluster.node_table.selected(self._selector)
        """The nodes that the policy and the profile select, Ready or not."""
        self.node_mask = state.node_mask & self.pool
        self._nodes = state.nodes_of(profile.node_selector)
        self.strategy, self.guards = step.strategy, profile.guards
        self.nodes = list(self._nodes.values())
        self.placement = Placement.IMPROVE if step.strategy.always_improves else self.guards.placement
        self.improving, self.checks_placement = self.placement is Placement.IMPROVE, self.placement is not Placement.ANY
        self.honors_opt_outs, self.steers = self.guards.honor_opt_outs, state.steers
        self._any_node = self.call(step.args.wants).any_node
        self.goal = state.goals.get(profile.name)
        self.horizon: int | None = None
        self.untaintable: frozenset[str] = frozenset()
        self.findings: dict[str, bool] = {}
        """Each with whether it holds only if the strategy wants no pod."""

    @property
    def what_if(self) -> WhatIf:
        return self.state.forecaster.what_if

    @cached_property
    def _covered(self) -> dict[Template, None]:
        covers = None if self.strategy.for_pending_pods else self.step.args.covers
        return dict.fromkeys(filter(covers, self.cluster.replicas))

    def templates(self) -> Iterator[Template]:
        return iter(self._covered)

    def pods(self, *, finished: bool = False) -> Iterator[Pod]:
        names = sorted({pod.node_name for pod in self.cluster.pods}) if self._any_node else self._nodes
        for name in filter(self.reaches, names):
            yield from self._pods_on(name, finished)

    def pods_on(self, node: Node, *, finished: bool = False) -> list[Pod]:
        return self._pods_on(node.name, finished)

    def _pods_on(self, node_name: str, finished: bool) -> list[Pod]:
        covered, taken = self._covered, self.state.taken
        pods = self.cluster.pods_on(node_name)
        return [pod for pod in pods if pod.template in covered and pod not in taken and (finished or not pod.finished)]

    def pods_of(self, template: Template, *, taken: bool = False) -> list[Pod]:
        nodes, left_out = self._nodes, () if taken else self.state.taken
        pods = self.cluster.replicas[template]
        return [p for p in pods if p.node_name in nodes and p not in left_out and p.status.phase not in FINISHED]

    def is_protected(self, pod: Pod) -> bool:
        return self.protections.protects(pod) is not None

    def may_go(self, pod: Pod) -> bool:
        return not self.is_protected(pod) and self.protections.last_check(pod) is None

    def fits(self, pod: Pod) -> Mask:
        return self.state.node_fit.for_pod(pod) & self.node_mask

    def feasible(self, pod: Pod) -> Mask:
        return self.state.forecaster.feasible(pod)

    def unknown(self, pod: Pod) -> str | None:
        return self.state.forecaster.unknown(pod)

    def open_to(self, pod: Pod) -> Mask:
        nodes = self.cluster.node_table.none.copy()
        nodes[self.state.forecaster.open_to(pod)] = True
        return nodes

    def usable(self, pod: Pod) -> Mask:
        unusable = (nodes for nodes, _ in self.state.destinations.unusable(pod))
        return ~np.asarray(np.any([self.cluster.node_table.none, *unusable], axis=0))

    def why_not_on(self, pod: Pod, nodes: frozenset[str]) -> str | None:
        forecaster = self.state.forecaster
        with forecaster.what_if.supposing():
            verdicts = [each for each in forecaster.verdicts(forecaster.evict(pod)) if each.node in nodes]
        if not verdicts or not all(causes := Counter(each.ruled_out_by for each in verdicts)):
            return None
        if len(verdicts) == 1:
            return f"it cannot run on {verdicts[0].node}: {verdicts[0].ruled_out_by}"
        return "it can run on none of those nodes: " + ", ".join(f"{why} ({n})" for why, n in causes.most_common())

    def position(self, pod: Pod) -> int:
        return self.cluster.node_table.position[pod.node_name]

    def note(self, finding: str, *, idle: bool = False) -> None:
        self.findings[finding] = idle

    def propose(self, pod: Pod, reason: str) -> bool:
        return self.submit(Proposal((pod,), reason))

    def propose_together(self, pods: Sequence[Pod], reason: str) -> bool:
        return self.submit(Proposal(tuple(pods), reason))

    def submit(self, proposal: Proposal) -> bool:
        _read_only()

    def evaluate(self, proposal: Proposal) -> Trial | Rejection:
        _read_only()

    def commit(self, trial: Trial) -> None:
        _read_only()

    def repeat(self, trial: Trial, proposal: Proposal) -> Trial | Rejection:
        _read_only()

    def vacate(self, vacancy: Vacancy) -> None:
        _read_only()

    def hold_back(self, pod: Pod, reason: str, because: str) -> None:
        _read_only()

    def refuse(self, proposal: Proposal, rejection: Rejection) -> None:
        _read_only()

    def rehearsal(self) -> AbstractContextManager[None]:
        _read_only()

    def why_stays(self, pod: Pod, *, now_only: bool = False) -> Rejection | None:
        _read_only()

    def harms(self, pod: Pod) -> Mask:
        _read_only()

    def report_node(self, outcome: NodeOutcome) -> None:
        _read_only()

    @property
    def evictions_left(self) -> int | None:
        return self.state.policy.max_total

    def reaches(self, node_name: str) -> bool:
        """Under `onAnyNode` a nodeSelector still holds, and a node that is gone cannot be shown to match."""
        if node_name in self._nodes or not self._any_node:
            return node_name in self._nodes
        if (node := self.cluster.node_table.position.get(node_name)) is None:
            return not node_name or self._selector == EVERYTHING
        return bool(self.pool[node]) and node_name not in self.cluster.unknown_load

    def why_idle(self) -> str | None:
        if (count := len(self._nodes)) < 2 and not self._any_node:
            return f"{self._selected_by} selects {count} of the Ready nodes, and a pod needs another to move to"
        return None

    def why_out_of_scope(self, pod: Pod) -> str | None:
        if not (self.reaches(pod.node_name) or (self.strategy.for_pending_pods and not pod.node_name)):
            if not pod.node_name:
                return "it is not on a node"
            return f"{pod.node_name} is not among the Ready nodes that {self._selected_by} selects"
        if self.strategy.for_pending_pods and pod.node_name:
            return None
        return None if self.call(self.step.args.covers, pod.template) else "the strategy's arguments leave it out"

    def change(self, move: Move) -> Floats | None:
        return self.call(self._change, move)

    @cached_property
    def bars(self) -> Bars | None:
        return self.strategy.bars(self.step.args, self) if self.strategy.bars else None

    def mends_hard_rule(self, pod: Pod) -> bool:
        mends = self.strategy.mends_hard_rule
        return mends is not None and self.call(mends, self.step.args, self, pod)

    def describe(self, pod: Pod) -> str:
        describe = None if self.strategy.for_pending_pods and pod.node_name else self.strategy.describe
        return self.call(describe, self.step.args, self, pod) if describe and not self.why_out_of_scope(pod) else ""

    def call(self, function: Callable[..., T], *arguments: object) -> T:
        """Run some of the strategy's code. A third party's fault is reported under its name, without a traceback."""
        try:
            return function(*arguments)
        except Exception as error:
            if self.strategy.name in BUILT_IN or isinstance(error, DeschedulerError):
                raise
            raise DeschedulerError(f"the strategy {self.strategy.name} failed: {error!r}") from error

    @property
    def _selected_by(self) -> str:
        return "the policy" if self.profile.node_selector == EVERYTHING else f"the profile {self.profile.name}"

    @cached_property
    def _measure(self) -> Measure | None:
        return self.strategy.measure(self.step.args, self) if self.strategy.measure else None

    def _change(self, move: Move) -> Floats | None:
        change = self._measure(move) if self._measure and self.step.args.covers(move.pod.template) else None
        if change is None:
            return None
        change = np.asarray(change, np.float64).reshape(len(move.targets))
        # A move within another profile's pool is not this strategy's concern.
        return change if self.pool[move.source] else np.where(self.pool[move.targets], change, 0.0)


def _read_only() -> NoReturn:
    raise RuntimeError("only `nominate` may propose pods")


def steps_of(policy: Policy) -> list[tuple[Profile, Step]]:
    """In the order in which the strategies run: those of every profile under `deschedule`, then `balance`."""
    steps = ((profile, step) for profile in policy.profiles for step in profile.steps)
    return sorted(steps, key=lambda entry: entry[1].strategy.extension_point == "balance")


def scopes_of(state: CycleState, protections: type[Protections] = Protections) -> list[Scope]:
    policy = state.policy
    shared = {p.evictor: protections(p.evictor, state.cluster, state.node_fit, state.now) for p in policy.profiles}
    return [Scope(state, profile, shared[profile.evictor], step) for profile, step in steps_of(policy)]
