"""Every strategy that a policy can name."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from descheduler.errors import DeschedulerError
from descheduler.strategies.builtin import (
    anti_affinity,
    consolidate,
    drain_nodes,
    duplicates,
    failed_pods,
    high_utilization,
    lifetime,
    low_utilization,
    make_room,
    node_affinity,
    node_taints,
    preferred_pod_affinity,
    restarts,
    topology_spread,
)
from descheduler.strategies.protocol import Strategy

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

ENTRY_POINT_GROUP = "descheduler.strategies"

_STRATEGIES: tuple[Strategy[Any], ...] = (
    node_affinity.STRATEGY,
    node_taints.STRATEGY,
    anti_affinity.STRATEGY,
    preferred_pod_affinity.STRATEGY,
    restarts.STRATEGY,
    lifetime.STRATEGY,
    failed_pods.STRATEGY,
    duplicates.STRATEGY,
    low_utilization.STRATEGY,
    high_utilization.STRATEGY,
    topology_spread.STRATEGY,
    consolidate.STRATEGY,
    make_room.STRATEGY,
    drain_nodes.STRATEGY,
)
BUILT_IN: Mapping[str, Strategy[Any]] = {strategy.name: strategy for strategy in _STRATEGIES}


def find(name: str) -> Strategy[Any] | None:
    """A third party's code is loaded only for a policy that names its strategy."""
    if name in BUILT_IN:
        return BUILT_IN[name]
    return _load(entry) if (entry := _installed().get(name)) else None


def available() -> Mapping[str, Strategy[Any]]:
    return {**BUILT_IN, **{name: _load(entry) for name, entry in _installed().items()}}


def _installed() -> dict[str, EntryPoint]:
    from importlib.metadata import entry_points  # slow to import, and few policies need it

    return {entry.name: entry for entry in entry_points(group=ENTRY_POINT_GROUP) if entry.name not in BUILT_IN}


def _load(entry: EntryPoint) -> Strategy[Any]:
    try:
        strategy = entry.load()
    except Exception as error:
        raise DeschedulerError(f"the strategy {entry.name} ({entry.value}) could not be loaded: {error}") from error
    if not isinstance(strategy, Strategy) or strategy.name != entry.name:
        raise DeschedulerError(f"the entry point {entry.value} is not a Strategy named {entry.name}")
    return strategy
