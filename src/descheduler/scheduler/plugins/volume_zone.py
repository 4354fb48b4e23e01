"""A volume with zone or region labels can be mounted only there."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from descheduler.cluster.node_table import Mask
from descheduler.cluster.nodes import REGION, ZONE
from descheduler.cluster.pods import Template
from descheduler.scheduler.plugin import Filters, Plugin
from descheduler.scheduler.plugins.volume_binding import volumes_of
from descheduler.scheduler.what_if import View

CURRENT_NAME = {
    ZONE: ZONE,
    REGION: REGION,
    "failure-domain.beta.kubernetes.io/zone": ZONE,
    "failure-domain.beta.kubernetes.io/region": REGION,
}


class VolumeZone(Plugin):
    def filters(self, template: Template, view: View) -> Filters:
        for volume in volumes_of(self.cluster, template):
            for key in sorted(CURRENT_NAME.keys() & volume.labels):
                places, topology = volume.labels[key].split("__"), self.table.topology(key)
                renamed = self.table.topology(CURRENT_NAME[key])
                there = np.where(topology.labelled, topology.among(places), renamed.among(places))
                yield f"volume {volume.name} cannot be mounted there", there | self._placeless

    @cached_property
    def _placeless(self) -> Mask:
        """Nodes with no zone or region at all, to which a volume's labels do not apply."""
        placeless: Mask = ~np.any([self.table.topology(key).labelled for key in CURRENT_NAME], axis=0)
        return placeless
