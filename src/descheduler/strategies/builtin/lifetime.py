"""PodLifeTime: pods that are too old, or that are in a given state."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, Self

from pydantic import StrictInt, model_validator

from descheduler.cluster.pods import Condition, Pod, PodStatus
from descheduler.strategies.args import Args, CleanupArgs, Count, IncludeOrExclude, Switch, Wants
from descheduler.strategies.protocol import Cycle, Strategy
from descheduler.wording import span

Phase = Literal["Running", "Pending", "Succeeded", "Failed", "Unknown"]
PodReason = Literal["NodeAffinity", "NodeLost", "Shutdown", "UnexpectedAdmissionError"]
WaitingReason = Literal[
    "PodInitializing",
    "ContainerCreating",
    "ImagePullBackOff",
    "CrashLoopBackOff",
    "CreateContainerConfigError",
    "ErrImagePull",
    "CreateContainerError",
    "InvalidImageName",
]
EndReason = Literal[
    "OOMKilled",
    "Error",
    "Completed",
    "DeadlineExceeded",
    "Evicted",
    "ContainerCannotRun",
    "StartError",
    "ContainerStatusUnknown",
]


class ConditionFilter(Args):
    type: str = ""
    """The condition's type."""
    status: str = ""
    """Its status, in quotes: "True", "False" or "Unknown"."""
    reason: str = ""
    """Its reason."""
    min_time_since_last_transition_seconds: Count | None = None
    """How long it must have been unchanged."""

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not (self.type or self.status or self.reason or self.min_time_since_last_transition_seconds is not None):
            raise ValueError("set at least one of type, status, reason and minTimeSinceLastTransitionSeconds")
        return self

    def matches(self, condition: Condition, now: float) -> bool:
        least = self.min_time_since_last_transition_seconds
        return (
            self.type in ("", condition.type)
            and self.status in ("", condition.status)
            and self.reason in ("", condition.reason)
            and (least is None or (condition.changed is not None and now - condition.changed >= least))
        )


class LifeTimeArgs(CleanupArgs):
    max_pod_life_time_seconds: Count | None = None
    """Only pods that are older than this."""
    states: tuple[Literal[Phase, PodReason, WaitingReason, EndReason], ...] = ()
    """Only pods with one of these as their phase or reason, or as a container's reason."""
    conditions: tuple[ConditionFilter, ...] = ()
    """Only pods with a condition that matches one of these."""
    exit_codes: tuple[StrictInt, ...] = ()
    """Only pods with a container that ended with one of these codes."""
    owner_kinds: IncludeOrExclude | None = None
    """The kinds of owner whose pods to look at."""
    including_init_containers: Switch = False
    """Look at the states and exit codes of init containers too."""
    including_ephemeral_containers: Switch = False
    """Look at the states of ephemeral containers too."""

    @model_validator(mode="after")
    def _has_a_criterion(self) -> Self:
        if self.max_pod_life_time_seconds is None and not (self.states or self.conditions or self.exit_codes):
            raise ValueError("set at least one of maxPodLifeTimeSeconds, states, conditions and exitCodes")
        return self

    def wants(self) -> Wants:
        times = (condition.min_time_since_last_transition_seconds for condition in self.conditions)
        return Wants(condition_times=any(time is not None for time in times), any_node=self.on_any_node)


def _states(args: LifeTimeArgs, status: PodStatus) -> set[str]:
    containers = status.with_init_containers(args.including_init_containers)
    if args.including_ephemeral_containers:
        containers += status.ephemeral_containers
    return {status.phase, status.reason, *(reason for container in containers for reason in container.reasons)}


def _findings(args: LifeTimeArgs, pod: Pod, now: float) -> Iterator[tuple[bool, str]]:
    """For each criterion that is set: whether the pod meets it, and what was seen."""
    if (limit := args.max_pod_life_time_seconds) is not None:
        age = int(now - pod.created)
        yield age > limit, f"is {span(age)} old, and the limit is {span(limit)}"
    if args.states:
        found = sorted(_states(args, pod.status).intersection(args.states))
        yield bool(found), f"is {found[0]}" if found else "is in none of the listed states"
    if args.conditions:
        met = [c for c in pod.status.conditions if any(wanted.matches(c, now) for wanted in args.conditions)]
        yield bool(met), f"has the condition {met[0].type}={met[0].status}" if met else "has no listed condition"
    if args.exit_codes:
        exited = pod.status.exited_with(args.exit_codes, init=args.including_init_containers)
        yield exited, f"has {'a' if exited else 'no'} container that ended with a listed exit code"
    if args.owner_kinds and not args.owner_kinds.admits(*(owner.kind for owner in pod.template.owners)):
        yield False, "has an owner of a kind that is left alone"


def nominate(args: LifeTimeArgs, cycle: Cycle) -> None:
    cycle.note("no pod meets all of the strategy's conditions", idle=True)
    due = [pod for pod in cycle.pods(finished=True) if all(met for met, _ in _findings(args, pod, cycle.now))]
    for pod in sorted(due, key=lambda pod: pod.created):
        cycle.propose(pod, "; ".join(seen for _, seen in _findings(args, pod, cycle.now)))


def describe(args: LifeTimeArgs, cycle: Cycle, pod: Pod) -> str:
    return "; ".join(f"it {seen}" for _, seen in _findings(args, pod, cycle.now))


STRATEGY = Strategy(
    name="PodLifeTime",
    extension_point="deschedule",
    args=LifeTimeArgs,
    nominate=nominate,
    describe=describe,
    may_end_pods=True,
)
