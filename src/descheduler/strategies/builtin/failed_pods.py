"""RemoveFailedPods: pods in the Failed phase."""

from __future__ import annotations

from pydantic import StrictInt

from descheduler.cluster.pods import Pod
from descheduler.strategies.args import CleanupArgs, Count, Switch
from descheduler.strategies.protocol import Cycle, Strategy
from descheduler.wording import span


class FailedPodsArgs(CleanupArgs):
    exclude_owner_kinds: tuple[str, ...] = ()
    """Leave pods that have an owner of one of these kinds."""
    min_pod_lifetime_seconds: Count = 3600
    """Leave pods that are younger than this."""
    reasons: tuple[str, ...] = ()
    """Only pods that give one of these reasons, themselves or in a container."""
    exit_codes: tuple[StrictInt, ...] = ()
    """Only pods with a container that ended with one of these codes."""
    including_init_containers: Switch = False
    """Look at the reasons and exit codes of init containers too."""


def _reasons(args: FailedPodsArgs, pod: Pod) -> list[str]:
    containers = pod.status.with_init_containers(args.including_init_containers)
    found = (pod.status.reason, *(reason for container in containers for reason in container.reasons))
    return [reason for reason in dict.fromkeys(found) if reason]


def _why_it_stays(args: FailedPodsArgs, pod: Pod, now: float) -> str | None:
    if pod.status.phase != "Failed":
        return "it has not failed"
    if now - pod.created < args.min_pod_lifetime_seconds:
        return f"it is {span(now - pod.created)} old, less than {span(args.min_pod_lifetime_seconds)}"
    if any(owner.kind in args.exclude_owner_kinds for owner in pod.template.owners):
        return "its owner's kind is excluded"
    if args.reasons and set(args.reasons).isdisjoint(_reasons(args, pod)):
        return "it gives none of the listed reasons"
    if args.exit_codes and not pod.status.exited_with(args.exit_codes, init=args.including_init_containers):
        return "it has none of the listed exit codes"
    return None


def nominate(args: FailedPodsArgs, cycle: Cycle) -> None:
    failed = [pod for pod in cycle.pods(finished=True) if pod.status.phase == "Failed"]
    cycle.note("no failed pod meets the strategy's conditions" if failed else "no pod has failed", idle=True)
    for pod in failed:
        if not _why_it_stays(args, pod, cycle.now):
            reasons = ", ".join(_reasons(args, pod))
            cycle.propose(pod, f"has failed: {reasons}" if reasons else "has failed")


def describe(args: FailedPodsArgs, cycle: Cycle, pod: Pod) -> str:
    return _why_it_stays(args, pod, cycle.now) or f"it has failed, and is {span(cycle.now - pod.created)} old"


STRATEGY = Strategy(
    name="RemoveFailedPods",
    extension_point="deschedule",
    args=FailedPodsArgs,
    nominate=nominate,
    describe=describe,
    may_end_pods=True,
)
