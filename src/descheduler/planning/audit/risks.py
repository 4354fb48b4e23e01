"""What each loss would do, today and after the suggested moves."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from descheduler.planning.losses.damage import Damage, Losses
from descheduler.planning.losses.loss import Loss
from descheduler.planning.simulation import Simulation


@dataclass(frozen=True)
class Risk:
    loss: Loss
    today: Damage
    after: Damage
    singles: frozenset[str]
    """The workloads that go down and have one Ready replica."""


def risks_of(simulation: Simulation, losses: Iterable[Loss]) -> tuple[Risk, ...]:
    """The worst first."""
    today = Losses(simulation.before)
    after = Losses(simulation.after) if simulation.evictions else None
    risks = []
    for loss in losses:
        damage = today.damage(loss)
        singles = frozenset(name for name in damage.down if today.ready[name] == 1)
        risks.append(Risk(loss, damage, after.damage(loss) if after else damage, singles))
    return tuple(sorted(risks, key=lambda r: (-len(r.today.stay_down), -len(r.today.down), -len(r.today.stranded))))
