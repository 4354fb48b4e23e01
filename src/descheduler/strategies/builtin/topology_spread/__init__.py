"""RemovePodsViolatingTopologySpreadConstraint: pods in a domain that is fuller than their constraints allow."""

from __future__ import annotations

from descheduler.cluster.pods import Pod
from descheduler.strategies.builtin.topology_spread import averaging, improving
from descheduler.strategies.protocol import Cycle, Strategy
from descheduler.strategies.spread import Constraint, Skew, SpreadArgs, measure


def nominate(args: SpreadArgs, cycle: Cycle) -> None:
    cycle.note("no topology spread constraint is skewed beyond its maxSkew", idle=True)
    (improving if cycle.improving else averaging).nominate(args, cycle)


def describe(args: SpreadArgs, cycle: Cycle, pod: Pod) -> str:
    facts = []
    for constraint in Constraint.carried_by(args, pod.template):
        skew = Skew(cycle, constraint)
        here = (
            f"its domain holds {skew.size_at(cycle.position(pod))}, the emptiest {skew.least}, the fullest {skew.most}"
        )
        facts.append(f"by {constraint.spread.topology_key} {here}, and maxSkew is {constraint.spread.max_skew}")
    return "; ".join(facts) or f"it has no spread constraint that is {' or '.join(args.actions)}"


STRATEGY = Strategy(
    name="RemovePodsViolatingTopologySpreadConstraint",
    extension_point="balance",
    args=SpreadArgs,
    nominate=nominate,
    measure=measure,
    describe=describe,
)
