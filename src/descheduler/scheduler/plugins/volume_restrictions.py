"""A ReadWriteOncePod claim has one user at a time."""

from __future__ import annotations

from descheduler.cluster.node_table import Mask
from descheduler.cluster.objects import Claim, Kind
from descheduler.cluster.pods import Template
from descheduler.scheduler.plugin import Filters, Plugin
from descheduler.scheduler.what_if import View, WhatIf


class VolumeRestrictions(Plugin):
    def filters(self, template: Template, view: View) -> Filters:
        for name in template.spec.claims:
            if (claim := self.cluster.claims.get((template.namespace, name))) and claim.single_pod:
                in_use = nodes_using(self.what_if, claim, view).any()
                yield f"claim {name} is ReadWriteOncePod and in use", self.table.none if in_use else self.table.all


def nodes_using(what_if: WhatIf, claim: Claim, view: View) -> Mask:
    users = what_if.cluster.claim_users[claim.namespace, claim.name]
    return what_if.tally((Kind.CLAIM, claim), users.copy).on_nodes(view) > 0
