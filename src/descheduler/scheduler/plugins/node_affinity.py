"""`nodeSelector` and node affinity, and what the profile adds to them."""

from __future__ import annotations

from descheduler.cluster.node_table import Ints
from descheduler.cluster.pods import Template
from descheduler.scheduler.plugin import Filters, Plugin, share_of_most
from descheduler.scheduler.what_if import View


class NodeAffinity(Plugin):
    score_name, looks_at_pods = "nodeAffinity", False

    def filters(self, template: Template, view: View) -> Filters:
        yield "node selector or affinity", self.table.accepted(template.spec.node_rules)
        if added := self.profile.added_affinity:
            yield "the scheduler's addedAffinity", self.table.accepted(added)

    def score(self, template: Template, feasible: Ints, view: View) -> Ints | None:
        rules = (template.spec.node_rules, self.profile.added_affinity)
        weights = [self.table.preference(each)[feasible] for each in rules if each and each.preferred]
        return share_of_most(sum(weights[1:], weights[0])) if weights else None
