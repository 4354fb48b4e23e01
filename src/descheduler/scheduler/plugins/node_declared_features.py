"""A pod that uses a newer feature of the kubelet needs a node that declares it."""

from __future__ import annotations

import numpy as np

from descheduler.cluster.pods import Template
from descheduler.scheduler.plugin import Filters, Plugin
from descheduler.scheduler.what_if import View

ON_BY_DEFAULT = (1, 36)


class NodeDeclaredFeatures(Plugin):
    looks_at_pods = False

    def filters(self, template: Template, view: View) -> Filters:
        nodes = self.table.nodes
        for feature in template.spec.node_features:
            if self.profile.version >= ON_BY_DEFAULT or any(node.declared_features for node in nodes):
                yield f"does not declare {feature}", np.array([feature in n.declared_features for n in nodes], np.bool_)
