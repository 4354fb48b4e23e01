"""`plan`, `explain` and `simulate`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from descheduler.cli.inputs import Output, Sources, name_of
from descheduler.cli.streams import show, tell, warn
from descheduler.cli.what_if import WhatIfFlags
from descheduler.errors import DeschedulerError
from descheduler.wording import printable, some_of

if TYPE_CHECKING:
    from descheduler.planning.losses.damage import Damage
    from descheduler.planning.simulation import Simulation
    from descheduler.policy.model import Policy

Namespace = Annotated[str | None, Parameter(name=["--namespace", "-n"])]
IgnoredNamespace = Annotated[Namespace, Parameter(show=False)]
"""kubectl's users pass it out of habit, or through an alias."""

_AS_IT_IS = WhatIfFlags()
_FAILURES = ("loops", "pending", "outage")


def plan(
    *,
    sources: Sources,
    namespace: Annotated[Namespace, Parameter(help="Show only this namespace's part of the plan.")] = None,
    output: Output = "text",
) -> None:
    """Show what a cycle would evict, why, and where each pod would land."""
    inputs, _ = sources.read()
    from descheduler.planning import planner
    from descheduler.report.plan import part_of

    whole = planner.plan(inputs.cluster, inputs.policy, inputs.now)
    part = part_of(whole, printable(namespace), inputs.cluster) if namespace else None
    warn((part or whole).warnings)
    if part and part.elsewhere and output == "json":
        tell(part.elsewhere)
    show(part or whole, output, inputs.basis)


def explain(
    pod: Annotated[
        str, Parameter(help="NAMESPACE/POD, a pod of the current namespace, or a workload like deploy/web.")
    ],
    /,
    *,
    sources: Sources,
    namespace: Annotated[Namespace, Parameter(help="Its namespace. By default, that of the context.")] = None,
    output: Output = "text",
) -> None:
    """Show why a pod or a workload goes, stays or was evicted, and where a replacement would land."""
    inputs, _ = sources.read()
    from descheduler.planning.explanation import explain_all
    from descheduler.planning.subjects import resolve
    from descheduler.report.explanation import Answer
    from descheduler.report.history import History, pod_named

    subject = resolve(inputs.cluster, namespace or inputs.default_namespace, pod)
    check_namespace(pod, subject.workload, namespace)
    is_pod = [each.name for each in subject.pods] == [pod.rpartition("/")[2]]
    scope = pod_named(pod, subject.moves) or subject.workload
    explanations = explain_all(inputs.cluster, inputs.policy, inputs.now, subject.pods) if subject.pods else ()
    answer = Answer(subject.workload, explanations, History(scope, subject.moves), is_pod)
    warn(answer.warnings)
    show(answer, output, inputs.basis)


def simulate(
    *,
    sources: Sources,
    what_if: WhatIfFlags = _AS_IT_IS,
    compare: Annotated[
        Path | None,
        Parameter(
            metavar="POLICY", allow_leading_hyphen=True, help="Also play this policy, and show both side by side."
        ),
    ] = None,
    fail_on: Annotated[
        tuple[str, ...],
        Parameter(metavar="LIST", negative=(), show_default=False, help="Exit with 2 on any of loops,pending,outage."),
    ] = (),
    namespace: IgnoredNamespace = None,
    output: Output = "text",
) -> None:
    """Play cycles until the cluster comes to rest, and show it before and after."""
    change, forbidden = what_if.change(), _failures_named(fail_on)
    if namespace:
        warn(["--namespace is ignored: a simulation plays the whole cluster"])
    inputs, others = sources.read(compare)
    from descheduler.planning import simulation
    from descheduler.report.simulation import Comparison

    cluster, damage = change(inputs)
    own, *compared = (simulation.simulate(cluster, policy, inputs.now) for policy in (inputs.policy, *others))
    result: Simulation | Comparison = own
    if compare:
        story = f"Compared is the policy {name_of(compare)}. Proposed is the policy {inputs.basis.policy_name}."
        result = Comparison(compared[0], own, ("Compared", "Proposed"), (story,))
    unjudged = tuple(f"--fail-on cannot judge: {cause}" for cause in _unjudged(own, inputs.policy) if forbidden)
    warn(result.warnings)
    basis = replace(inputs.basis, assumed=what_if.in_words, damage=damage, warnings=inputs.basis.warnings + unjudged)
    show(result, output, basis)
    failures = [f"--fail-on {name}: {cause}" for name, cause in _failures(own, damage) if name in forbidden]
    if failures or unjudged:
        tell(*failures, *unjudged)
        raise SystemExit(2)


def _failures_named(lists: Sequence[str]) -> list[str]:
    names = [name.strip() for text in lists for name in text.split(",")]
    if unknown := [name for name in names if name not in _FAILURES]:
        raise DeschedulerError(f'--fail-on takes {", ".join(_FAILURES)}, not "{unknown[0]}"')
    return names


def _unjudged(result: Simulation, policy: Policy) -> Iterator[str]:
    """Why a simulation without failures would prove nothing."""
    from descheduler.planning.needs import needs

    cluster, needed = result.before, needs(policy)
    nodes, usage = {node.name for node in cluster.nodes}, cluster.usage
    if skipped := result.cycles[0].plan.skipped:
        yield skipped
    if not cluster.pods:
        yield "the cluster has no pods"
    if needed.kubernetes_metrics and (nodes.isdisjoint(usage.nodes) or not usage.pods):
        yield "there are no usage figures from the metrics API"
    for query in needed.prometheus_queries:
        if nodes.isdisjoint(usage.queries.get(query, ())):
            yield f"there are no usage figures for the query {query!r}"


def _failures(result: Simulation, damage: Damage | None) -> Iterator[tuple[str, str]]:
    from descheduler.report.simulation import evictions_of
    from descheduler.scheduler.forecast import Fate

    evictions = evictions_of(result)
    down, stranded = (list(damage.down), list(damage.stranded)) if damage else ([], [])
    for name, what, workloads in (
        ("loops", "evicted again and again", result.looping),
        (
            "pending",
            "left Pending",
            stranded + [each.workload for each in evictions if each.forecast.fate is Fate.PENDING],
        ),
        ("outage", "left with no Ready pod", down + [each.workload for each in evictions if each.outage]),
    ):
        if workloads:
            yield name, f"{what}: {some_of(sorted(set(workloads)), 10)}"


def check_namespace(text: str, full_name: str, namespace: str | None) -> None:
    if namespace and not full_name.startswith(f"{namespace}/"):
        raise DeschedulerError(f"{text} is not in the namespace {namespace}; leave out --namespace")
