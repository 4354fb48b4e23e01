"""The flags of `simulate` that change the cluster first."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from descheduler.errors import DeschedulerError

if TYPE_CHECKING:
    from descheduler.cli.inputs import Inputs
    from descheduler.cluster.cluster import Cluster
    from descheduler.cluster.nodes import Taint
    from descheduler.planning.losses.damage import Damage

_EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")


@Parameter(name="*", negative=(), group="What if")
@dataclass(frozen=True, kw_only=True)
class WhatIfFlags:
    add_nodes: Annotated[
        tuple[str, ...],
        Parameter(metavar="N:LIKE", show_default=False, help="Add N nodes like the node named LIKE. Repeatable."),
    ] = ()
    taint: Annotated[
        tuple[str, ...],
        Parameter(metavar="NODE:TAINT", show_default=False, help="Taint a node: NODE:KEY=VALUE:EFFECT. Repeatable."),
    ] = ()
    cordon: Annotated[
        tuple[str, ...], Parameter(metavar="NODE", show_default=False, help="Cordon a node. Repeatable.")
    ] = ()

    lose: Annotated[
        tuple[str, ...],
        Parameter(
            metavar="SELECTOR", show_default=False, help="Lose these nodes, and their pods with them. Repeatable."
        ),
    ] = ()

    @property
    def in_words(self) -> tuple[str, ...]:
        added, tainted = ([text.split(":", 1) for text in texts] for texts in (self.add_nodes, self.taint))
        return (
            *(f"{int(number):,} more node{'s' * (int(number) > 1)} like {like}" for number, like in added),
            *(f"{node} has the taint {taint}" for node, taint in tainted),
            *(f"{node} is cordoned" for node in self.cordon),
            *(f"{selector} is lost" for selector in self.lose),
        )

    def change(self) -> Callable[[Inputs], tuple[Cluster, Damage | None]]:
        """Checks the flags at once. The change also gives what it does to workloads, if it takes pods away."""
        additions, taints = list(map(_adding, self.add_nodes)), list(map(_taint, self.taint))

        def changed(inputs: Inputs) -> tuple[Cluster, Damage | None]:
            from descheduler.cluster.changes import cordon, taint, unreachable
            from descheduler.planning.losses.damage import Losses, driven_off
            from descheduler.planning.losses.loss import loss_named

            # Nodes are added first, so that they copy no taint or cordon given here, and are not lost.
            cluster, lost = inputs.cluster, [n for text in self.lose for n in loss_named(inputs.cluster, text).nodes]
            for addition in additions:
                cluster = addition(cluster)
            for node, each in taints:
                cluster = taint(cluster, node, each)
            cluster = cordon(cluster, *self.cordon)
            if not lost and all(each.effect != "NoExecute" for _, each in taints):
                return cluster, None
            gone = [pod for node, each in taints for pod in driven_off(cluster, node, each)]
            gone += (pod for node in lost for pod in cluster.pods_on(node))
            losses = Losses(cluster, inputs.policy.scheduler)
            return losses.played(unreachable(cluster, *lost), list(dict.fromkeys(gone)), inputs.now)

        return changed


def _adding(text: str) -> Callable[[Cluster], Cluster]:
    from descheduler.cluster.changes import add_nodes

    if not (match := re.fullmatch(r"([0-9]{1,9}):(.+)", text)):
        raise DeschedulerError(f'--add-nodes "{text}" must be a number and a node to copy, such as 3:worker-1')
    number, like = match.groups()
    return lambda cluster: add_nodes(cluster, int(number), like)


def _taint(text: str) -> tuple[str, Taint]:
    from descheduler.cluster.nodes import Taint

    if not (match := re.fullmatch(r"([^:=\s]+):([^:=\s]+)(?:=([^:=\s]*))?:(\w+)", text)):
        example = "worker-1:retiring=true:NoSchedule"
        raise DeschedulerError(f'--taint "{text}" must be NODE:KEY:EFFECT or NODE:KEY=VALUE:EFFECT, such as {example}')
    node, key, value, effect = match.groups("")
    if effect not in _EFFECTS:
        raise DeschedulerError(f'--taint "{text}" must end in one of the effects {", ".join(_EFFECTS)}')
    return node, Taint(key, value, effect)
