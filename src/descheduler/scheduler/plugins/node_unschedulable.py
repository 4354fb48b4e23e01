"""A cordoned node takes only a pod that tolerates the cordon."""

from __future__ import annotations

from descheduler.cluster.nodes import CORDONED, untolerated
from descheduler.cluster.pods import Template
from descheduler.scheduler.plugin import Filters, Plugin
from descheduler.scheduler.what_if import View


class NodeUnschedulable(Plugin):
    looks_at_pods = False

    def filters(self, template: Template, view: View) -> Filters:
        if untolerated([CORDONED], template.spec.tolerations):
            yield "cordoned", ~self.table.cordoned
