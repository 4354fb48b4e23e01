"""Hard taints rule a node out, and PreferNoSchedule taints lower its score."""

from __future__ import annotations

from functools import cached_property

from descheduler.cluster.marks import AVOID
from descheduler.cluster.node_table import Ints, Mask
from descheduler.cluster.nodes import NOT_READY, Taint, untolerated
from descheduler.cluster.pods import Template
from descheduler.scheduler.plugin import Filters, Plugin, share_of_most
from descheduler.scheduler.what_if import View

SOFT = ("PreferNoSchedule",)
STEERING = Taint(AVOID, effect="PreferNoSchedule")


class TaintToleration(Plugin):
    score_name, looks_at_pods = "taints", False

    def filters(self, template: Template, view: View) -> Filters:
        # The taint follows the condition within seconds, and a snapshot may be taken in between.
        if untolerated([NOT_READY], template.spec.tolerations):
            yield "not Ready", self.table.ready
        yield "an untolerated taint", self.table.tolerated(template.spec.tolerations)

    def score(self, template: Template, feasible: Ints, view: View) -> Ints | None:
        tolerations, avoided = template.spec.tolerations, self.what_if.avoided
        if avoided is None and not self._any_soft_taints:
            return None
        counts = self.table.untolerated(tolerations, SOFT)
        if untolerated([STEERING], tolerations):
            lifted = self.what_if.lifted
            counts = counts if avoided is None else counts + (avoided & ~self._avoided_already)
            counts = counts if lifted is None else counts - (lifted if avoided is None else lifted & ~avoided)
        return 100 - share_of_most(counts[feasible])

    @cached_property
    def _any_soft_taints(self) -> bool:
        return bool(self.table.untolerated((), SOFT).any())

    @cached_property
    def _avoided_already(self) -> Mask:
        found = self.table.taints.map(lambda taints: any(t.key == AVOID and t.effect in SOFT for t in taints))
        return found.astype(bool)
